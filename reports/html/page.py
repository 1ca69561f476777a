"""Puts the page together: template, style, scripts and data, under a policy that forbids the network."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from string import Template
from typing import IO

from isal import igzip

from ...core.results import plain

_FOLDER = Path(__file__).parent
_STYLES = ("uplot/uPlot.min.css", "page.css", "toolbar.css", "lists.css", "charts.css", "narrow.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


@contextmanager
def page(file: IO[bytes]) -> Iterator[None]:
    """Writes the page around the data that is written meanwhile."""
    style, script = "\n".join(map(_read, _STYLES)), _script()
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


def _script() -> str:
    """A page cannot import from itself, so the modules become one script. Their names are all distinct."""
    modules = {path.name: _read(path) for path in sorted(_FOLDER.glob("scripts/*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in modules.items()}).static_order()
    own = (_EXPORT.sub("", _IMPORT.sub("", modules[name])) for name in order)
    uplot = f"/*\n{_read('uplot/LICENSE')}*/\n{_read('uplot/uPlot.iife.min.js')}"
    return "\n".join(['"use strict";', uplot, *own])


def _read(name: str | Path) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
