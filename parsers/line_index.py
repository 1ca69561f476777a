"""A block of a log as lines, indexed in bulk without a Python object for each."""

from functools import cache, cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..records import TIME
from .envelope import ECHO, Line, unwrap, unwrap_all

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Eight bytes of each line, as one number.
Windows = NDArray[np.uint64]

WINDOW = 8
_STAMP = b"2023-02-03T23:05:19.5738026Z "
_STAMP_WIDTH = len(_STAMP)
_CACHED_BYTES = 256 << 10  # a mask of this size stays in the processor's cache
_MOST_SPACES = 48  # at the end of a plain line
_T_AT = _STAMP.index(b"T")
_LF, _CR, _TAB, _SPACE, _T, _BOM = b"\n\r\t T\xef"


class Text:
    """Lines by their offsets, each with a copy of the bytes at its two ends."""

    def __init__(self, data: bytes) -> None:
        self.data = data if data.endswith(b"\n") else data + b"\n"
        self.bytes = np.frombuffer(self.data, np.uint8)
        offsets = _control_offsets(self.bytes)
        found = self.bytes.take(offsets)
        others = (found != _LF).nonzero()[0]
        self.ends = offsets.compress(found == _LF) if others.size else offsets
        feeds = np.concatenate(([-1], self.ends))
        self.starts = feeds[:-1] + 1
        # The control characters within lines, and the row of each: the count of line feeds before it.
        self.controls, self.control_rows = found.take(others), others - np.arange(len(others))
        self.control_offsets = offsets.take(others)
        # One visit to each line feed fetches the end of one line and the start of the next.
        around = self.cut_out(feeds - WINDOW, WINDOW + 1 + _STAMP_WIDTH + WINDOW)
        self.first_bytes = around[:-1, WINDOW + 1 :]
        self.heads, self.tails = _windows(self.first_bytes), _windows(around[1:])

    def __len__(self) -> int:
        return len(self.ends)

    def cut_out(self, offsets: Rows, width: int) -> NDArray[np.uint8]:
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

    def whole_lines(self) -> pl.Series:
        return pl.Series("text", [self.data[:-1].decode(errors="replace")]).str.split("\n").explode()


