"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from .escaping import markdown_text, printable, web_link
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table


def render(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"### {markdown_text(block.text)}"
    if isinstance(block, Paragraph):
        return _cell(block.text)
    if isinstance(block, Facts):
        stated = ((label, value) for label, value in block.pairs if value is not None)
        # A value with no label continues the one above.
        return "\n".join(
            f"- **{markdown_text(label)}:** {_cell(value)}" if label else f"  - {_cell(value)}"
            for label, value in stated
        )
    if isinstance(block, Table):
        rule = "|" + "---|" * len(block.columns)
        return "\n".join([_row(block.columns), rule, *map(_row, block.rows)])
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
    return f"{fence}\n{printable(block.text, lines=True)}\n{fence}"


def _row(cells: Iterable[Cell]) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Span):
        return markdown_text(cell or "")
    text = markdown_text(cell.text)
    if url := web_link(cell.url):
        text = f"[{text}]({url})"
    return f"**{text}**" if cell.tone == "bad" and text else text
