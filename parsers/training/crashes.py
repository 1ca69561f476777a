"""Notices that a run died: its steps look healthy, and only what follows the last one tells."""

from dataclasses import dataclass

from ..format import Format, Line, rule
from ..regex_analysis import literals_in

_CRASHES = (
    r"Traceback \(most recent call last\):",
    r"Fatal Python error: ",
    r"terminate called ",
    r"Segmentation fault",
    r"\(core dumped\)",
    r"\bKilled(?:$|  )",  # a shell's word for SIGKILL, which is mostly a lack of memory
    r"CUDA out of memory",
    r"Watchdog caught collective operation timeout",
    r"failed \(exitcode: -?\d",  # torchrun
    r"exits with return code = -?[1-9]",  # deepspeed
    r"exited (?:on signal \d|with non-zero status)",  # mpirun
    r"Exited with exit code [1-9]",  # srun
    r"oom[-_]kill event",
    r"Process completed with exit code [1-9]",  # GitHub
    r"The command exited with status -?[1-9]",  # Buildkite
    r"Job failed: exit code [1-9]",  # GitLab
)
_CRASHED = rf".*?(?:{'|'.join(_CRASHES)}).*"
_CANCELLED = r".*?(?: CANCELLED AT \d|The operation was canceled\.|The action .*has timed out).*"
# Python prints these before a traceback that it survives.
_SURVIVED = ("Exception ignored ", "--- Logging error ---")


@dataclass
class Ending:
    """How a run ended, if it ended badly."""

    failure: tuple[Line, str] | None = None


class CrashWatch(Format):
    """Watches from a call of `watch` until the format closes, as a subclass has it do at a run's end."""

    reach = 5000  # warnings and progress bars can fill the lines between two logged steps
    _watched: Ending | None = None
    _rank: int | None = None

    def watch(self, ending: Ending) -> None:
        """Call it for each new step, which shows that the run outlived any error before it."""
        self._watched, ending.failure = ending, None

    def stop_watching(self) -> None:
        self._watched = None

    def is_first_rank(self, line: Line) -> bool:
        """Whether it comes from the first rank that was heard, or names none."""
        rank = line.rank
        self._rank = rank if self._rank is None else self._rank
        return rank in (None, self._rank)

    def closed(self) -> None:
        self.stop_watching()

    @rule(r"(?:##\[group\]Run|\++) .*")
    def next_command(self, line: Line) -> None:
        self.close()

    @rule(_CRASHED, has=literals_in(_CRASHED))
    def crash(self, line: Line) -> None:
        before = self.line_before(line)
        if not (before and any(text in before.text for text in _SURVIVED)):
            self._note(line, "crashed")

    @rule(_CANCELLED, has=literals_in(_CANCELLED))
    def cancelled(self, line: Line) -> None:
        self._note(line, "cancelled")

    def _note(self, line: Line, status: str) -> None:
        if self._watched and not self._watched.failure:
            self._watched.failure = line, status
