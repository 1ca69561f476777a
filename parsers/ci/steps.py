"""GitHub shows a step's script, inputs and environment before it runs. What they quote is not a result."""

from ..envelope import Line
from ..format import Format, opening


class Steps(Format):
    name, version = "github-steps", 1

    _title = ""
    _stamp = b""

    @opening(r"##\[group\]Run (.*)", starts=["##[group]"])
    def step(self, line: Line, title: str) -> None:
        if line.stamp:
            self._title, self._stamp = title, line.stamp
            self.scan.intercept = self._first_line

    def _first_line(self, line: Line) -> bool:
        self.scan.intercept = None
        if line.echoed or line.text in ("with:", "env:"):
            self.scan.is_quoted = self._is_in_value
        elif line.printed == self._title:
            # A script starts with the line that its title shows. This one has lost its colours.
            self.scan.is_quoted = self._is_in_value
            self.scan.intercept = self._script_line
        return False

    def _script_line(self, line: Line) -> bool:
        if line.text.startswith(("shell: ", "##[")):
            self.scan.intercept = None
        return self.scan.intercept is not None

    def _is_in_value(self, line: Line) -> bool:
        """A value's later lines have no stamp of their own, though they may quote an old one."""
        minute = len("2023-02-03T23:05")
        is_older = line.stamp is None or line.stamp[:minute] < self._stamp[:minute]
        return is_older and not line.text.startswith("##[")

    @opening(r"##\[endgroup\]", starts=["##[endgroup]"])
    def step_starts(self, line: Line) -> None:
        self.scan.is_quoted = None
