"""Finds, in bulk, the few lines of a block that Python needs to look at.

Hyperscan searches the block for every rule's fixed texts. Where that finds many, Polars tries the rules'
regexes on all the lines at once, and takes the groups of dense rules and patterns in columns.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter

import hyperscan
import numpy as np
import polars as pl

from .envelope import Line
from .line_index import TIME_OF_STAMP, WINDOW, Block, Mask, Rows, Screen, folded, holds
from .prefixes import DIGITS_AS_ZEROS
from .regex_analysis import for_polars

# With more candidates than this in a block, Polars is faster than Python.
CROWDED = 2000
# The threshold is lower for lines that can be taken in columns, since each costs Python more.
_DENSE = 400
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

    def offer(self, row: int, searches: Searches) -> None:
        self.rows[row] = self.rows[row] | searches if row in self.rows else searches

    def empty_groups(self, block: Block, ordered: list[int]) -> dict[int, int]:
        """The first and last row of each of GitHub's groups that holds no other candidate."""
        if self.frames:
            return {}
        heads = block.heads[np.array(ordered, np.intp)]
        empty = (holds(heads[:-1], b"##[group") & holds(heads[1:], b"##[endgr")).nonzero()[0]
        return {ordered[at]: ordered[at + 1] for at in empty.tolist()}


class Prefilter:
    def __init__(self, searches: Sequence[Search]) -> None:
        by_text: defaultdict[str, list[Search]] = defaultdict(list)
        for one in searches:
            for text in one.has:
                by_text[text].append(one)
        self._all = searches
        self._texts, self._by_text = _TextSearch(list(by_text)), list(map(frozenset, by_text.values()))
        self._is_dense = [any(one.groups for one in some) for some in self._by_text]
        self._by_edge = [one for one in searches if one.starts or one.ends]
        self._edges = _Edges(self._by_edge)
        self._everywhere = frozenset(one for one in searches if not (one.has or one.starts or one.ends))

    def candidates(self, block: Block) -> Candidates:
        by_edge = self._edges.screen(block) & ~block.echoed
        # Polars would read every line of the block, each at about half the cost of a candidate in Python.
        is_sparse = np.count_nonzero(by_edge) <= max(CROWDED, len(block) // 2)
        found = self._search_sparse(block) if is_sparse else None
        if found is None:
            found = self._search_crowded(block, by_edge)
        by_text, rows = found.rows, by_edge.nonzero()[0]
        found.rows = dict(
            filter(itemgetter(1), zip(rows.tolist(), self._edges.for_rows(block, rows), strict=True))
        )
        for row, searches in by_text.items():
            found.offer(row, searches)
        for row in block.redrawn.nonzero()[0].tolist():
            found.offer(row, NO_SEARCHES)
        return found

    def searches_of_part(self, part: Line, searches: Searches) -> Searches:
        """A row that was redrawn gives several lines, each with edges of its own."""
        return searches | self._edges.for_text(part.text)

    def _search_sparse(self, block: Block) -> Candidates | None:
        if self._everywhere and len(block) > min(CROWDED, _DENSE):
            return None
        found = Candidates(dict.fromkeys(range(len(block) if self._everywhere else 0), self._everywhere))
        for data, rows_at in _searched(block):
            hits = self._texts.find(data, CROWDED)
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
        """Also removes from `by_edge` the rows that no rule's regex matches."""
        present = {
            one
            for data, _ in _searched(block)
            for which in self._texts.present(data)
            for one in self._by_text[which]
        }
        lines, found = block.frame(), Candidates()
        left: defaultdict[object, Mask] = defaultdict(lambda: ~block.echoed)
        for one in sorted(self._all, key=lambda one: one.groups is None):
            if one not in present and one not in self._everywhere:
                continue
            likely = left[one.format or one].copy()
            if one.has and likely.any():
                likely &= lines["printed"].str.contains_any(list(one.has)).to_numpy()
            if (taken := _extract(one, lines, likely & ~block.wrapped)) is not None:
                found.frames[one] = taken
                rows = taken["line"].to_numpy() - block.first_number
                likely[rows] = left[one.format or one][rows] = False
            likely = _may_match([one], lines, likely) | (likely & block.redrawn)
            searches = frozenset([one])
            # A pattern may expect a stamp in brackets, which `lines` no longer has.
            for row in np.flatnonzero(likely if one.is_rule else likely | block.in_brackets).tolist():
                found.offer(row, searches)
        by_edge &= _may_match(self._by_edge, lines, by_edge)
        return found


class _TextSearch:
    """Finds many fixed texts at once, with Hyperscan."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = [text.encode() for text in texts]
        self._databases = {0: self._compile(0)}
        self._local = threading.local()

    def find(self, data: bytes, most: int) -> list[tuple[int, int]] | None:
        """For each occurrence, in order: which text it is, and where it ends. None if there are too many."""
        found: list[tuple[int, int]] = []

        def note(which: int, start: int, end: int, flags: int, context: object) -> bool:
            if which < len(self._texts):
                found.append((which, end))
            return len(found) > most

        try:
            self._scan(data, 0, note)
        except hyperscan.ScanTerminated:
            return None
        return found

    def present(self, data: bytes) -> set[int]:
        """Which of the texts occur."""
        found: set[int] = set()
        self._scan(data, hyperscan.HS_FLAG_SINGLEMATCH, lambda which, *_: found.add(which))
        return found - {len(self._texts)}

    def _compile(self, flags: int) -> hyperscan.Database:
        database, texts = hyperscan.Database(), [*self._texts, _SHORT_TEXT]
        database.compile(texts, ids=list(range(len(texts))), flags=flags, literal=True)
        return database

    def _scan(self, data: bytes, flags: int, note: Callable[..., bool | None]) -> None:
        database = self._databases.get(flags) or self._databases.setdefault(flags, self._compile(flags))
        scratches = vars(self._local)  # each thread needs its own
        if (scratch := scratches.get(str(flags))) is None:
            scratch = scratches[str(flags)] = database.scratch.clone()
        database.scan(data, match_event_handler=note, scratch=scratch)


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

    def for_text(self, text: str) -> Searches:
        return self._searches_of(folded(f"{text[:WINDOW]}\n{text[-WINDOW:]}"))

    def _find(self, edges: bytes) -> Searches:
        return frozenset(
            [one for one, starts, ends in self._texts if edges.startswith(starts) or edges.endswith(ends)]
        )


def _searched(block: Block) -> Iterator[tuple[bytes, Callable[[list[int]], Rows]]]:
    """The block and then its cleaned lines, each with a way from offsets to rows."""

    def cleaned_rows(offsets: list[int]) -> Rows:
        ends = np.cumsum([len(text) + 1 for text in block.cleaned])
        rows: Rows = block.cleaned_rows[ends.searchsorted(offsets)]
        return rows

    yield block.data, block.ends.searchsorted
    if block.cleaned:
        yield b"\n".join(block.cleaned), cleaned_rows


def _may_match(searches: Sequence[Search], lines: pl.DataFrame, among: Mask) -> Mask:
    if np.count_nonzero(among) < CROWDED // 10:
        return among
    tests = []
    for one in searches:
        if not (regex := one.regex and for_polars(one.regex, is_rule=one.is_rule)):
            return among
        if one.is_rule:
            tests.append(pl.col("text").str.contains(f"^{regex.source}$"))
        else:
            tests += (pl.col(name).str.contains(regex.source) for name in ("text", "printed"))
    found = among.copy()
    found[among] = lines.filter(among).select(pl.any_horizontal(tests)).to_series()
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
