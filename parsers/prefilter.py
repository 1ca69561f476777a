"""Finds, in bulk, the few lines of a block that may hold something.

Every rule names clues: what its lines start or end with. NumPy compares the first and last eight
bytes of every line with all clues at once, through tables of bit masks, much as Hyperscan's Teddy
does. Lines with anything unusual around their text are cleaned together first.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .envelope import ECHO, Line, unwrap, unwrap_all
from .search import TextSearch

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Windows = NDArray[np.uint64]

WINDOW = 8
_STAMP = b"2023-02-03T23:05:19.5738026Z "
_STAMP_WIDTH = len(_STAMP)
_LF, _CR, _TAB, _SPACE = b"\n\r\t "


class _Text:
    """Lines by their offsets, without a Python object for each."""

    def __init__(self, data: bytes) -> None:
        # The padding lets a window be read at any line's start or end.
        last_feed = b"" if data.endswith(b"\n") else b"\n"
        padding = 6 * WINDOW - (len(data) + len(last_feed)) % WINDOW
        self.data = b"".join((b" " * WINDOW, data, last_feed, b" " * padding))
        self.bytes = np.frombuffer(self.data, np.uint8)
        self.windows: Windows = np.ndarray(len(self.data) - WINDOW + 1, "<u8", self.data, strides=(1,))
        offsets = _sparse_offsets(self.bytes < _SPACE)
        found = self.bytes.take(offsets)
        self.ends = offsets.compress(found == _LF)
        self.starts = np.concatenate(([WINDOW], self.ends[:-1] + 1))
        others = (found != _LF).nonzero()[0]
        # The control characters within lines, and the row of each: the count of line feeds before it.
        self.controls, self.control_rows = found.take(others), others - np.arange(len(others))

    def __len__(self) -> int:
        return len(self.ends)


class Block(_Text):
    """Lines of a log. Most are plain: bare text, or text after GitHub's stamp."""

    def __init__(self, data: bytes, first_number: int) -> None:
        super().__init__(data.replace(b"\r\n", b"\n") if b"\r" in data else data)
        self._first_number = first_number
        self._cut_row = -1 if data[-1:].isspace() else len(self) - 1
        stamped = self.ends - self.starts >= _STAMP_WIDTH
        for mark in b"TZ ":
            stamped &= self.bytes[_STAMP.index(mark) :].take(self.starts) == mark
        self._texts = self.starts + stamped * _STAMP_WIDTH
        has_text = self._texts < self.ends
        self.heads, self.tails = self.windows[self._texts], self.windows[self.ends - WINDOW]
        first, last = self.bytes.take(self._texts), self.bytes.take(self.ends - 1)
        # Other stamps start with a digit too, and a byte order mark with EF.
        self.unusual: Mask = (~stamped & (first - ord("0") < 10)) | (first == 0xEF) | (last == _TAB)
        self.unusual |= (first == ord("[")) & (self.bytes.take(self._texts + 11) == ord("T"))
        self.unusual[self.control_rows[(self.controls != _TAB) | ~stamped[self.control_rows]]] = True
        self.unusual[-1] |= self._cut_row >= 0
        self.echoed = stamped & _hold(self.heads, ECHO)
        self.echoed[self.control_rows[self.controls == _CR]] = False
        self._look_past_spaces(((last == _SPACE) & has_text).nonzero()[0])

    def _look_past_spaces(self, rows: Rows) -> None:
        ends = self.ends[rows]
        for count in (8, 8, 8, 8, 4, 2, 1) if rows.size else ():
            spaces = _hold(self.windows[np.maximum(ends - WINDOW, 0)], (b" " * count).rjust(WINDOW, b"?"))
            ends -= count * spaces
        self.tails[rows] = self.windows[np.maximum(ends - WINDOW, 0)]
        self.unusual[rows] |= self.bytes[ends - 1] <= _SPACE

    def texts(self, rows: Rows) -> list[bytes]:
        """These lines without GitHub's stamp."""
        data = self.data
        return [data[a:b] for a, b in zip(self._texts[rows].tolist(), self.ends[rows].tolist(), strict=True)]

    def unwrap(self, row: int) -> list[Line]:
        lines = unwrap(self.data[self.starts.item(row) : self.ends.item(row)], self._first_number + row)
        lines[-1].is_cut = row == self._cut_row
        return lines

    def unwrap_each(self, rows: Rows) -> Iterator[tuple[int, list[Line]]]:
        """The same for many rows, and faster for plain ones."""
        data, first = self.data, self._first_number
        columns = rows, self.starts[rows], self._texts[rows], self.ends[rows], self.unusual[rows]
        for row, start, text, end, unusual in zip(*(column.tolist() for column in columns), strict=True):
            if unusual:
                yield row, self.unwrap(row)
            else:
                stamp = data[start : text - 1] or None
                yield row, [Line(first + row, data[text:end].rstrip().decode("utf-8", "replace"), stamp)]


