"""A block of a log as lines, indexed in bulk without a Python object for each."""

from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..core.records import TIME
from .envelope import ECHO, Line, unwrap, unwrap_all

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Eight bytes of each line, as one number.
Windows = NDArray[np.uint64]
_Bytes = NDArray[np.uint8]

WINDOW = 8
_STAMP = b"2023-02-03T23:05:19.5738026Z "
_STAMP_WIDTH = len(_STAMP)
_CACHED_BYTES = 256 << 10  # a mask of this size stays in the processor's cache
_MOST_SPACES = 48  # at the end of a plain line
_T_AT, _Z_AT = _STAMP.index(b"T"), _STAMP.index(b"Z")
_Z_SPACE = int.from_bytes(b"Z ", "little")
_LF, _CR, _TAB, _SPACE, _T, _BOM = b"\n\r\t T\xef"


class Block:
    """Lines of a log. Most are plain: bare text, or text after GitHub's stamp. The rest are `wrapped`.

    `heads` and `tails` hold the first and last bytes of each line's text, without its envelope.
    """

    def __init__(self, data: bytes, first_number: int) -> None:
        self.first_number = first_number
        is_cut = not data[-1:].isspace()
        data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
        self.data = data if data.endswith(b"\n") else data + b"\n"
        offsets, controls = _control_characters(np.frombuffer(self.data, np.uint8))
        within = (controls != _LF).nonzero()[0]
        self.ends = offsets.compress(controls == _LF) if within.size else offsets
        feeds = np.concatenate(([-1], self.ends))
        self._starts = feeds[:-1] + 1
        self._cut_row = len(self) - 1 if is_cut else -1
        # One visit to each line feed fetches the end of one line and the start of the next.
        around = self._cut_out(feeds - WINDOW, WINDOW + 1 + _STAMP_WIDTH + WINDOW)
        opening = around[:-1, WINDOW + 1 :]
        self._stamped = self.ends - self._starts >= _STAMP_WIDTH
        self._stamped &= (opening[:, _T_AT] == _T) & (
            opening[:, _Z_AT:_STAMP_WIDTH].view("<u2")[:, 0] == _Z_SPACE
        )
        bare = (~self._stamped).nonzero()[0]
        self._texts, self.heads = self._starts + _STAMP_WIDTH, _windows(opening[:, _STAMP_WIDTH:]).copy()
        self._texts[bare], self.heads[bare] = self._starts[bare], _windows(opening)[bare]
        self.tails = _windows(around[1:]).copy()
        self.echoed = self._stamped & holds(self.heads, ECHO)
        self.wrapped: Mask = self.heads.view(np.uint8)[::WINDOW] == _BOM
        self.wrapped[-1] |= is_cut
        # A line that a progress bar redraws has several starts and ends.
        self.redrawn = np.zeros(len(self), np.bool_)
        self.in_brackets = np.zeros(len(self), np.bool_)  # whether its stamp is
        if within.size:
            # A character's row is the count of line feeds before it.
            self._mark_controls(controls[within], offsets[within], within - np.arange(len(within)))
        if bare.size:
            self._mark_other_stamps(opening, bare)
        self._look_past_spaces()
        self._clean()
        # One item is read faster through these than from the arrays.
        self._memoryviews = self._starts.data, self._texts.data, self.ends.data, self.wrapped.data

    def __len__(self) -> int:
        return len(self.ends)

    def _cut_out(self, offsets: Rows, width: int) -> _Bytes:
        """A row of bytes from each of these ascending offsets. Beyond the data, they are spaces."""
        data = self.data.ljust(width)
        last = len(data) - width
        pieces: NDArray[np.void] = np.ndarray(last + 1, f"V{width}", data, strides=(1,))
        found = pieces[np.minimum(np.maximum(offsets, 0), last)]
        first_whole, past_whole = offsets.searchsorted([0, last + 1]).tolist()
        for row in (*range(first_whole), *range(past_whole, len(offsets))):
            at = offsets.item(row)
            found[row] = (b" " * -at + data[max(at, 0) : at + width]).ljust(width)
        return found.view(np.uint8).reshape(-1, width)

    def _mark_controls(self, controls: _Bytes, offsets: Rows, rows: Rows) -> None:
        self.wrapped[rows[controls != _TAB]] = True
        redrawn = rows[controls == _CR]
        self.redrawn[redrawn], self.echoed[redrawn] = True, False
        # `gh` puts a stamp after a tab.
        if (tabs := ((controls == _TAB) & ~self._stamped[rows]).nonzero()[0]).size:
            after = self._cut_out(offsets[tabs] + 1, _T_AT + 1)
            is_stamp = holds(_windows(after[:, 3:]), b"?-??-??T") | (after[:, 0] == _BOM)
            self.wrapped[rows[tabs[is_stamp]]] = True

    def _mark_other_stamps(self, opening: _Bytes, rows: Rows) -> None:
        """A stamp may have other digits, or follow a bracket or `grep -n`'s number."""
        first = opening[rows, 0]
        likely = rows[(first - ord("0") < 10) | (first == ord("["))]
        if not likely.size:
            return
        self.wrapped[likely] |= (opening[likely, _T_AT:24] == _T).any(1)
        self.in_brackets[likely] = self.wrapped[likely] & (opening[likely, 0] == ord("["))

    def _look_past_spaces(self) -> None:
        last = self.tails.view(np.uint8)[WINDOW - 1 :: WINDOW]
        if (rows := ((last <= _SPACE) & (self._texts < self.ends)).nonzero()[0]).size:
            ends = self._cut_out(self.ends[rows] - _MOST_SPACES - WINDOW, _MOST_SPACES + WINDOW)
            starts = _MOST_SPACES - (ends[:, : WINDOW - 1 : -1] > _SPACE).argmax(1)
            every: Windows = np.ndarray(
                (len(rows), _MOST_SPACES + 1), "<u8", ends, strides=(ends.shape[1], 1)
            )
            self.tails[rows] = every[np.arange(len(rows)), starts]
            self.wrapped[rows] |= last[rows] <= _SPACE

    def _clean(self) -> None:
        rows = self.cleaned_rows = (self.wrapped & ~self.echoed).nonzero()[0]
        self.cleaned: list[bytes] = []
        if rows.size:
            data, spans = self.data, zip(self._texts[rows].tolist(), self.ends[rows].tolist(), strict=True)
            # A progress display prints the same few lines again and again.
            distinct: dict[bytes, int] = {}
            which = np.array([distinct.setdefault(data[a:b], len(distinct)) for a, b in spans])
            texts = unwrap_all(list(distinct), stamps=not self._stamped[rows].all())
            self.cleaned = np.array(texts, object)[which].tolist()
            self.heads[rows] = np.array(texts, f"S{WINDOW}").view("<u8")[which]
            tails = b"".join([text[-WINDOW:].rjust(WINDOW) for text in texts])
            self.tails[rows] = np.frombuffer(tails, "<u8")[which]

    def plain_line(self, row: int) -> Line | None:
        """One row without its stamp; None if it is wrapped."""
        starts, texts, ends, wrapped = self._memoryviews
        if wrapped[row]:
            return None
        start, text, data = starts[row], texts[row], self.data
        stamp = data[start : text - 1] if text > start else None
        return Line(
            self.first_number + row, data[text : ends[row]].rstrip().decode("utf-8", "replace"), stamp
        )

    def lines(self, row: int) -> list[Line]:
        """Any row without its envelope: several lines, if it was redrawn."""
        if line := self.plain_line(row):
            return [line]
        lines = unwrap(self.data[self._starts[row] : self.ends[row]], self.first_number + row)
        lines[-1].is_cut = row == self._cut_row
        return lines

    def frame(self) -> pl.DataFrame:
        """Every row's `line` and `text`, and for a plain one its `stamp` to the microsecond."""
        stamped, text = pl.lit(pl.Series(self._stamped)), pl.col("text")
        frame = (
            _split(self.data[:-1])
            .to_frame()
            .select(
                line=pl.int_range(self.first_number, self.first_number + len(self)),
                stamp=pl.when(stamped).then(text.str.head(_STAMP.index(b"6Z"))),
                text=pl.when(stamped)
                .then(text.str.slice(_STAMP_WIDTH))
                .otherwise(text)
                .str.strip_chars_end(" \t"),
            )
        )
        if self.cleaned:
            return frame.with_columns(
                frame["text"].scatter(self.cleaned_rows, _split(b"\n".join(self.cleaned)))
            )
        return frame


