"""Reads a workflow step's shell script: whether it runs a benchmark, and where that writes its results."""

import posixpath
import re
from collections.abc import Iterator

_BENCHMARK = r"(?:bench|jmh|_perf\b|\bperf[._])"
# What may stand before the program that does the work.
_LAUNCHERS = re.compile(
    r"(?:(?:\w+=\S*|sudo|time|env|exec|nice|do|then|xvfb-run|npx|uvx|timeout|taskset|numactl|"
    r"(?:uv|poetry|pipenv|pdm|conda|micromamba) run|bundle exec)(?: -\S+(?: \d\S*)?| \d\S*)* )*"
)
# The word alone is no sign: linters, downloads and calls to GitHub name benchmarks too.
_RUNS_ONE = re.compile(
    rf"(?i)[^\s=]*{_BENCHMARK}[^\s=]*(?: |$)|(?:\S*/)?(?:hyperfine|pyperf|trtexec|asv (?:run|continuous))|"
    rf"go test .*-bench\b|cargo (?:\+\S+ )?(?:bench|criterion|run .*{_BENCHMARK})|"
    r"(?:\S*/)?(?:python[\d.]*|pytest|torchrun|node|deno|bun|npm|pnpm|yarn|bash|sh|java|julia|ruby|mix|make|"
    r"just|tox|nox|hatch|pixi|gradlew?|mvnw?|sbt|swift|zig|(?:go|dotnet|docker|bazel) run) "
    rf".*(?:{_BENCHMARK}|pyperf)"
)
_ONLY_PREPARES = re.compile(
    r"(?i)\b(?:install|venv |download|lint|ruff|black|flake8|mypy|clean|(?:build|compile)[-_:]?bench)|"
    r"--(?:no-run|benchmark-(?:skip|disable)(?![\w-])|(?:ignore|deselect)[= ]\S*bench)"
)
_RESULTS_FILE = re.compile(
    r"(?:--(?:benchmark-json|export-json|benchmark_out)[= ]|(?<![2&>])> ?)"
    r"[\"']?((?!/dev/)[\w./-]+)[\"']?(?: |$)"
)


def runs_a_benchmark(script: str) -> bool:
    return any(map(_is_benchmark, _commands(script)))


def results_file(script: str) -> str | None:
    """Relative to where the script starts. None if it prints them, or the path is known only at run time."""
    folder = "."
    for command in _commands(script):
        if moved := re.fullmatch(r"(?:cd|pushd) [\"']?(.+?)[\"']?", command):
            folder = posixpath.join(folder, moved[1])
        elif _is_benchmark(command) and (written := _RESULTS_FILE.search(command)):
            path = posixpath.normpath(posixpath.join(folder, written[1]))
            return None if re.search("[$~]", path) else path
    return None


def _is_benchmark(command: str) -> bool:
    return bool(_RUNS_ONE.match(command)) and not _ONLY_PREPARES.search(command)


def _commands(script: str) -> Iterator[str]:
    """Each from its program on. Comments, quoted sentences, here-documents and expressions are dropped."""
    script = re.sub(r"\$\{\{.*?\}\}", "$_", script.replace("\\\n", " "))
    script = re.sub(r"(?ms)<<-? ?[\"']?(\w+)[\"']?([^\n]*)\n.*?^\s*\1$", r"\2", script)
    script = re.sub(
        r"(?m)(?:^|\s)#.*|\"[^\"]*\"|'[^']*'",
        lambda found: "" if re.search(r"\s|^#", found[0]) else found[0],
        script,
    )
    # A branch of `case` names things and runs nothing.
    for command in re.split(r"\n|&&|;|\|", re.sub(r"(?m)^[^(\n]*\)", "", script)):
        words = " ".join(command.split())
        launcher = _LAUNCHERS.match(words)
        yield words[launcher.end() if launcher else 0 :]
