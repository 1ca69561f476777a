"""torch.utils.benchmark: a printed Measurement, and Compare's table. Both give a statement's median time."""

import re

from ...core.resolution import last_digit
from ..format import NUMBER, Format, Line, UnreadableError, opening, rule
from ..scan import Fields

_CELL = re.compile(rf"({NUMBER})(?: +\((?:! \d+%|\+-[\d.]+)\))?")
_TITLE = re.compile(r"\[-* (.*?) -*\]$")
_ENVIRONMENT = re.compile(r"  \((.*?)\)  +(.*)")


class TorchTimer(Format):
    may_omit = "env"
    name, version = "torch.utils.benchmark", 2

    def start(self) -> None:
        self._text: list[str] = []
        self._median: tuple[Line, float, str] | None = None

    @opening(
        r".*<torch\.utils\.benchmark\.utils\.common\.Measurement object at 0x\w+>", has="common.Measurement"
    )
    def measurement(self, line: Line) -> None:
        self.start()

    @rule(rf" *(?:Median: )?({NUMBER}) (ns|us|ms|s)")
    def median(self, line: Line, number: str, unit: str) -> None:
        self._median = line, float(number), unit

    @rule(r" *\d+ measurements?, \d+ runs.*, (\d+) threads?.*")
    def counts(self, line: Line, threads: str) -> None:
        self.close()
        if not (self._median and self._text):
            raise UnreadableError("a measurement has no title or no time")
        title, description = _title_and_description(self._text)
        at, value, unit = self._median
        self.add(at, title, "time", value, unit=unit, params={"description": description, "threads": threads})

    @rule(r"(.*)")
    def text(self, line: Line, text: str) -> None:
        if not self._median:
            self._text.append(text)
        if len(self._text) > self.reach:
            self.close()


def _title_and_description(lines: list[str]) -> tuple[str, str | None]:
    """A statement of several lines is indented under "stmt:", and a setup comes last."""
    lines = lines[: next((n for n, text in enumerate(lines) if text.startswith("setup:")), None)]
    title, rest = lines[0], lines[1:]
    if found := re.fullmatch(r"stmt:(?: \((.*)\))?", title):
        statement = [text.strip() for text in rest if text.startswith("  ")]
        title, rest = found[1] or "; ".join(statement), [text for text in rest if not text.startswith("  ")]
    return title, " ".join(filter(None, rest)) or None


class TorchCompare(Format):
    name, version = "torch.utils.benchmark's Compare", 3
    reach = 3

    def start(self) -> None:
        self._label = self._threads = ""
        self._environment: str | None = None
        self._columns: list[str] = []
        self._cells: list[tuple[Line, str, str, dict[str, object]]] = []

    # The title may have no dashes to be searched by, if it is as wide as the table.
    @opening(r"(\d+) threads: -+", has=" threads: -")
    def threads(self, line: Line, count: str) -> None:
        header = self.line_before(line)
        title = header and self.line_before(header)
        if header and title and (label := _TITLE.search(title.text)):
            self.closed()
            self._label = label[1].strip()
            self._columns = [cell.strip() for cell in header.text.split("|")[1:]]
        elif not self._columns:
            self.close()
            raise UnreadableError("its title and its columns' names are missing")
        self._threads = count

    @rule(r"Times are in \w+ \((ns|us|ms|s)\)\.")
    def unit(self, line: Line, unit: str) -> None:
        for at, model, number, params in self._cells:
            # Scripts often print each Measurement too, before their table.
            described: Fields = {"form": "table", "resolution": last_digit(number), "suite": TorchTimer.name}
            self.add(at, model, "time", float(number), unit=unit, params=params, **described)
        self.start()
        self.close()

    @rule(r"(.*?  \|)(.*)")
    def row(self, line: Line, name: str, rest: str) -> None:
        name, cells = name[:-1].rstrip(), [cell.strip() for cell in rest.split("|")]
        if found := _ENVIRONMENT.fullmatch(name):
            self._environment, name = found.groups()
        model = ": ".join(filter(None, (self._label, name.strip())))
        for column, cell in zip(self._columns, cells, strict=False):
            if number := _CELL.fullmatch(cell):
                params = {"description": column, "threads": self._threads, "env": self._environment}
                self._cells.append((line, model, number[1], dict(params)))
            elif cell:
                self.warn(line, f"skipped {cell!r:.40}, which is not a time as Compare prints it")

    def closed(self) -> None:
        if self._cells:
            self.cannot_read(self._cells[-1][0], 'its table ends before "Times are in", which gives the unit')
        self.start()
