"""Writes a project's logscan.toml and workflow, and overwrites nothing."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from ...core.config import Pattern
from ...core.errors import LogscanError
from ...core.git import ask_git
from ...core.metrics import words_of
from ...store.ingest.discovery import discover_in_files
from ...store.ingest.entries import rows_in, tables_of_file
from ...store.ingest.importing import read_files
from ...store.ingest.options import InputOptions
from ...store.workspace import PathLike
from .copies import cautions, missing_inputs
from .files import Project, config_text, workflow_text
from .languages import setup_steps
from .results import Initialised, ProposedFile, Sample
from .workflows import BenchmarkJob, benchmark_jobs, job_that_runs

log = logging.getLogger(__name__)

PLACEHOLDER = "OWNER/logscan@COMMIT"
_WORKFLOW = ".github/workflows/logscan.yml"
_CHECK_THE_SETUP = "Check the workflow's `runs-on`, and add what the benchmark needs where its comment says."
_REPO_IN_URL = re.compile(r"[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")
_MOST_LABELS = 20


def initialise(
    samples: Sequence[PathLike], run: str | None, action: str | None, folder: PathLike | None, dry_run: bool
) -> Initialised:
    if action is not None and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise LogscanError(f"--action {action!r} is not OWNER/NAME@COMMIT, or a path that starts with ./.")
    start = Path(folder or ".").expanduser()
    if not start.is_dir():
        raise LogscanError(f"{start} is not a folder.")
    root = Path(ask_git(start, "rev-parse", "--show-toplevel") or start)
    remote = _REPO_IN_URL.search(ask_git(root, "remote", "get-url", "origin"))
    jobs = [job_that_runs(run, setup_steps(root, run))] if run else _find_jobs(root)
    if not jobs:
        raise LogscanError(
            f"no workflow in {root / '.github/workflows'} has a benchmark job that can be copied. Give its "
            "command, as in --run 'go test -bench . ./...'."
        )
    project = Project(
        remote[1] if remote else None, _default_branch(root), action or _own_action() or PLACEHOLDER, jobs
    )
    patterns, read = _read_samples(samples)
    texts = {"logscan.toml": config_text(project, patterns), _WORKFLOW: workflow_text(project)}
    return Initialised(
        files=[_write(root / name, text, dry_run) for name, text in texts.items()],
        jobs=[f"{job.id} in {job.file}" for job in jobs if not run],
        queries=project.queries(),
        samples=read,
        to_do=[*([_CHECK_THE_SETUP] if run else []), *_to_do(project, read)],
    )


def _default_branch(root: Path) -> str:
    if head := ask_git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return head.removeprefix("origin/")
    local = ask_git(root, "branch", "--list", "--format=%(refname:short)", "main", "master").split()
    return local[0] if local else ask_git(root, "branch", "--show-current") or "main"


def _own_action() -> str | None:
    """The repository and commit that this logscan was installed from, if that is on GitHub."""
    with suppress(metadata.PackageNotFoundError, KeyError, ValueError):
        source = json.loads(metadata.distribution("logscan-ci").read_text("direct_url.json") or "{}")
        url, commit = source["url"], source.get("vcs_info", {}).get("commit_id")
        if source.get("dir_info", {}).get("editable"):
            clone = Path(__file__).parent
            url, commit = ask_git(clone, "remote", "get-url", "origin"), ask_git(clone, "rev-parse", "HEAD")
        if commit and "github.com" in url and (repo := _REPO_IN_URL.search(url)):
            return f"{repo[1]}@{commit}"
    return None


def _find_jobs(root: Path) -> list[BenchmarkJob]:
    jobs = []
    for path in sorted((root / _WORKFLOW).parent.glob("*.y*ml")):
        try:
            for job in benchmark_jobs(path.name, path.read_bytes()):
                if missing := missing_inputs(job):
                    needs = ", ".join(missing)
                    log.warning("%s in %s is left out: its inputs %s have no default.", job.id, path, needs)
                else:
                    jobs.append(job)
        except (LogscanError, OSError) as error:
            log.warning("%s is left out: %s.", path, error)
    return jobs


def _read_samples(paths: Sequence[PathLike]) -> tuple[list[Pattern], list[Sample]]:
    """Each sample as it will be read, with patterns for those that no built-in format reads."""
    unknown = [path for path in paths if not _column(path, "metric", ())]
    labels = (
        [one.label for one in discover_in_files(unknown, (), InputOptions()) if one.likely] if unknown else []
    )
    patterns = [
        Pattern(name=words_of(label).replace(" ", "_"), label=label) for label in labels[:_MOST_LABELS]
    ]
    found = [(path, _column(path, "metric" if path in unknown else "model", patterns)) for path in paths]
    return patterns, [
        Sample(str(path), len(models), list(filter(None, dict.fromkeys(models))), path in unknown)
        for path, models in found
    ]


def _column(path: PathLike, name: str, patterns: Sequence[Pattern]) -> list[str | None]:
    files = read_files([path], patterns, InputOptions(), None)
    return [cell for receipt, reading in files for cell in rows_in(tables_of_file(receipt, reading))[name]]


def _write(path: Path, text: str, dry_run: bool) -> ProposedFile:
    if path.exists() or path.is_symlink():
        return ProposedFile(path, "exists", text)
    if dry_run:
        return ProposedFile(path, "proposed", text)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return ProposedFile(path, "written", text)


def _to_do(project: Project, samples: Sequence[Sample]) -> list[str]:
    steps = []
    if project.action == PLACEHOLDER:
        steps.append(f"Replace {PLACEHOLDER} in the workflow with the repository and commit of your logscan.")
    if not project.benchmark():
        steps.append(
            "To confirm and bisect, give the suite's command as run under [benchmark] in logscan.toml."
        )
    if not samples:
        steps.append("See that logscan reads your benchmark: save its output, and run `logscan parse FILE`.")
    steps += [
        f"{one.file} gave no results. `logscan discover` lists its numbers; name one in logscan.toml."
        for one in samples
        if not one.results
    ]
    for job in project.jobs:
        if job.has_old_history:
            steps.append(
                "Bring github-action-benchmark's history along: see the manual's guide to moving from it."
            )
        steps += [f"{job.id} in {job.file} {caution}" for caution in cautions(job)]
    return list(dict.fromkeys(steps))
