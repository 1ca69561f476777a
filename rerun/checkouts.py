"""Makes a commit ready to measure: checked out and built in the store, apart from the user's work tree."""

import hashlib
import logging
import math
import os
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ..core.config import Benchmark
from ..core.decompress import inflate
from ..core.errors import IncompleteError, LogscanError
from ..core.git import ask_git, run_git
from ..core.masking import masked_blocks
from ..store.folder import Store
from .git import Candidate, commit_named, find_repository, holds_file, objects_of, working_tree
from .processes import Process, RunError
from .sides import Side

log = logging.getLogger(__name__)

NOTES = ".git/logscan"  # what logscan keeps in a checkout
# An older build may have had another compiler or other libraries than today's.
_FRESH_S = 24 * 3600
_MOST_KEPT = 6
# Two commits checked out within this time may give a file the same modification time, in seconds.
_QUICK_S = 10
# With -I or -E, Python ignores PYTHONPATH, and so never loads import_hook.py.
_ISOLATED_PYTHON = re.compile(r"\bpython[\d.]*( -[bBOqsu]+)* -[bBOqsu]*[IE]")


class BuildError(RunError):
    """A commit could not be checked out or built."""


class Builder:
    """Makes a candidate ready to measure. This one takes it for an interpreter, which needs no build."""

    interleaves = True  # several candidates can be ready at once

    def prepare(self, candidate: Candidate, side: Side) -> Side:
        """The side that measures the candidate. Raises BuildError."""
        return replace(side, python=candidate.name)