def _split(data: bytes) -> pl.Series:
    return pl.Series("text", [data.decode(errors="replace")]).str.split("\n").explode()


# Polars reads a fixed number of digits three times as fast as any number.
TIME_OF_STAMP = (
    pl.col("stamp")
    .str.to_datetime("%Y-%m-%dT%H:%M:%S.%6f", time_unit="us", strict=False, cache=False)
    .cast(TIME)
)


def _windows(rows: _Bytes) -> Windows:
    """The first eight bytes of each row."""
    windows: Windows = rows[:, :WINDOW].view("<u8")[:, 0]
    return windows


def _control_characters(data: _Bytes) -> tuple[Rows, _Bytes]:
    """Where they are, and which. They are few, so it pays to pass over eight bytes at a time."""
    pieces = (data[at : at + _CACHED_BYTES] < _SPACE for at in range(0, len(data), _CACHED_BYTES))
    bits = np.concatenate([np.packbits(piece, bitorder="little") for piece in pieces])
    marked = (bits != 0).nonzero()[0]
    within = np.unpackbits(bits.take(marked), bitorder="little").view(np.bool_).nonzero()[0]
    offsets: Rows = marked.take(within >> 3) * 8 + (within & 7)
    return offsets, data.take(offsets)


def holds(windows: Windows, template: bytes) -> Mask:
    """Whether each window holds the template's bytes, where "?" stands for any."""
    mask, wanted = _as_integers(template)
    found: Mask = windows & mask == wanted
    return found


@cache
def _as_integers(template: bytes) -> tuple[np.uint64, np.uint64]:
    mask = int.from_bytes(bytes(255 * (byte != ord("?")) for byte in template), "little")
    return np.uint64(mask), np.uint64(int.from_bytes(template, "little") & mask)
