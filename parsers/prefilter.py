"""Finds, in bulk, the few lines of a block that Python needs to look at.

Hyperscan searches the block for every rule's fixed texts. Where that finds many lines of a dense rule or a
pattern, Polars takes their groups in columns.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import compress, repeat

import hyperscan
import numpy as np
import polars as pl

from ..core.scanner import CrowdedError, Scanner
from .line_index import TIME_OF_STAMP, WINDOW, Block, Mask, Rows, Screen, folded, holds
from .prefixes import DIGITS_AS_ZEROS
from .regex_analysis import for_polars

# With more lines of dense rules and patterns than this in a block, Polars is faster than Python.
CROWDED = 400
# Hyperscan steps through the data by the length of its shortest text. Steps of two are twice as fast on logs
# as steps of four, which pass far more places on to be checked. No UTF-8 text holds these bytes.
_SHORT_TEXT = b"\xfd\xfd"


@dataclass(frozen=True, slots=True, eq=False)
class Search:
    """The lines that one rule or pattern looks for. With no text at all, it is offered every line."""

    regex: str | None
    has: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    is_rule: bool = False  # a rule matches a whole line, and a pattern anywhere in it
    groups: tuple[tuple[str, int], ...] | None = None  # names and numbers, if they may be taken in columns
    format: object = None  # a line that one of its rules takes in columns is not offered to the others


# The rules and patterns that a line is offered to.
Searches = frozenset[Search]
NO_SEARCHES: Searches = frozenset()


@dataclass(slots=True)
class Candidates:
    rows: dict[int, Searches] = field(default_factory=dict)
    # The lines that were taken in columns: `line`, `time`, `text` and the groups.
    frames: dict[Search, pl.DataFrame] = field(default_factory=dict)

    def offer(self, rows: Iterable[int], searches: Iterable[Searches]) -> None:
        offered = self.rows
        for row, some in zip(rows, searches, strict=False):
            if some:
                offered[row] = offered[row] | some if row in offered else some

    def offer_to_whole_lines(self, block: Block, search: Search) -> None:
        """Offers a search every part of each redrawn line that it has a part of."""
        if block.is_part.any() and (rows := [row for row, some in self.rows.items() if search in some]):
            parts = np.isin(block.numbers, block.numbers[rows]).nonzero()[0]
            self.offer(parts.tolist(), repeat(frozenset([search])))

    def empty_groups(self, block: Block, ordered: list[int]) -> dict[int, int]:
        """The first and last row of each of GitHub's groups that holds no other candidate."""
        if self.frames:
            return {}
        heads = block.heads[np.array(ordered, np.intp)]
        empty = (holds(heads[:-1], b"##[group") & holds(heads[1:], b"##[endgr")).nonzero()[0]
        return {ordered[at]: ordered[at + 1] for at in empty.tolist()}


class Prefilter:
    def __init__(self, searches: Sequence[Search]) -> None:
        self._all = searches
        self._columnar = [one for one in searches if one.groups]
        self._texts = TextSearch(searches)
        self._edges = _Edges([one for one in searches if one.starts or one.ends])
        self._everywhere = frozenset(one for one in searches if not (one.has or one.starts or one.ends))

    @cached_property
    def _other_texts(self) -> "TextSearch":
        return TextSearch([one for one in self._all if not one.groups])

    def candidates(self, block: Block) -> Candidates:
        found = Candidates()
        rows = (self._edges.screen(block) & ~block.echoed).nonzero()[0]
        found.offer(rows.tolist(), self._edges.for_rows(block, rows))
        everywhere = self._everywhere
        is_crowded = len(block) > CROWDED and any(one.groups for one in everywhere)
        if is_crowded or not self._texts.offer(block, found):
            self._other_texts.offer(block, found)
            self._take_in_columns(block, found)
            everywhere = everywhere.difference(self._columnar)
        if everywhere:
            found.offer(range(len(block)), repeat(everywhere))
        return found

    def _take_in_columns(self, block: Block, found: Candidates) -> None:
        """Lines that Polars cannot take, but that may match, are left to Python."""
        lines = block.frame()
        left: defaultdict[object, Mask] = defaultdict(lambda: ~block.echoed)
        for one in self._columnar:
            likely = left[one.format or one].copy()
            if one.has:
                likely &= lines["printed"].str.contains_any(list(one.has)).to_numpy()
            if (taken := _extract(one, lines, likely & ~(block.enveloped | block.is_part))) is not None:
                found.frames[one], rows = taken.drop("row"), taken["row"].to_numpy()
                likely[rows] = left[one.format or one][rows] = False
                for row in np.intersect1d(rows, list(found.rows)).tolist() if one.format else ():
                    found.rows[row] = frozenset(s for s in found.rows[row] if s.format is not one.format)
            likely = _may_match(one, lines, likely)
            # A pattern may expect a stamp in brackets, which `lines` no longer has.
            rows = np.flatnonzero(likely if one.is_rule else likely | block.in_brackets)
            found.offer(rows.tolist(), repeat(frozenset([one])))


