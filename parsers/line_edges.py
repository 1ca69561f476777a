"""Finds lines by how they start or end, for rules whose lines hold no rare text.

NumPy compares eight bytes of every line with all the texts at once, through tables of bit masks. Hyperscan is
slower at this: such texts are short, and common in the middle of lines.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from .line_index import WINDOW, Block, Mask, Rows, Screen, folded
from .prefixes import DIGITS_AS_ZEROS

_Owner = TypeVar("_Owner")


class Edges(Generic[_Owner]):
    """Takes the texts that each owner's lines start with, and end with. A digit in one stands for any."""

    def __init__(self, texts: Mapping[_Owner, tuple[Sequence[str], Sequence[str]]]) -> None:
        self._texts = [
            (owner, tuple(folded(t)[:WINDOW] for t in starts), tuple(folded(t)[-WINDOW:] for t in ends))
            for owner, (starts, ends) in texts.items()
        ]
        self._starts = Screen(text for _, starts, _ in self._texts for text in starts)
        self._ends = Screen((text for *_, ends in self._texts for text in ends), at_end=True)
        self._owners = lru_cache(maxsize=1 << 14)(self._find_owners)

    def screen(self, block: Block) -> Mask:
        """Every row that has an owner, and a few more."""
        return self._starts.match(block.heads) | self._ends.match(block.tails)

    def owners_of_rows(self, block: Block, rows: Rows) -> Iterator[frozenset[_Owner]]:
        both = np.stack((block.heads[rows], block.tails[rows]), 1).tobytes().translate(DIGITS_AS_ZEROS)
        return map(self._owners, np.frombuffer(both, f"V{2 * WINDOW}").tolist())

    def owners_of_text(self, text: str) -> frozenset[_Owner]:
        return self._owners(folded(f"{text[:WINDOW]}\n{text[-WINDOW:]}"))

    def _find_owners(self, edges: bytes) -> frozenset[_Owner]:
        return frozenset(
            [owner for owner, starts, ends in self._texts if edges.startswith(starts) or edges.endswith(ends)]
        )