@dataclass(kw_only=True)
class Checkouts(Builder):
    """Closing it frees the checkouts for other commands, and removes the oldest."""

    store: Store
    repo: Path
    benchmark: Benchmark
    ends: Sequence[Candidate] = ()  # the oldest and the newest commit that will be measured
    interleaves: bool = True  # if not, the build may install itself anywhere, and replaces the last one
    timeout_s: float | None = None
    max_builds: int | None = None
    python: str | None = None  # as typed, since a relative path may be one that the build makes
    builds: int = field(default=0, init=False)
    _ready: dict[Path, Candidate] = field(default_factory=dict, init=False)
    _held: set[Path] = field(default_factory=set, init=False)
    _locks: ExitStack = field(default_factory=ExitStack, init=False)
    _built_at: float = field(default=-math.inf, init=False)

    @classmethod
    def between(cls, store: Store, benchmark: Benchmark, side: Side, *revisions: str) -> "Checkouts":
        """For revisions of the repository that the side runs in. "." is the working tree."""
        made = cls(store=store, repo=find_repository(Path(side.folder or ".")), benchmark=benchmark)
        made.ends = [
            working_tree(made.repo, made.folder / "objects", store.root.resolve())
            if name == "."
            else commit_named(made.repo, name)
            for name in revisions
        ]
        return made

    @property
    def folder(self) -> Path:
        if not self.store.exists():
            with self.store.locked():  # which makes it a store
                pass
        return self.store.cache.resolve() / "checkouts"

    def prepare(self, commit: Candidate, side: Side) -> Side:
        if not self.benchmark.build:
            _refuse_isolated_python(side, "--build")
        home = Path(side.folder or self.repo).resolve()
        place = home.relative_to(self.repo) if home.is_relative_to(self.repo) else Path()
        suite, newest = self.benchmark, self.ends[-1].name
        how = self.repo, place, suite.build, suite.keep and (suite.keep, newest), side.env, side.python
        what = how, commit.name if self.interleaves else self.ends
        clone = self.folder / hashlib.sha256(ascii(what).encode()).hexdigest()[:16]
        if self._ready.get(clone) != commit:
            self._hold(clone)
            self._ready.pop(clone, None)
            built = clone / NOTES / "built"
            if not (self.interleaves and built.exists() and time.time() - built.stat().st_mtime < _FRESH_S):
                self._build(commit, clone, place, side)
                built.touch()
            self._copy_uncommitted(side, home, clone, place)
            self._ready[clone], self._built_at = commit, time.monotonic()
        plan, python = side.plan, side.python
        if plan.harness and (script := Path(plan.harness).resolve()).is_relative_to(self.repo):
            plan = replace(plan, harness=str(clone / script.relative_to(self.repo)))
        if self.python and os.sep in self.python and (clone / self.python).exists():
            python = str(clone / self.python)
        return replace(self._inside(side, clone, place), plan=plan, python=python)

    def _inside(self, side: Side, clone: Path, place: Path) -> Side:
        # A build that replaces the last one is trusted to have installed its commit.
        imports = map(
            str, (clone, self.repo, self.folder, *_sources(clone, clone / place) * self.interleaves)
        )
        return replace(side, folder=str(clone / place), checkout=str(clone), imports=tuple(imports))

    def _hold(self, clone: Path) -> None:
        if clone not in self._held:
            try:
                self._locks.enter_context(_lock(clone).acquire(timeout=0))
            except Timeout:
                raise LogscanError(f"another logscan is measuring in {clone}. Wait for it.") from None
            self._held.add(clone)

    def _build(self, commit: Candidate, clone: Path, place: Path, side: Side) -> None:
        if self.builds == self.max_builds:
            raise IncompleteError(f"The budget of --max-builds {self.max_builds} is spent.")
        self.builds += 1
        log.info("Build %d: %s %s", self.builds, commit.name[:10], commit.subject)
        if self.interleaves or not (clone / NOTES).exists():
            # A clone that borrows the objects. Unlike a worktree, it leaves no trace in the repository.
            shutil.rmtree(clone, ignore_errors=True)
            _git(self.folder, "clone", "-qsn", str(self.repo), clone.name)
            lenders = objects_of(self.repo), self.folder / "objects"
            (self.folder / "objects").mkdir(exist_ok=True)
            (clone / ".git/objects/info/alternates").write_bytes(
                b"\n".join(map(os.fsencode, lenders)) + b"\n"
            )
            (clone / NOTES).mkdir()
        for left_by_a_kill in (clone / ".git").glob("*.lock"):
            left_by_a_kill.unlink()
        if not self.interleaves and time.monotonic() - self._built_at < _QUICK_S:
            # Python would reuse the last commit's bytecode for a file of the same size and second.
            _git(clone, "clean", "-qfx", "--", "*.pyc")
        _git(clone, "checkout", "-qf", "--detach", commit.name)
        (clone / place).mkdir(parents=True, exist_ok=True)
        for path in self.benchmark.keep:
            self._keep(Path(os.path.normpath(place / path)), clone)
        if self.benchmark.build:
            self._run_build(
                commit, replace(self._inside(side, clone, place), folder=str(clone), timeout_s=math.inf)
            )

    def _keep(self, path: Path, clone: Path) -> None:
        """Takes the path from the newest commit or, if that lacks it, links to the user's own."""
        newest = self.ends[-1].name
        if run_git(clone, "ls-tree", newest, "--", str(path)).stdout:
            _git(clone, "restore", "--source", newest, "--staged", "--worktree", "--", str(path))
        elif path.is_absolute() or ".." in path.parts or not (self.repo / path).exists():
            raise LogscanError(f"keep in [benchmark] names {path}, which {self.repo} does not hold.")
        elif not (clone / path).exists():
            (clone / path).parent.mkdir(parents=True, exist_ok=True)
            (clone / path).symlink_to(self.repo / path)

    def _run_build(self, commit: Candidate, side: Side) -> None:
        deadline = time.monotonic() + (self.timeout_s or math.inf)
        with closing(Process(side)) as process:
            process.start_tethered(["sh", "-c", str(self.benchmark.build)])
            status = process.wait(until=lambda: time.monotonic() > deadline)
            if status != 0:
                output = self.folder / f"{commit.name[:10]}.log"
                with process.output.open("rb") as printed, output.open("wb") as kept:
                    kept.writelines(block for block, _ in masked_blocks(inflate(printed), side.env))
                why = process.failure("the build") if status else "the build ran past --build-timeout."
                raise BuildError(f"{why}\nThe whole output is in {output}.")

    def _copy_uncommitted(self, side: Side, home: Path, clone: Path, place: Path) -> None:
        """A script that the command names runs against every commit. What a build made must not."""
        for word in _words_of(side):
            name = Path(word)
            if name.is_absolute() and name.is_relative_to(self.repo) and not self.benchmark.build:
                if (own := name.relative_to(self.repo)) == Path() or holds_file(
                    self.repo, self.ends[-1], own
                ):
                    raise LogscanError(f"every commit would run your own {word}. Name it by a relative path.")
            elif not name.is_absolute() and ".." not in name.parts and os.path.isfile(home / name):
                if word == side.results or any(holds_file(self.repo, end, place / name) for end in self.ends):
                    continue
                copy = clone / place / name
                is_made = run_git(home, "check-ignore", "-q", word).returncode == 0 or _is_program(
                    home / name
                )
                if not (is_made and copy.exists()) and (self.benchmark.build or not is_made):
                    log.info("%s is not committed, so each commit is measured with your copy of it.", name)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(home / name, copy)

    def discard(self) -> None:
        for clone in self._held:
            shutil.rmtree(clone, ignore_errors=True)
        self._ready.clear()

    def close(self) -> None:
        self._locks.close()
        built = sorted(self.folder.glob(f"*/{NOTES}"), key=lambda path: path.stat().st_mtime, reverse=True)
        for clone in {notes.parent.parent for notes in built[_MOST_KEPT:]} - self._held:
            if not (lock := _lock(clone)).is_locked:
                with suppress(Timeout), lock.acquire(timeout=0):
                    shutil.rmtree(clone, ignore_errors=True)