class TextSearch:
    """Finds the fixed texts of many searches at once, with Hyperscan."""

    def __init__(self, searches: Iterable[Search], *, first_only: bool = False) -> None:
        by_text: defaultdict[bytes, set[Search]] = defaultdict(set, {_SHORT_TEXT: set()})
        for one in searches:
            for text in one.has:
                by_text[text.encode()].add(one)
        self._searches = list(map(frozenset, by_text.values()))
        self._columnar = {n for n, some in enumerate(self._searches) if any(one.groups for one in some)}
        flags = [hyperscan.HS_FLAG_SINGLEMATCH * first_only] * len(by_text)
        self._scanner = Scanner(list(by_text), flags, literal=True)

    def present(self, data: bytes) -> Searches:
        return NO_SEARCHES.union(*map(self._searches.__getitem__, self._scanner.scan(data)[0]))

    def offer(self, block: Block, found: Candidates) -> bool:
        """Offers nothing, and returns False, if the block is crowded."""
        try:
            texts, ends = self._scanner.scan(block.data, CROWDED, self._columnar)
        except CrowdedError:
            return False
        rows = block.rows_at(ends)
        printed = ~block.echoed[rows]
        found.offer(
            rows[printed].tolist(), map(self._searches.__getitem__, compress(texts, printed.tolist()))
        )
        return True


class _Edges:
    """Finds lines by how they start or end, for rules whose lines hold no rare text.

    NumPy compares eight bytes of every line with all the texts at once. Hyperscan is slower at this, since
    such texts are short, and common in the middle of lines.
    """

    def __init__(self, searches: Sequence[Search]) -> None:
        self._texts = [
            (one, tuple(folded(t)[:WINDOW] for t in one.starts), tuple(folded(t)[-WINDOW:] for t in one.ends))
            for one in searches
        ]
        self._starts = Screen(text for _, starts, _ in self._texts for text in starts)
        self._ends = Screen((text for *_, ends in self._texts for text in ends), at_end=True)
        self._searches_of = lru_cache(maxsize=1 << 14)(self._find)

    def screen(self, block: Block) -> Mask:
        """Every row that starts or ends with one of the texts, and a few more."""
        return self._starts.match(block.heads) | self._ends.match(block.tails)

    def for_rows(self, block: Block, rows: Rows) -> Iterator[Searches]:
        both = np.stack((block.heads[rows], block.tails[rows]), 1).tobytes().translate(DIGITS_AS_ZEROS)
        return map(self._searches_of, np.frombuffer(both, f"V{2 * WINDOW}").tolist())

    def _find(self, edges: bytes) -> Searches:
        return frozenset(
            [one for one, starts, ends in self._texts if edges.startswith(starts) or edges.endswith(ends)]
        )


def _may_match(search: Search, lines: pl.DataFrame, among: Mask) -> Mask:
    if not (among.any() and search.regex and (regex := for_polars(search.regex, is_rule=search.is_rule))):
        return among
    if search.is_rule:
        test = pl.col("text").str.contains(f"^{regex.source}$")
    else:
        test = pl.any_horizontal(pl.col("text", "printed").str.contains(regex.source))
    found = among.copy()
    found[among] = lines.filter(among).select(test).to_series()
    return found


def _extract(search: Search, lines: pl.DataFrame, among: Mask) -> pl.DataFrame | None:
    if not (search.regex and search.groups and among.any()):
        return None
    regex = for_polars(search.regex, is_rule=search.is_rule)
    if not (regex and regex.is_exact):
        return None
    source = f"^(?P<g0>{regex.source})$" if search.is_rule else f"(?P<g0>{regex.source})"
    text, printed, lines = pl.col("text"), pl.col("printed"), lines.filter(among)
    lines = lines.with_columns(groups=text.str.extract_groups(source))
    found = pl.col("groups").struct
    if not search.is_rule:
        lines = _with_prefixes_matched(lines, source, [f"g{number}" for _, number in search.groups])
        # Python reads a line with several matches.
        lines = lines.filter(printed.str.count_matches(regex.source) <= 1)
    groups = (found[f"g{number}"].alias(name) for name, number in search.groups)
    return lines.filter(found["g0"].is_not_null()).select(
        "row", "line", TIME_OF_STAMP.alias("time"), "text", *groups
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
