"""Puts the page together: template, style, scripts and data, under a policy that forbids the network."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import IO

from isal import igzip

from ...core.results import plain

_STYLES = ("page.css", "toolbar.css", "lists.css", "charts.css", "narrow.css")
# One script is made of these, in this order.
_SCRIPTS = (
    *("elements.js", "wording.js", "data.js", "address.js", "search.js", "scope.js", "controls.js"),
    *("scales.js", "plot.js", "lists.js", "toolbar.js", "table.js", "timeline.js", "overview.js"),
    *("axes.js", "chart.js", "point.js", "series.js", "lines.js", "together.js", "heatmap.js"),
    *("sides.js", "sweep_chart.js", "sweep.js", "compare.js", "keys.js", "main.js"),
)


@contextmanager
def page(file: IO[bytes]) -> Iterator[None]:
    """Writes the page around the data that is written meanwhile."""
    style, script = "\n".join(map(_read, _STYLES)), "\n".join(['"use strict";', *map(_read, _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_source(script)}; style-src {_source(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    head, tail = (
        Template(half).substitute(policy=policy, style=style, script=script)
        for half in _read("page.html").split("$data")
    )
    file.write(head.encode())
    yield
    file.write(tail.encode())


def write_pack(file: IO[bytes], kind: str, lines: Iterable[str]) -> None:
    """Lines of JSON, compressed. Nothing in base64 can end its element."""
    packed = b64encode(igzip.compress("\n".join(lines).encode(), mtime=0))
    file.write(b'<script type="application/gzip" class="pack-%b">%b</script>\n' % (kind.encode(), packed))


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=plain)


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
