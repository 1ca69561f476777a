"""Finds lines by how they start or end, for rules whose lines hold no rare text.

NumPy compares eight bytes of every line with all the texts at once, through tables of bit masks. Hyperscan is
slower at this: such texts are short, and common in the middle of lines.
"""

from collections.abc import Iterable

import numpy as np

from .line_index import WINDOW, Mask, Windows

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")


def as_edge(text: str) -> bytes:
    return text.encode().translate(_DIGITS_AS_ZEROS)


class Edges:
    """Texts that a window may start with or, `at_end`, end with. "0" stands for any digit."""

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
