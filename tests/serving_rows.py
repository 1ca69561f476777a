"""Reads a serving benchmark's output for its tests."""

from pathlib import Path

from parsed import identified

from logscan.parsers.files import parse_file
from logscan.parsers.tables import TableOptions

RECORDED = Path(__file__).parent / "recorded" / "serving"


def recorded(name):
    return (RECORDED / name).read_text(encoding="utf-8")


def read(text, name="", **flags):
    parsed = parse_file(
        [text if isinstance(text, bytes) else text.encode()], (), TableOptions(**flags), name=name
    )
    assert parsed.table is None or parsed.table.is_empty()
    return parsed


def rows(text, **options):
    return identified(read(text, **options).jobs)


def results(text):
    return {row.metric: row.status or row.value for row in rows(text)}


def series(text, **options):
    jobs = read(text, **options).jobs
    return {row.key_in(job.job): row.status or row.value for job in jobs for row in identified([job])}
