"""GitHub shows a step's script, inputs and environment before it runs. What they quote is not a result."""

from ..envelope import Line
from ..scan import Format, rule


class Steps(Format):
    _title = ""
    _stamp = b""
    _in_plain_script = False

    @rule(r"##\[group\]Run (.*)", starts=["##[group]Run "])
    def step(self, line: Line, title: str) -> None:
        if line.stamp:
            self._title, self._stamp = title, line.stamp
            self.scan.follower = self._first_line

    def _first_line(self, line: Line) -> bool:
        self.scan.follower = None
        # A script starts with the line that its title shows. Someone may have removed its colours.
        self._in_plain_script = line.text == self._title and not line.echoed
        if self._in_plain_script or line.echoed or line.text in ("with:", "env:"):
            self.scan.is_quoted = self._is_quoted
        return False

    def _is_quoted(self, line: Line) -> bool:
        if line.text.startswith("##["):
            self.scan.is_quoted = None
            return False
        if line.text.startswith("shell: "):
            self._in_plain_script = False
        # A value's later lines have no stamp of their own, though they may quote an old one.
        return self._in_plain_script or line.stamp is None or line.stamp[:16] < self._stamp[:16]

    @rule(r"##\[endgroup\]|shell: .*", starts=["##[endgroup]", "shell: "])
    def script_end(self, line: Line) -> None:
        """Has `_is_quoted` see these lines."""
