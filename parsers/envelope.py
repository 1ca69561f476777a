"""What CI services and terminals wrap around a line: time stamps, job names and escape codes."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from .prefixes import process_in, rank_in

# GitHub colours a step's script this way when it shows it, before it runs it.
ECHO = b"\x1b[36;1m"
_BOM = b"\xef\xbb\xbf"

_STAMP = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z"
_GITLAB_STREAM = rb" [0-9a-f]{2}[OE]"
# A stamp, perhaps after `grep -n`'s line number or the job and step of `gh run view --log`.
# Jenkins and Buildkite's downloads put it in brackets.
_PREFIX = rb"(?:|\d+[:-]|([^\t\n]*+)\t[^\t\n]*+\t)\[?(%s)\]?(?:%s[ +]| |(?![^\r\n]))" % (
    _STAMP,
    _GITLAB_STREAM,
)
_LINE_PREFIX = re.compile(_PREFIX)
_EVERY_PREFIX = re.compile(b"\n" + _PREFIX)
# Control sequences, Buildkite's stamps, links and titles, and character set switches.
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[_\]][^\x07\x1b\r\n]*+(?:\x07|\x1b\\)|\([A-Z0-9])")
_ECHOED = re.compile(rb"Z (?:\x1b|\^\[)\[36;1m")
_BUILDKITE_STAMP = re.compile(rb"\x1b_bk;t=(\d{1,13})[;\x07]")
_GITLAB_CONTINUATION = re.compile(rb"\n%s%s\+" % (_STAMP, _GITLAB_STREAM))
_GITLAB_CONTINUED = re.compile(rb"(?:\n%s%s\+.*)++" % (_STAMP, _GITLAB_STREAM))
_GITLAB_LINE = re.compile(rb"Z%s[ +]" % _GITLAB_STREAM)


@dataclass(slots=True)
class Line:
    number: int  # from 1, counting line feeds only
    text: str  # without its envelope, prefix and trailing spaces
    stamp: bytes | None = None  # ISO 8601, or Buildkite's milliseconds since 1970
    job: bytes | None = None  # the name that `gh run view --log` puts first
    echoed: bool = False  # GitHub shows it as part of a script that is about to run
    prefix: str = ""  # a launcher's or logger's, which came before the text
    is_cut: bool = False  # the file ends within it
    in_brackets: bool = False  # its stamp stood in brackets, which a pattern may match

    @property
    def printed(self) -> str:
        """The text with its prefix."""
        return self.prefix + self.text

    @property
    def rank(self) -> int | None:
        """The rank or worker that its prefix names."""
        return rank_in(self.prefix)

    def is_from_same_process(self, other: "Line") -> bool:
        """False if their prefixes name different ranks, workers, containers or build steps."""
        return self.prefix == other.prefix or process_in(self.prefix) == process_in(other.prefix)

    @property
    def time(self) -> datetime | None:
        if self.stamp is None:
            return None
        try:
            if self.stamp.isdigit():
                return datetime.fromtimestamp(int(self.stamp) / 1000, UTC)
            return datetime.fromisoformat(self.stamp.decode())
        except ValueError:
            return None


def unwrap(raw: bytes, number: int) -> Line:
    """One row without its envelope."""
    text, line = _without_controls(raw), Line(number, "")
    if prefix := _LINE_PREFIX.match(text):
        line.job, line.stamp = prefix.groups()
        line.echoed, line.in_brackets = _ECHOED.search(raw) is not None, prefix[0].startswith(b"[")
        text = text[prefix.end() :]
    elif buildkite := _BUILDKITE_STAMP.search(raw):
        line.stamp = buildkite[1]
    line.text = text.rstrip().decode("utf-8", "replace")
    return line


def unwrap_all(raw: list[bytes], *, stamps: bool) -> tuple[bytes, bool]:
    """The text of many rows at once, between line feeds; and whether `unwrap` may find more than text."""
    joined = b"\n".join([b"", *raw, b""])
    texts, count = _without_controls(joined), 0
    if stamps:
        texts, count = _EVERY_PREFIX.subn(b"\n", texts)
    has_envelopes = count > 0 or ECHO[1:] in joined or b"_bk;" in joined
    return b"\n".join(map(bytes.rstrip, texts.split(b"\n"))), has_envelopes


def _without_controls(raw: bytes) -> bytes:
    # A search for one byte is many times faster than one for three.
    if _BOM[0] in raw:
        raw = raw.replace(_BOM, b"")
    if b"^" in raw:  # `gh` spells the escape character as ^[
        raw = raw.replace(b"^[[", b"\x1b[")
    return _ESCAPE.sub(b"", raw)


def is_gitlab(head: bytes) -> bool:
    return _GITLAB_LINE.search(head) is not None


def is_continued(data: bytes, line_feed: int) -> bool:
    """Whether GitLab marks what follows this line feed as the rest of the line before."""
    return _GITLAB_CONTINUATION.match(data, line_feed) is not None


def join_continued(data: bytes) -> bytes:
    """Joins the lines that GitLab split. Empty lines take their places, so that line numbers hold."""

    def joined(parts: re.Match[bytes]) -> bytes:
        text, count = _GITLAB_CONTINUATION.subn(b"", parts[0])
        return text + b"\n" * count

    return _GITLAB_CONTINUED.sub(joined, data)
