"""Finds, in bulk, the few lines of a block that Python needs to look at.

Hyperscan searches the block for every rule's fixed texts. Where that finds many, Polars tries the rules'
regexes on all the lines at once, and takes the groups of dense rules and patterns in columns.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
import polars as pl

from .envelope import Line
from .line_edges import Edges
from .line_index import TIME_OF_STAMP, Block, Mask, Rows, holds
from .polars_regex import for_polars
from .text_search import TextSearch

# With more candidates than this in a block, Polars is faster than Python.
CROWDED = 2000
# The same for lines that can be taken in columns, each of which costs Python more.
_DENSE = 400


@dataclass(frozen=True, slots=True, eq=False)
class Wanted:
    """The lines that one rule or pattern looks for. With no text at all, it is offered every line."""

    regex: str | None
    has: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    whole: bool = False  # a rule matches a whole line, and a pattern anywhere in it
    groups: tuple[tuple[str, int], ...] | None = None  # names and numbers, if they may be taken in columns
    rivals: object = None  # of those that share this, one that takes a line in columns has it alone


# The rules and patterns that a line is offered to.
Takers = frozenset[Wanted]
NO_TAKERS: Takers = frozenset()


@dataclass(slots=True)
class Candidates:
    rows: dict[int, Takers] = field(default_factory=dict)
    # The lines that were taken in columns: `line`, `time`, `text` and the groups.
    frames: dict[Wanted, pl.DataFrame] = field(default_factory=dict)

    def offer(self, row: int, takers: Takers) -> None:
        self.rows[row] = self.rows[row] | takers if row in self.rows else takers

    def empty_groups(self, block: Block, ordered: list[int]) -> dict[int, int]:
        """The first and last row of each of GitHub's groups that holds no other candidate."""
        if self.frames:
            return {}
        heads = block.heads[np.array(ordered, np.intp)]
        empty = (holds(heads[:-1], b"##[group") & holds(heads[1:], b"##[endgr")).nonzero()[0]
        return {ordered[at]: ordered[at + 1] for at in empty.tolist()}


class Prefilter:
    def __init__(self, wanted: Sequence[Wanted]) -> None:
        by_text: defaultdict[str, list[Wanted]] = defaultdict(list)
        for one in wanted:
            for text in one.has:
                by_text[text].append(one)
        self._wanted = wanted
        self._search, self._by_text = TextSearch(list(by_text)), list(map(frozenset, by_text.values()))
        self._is_dense = [any(one.groups for one in some) for some in self._by_text]
        self._by_edge = [one for one in wanted if one.starts or one.ends]
        self._edges = Edges({one: (one.starts, one.ends) for one in self._by_edge})
        self._everywhere = frozenset(one for one in wanted if not (one.has or one.starts or one.ends))

    def candidates(self, block: Block) -> Candidates:
        by_edge = self._edges.screen(block) & ~block.echoed
        found = self._search_sparse(block) if np.count_nonzero(by_edge) <= CROWDED else None
        if found is None:
            found = self._search_crowded(block, by_edge)
        by_text, rows = found.rows, by_edge.nonzero()[0]
        found.rows = dict(
            filter(itemgetter(1), zip(rows.tolist(), self._edges.owners_of_rows(block, rows), strict=True))
        )
        for row, takers in by_text.items():
            found.offer(row, takers)
        for row in block.redrawn.nonzero()[0].tolist():
            found.offer(row, NO_TAKERS)
        return found

    def takers_of_part(self, part: Line, takers: Takers) -> Takers:
        """A row that was redrawn gives several lines, each with edges of its own."""
        return takers | self._edges.owners_of_text(part.text)

    def _search_sparse(self, block: Block) -> Candidates | None:
        if self._everywhere and len(block) > min(CROWDED, _DENSE):
            return None
        found = Candidates(dict.fromkeys(range(len(block) if self._everywhere else 0), self._everywhere))
        for data, rows_at in _searched(block):
            hits = self._search.find(data, CROWDED)
            if hits is None or sum(self._is_dense[which] for which, _ in hits) > _DENSE:
                return None
            if not hits:
                continue
            rows = rows_at([end for _, end in hits])
            for (which, _), row, echoed in zip(hits, rows.tolist(), block.echoed[rows].tolist(), strict=True):
                if not echoed:
                    found.offer(row, self._by_text[which])
        return found

    def _search_crowded(self, block: Block, by_edge: Mask) -> Candidates:
        """Also clears the marks in `by_edge` that no rule bears out."""
        present = {
            one
            for data, _ in _searched(block)
            for which in self._search.present(data)
            for one in self._by_text[which]
        }
        lines, found = block.frame(), Candidates()
        left: defaultdict[object, Mask] = defaultdict(lambda: ~block.echoed)
        for one in sorted(self._wanted, key=lambda one: one.groups is None):
            if one not in present and one not in self._everywhere:
                continue
            likely = left[one.rivals or one].copy()
            if one.has and likely.any():
                likely &= lines["printed"].str.contains_any(list(one.has)).to_numpy()
            if (taken := _extract(one, lines, likely & ~block.wrapped)) is not None:
                found.frames[one] = taken
                rows = taken["line"].to_numpy() - block.first_number
                likely[rows] = left[one.rivals or one][rows] = False
            likely = _may_match([one], lines, likely) | (likely & block.redrawn)
            # A pattern may expect a stamp in brackets, which `lines` no longer has.
            takers = frozenset([one])
            for row in np.flatnonzero(likely if one.whole else likely | block.in_brackets).tolist():
                found.offer(row, takers)
        by_edge &= _may_match(self._by_edge, lines, by_edge)
        return found