class Block(Text):
    """Lines of a log. Most are plain: bare text, or text after GitHub's stamp. The rest are `wrapped`."""

    def __init__(self, data: bytes, first_number: int) -> None:
        super().__init__(data.replace(b"\r\n", b"\n") if b"\r" in data else data)
        self.first_number = first_number
        self._cut_row = -1 if data[-1:].isspace() else len(self) - 1
        stamped = self.ends - self.starts >= _STAMP_WIDTH
        for mark in b"TZ ":
            stamped &= self.first_bytes[:, _STAMP.index(mark)] == mark
        self._stamped, self._texts = stamped, self.starts + stamped * _STAMP_WIDTH
        self.heads = np.where(stamped, _windows(self.first_bytes[:, _STAMP_WIDTH:]), self.heads)
        self.tails = self.tails.copy()
        first, last = self.heads.view(np.uint8)[::WINDOW], self.tails.view(np.uint8)[WINDOW - 1 :: WINDOW]
        self.wrapped: Mask = (first == _BOM) | (last == _TAB)
        self._mark_other_stamps((~stamped).nonzero()[0])
        self.wrapped[self.control_rows[self.controls != _TAB]] = True
        self.echoed = stamped & holds(self.heads, ECHO)
        self.echoed[self.control_rows[self.controls == _CR]] = False
        self._look_past_spaces(((last == _SPACE) & (self._texts < self.ends)).nonzero()[0])
        if self._cut_row >= 0:
            self.wrapped[-1] = True

    def _mark_other_stamps(self, rows: Rows) -> None:
        """A stamp may have other digits, or follow a bracket, `grep -n`'s number or `gh`'s tab."""
        if not rows.size:
            return
        first = self.first_bytes[rows, 0]
        likely = rows[(first - ord("0") < 10) | (first == ord("["))]
        self.wrapped[likely] |= (self.first_bytes[likely, _T_AT:24] == _T).any(1)
        tabs = ((self.controls == _TAB) & ~self._stamped[self.control_rows]).nonzero()[0]
        after = self.cut_out(self.control_offsets[tabs] + 1, _T_AT + 1)
        is_stamp = holds(_windows(after[:, 3:]), b"?-??-??T") | (after[:, 0] == _BOM)
        self.wrapped[self.control_rows[tabs[is_stamp]]] = True

    def _look_past_spaces(self, rows: Rows) -> None:
        if not rows.size:
            return
        ends = self.cut_out(self.ends[rows] - _MOST_SPACES - WINDOW, _MOST_SPACES + WINDOW)
        spaces = (ends[:, : WINDOW - 1 : -1] != _SPACE).argmax(1)
        tails = np.take_along_axis(ends, (_MOST_SPACES - spaces)[:, None] + np.arange(WINDOW), 1)
        self.tails[rows] = _windows(tails)
        self.wrapped[rows] |= tails[:, -1] <= _SPACE

    @cached_property
    def cleaned_rows(self) -> Rows:
        return np.flatnonzero(self.wrapped & ~self.echoed)

    @cached_property
    def cleaned(self) -> Text | None:
        """Those rows without their envelopes. Carriage returns within a line stay."""
        rows, data = self.cleaned_rows, self.data
        if not rows.size:
            return None
        raw = [data[a:b] for a, b in zip(self._texts[rows].tolist(), self.ends[rows].tolist(), strict=True)]
        return Text(unwrap_all(raw, stamps=not self._stamped[rows].all()))

    def lines(self, row: int) -> list[Line]:
        """One row without its envelope: several lines, if it was redrawn."""
        start, text, end = self.starts.item(row), self._texts.item(row), self.ends.item(row)
        data, number = self.data, self.first_number + row
        if not self.wrapped.item(row):
            return [
                Line(
                    number, data[text:end].rstrip().decode("utf-8", "replace"), data[start:text][:-1] or None
                )
            ]
        lines = unwrap(data[start:end], number)
        lines[-1].is_cut = row == self._cut_row
        return lines

    def frame(self) -> pl.DataFrame:
        """Every row's `line` and `text`, and for a plain one its `stamp` to the microsecond."""
        whole = self.whole_lines()
        stamped = pl.lit(pl.Series(self._stamped))
        text = pl.when(stamped).then(pl.col("text").str.slice(_STAMP_WIDTH)).otherwise("text")
        frame = whole.to_frame().select(
            line=pl.int_range(self.first_number, self.first_number + len(self)),
            stamp=pl.when(stamped).then(pl.col("text").str.head(_STAMP.index(b"6Z"))),
            text=(text if self._stamped.any() else pl.col("text")).str.strip_chars_end(" \t"),
        )
        if self.cleaned:
            return frame.with_columns(frame["text"].scatter(self.cleaned_rows, self.cleaned.whole_lines()))
        return frame


# Polars reads a fixed number of digits three times as fast as any number.
TIME_OF_STAMP = (
    pl.col("stamp")
    .str.to_datetime("%Y-%m-%dT%H:%M:%S.%6f", time_unit="us", strict=False, cache=False)
    .cast(TIME)
)


def _windows(rows: NDArray[np.uint8]) -> Windows:
    """The first eight bytes of each row."""
    windows: Windows = rows[:, :WINDOW].view("<u8")[:, 0]
    return windows


def _control_offsets(data: NDArray[np.uint8]) -> Rows:
    """Where the control characters are. They are few, so it pays to pass over eight bytes at a time."""
    pieces = (data[at : at + _CACHED_BYTES] < _SPACE for at in range(0, len(data), _CACHED_BYTES))
    bits = np.concatenate([np.packbits(piece, bitorder="little") for piece in pieces])
    marked = (bits != 0).nonzero()[0]
    within = np.unpackbits(bits.take(marked), bitorder="little").view(np.bool_).nonzero()[0]
    offsets: Rows = marked.take(within >> 3) * 8 + (within & 7)
    return offsets


def holds(windows: Windows, template: bytes) -> Mask:
    """Whether each window holds the template's bytes, where "?" stands for any."""
    mask, wanted = _as_integers(template)
    found: Mask = windows & mask == wanted
    return found


@cache
def _as_integers(template: bytes) -> tuple[np.uint64, np.uint64]:
    mask = int.from_bytes(bytes(255 * (byte != ord("?")) for byte in template), "little")
    return np.uint64(mask), np.uint64(int.from_bytes(template, "little") & mask)
