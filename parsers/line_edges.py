"""Finds lines by how they start or end, for rules whose lines hold no rare text.

NumPy compares eight bytes of every line with all the texts at once, through tables of bit masks. Hyperscan is
slower at this: such texts are short, and common in the middle of lines.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from .line_index import WINDOW, Block, Mask, Rows, Windows

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_Owner = TypeVar("_Owner")


class Edges(Generic[_Owner]):
    """Takes the texts that each owner's lines start with, and end with. A digit in one stands for any."""

    def __init__(self, texts: Mapping[_Owner, tuple[Sequence[str], Sequence[str]]]) -> None:
        self._texts = [
            (owner, tuple(_folded(t)[:WINDOW] for t in starts), tuple(_folded(t)[-WINDOW:] for t in ends))
            for owner, (starts, ends) in texts.items()
        ]
        self._starts = _Screen(text for _, starts, _ in self._texts for text in starts)
        self._ends = _Screen((text for *_, ends in self._texts for text in ends), at_end=True)
        self._owners = lru_cache(maxsize=1 << 14)(self._find_owners)

    def screen(self, block: Block) -> Mask:
        """Every row that has an owner, and a few more."""
        return self._starts.match(block.heads) | self._ends.match(block.tails)

    def owners_of_rows(self, block: Block, rows: Rows) -> Iterator[frozenset[_Owner]]:
        both = np.stack((block.heads[rows], block.tails[rows]), 1).tobytes().translate(_DIGITS_AS_ZEROS)
        return map(self._owners, np.frombuffer(both, f"V{2 * WINDOW}").tolist())

    def owners_of_text(self, text: str) -> frozenset[_Owner]:
        return self._owners(_folded(f"{text[:WINDOW]}\n{text[-WINDOW:]}"))

    def _find_owners(self, edges: bytes) -> frozenset[_Owner]:
        return frozenset(
            [owner for owner, starts, ends in self._texts if edges.startswith(starts) or edges.endswith(ends)]
        )


def _folded(text: str) -> bytes:
    return text.encode().translate(_DIGITS_AS_ZEROS)


class _Screen:
    """Texts that a window may start with or, `at_end`, end with."""

    def __init__(self, texts: Iterable[bytes], *, at_end: bool = False) -> None:
        # For each pair of bytes in a window, by its value: the groups of texts that it fits.
        self._tables = np.zeros((WINDOW // 2, 256, 256), np.uint64)
        free = np.zeros(WINDOW // 2, np.uint64)
        for index, text in enumerate(sorted(set(texts))):
            # A group shares one length. A line that mixes its texts passes too, which is rare and harmless.
            bit = np.uint64(1 << (len(text) - 1) * 8 + index % 8)
            places = [slice(byte, byte + (10 if byte == ord("0") else 1)) for byte in text]
            rest = [slice(None)] * (WINDOW - len(text))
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