def _searched(block: Block) -> Iterator[tuple[bytes, Callable[[list[int]], Rows]]]:
    """The block and then its cleaned lines, each with a way from offsets to rows."""

    def cleaned_rows(offsets: list[int]) -> Rows:
        ends = np.cumsum([len(text) + 1 for text in block.cleaned])
        rows: Rows = block.cleaned_rows[ends.searchsorted(offsets)]
        return rows

    yield block.data, block.ends.searchsorted
    if block.cleaned:
        yield b"\n".join(block.cleaned), cleaned_rows


def _may_match(wanted: Sequence[Wanted], lines: pl.DataFrame, among: Mask) -> Mask:
    if np.count_nonzero(among) < CROWDED // 10:
        return among
    tests = []
    for one in wanted:
        if not (regex := one.regex and for_polars(one.regex, is_rule=one.whole)):
            return among
        if one.whole:
            tests.append(pl.col("text").str.contains(f"^{regex.source}$"))
        else:
            tests += (pl.col(name).str.contains(regex.source) for name in ("text", "printed"))
    found = among.copy()
    found[among] = lines.filter(among).select(pl.any_horizontal(tests)).to_series()
    return found


def _extract(wanted: Wanted, lines: pl.DataFrame, among: Mask) -> pl.DataFrame | None:
    if not (wanted.regex and wanted.groups and among.any()):
        return None
    regex = for_polars(wanted.regex, is_rule=wanted.whole)
    if not (regex and regex.is_exact):
        return None
    source = f"^(?P<g0>{regex.source})$" if wanted.whole else f"(?P<g0>{regex.source})"
    text, printed, lines = pl.col("text"), pl.col("printed"), lines.filter(among)
    lines = lines.with_columns(groups=text.str.extract_groups(source))
    found = pl.col("groups").struct
    if not wanted.whole:
        lines = _with_prefixes_matched(lines, source, [f"g{number}" for _, number in wanted.groups])
        # Python reads a line with several matches.
        lines = lines.filter(printed.str.count_matches(regex.source) <= 1)
    groups = (found[f"g{number}"].alias(name) for name, number in wanted.groups)
    return lines.filter(found["g0"].is_not_null()).select(
        "line", TIME_OF_STAMP.alias("time"), "text", *groups
    )


def _with_prefixes_matched(lines: pl.DataFrame, source: str, groups: list[str]) -> pl.DataFrame:
    """A pattern may match a line's prefix too. Python reads the lines on which that changes its groups."""
    if lines["text"].equals(lines["printed"]):
        return lines
    bare, whole = pl.col("groups").struct, pl.col("whole").struct
    lines = lines.with_columns(whole=pl.col("printed").str.extract_groups(source))
    agree = pl.all_horizontal(bare[name].eq_missing(whole[name]) for name in groups)
    return lines.filter(agree | bare["g0"].is_null() | whole["g0"].is_null()).with_columns(
        groups=pl.when(whole["g0"].is_null()).then("groups").otherwise("whole")
    )
