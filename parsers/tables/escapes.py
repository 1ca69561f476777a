"""How an export keeps any text in a CSV cell, inert and on one line, and how it is read back."""

import polars as pl

_UNPRINTABLE = [
    *range(0x20),
    *range(0x7F, 0xA0),
    0x200B,
    *range(0x2028, 0x202F),
    *range(0x2066, 0x206A),
    0xFEFF,
]
# "##[" is a command to GitHub's runner.
_ESCAPES = {chr(code): f"\\u{code:04x}" for code in _UNPRINTABLE} | {"\\u": "\\u005cu", "##[": "#\\u0023["}
_REVERSED = {escape: text for text, escape in _ESCAPES.items()} | {"\\u0020": " "}
# A formula, a workflow command or an empty string; or one of those behind quotes, so that it reverses.
_NEEDS_QUOTE = r"'*(?:\s*(?:[=+\-@]|::)|$)"


def escaped(text: pl.Expr) -> pl.Expr:
    # Spaces at the ends are spelt out, so that those which an editor adds can be dropped.
    text = text.str.replace_many(_ESCAPES).str.replace_all("^ | $", "\\u0020")
    return pl.when(text.str.contains("^" + _NEEDS_QUOTE)).then("'" + text).otherwise(text)


def without_quote(cell: pl.Expr) -> pl.Expr:
    return pl.when(cell.str.contains("^'" + _NEEDS_QUOTE)).then(cell.str.slice(1)).otherwise(cell)


def unescaped(cell: pl.Expr) -> pl.Expr:
    return without_quote(cell).str.replace_many(_REVERSED)
