"""Makes a candidate ready to measure: an interpreter as it is, or a commit built in a private clone."""

import logging
import math
import os
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...core.decompress import inflate
from ...core.errors import IncompleteError
from ...core.git import repository_variables
from ...core.masking import masked_blocks
from ..git import Candidate, holds_file
from ..processes import Process, RunError
from ..sides import Side

log = logging.getLogger(__name__)

# Two commits checked out within this time may give a file the same modification time, in seconds.
_QUICK_S = 10


class BuildError(RunError):
    """A commit could not be checked out or built."""


class Builder:
    """Makes a candidate ready to measure. This one takes it for an interpreter, which needs no build."""

    interleaves = True  # several candidates can be ready at once
    ready: Candidate | None = None  # if not, the one that is built now

    def prepare(self, candidate: Candidate, side: Side) -> Side:
        """The side that measures the candidate. Raises BuildError."""
        return replace(side, python=candidate.name)


@dataclass(kw_only=True)
class Checkouts(Builder):
    """Builds commits. A build may install itself anywhere, so unless `interleaves` it replaces the last."""

    repo: Path
    ends: Sequence[Candidate]
    folder: Path  # of the search
    command: str | None
    interleaves: bool = True  # each commit keeps a clone of its own
    timeout_s: float | None
    max_builds: int | None
    python: str | None  # as typed, since a relative path may be one that the build makes
    builds: int = field(default=0, init=False)
    built_at: float = field(default=-math.inf, init=False)

    @property
    def clones(self) -> Path:
        return self.folder / "clones"

    def prepare(self, commit: Candidate, side: Side) -> Side:
        clone = self.clones / (commit.label if self.interleaves else "current")
        kept = self.clones / f"{commit.label}.built"
        if commit != self.ready and not kept.exists():
            self.ready = None
            self._build(commit, clone, side)
            self.ready, self.built_at = commit, time.monotonic()
            if self.interleaves:
                kept.touch()
        return self._moved_into(clone, side)

    def _build(self, commit: Candidate, clone: Path, side: Side) -> None:
        if self.builds == self.max_builds:
            raise IncompleteError(f"The budget of --max-builds {self.max_builds} is spent.")
        self.builds += 1
        log.info("Build %d: %s %s", self.builds, commit.label, commit.subject)
        if not clone.exists():
            # A clone that borrows the objects. Unlike a worktree, it leaves no trace in the repository.
            draft = self.clones / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            self._run("git clone", commit, ["git", "clone", "-qsn", str(self.repo), "."], draft, side)
            draft.rename(clone)
        for left_by_a_kill in (clone / ".git").glob("*.lock"):
            left_by_a_kill.unlink()
        if not self.interleaves and time.monotonic() - self.built_at < _QUICK_S:
            # Python would reuse the last commit's bytecode for a file of the same size and second.
            self._run("git clean", commit, ["git", "clean", "-qfx", "--", "*.pyc"], clone, side)
        self._run("git checkout", commit, ["git", "checkout", "-qf", "--detach", commit.name], clone, side)
        if self.command:
            self._run("the build", commit, ["sh", "-c", self.command], clone, side, self.timeout_s)

    def _run(
        self,
        what: str,
        commit: Candidate,
        arguments: list[str],
        folder: Path,
        side: Side,
        timeout_s: float | None = None,
    ) -> None:
        prelude = f"unset {shlex.join(repository_variables())};"
        deadline = time.monotonic() + (timeout_s or math.inf)
        with closing(Process(replace(side, folder=str(folder), timeout_s=math.inf))) as process:
            process.start_tethered(arguments, prelude)
            status = process.wait(until=lambda: time.monotonic() > deadline)
            if status != 0:
                output = self.folder / f"{commit.label}.log"
                with process.output.open("rb") as printed, output.open("wb") as kept:
                    kept.writelines(block for block, _ in masked_blocks(inflate(printed), side.env))
                why = process.failure(what) if status else f"{what} ran past --build-timeout."
                raise BuildError(f"{why}\nThe whole output is in {output}.")

    def _moved_into(self, clone: Path, side: Side) -> Side:
        """The same side, with the commit's files in place of the user's working copy."""
        home = Path(side.folder or self.repo).resolve()
        place = home.relative_to(self.repo) if home.is_relative_to(self.repo) else Path()
        (clone / place).mkdir(parents=True, exist_ok=True)
        for name in _files_named_by(side, home):
            copy = clone / place / name
            if not copy.exists() and not any(holds_file(self.repo, end, place / name) for end in self.ends):
                log.info("%s is not committed, so each commit is measured with your copy of it.", name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(home / name, copy)
        plan, python = side.plan, side.python
        if plan.harness and (script := Path(plan.harness).resolve()).is_relative_to(self.repo):
            plan = replace(plan, harness=str(clone / script.relative_to(self.repo)))
        if self.python and os.sep in self.python and (clone / self.python).exists():
            python = str(clone / self.python)
        return replace(side, plan=plan, python=python, folder=str(clone / place))


def _files_named_by(side: Side, home: Path) -> list[Path]:
    """The files under `home` that a user's factory or command names."""
    command = side.plan.command or [(side.plan.factory or "").rpartition(":")[0]]
    words = [] if isinstance(command, str) else command
    if isinstance(command, str):
        with suppress(ValueError):  # the shell will say what is wrong with it
            words = shlex.split(command)
    paths = (Path(word) for word in words if os.path.isfile(home / word))
    return [path for path in paths if not path.is_absolute() and ".." not in path.parts]