def _sparse_offsets(marks: Mask) -> Rows:
    """Where the marks are. Passing over eight at a time is faster when few are set."""
    words = marks.view(np.uint64)
    marked = (words != 0).nonzero()[0]
    within = words.take(marked).view(np.bool_).nonzero()[0]
    offsets: Rows = marked.take(within >> 3) * 8 + (within & 7)
    return offsets


def _hold(windows: Windows, template: bytes) -> Mask:
    """Whether each window holds the template's bytes, where "?" stands for any."""
    mask, wanted = _as_integers(template)
    found: Mask = windows & mask == wanted
    return found


@cache
def _as_integers(template: bytes) -> tuple[np.uint64, np.uint64]:
    mask = int.from_bytes(bytes(255 * (byte != ord("?")) for byte in template), "little")
    return np.uint64(mask), np.uint64(int.from_bytes(template, "little") & mask)


class _Clues:
    """Texts that a window may start with or, `at_end`, end with. "0" stands for any digit."""

    def __init__(self, clues: Iterable[bytes], *, at_end: bool = False) -> None:
        # For each pair of bytes in a window, by its value: the groups of clues that it fits.
        self._tables = np.zeros((WINDOW // 2, 256, 256), np.uint64)
        free = np.zeros(WINDOW // 2, np.uint64)
        for index, clue in enumerate(sorted(set(clues))):
            # A group shares one length. A line that mixes its clues passes too, which is rare and harmless.
            bit = np.uint64(1 << (len(clue) - 1) * 8 + index % 8)
            places = [slice(byte, byte + (10 if byte == ord("0") else 1)) for byte in clue]
            rest = [slice(None)] * (WINDOW - len(clue))
            places = rest + places if at_end else places + rest
            for pair, (low, high) in enumerate(zip(places[::2], places[1::2], strict=True)):
                if low == high == slice(None):
                    free[pair] |= bit
                else:
                    self._tables[pair, high, low] |= bit
        self._tables |= free[:, None, None]
        self._order = sorted(range(WINDOW // 2), reverse=at_end)

    def match(self, windows: Windows) -> Mask:
        pairs = windows.view("<u2").reshape(-1, WINDOW // 2).T
        # The outermost pair rules out most lines, and the other tables need not be visited for those.
        first, *others = self._order
        bits = self._tables[first].take(pairs[first])
        found: Mask = bits != 0
        rows = found.nonzero()[0]
        bits = bits.take(rows)
        for pair in others:
            bits &= self._tables[pair].take(pairs[pair][rows])
        found[rows] = bits != 0
        return found


class Prefilter:
    def __init__(self, starts: Iterable[bytes], ends: Iterable[bytes], search: TextSearch) -> None:
        self._search = search
        self._starts = _Clues(starts)
        self._ends = _Clues(ends, at_end=True)

    def candidates(self, block: Block, search: TextSearch | None) -> tuple[Rows, Mask, Mask]:
        """The rows, in order, that a clue or the search points to, and a mask of the search's."""
        found = self._starts.match(block.heads) | self._ends.match(block.tails)
        has_text, searched = _marked(block, self._search), _marked(block, search)
        rows = np.flatnonzero(block.unusual & ~block.echoed)
        if rows.size:
            cleaned = _Text(b"\n".join([*unwrap_all(block.texts(rows)), b""]))
            found[rows], searched[rows] = self._match_cleaned(cleaned), _marked(cleaned, search)
            has_text[rows] = _marked(cleaned, self._search)
        found |= searched | has_text
        rows = np.flatnonzero(found)
        # GitHub's groups matter only for what they hold, and most hold nothing of interest.
        heads = block.heads[rows]
        empty = np.flatnonzero(_hold(heads[:-1], b"##[group") & _hold(heads[1:], b"##[endgr"))
        found[rows[empty]] = found[rows[empty + 1]] = False
        return np.flatnonzero(found), has_text, searched

    def _match_cleaned(self, text: _Text) -> Mask:
        found = self._starts.match(text.windows[text.starts])
        found |= self._ends.match(text.windows[text.ends - WINDOW])
        # A line that a progress bar redraws has several starts and ends.
        found[text.control_rows[text.controls == _CR]] = True
        return found


def _marked(text: _Text, search: TextSearch | None) -> Mask:
    marks = np.zeros(len(text), np.bool_)
    if search:
        ends = [end - 1 for _, end in search.find(text.data)]
        marks[np.minimum(text.ends.searchsorted(ends), len(text) - 1)] = True
    return marks
