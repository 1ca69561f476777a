"""Short ways to parse text in tests, and the examples on the formats page."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from logscan.core.records import Job, Measurement
from logscan.parsers.files import ParsedFile
from logscan.parsers.logs import LogReader
from logscan.store.archive import Receipt
from logscan.store.ingest.entries import rows_in, tables_of_file
from logscan.store.ingest.reading import Reading

PAGE = "".join(
    (Path(__file__).parent.parent / name).read_text(encoding="utf-8")
    for name in ("parsers/pytorch/README.md", "parsers/README.md", "docs/formats.md")
)
# Each is a config (mostly empty), a log and its rows.
EXAMPLES = re.findall(r"(?:```toml\n([^`]*)```\n)?```log\n([^`]*)```\n```rows\n([^`]*)```", PAGE)
HARNESS = "+ python benchmarks/dynamo/torchbench.py --performance --backend inductor --training"


def parse_log(chunks, **options):
    reader = LogReader(**options)
    reader.read(chunks)
    return reader.finish()


def parse(text, **options):
    return parse_log([text if isinstance(text, bytes) else text.encode()], **options)


def measurements(text, **options):
    return identified(parse(text, **options).jobs)


def identified(jobs):
    """The jobs' measurements as `parse` shows them: each result once, with namesakes numbered."""
    found = [m for job in jobs for m in job.measurements]
    if not any(m.details or m.work or m.form for m in found):
        return found
    receipt = Receipt(digest="0" * 32, origin="file", name="", job=Job(), stored_at=datetime.now(UTC))
    rows = rows_in(tables_of_file(receipt, Reading(receipt.digest, ParsedFile(jobs, None, []))))
    return [Measurement.from_row(row) for row in rows.to_dicts()]


def rows(text, **options):
    return [(m.model, m.metric, m.status or m.value) for m in measurements(text, **options)]


def stamp(second):
    return f"{datetime.fromisoformat('2024-05-06T07:00:00') + timedelta(seconds=second):%FT%T}.1234567Z"


def stamped(text):
    """As GitHub stores it, one second a line."""
    return "".join(f"{stamp(n)} {line}\n" for n, line in enumerate(text.splitlines(), 1))