def _lock(clone: Path) -> BaseFileLock:
    """One for the whole process, in which several benchmarks may share a checkout."""
    return FileLock(clone.with_suffix(".lock"), is_singleton=True)


def _git(folder: Path, *arguments: str) -> None:
    if (done := run_git(folder, *arguments)).returncode:
        raise BuildError(f"git {arguments[0]} failed: {done.stderr.strip()}")


def kept_apart(first: Side, second: Side) -> tuple[Side, Side]:
    """Sides in two folders of the user's own, of which neither imports the other's code."""
    folders = [Path(side.folder or ".").resolve() for side in (first, second)]
    if folders[0] == folders[1]:
        return first, second
    tops = [Path(ask_git(folder, "rev-parse", "--show-toplevel") or folder) for folder in folders]
    tops = tops if tops[0] != tops[1] else folders

    def apart(side: Side, n: int) -> Side:
        # An interpreter that only one side uses is trusted to have that side's build.
        sources = _sources(tops[n], folders[n]) * (first.python == second.python)
        if sources:
            _refuse_isolated_python(side, "--baseline python=PATH")
        return replace(side, imports=tuple(map(str, (tops[n], tops[1 - n], "", *sources))))

    return apart(first, 0), apart(second, 1)


def _refuse_isolated_python(side: Side, option: str) -> None:
    if flag := _ISOLATED_PYTHON.search(" ".join(_words_of(side))):
        raise LogscanError(
            f"with `{flag[0]}`, every side would import the installed copy of the project. Leave that "
            f"flag out, or give each side an environment of its own with {option}."
        )


def _sources(*tops: Path) -> list[Path]:
    """Where those of these folders that are Python projects may keep their packages."""
    marks = "pyproject.toml", "setup.py", "setup.cfg"
    projects = (top for top in dict.fromkeys(tops) if any((top / name).exists() for name in marks))
    return [top / name for top in projects for name in ("src", "", "python", "lib")]


def _is_program(path: Path) -> bool:
    with path.open("rb") as file:
        return os.access(path, os.X_OK) and b"\0" in file.read(1024)


def scripts_of(side: Side) -> list[bytes]:
    """The content of the scripts that its command names. Runs from before an edit must not be resumed."""
    paths = (Path(side.folder or ".", word) for word in _words_of(side))
    files = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
    scripts = (path for path in files if path.suffix in (".py", ".sh") or os.access(path, os.X_OK))
    return [path.read_bytes() for path in scripts if not _is_program(path)]


def _words_of(side: Side) -> list[str]:
    command = side.plan.command or [(side.plan.factory or "").rpartition(":")[0]]
    if not isinstance(command, str):
        return command
    try:
        return shlex.split(command)
    except ValueError:  # the shell will say what is wrong with it
        return []
