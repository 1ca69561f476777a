"""GitHub's download of a run holds each job twice: `<n>_<job>.txt`, and `<job>/<n>_<step>.txt`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

_NUMBERED = re.compile(r"(-?\d{1,20})_(.+)\.txt")


def without_double_counting(names: Iterable[str]) -> dict[str, list[str]]:
    """Maps each log to the files that make it up. A file of any other layout maps to itself."""
    documents = {name: [name] for name in names}
    folders: dict[str, list[str]] = defaultdict(list)
    whole_logs: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in documents:
        folder, leaf = posixpath.split(name)
        folders[folder].append(name)
        if numbered := _NUMBERED.fullmatch(leaf):
            whole_logs[folder, _letters(numbered[2])].append(name)

    for copies in whole_logs.values():
        if any(_number(name) >= 0 for name in copies):
            for legacy in (name for name in copies if _number(name) < 0):
                del documents[legacy]

    jobs = {folder: (posixpath.dirname(folder), _letters(posixpath.basename(folder))) for folder in folders}
    runs = {run for folder, (run, job) in jobs.items() if folder and (run, job) in whole_logs}
    for folder, files in folders.items():
        steps = [name for name in files if posixpath.basename(name) != "system.txt"]
        if folder in runs or not all(_NUMBERED.fullmatch(posixpath.basename(name)) for name in steps):
            continue
        if jobs[folder][0] in runs or any(name.endswith("1_Set up job.txt") for name in steps):
            for name in files:
                documents.pop(name, None)
            if steps and jobs[folder] not in whole_logs:
                documents[folder] = sorted(steps, key=_number)
    return documents


def _number(name: str) -> int:
    return int(posixpath.basename(name).partition("_")[0])


def _letters(job: str) -> str:
    # A job's file and its folder do not always lose the same punctuation.
    return re.sub(r"[\W_]", "", job)
