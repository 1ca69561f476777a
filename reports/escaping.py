"""Keeps text from a log as text, wherever it is shown."""

import re

# Control characters, and the marks that reorder or break a line without showing.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub's runner obeys "::name::" at the start of a line, and "##[name]" anywhere in one.
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[|vso\[)", re.MULTILINE)
# An underscore inside a word is inert, and model names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
# GitHub links a bare address, and notifies whoever follows an @.
_AUTOLINK = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=@)(?=\w)", re.IGNORECASE)
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


def printable(text: str, *, lines: bool = False) -> str:
    """Text for a terminal or a CI log, with control characters spelt out."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda m: " " if m[0] == "\t" else ascii(m[0])[1:-1], text)
    return no_workflow_command(text if lines else text.replace("\n", "\\n"))


def no_workflow_command(text: str) -> str:
    return _WORKFLOW_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text


def inert_json(text: str) -> str:
    """JSON with no command to GitHub's runner in it. The escape reads back as the same text."""
    return text.replace("##[", "#\\u0023[")


def markdown_text(text: str) -> str:
    text = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    return _AUTOLINK.sub("&#8203;", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def web_link(url: str | None) -> str | None:
    """The URL if it is plain http(s), else None."""
    return url if url and re.fullmatch(r"https?://[\w\-.~:/?#@!$&*+,;=%]+", url, re.ASCII) else None


def spreadsheet_text(text: str) -> str:
    """A CSV cell that no spreadsheet runs. Cells that only look escaped gain a quote too, so it reverses."""
    return "'" + text if _FORMULA.match(text) else text
