"""Reads a workflow step's shell script: whether it runs a benchmark, and where that writes its results."""

import posixpath
import re
from collections.abc import Iterator

_BENCHMARK = r"(?:bench|jmh|_perf\b|\bperf[._]|codspeed)"
# Programs that run a benchmark if one of their arguments names it.
_RUNNERS = (
    r"(?:\S*/)?(?:python[\d.]*|pytest|torchrun|deepspeed|accelerate launch|node|deno|bun|npm|pnpm|yarn|"
    r"bash|sh|java|julia|ruby|mix|make|just|tox|nox|hatch|pixi|gradlew?|mvnw?|sbt|swift|zig|"
    r"(?:go|dotnet|bazel) run)"
)
_TOOLS = (
    r"(?:\S*/)?(?:hyperfine|pyperf|trtexec|genai-perf|aiperf|asv (?:run|continuous)|vllm bench|"
    r"guidellm (?:benchmark|run)|go test .*-bench\b|"
    rf"cargo (?:\+\S+ )?(?:bench|criterion|codspeed run|run .*{_BENCHMARK}))"
)
# Programs that start another. The second kind first names an image, a container or a host.
_LAUNCHER = (
    r"sudo|time|env|exec|nice|nohup|stdbuf|chrt|setarch|do|then|xvfb-run|npx|uvx|timeout|taskset|numactl|"
    r"srun|salloc|mpirun|mpiexec|nsys profile|perf stat|(?:ba)?sh(?= (?:-\w+ )*-\w*c )|"
    r"(?:uv|poetry|pipenv|pdm|conda|mamba|micromamba|bencher) run|bundle exec"
)
_REMOTE_LAUNCHER = r"(?:docker(?:[ -]compose)?|podman|apptainer|singularity|kubectl) (?:run|exec)|ssh"
# A flag is taken to have a value, unless the next word is a flag or looks like the program.
_PROGRAM = rf"(?:{_RUNNERS}|{_TOOLS}|{_LAUNCHER}|cargo|go)(?: |$)|[^\s:]*/[^\s:/]*{_BENCHMARK}[^\s:/]*(?: |$)"
_OPTIONS = rf"(?: (?:--nv|--rm|--privileged|-it)(?= )| --?\w[\w-]* (?!-|{_PROGRAM})\S+| -\S*| \d\S*)*"
_LAUNCHERS = re.compile(
    rf"(?:\w+=\S* |(?:{_LAUNCHER}){_OPTIONS} |"
    rf"(?:{_REMOTE_LAUNCHER}){_OPTIONS}(?: (?!{_PROGRAM})\S+)?(?: --)? )*"
)
# The word alone is no sign: linters, downloads and calls to GitHub name benchmarks too.
_RUNS_ONE = re.compile(
    rf"(?i)[^\s=]*{_BENCHMARK}[^\s=]*(?: |$)|{_TOOLS}|{_RUNNERS} .*(?:{_BENCHMARK}|pyperf)"
)
_ONLY_PREPARES = re.compile(
    r"(?i)\b(?:install|venv |download|lint|ruff|black|flake8|mypy|clean|(?:build|compile)[-_:]?bench)|"
    r"\b(?:generate|setup|upload)[-_:][\w-]*bench|"
    r"--(?:no-run|benchmark-(?:skip|disable)(?![\w-])|(?:ignore|deselect)[= ]\S*bench)"
)
# A quoted command that a shell or a launcher runs.
_QUOTED_COMMAND = re.compile(
    r"""(?s)(\b(?:ba)?sh (?:-\w+ )*-\w*c|\b(?:ssh|bencher run) [^\n"']*?) +"""
    r"""(?:"([^"]* [^"]*)"|'([^']* [^']*)')"""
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
    """Each command without its launchers. Comments, quoted sentences and here-documents are dropped."""
    script = re.sub(r"\$\{\{.*?\}\}", "$_", script.replace("\\\n", " "))
    script = re.sub(r"(?ms)<<-? ?[\"']?(\w+)[\"']?([^\n]*)\n.*?^\s*\1$", r"\2", script)
    script = _QUOTED_COMMAND.sub(lambda found: f"{found[1]} {found[2] or found[3]}", script)
    script = re.sub(
        r"(?m)(?:^|\s)#.*|\"[^\"]*\"|'[^']*'",
        lambda found: "" if re.search(r"\s|^#", found[0]) else found[0],
        script,
    )
    # The patterns of a `case` are dropped too, since they only look like commands.
    for command in re.split(r"\n|&&|;|\|", re.sub(r"(?m)^[^(\n]*\)", "", script)):
        words = " ".join(command.split())
        launcher = _LAUNCHERS.match(words)
        yield words[launcher.end() if launcher else 0 :]
