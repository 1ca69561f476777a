"""Finds, in bulk, the few lines of a block that may hold something.

Every rule names clues: what its lines start or end with. NumPy compares the first and last eight
bytes of every line with all clues at once, through tables of bit masks, as Hyperscan's Teddy does.
Lines with anything unusual around their text are cleaned together first.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from .envelope import ECHO, unwrap_all

Offsets = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Given lines joined by line feeds, the positions of those that may hold something.
Search = Callable[[bytes], list[int]]

_WINDOW = 8
_STAMP_WIDTH = len("2023-02-03T23:05:19.5738026Z ")
_PADDING = b" " * (_STAMP_WIDTH + _WINDOW)
_LF, _TAB, _SPACE = b"\n\t "


class Block:
    """Lines by position, without a Python object for each."""

    def __init__(self, data: bytes) -> None:
        self.is_open = not data.endswith(b"\n")  # its last line may go on in the next block
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        # The padding lets a window be read at any line's start or end.
        self.data = b"".join((b" " * _WINDOW, data, b"\n" * self.is_open, _PADDING))
        self.bytes = np.frombuffer(self.data, np.uint8)
        self.windows = np.ndarray(len(self.data) - _WINDOW + 1, "<u8", self.data, strides=(1,))
        controls = np.flatnonzero(self.bytes < _SPACE)
        is_end = self.bytes[controls] == _LF
        self.ends = controls[is_end]
        self.controls = controls[~is_end]
        self.starts = np.concatenate(([_WINDOW], self.ends[:-1] + 1))

    def __len__(self) -> int:
        return len(self.ends)

    def line(self, row: int) -> bytes:
        return self.data[self.starts.item(row) : self.ends.item(row)]

    def lines(self, rows: Offsets) -> list[bytes]:
        data = self.data
        return [data[a:b] for a, b in zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)]


class _Clues:
    """Texts that a window may start with or, `at_end`, end with. "0" stands for any digit."""

    def __init__(self, clues: Iterable[str], *, at_end: bool = False) -> None:
        cut = {clue.encode()[-_WINDOW:] if at_end else clue.encode()[:_WINDOW] for clue in clues}
        allowed = np.zeros((_WINDOW, 256), np.uint64)
        # Past 64 clues, neighbours share a bit, which only lets a few more lines through.
        for index, clue in enumerate(sorted(cut, key=lambda clue: (len(clue), clue))):
            bit = np.uint64(1 << index * 64 // len(cut))
            first = _WINDOW - len(clue) if at_end else 0
            allowed[:first] |= bit
            allowed[first + len(clue) :] |= bit
            for place, byte in enumerate(clue, first):
                allowed[place, byte : byte + (10 if byte == ord("0") else 1)] |= bit
        self._pairs = [(allowed[i + 1, :, None] & allowed[i]).ravel() for i in range(0, _WINDOW, 2)]

    def match(self, windows: NDArray[np.uint64]) -> Mask:
        pairs = windows.view("<u2").reshape(-1, _WINDOW // 2).T
        bits = self._pairs[0].take(pairs[0])
        for table, pair in zip(self._pairs[1:], pairs[1:], strict=True):
            bits &= table.take(pair)
        return bits.astype(bool)


def _holds(windows: NDArray[np.uint64], template: bytes) -> Mask:
    """Whether each window has the template's bytes, where "?" stands for any."""
    mask = bytes(0 if byte == ord("?") else 255 for byte in template)
    wanted = template.replace(b"?", b"\0")
    masked = windows & np.uint64(int.from_bytes(mask, "little"))
    return np.equal(masked, np.uint64(int.from_bytes(wanted, "little")))


class Sieve:
    def __init__(self, starts: Iterable[str], ends: Iterable[str]) -> None:
        self._starts = _Clues(starts)
        self._ends = _Clues(ends, at_end=True)

    def candidates(self, block: Block, search: Search | None) -> Offsets:
        """The rows, in order, that a clue or the search points to."""
        stamped = _holds(block.windows[block.starts + (_STAMP_WIDTH - _WINDOW)], b"??????Z ")
        stamped &= block.bytes[block.starts + 10] == ord("T")
        stamped &= block.ends - block.starts >= _STAMP_WIDTH
        texts = block.starts + stamped * _STAMP_WIDTH
        heads, tails = block.windows[texts], block.windows[block.ends - _WINDOW]
        found = self._starts.match(heads) | self._ends.match(tails)
        if search:
            found[search(block.data)] = True
        unusual = _unusual(block, stamped, heads, tails) & (texts < block.ends)
        rows = np.flatnonzero(unusual & ~(stamped & _holds(heads, ECHO)))
        if rows.size:
            found[rows] = self._after_cleaning(block.lines(rows), search)
        return np.flatnonzero(found)

    def _after_cleaning(self, raw: list[bytes], search: Search | None) -> Mask:
        block = Block(b"\n".join([*unwrap_all(raw), b""]))
        found = self._starts.match(block.windows[block.starts])
        found |= self._ends.match(block.windows[block.ends - _WINDOW])
        # A line that a progress bar redraws has several starts and ends.
        found[np.searchsorted(block.ends, block.controls[block.bytes[block.controls] == ord("\r")])] = True
        if search:
            found[search(block.data)] = True
        return found


def _unusual(block: Block, stamped: Mask, heads: NDArray[np.uint64], tails: NDArray[np.uint64]) -> Mask:
    """The lines that may be anything but plain text, alone or after GitHub's stamp."""
    first, last = heads.view(np.uint8)[::_WINDOW], tails.view(np.uint8)[_WINDOW - 1 :: _WINDOW]
    other_prefix = ~stamped & (first >= ord("0")) & (first <= ord("9"))
    unusual: Mask = other_prefix | (first == 0xEF) | (last <= _SPACE)
    rows = np.searchsorted(block.ends, block.controls)
    unusual[rows[(block.bytes[block.controls] != _TAB) | ~stamped[rows]]] = True
    return unusual
