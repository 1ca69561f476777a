"""The outputs of general benchmark tools that the tests hold, and short ways to read them."""

from pathlib import Path

from parsed import identified

from logscan.core.records import Job
from logscan.core.units import dimension_of
from logscan.parsers.files import parse_file

RECORDED = Path(__file__).parent / "recorded" / "harnesses"
SYNTHETIC = Path(__file__).parent / "synthetic" / "harnesses"
FILES = {
    path.name: path
    for folder in (RECORDED, SYNTHETIC)
    for path in sorted(folder.iterdir())
    if path.is_file() and path.name != "README.md"
}


def text_of(name):
    return FILES[name].read_text(encoding="utf-8")


def parsed(text, name=""):
    """`text` may be the name of a file."""
    if text in FILES:
        text, name = text_of(text), text
    return parse_file([text if isinstance(text, bytes) else text.encode()], name=name)


def rows_of(text, name=""):
    return identified(parsed(text, name).jobs)


def label(row):
    return " ".join(filter(None, [row.model, row.params.describe(), row.metric]))


def results(text, **shared):
    """Each series' first value and unit, or its status. The `shared` labels are checked and left out."""
    rows = rows_of(text)
    for row in rows:
        assert shared.items() <= row.labels.items()
        row.labels = row.labels.without(shared)
    return {label(row): row.status or (row.value, row.unit) for row in reversed(rows)}


def continued(rows, others):
    """How many series of the rows fit exactly one series of the others."""
    ours, theirs = ({row.key_in(Job()) for row in some} for some in (rows, others))
    return sum(sum(map(key.fits, theirs)) == 1 for key in ours)


def series(rows):
    return {(label(row), row.suite, dimension_of(row.unit)) for row in rows}


def figures(rows):
    return [(label(row), row.value, row.status, row.unit, row.direction, row.samples) for row in rows]
