"""Short ways to parse text in tests, and the examples on the formats page."""

import re
from datetime import datetime, timedelta
from pathlib import Path

from logscan.parsers.logs import parse_log

PAGE = "".join(
    (Path(__file__).parent.parent / name).read_text(encoding="utf-8")
    for name in ("parsers/pytorch/README.md", "docs/formats.md")
)
# Each is a config (mostly empty), a log and its rows.
EXAMPLES = re.findall(r"(?:```toml\n([^`]*)```\n)?```log\n([^`]*)```\n```rows\n([^`]*)```", PAGE)
HARNESS = "+ python benchmarks/dynamo/torchbench.py --performance --backend inductor --training"


def parse(text, **options):
    return parse_log([text if isinstance(text, bytes) else text.encode()], **options)


def measurements(text, **options):
    return [m for results in parse(text, **options).jobs for m in results.measurements]


def rows(text, **options):
    return [(m.model, m.metric, m.status or m.value) for m in measurements(text, **options)]


def stamp(second):
    return f"{datetime.fromisoformat('2024-05-06T07:00:00') + timedelta(seconds=second):%FT%T}.1234567Z"


def stamped(text):
    """As GitHub stores it, one second a line."""
    return "".join(f"{stamp(n)} {line}\n" for n, line in enumerate(text.splitlines(), 1))
