"""Cuts a data frame, as pandas prints it, into columns."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

HIDDEN = "..."  # the name of the column that stands for those that did not fit


class Column(NamedTuple):
    name: str
    cells: list[str]


def columns_of(header: str, rows: Sequence[str]) -> list[Column]:
    """The lines are of one length, and each row starts with its index.

    Names and cells can hold spaces, but are aligned to the right: a column ends where every line's word does.
    """
    lines = [header, *(row.lstrip("0123456789").rjust(len(row)) for row in rows)]
    word_ends = [{word.end() for word in re.finditer(r"\S+", line)} for line in lines]
    ends = [
        end
        for end in sorted(set.intersection(*word_ends))
        if any(not line[end : end + 2].strip() for line in lines)
    ]
    cut = ([line[start:end].strip() for line in lines] for start, end in pairwise([0, *ends]))
    return [Column(name, cells) for name, *cells in cut]
