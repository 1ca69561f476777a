"""Shows a job that has no id of its own by its file or folder."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ..reports.view import Block, Cell, Facts, Heading, Paragraph, Span, Table, View
from ..store.stored_job import short_name
from .flags import workspace

_MADE_UP_ID = re.compile(r"\b(?:log|row)-[0-9a-f]{16}\b(?!\.\d)")


def with_job_names(view: View, flags: Mapping[str, Any]) -> View:
    """Commands to paste, JSON and CSV keep the ids."""
    ws = cache(lambda: workspace(flags))
    history = cache(lambda: ws().history())
    name_of = cache(lambda job_id: short_name(ws().store, history(), job_id) or job_id)

    def text(old: str) -> str:
        return old if "logscan " in old else _MADE_UP_ID.sub(lambda found: name_of(found[0]), old)

    def cell(old: Cell) -> Cell:
        return replace(old, text=text(old.text)) if isinstance(old, Span) else old and text(old)

    def block(old: Block) -> Block:
        if isinstance(old, Table):
            return replace(old, rows=[list(map(cell, row)) for row in old.rows])
        if isinstance(old, Facts):
            return replace(old, pairs=[(label, cell(value)) for label, value in old.pairs])
        if isinstance(old, Paragraph):
            return replace(old, text=cell(old.text) or "")
        return replace(old, text=text(old.text)) if isinstance(old, Heading) else old

    return replace(view, blocks=list(map(block, view.blocks)))
