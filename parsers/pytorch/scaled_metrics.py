"""`defaults-abs_latency-x1000: 51622`: a column of the harness's CSV, scaled to a whole number."""

from ..envelope import Line
from ..format import NUMBER, Format, opening
from .harness_csv import COLUMNS


class ScaledMetrics(Format):
    name, version = "dynamo-scaled", 1
    is_pasted = True

    @opening(rf"defaults-(\w+)-x(10{{0,9}}): *({NUMBER})", starts=["defaults-"])
    def metric(self, line: Line, column: str, scale: str, number: str) -> None:
        self.scan.add(line, None, COLUMNS.get(column, column), float(number) / int(scale), {})
