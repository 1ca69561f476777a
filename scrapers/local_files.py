"""Finds the documents in local files, folders, archives and standard input."""

import io
import logging
import os
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from ..core.errors import LogscanError
from ..core.records import Job
from . import archives
from .archives import ExpansionBudget, LimitError, chunks_of, spill
from .services.job_urls import id_in_file_name

STORE_MARKER = "logscan-store.json"

_IGNORED = re.compile(r"(?:^|/)(?:\.[^/.][^/]*|__MACOSX|__pycache__|node_modules|logscan\.toml)(?:/|$)")
_NOT_RESULTS = re.compile(
    r"\.(?:png|jpe?g|gif|svg|pdf|mp4|so|dll|exe|o|a|pyc|whl|pt|pth|ckpt|safetensors|onnx|npy|npz|pkl)$", re.I
)
_FAILURES = (OSError, LogscanError, *archives.ARCHIVE_ERRORS)

_NUMBERED = re.compile(r"(-?\d{1,20})_(.+)\.txt")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Document:
    """A log or a table, in a real file that is plain, gzip or zstd."""

    name: str
    path: Path
    job: Job  # what the name tells


@dataclass(frozen=True)
class Unreadable:
    name: str
    reason: str


Found = Iterator[Document | Unreadable]


def documents(paths: Sequence[str | os.PathLike[str]], scratch: Path) -> Found:
    """Every document at these paths; "-" is standard input. What must be unpacked goes under `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    names = list(dict.fromkeys(os.fspath(path) for path in paths))
    # A shell's wildcard puts run-10 before run-2.
    for name in _by_number(names) if names == sorted(names) else names:
        found = _in_folder(name, scratch) if name != "-" and os.path.isdir(name) else _in_file(name, scratch)
        if (first := next(found, None)) is None:
            yield Unreadable(name, "it holds no logs or tables")
        else:
            yield first
            yield from found


def size_of(document: Document | Unreadable) -> int:
    try:
        return document.path.stat().st_size if isinstance(document, Document) else 0
    except OSError:
        return 0  # whoever reads it reports why


def _by_number(names: Sequence[str]) -> list[str]:
    """Sorts run-2 before run-10. Logs that have neither times nor ids are stored in this order."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(30), name), name))


def _in_file(name: str, scratch: Path, parts: Sequence[str] = ()) -> Found:
    try:
        if name == "-":
            name, path = "stdin", spill(chunks_of([_standard_input]), scratch)
        elif os.path.isfile(name):
            path = Path(name)
        else:  # a pipe, which cannot be read twice, or a job's steps
            path = spill(chunks_of((partial(io.FileIO, part) for part in parts or [name]), b"\n"), scratch)
        yield from _unpacked(name, path, scratch, ExpansionBudget(path.stat().st_size))
    except _FAILURES as error:
        yield _unreadable(name, error)


def _standard_input() -> IO[bytes]:
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _in_folder(top: str, scratch: Path) -> Found:
    if os.path.exists(os.path.join(top, STORE_MARKER)):
        yield Unreadable(top, "it is a logscan store. Run `logscan export` on it, and import that file")
        return
    errors: list[OSError] = []
    names = []
    seen = {os.path.realpath(top), os.path.realpath(scratch)}
    for folder, subfolders, files in os.walk(top, onerror=errors.append, followlinks=True):
        wanted = []
        for subfolder in _by_number(subfolders):
            real = os.path.realpath(os.path.join(folder, subfolder))
            marked = any(os.path.exists(os.path.join(real, mark)) for mark in (STORE_MARKER, "pyvenv.cfg"))
            if not (marked or real in seen or _IGNORED.search(subfolder)):
                seen.add(real)
                wanted.append(subfolder)
        subfolders[:] = wanted
        paths = (os.path.join(folder, file) for file in _by_number(files) if not _IGNORED.search(file))
        # A pipe or a socket would block; a broken link is reported.
        names += [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]
    yield from (_unreadable(error.filename, error) for error in errors)
    for name, parts in _worth_reading(top, names).items():
        yield from _in_file(name, scratch, parts)


def _unpacked(name: str, path: Path, scratch: Path, budget: ExpansionBudget, layers: int = 0) -> Found:
    packing = archives.packing_of(path)
    if packing is None:
        yield Document(name, path, Job(job_id=id_in_file_name(name)))
    elif layers == archives.MAX_LAYERS:
        raise LimitError(f"it is packed more than the limit of {archives.MAX_LAYERS} layers deep")
    elif packing not in ("zip", "tar"):
        inner = archives.decompress(path, packing, scratch, budget)
        yield from _unpacked(name, inner, scratch, budget, layers + 1)
    else:
        with archives.members_of(path, packing, budget) as members:
            names = _by_number([member for member in members if not _IGNORED.search(member)])
            for member, parts in _worth_reading(name, names).items():
                try:
                    inner = spill(chunks_of((members[part] for part in parts), b"\n"), scratch)
                    yield from _unpacked(f"{name}/{member}", inner, scratch, budget, layers + 1)
                except LimitError:
                    raise
                except _FAILURES as error:
                    yield _unreadable(f"{name}/{member}", error)
    if packing and layers:
        path.unlink()


def _worth_reading(container: str, names: list[str]) -> dict[str, list[str]]:
    wanted = [name for name in names if not _NOT_RESULTS.search(name)]
    if skipped := len(names) - len(wanted):
        log.info("%s: left out pictures, programs and weights (%d)", container, skipped)
    return _without_double_counting(_without_sweep_summaries(wanted))


def _without_sweep_summaries(names: list[str]) -> list[str]:
    """`vllm bench sweep` saves each run as run=N.json, and repeats them in a summary at each level above."""
    runs = (PurePath(name) for name in names if name.endswith("run=0.json"))
    copies = {
        copy for run in runs for copy in (run.with_name("summary.json"), run.parent.parent / "summary.csv")
    }
    return [name for name in names if PurePath(name) not in copies] if copies else names


def _unreadable(name: str, error: Exception) -> Unreadable:
    if isinstance(error, LogscanError):
        return Unreadable(name, str(error))
    if isinstance(error, OSError) and error.strerror:
        return Unreadable(name, error.strerror.lower())
    if "encrypted" in str(error):
        return Unreadable(name, "it is encrypted. Unpack it yourself and import the folder")
    return Unreadable(name, f"the archive is damaged or cut off ({error}). Download it again")


def _without_double_counting(names: Iterable[str]) -> dict[str, list[str]]:
    """Maps each log to the files that make it up. A file of any other layout maps to itself.

    GitHub's download of a run holds each job twice: `<n>_<job>.txt`, and `<job>/<n>_<step>.txt`.
    """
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
