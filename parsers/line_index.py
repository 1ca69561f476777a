"""A block of a log as lines, indexed in bulk without a Python object for each."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..core.records import TIME
from .envelope import ECHO, Line, unwrap, unwrap_all
from .prefixes import DIGITS_AS_ZEROS, STARTS, Prefixes

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Eight bytes of each line, as one number.
Windows = NDArray[np.uint64]
_Bytes = NDArray[np.uint8]

WINDOW = 8
_STAMP = b"2023-02-03T23:05:19.5738026Z "
_STAMP_WIDTH = len(_STAMP)
_CACHED_BYTES = 256 << 10  # a mask of this size stays in the processor's cache
_MOST_SPACES = 48  # at the end of a plain line
_LONGEST_NAME = 64  # of a host or a container in a prefix
_ENDS_A_NAME = np.array([not (bytes([byte]).isalnum() or byte in b"_.-") for byte in range(256)])
_T_AT, _Z_AT = _STAMP.index(b"T"), _STAMP.index(b"Z")
_Z_SPACE = int.from_bytes(b"Z ", "little")
_LF, _CR, _TAB, _SPACE, _T, _BOM = b"\n\r\t T\xef"


class Block:
    """Rows of a log. Most are plain: bare text, or text after GitHub's stamp. The rest are `wrapped`.

    A row is a line or, where a progress bar redraws the line, each part between carriage returns.
    `heads` and `tails` hold the first and last bytes of each row's text, without its envelope and prefix.
    `data` holds the rows as they came, and then the wrapped ones again without their envelopes.
    """

    def __init__(self, data: bytes, first_number: int, prefixes: Prefixes) -> None:
        self._prefixes = prefixes
        is_cut = not data[-1:].isspace()
        data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
        self.data = data if data.endswith(b"\n") else data + b"\n"
        offsets, controls, is_break = _control_characters(np.frombuffer(self.data, np.uint8))
        within = (~is_break).nonzero()[0]
        self.ends = offsets.compress(is_break)
        ends_line = controls.compress(is_break) == _LF
        self._last_rows = ends_line.nonzero()[0]  # of each line
        self.numbers = first_number + ends_line.cumsum() - ends_line
        starts_line = np.concatenate(([True], ends_line[:-1]))
        self.is_part = ~(starts_line & ends_line)
        feeds = np.concatenate(([-1], self.ends))
        self._starts = feeds[:-1] + 1
        self._cut_row = len(self) - 1 if is_cut else -1
        # One read around each line feed gets the end of one line and the start of the next.
        around = self._cut_out(feeds - WINDOW, WINDOW + 1 + _STAMP_WIDTH + WINDOW)
        opening = around[:-1, WINDOW + 1 :]
        self._stamped = self.ends - self._starts >= _STAMP_WIDTH
        self._stamped &= (opening[:, _T_AT] == _T) & (
            opening[:, _Z_AT:_STAMP_WIDTH].view("<u2")[:, 0] == _Z_SPACE
        )
        bare = (~self._stamped).nonzero()[0]
        self._texts, self.heads = self._starts + _STAMP_WIDTH, _windows(opening[:, _STAMP_WIDTH:]).copy()
        self._texts[bare], self.heads[bare] = self._starts[bare], _windows(opening)[bare]
        self.tails = _windows(around[1:]).copy()
        self.echoed = self._stamped & holds(self.heads, ECHO)
        self.wrapped: Mask = self.heads.view(np.uint8)[::WINDOW] == _BOM
        self.wrapped[-1] |= is_cut
        if within.size:
            # A character's row is the count of breaks before it.
            self._mark_controls(controls[within], offsets[within], within - np.arange(len(within)))
        if bare.size:
            self._mark_other_stamps(opening, bare)
        self._look_past_spaces()
        self._text_ends = self.ends.copy()
        self.enveloped = self.wrapped & self.echoed  # rows that need `unwrap` to tell their stamp or job
        self.enveloped[-1] |= is_cut
        self._clean()
        self.in_brackets = self.enveloped & (opening[:, 0] == ord("["))  # its stamp may stand in brackets
        self._prefix_lengths = np.zeros(len(self), np.intp)
        self._skip_prefixes()
        # A part has the stamp of the latest row in its line that has one, or else of the line's first.
        origins = np.maximum.accumulate((self._stamped | starts_line) * np.arange(len(self)))
        # One item is read faster through these than from the arrays.
        arrays = self.numbers, self._starts, self._texts, self._text_ends, self._prefix_lengths, origins
        self._memoryviews = [array.data for array in (*arrays, self._stamped, self.enveloped)]

    def __len__(self) -> int:
        return len(self.ends)

    def _cut_out(self, offsets: Rows, width: int) -> _Bytes:
        """A row of bytes from each of these offsets. Beyond the data, they are spaces."""
        data = self.data.ljust(width)
        last = len(data) - width
        pieces: NDArray[np.void] = np.ndarray(last + 1, f"V{width}", data, strides=(1,))
        found = pieces[np.minimum(np.maximum(offsets, 0), last)]
        for row in ((offsets < 0) | (offsets > last)).nonzero()[0].tolist():
            at = offsets.item(row)
            found[row] = (b" " * -at + data[max(at, 0) : at + width]).ljust(width)
        return found.view(np.uint8).reshape(-1, width)

    def _mark_controls(self, controls: _Bytes, offsets: Rows, rows: Rows) -> None:
        self.wrapped[rows[controls != _TAB]] = True
        # `gh` puts a stamp after a tab.
        if (tabs := ((controls == _TAB) & ~self._stamped[rows]).nonzero()[0]).size:
            after = self._cut_out(offsets[tabs] + 1, _T_AT + 1)
            is_stamp = holds(_windows(after[:, 3:]), b"?-??-??T") | (after[:, 0] == _BOM)
            self.wrapped[rows[tabs[is_stamp]]] = True

    def _mark_other_stamps(self, opening: _Bytes, rows: Rows) -> None:
        """A stamp may have other digits, or follow a bracket or `grep -n`'s number."""
        first = opening[rows, 0]
        likely = rows[(first - ord("0") < 10) | (first == ord("["))]
        self.wrapped[likely] |= (opening[likely, _T_AT:24] == _T).any(1)

    def _look_past_spaces(self) -> None:
        last = self.tails.view(np.uint8)[WINDOW - 1 :: WINDOW]
        if (rows := ((last <= _SPACE) & (self._texts < self.ends)).nonzero()[0]).size:
            ends = self._cut_out(self.ends[rows] - _MOST_SPACES - WINDOW, _MOST_SPACES + WINDOW)
            starts = _MOST_SPACES - (ends[:, : WINDOW - 1 : -1] > _SPACE).argmax(1)
            every: Windows = np.ndarray(
                (len(rows), _MOST_SPACES + 1), "<u8", ends, strides=(ends.shape[1], 1)
            )
            self.tails[rows] = every[np.arange(len(rows)), starts]
            self.wrapped[rows] |= last[rows] <= _SPACE

    def _raw(self, rows: Rows) -> list[bytes]:
        spans = map(slice, self._texts[rows].tolist(), self._text_ends[rows].tolist())
        return list(map(self.data.__getitem__, spans))

    def _clean(self) -> None:
        rows = self._cleaned_rows = (self.wrapped & ~self.echoed).nonzero()[0]
        if not rows.size:
            return
        cleaned, has_envelopes = unwrap_all(self._raw(rows), stamps=not self._stamped[rows].all())
        self.enveloped[rows] |= has_envelopes
        ends = len(self.data) + (np.frombuffer(cleaned, np.uint8) == _LF).nonzero()[0]
        self.data += cleaned
        self._texts[rows], self._text_ends[rows] = ends[:-1] + 1, ends[1:]
        self.heads[rows] = _windows(self._cut_out(self._texts[rows], WINDOW))
        self.tails[rows] = _windows(self._cut_out(ends[1:] - WINDOW, WINDOW))

    def _skip_prefixes(self) -> None:
        if (rows := self._may_have_prefix().nonzero()[0]).size:
            self._prefix_lengths[rows] = self._prefixes.lengths(self._raw(rows), self.numbers[rows].tolist())
            self.heads[rows] = _windows(self._cut_out(self._texts[rows] + self._prefix_lengths[rows], WINDOW))

    def _may_have_prefix(self) -> Mask:
        """The rows worth the regex: those that start like a prefix, or with a name and then `:` or `|`."""
        likely = _prefix_starts().match(self.heads)
        first = self.heads.view(np.uint8)[::WINDOW]
        rows = (((first - ord("a") < 26) | (first - ord("0") < 10)) & ~likely).nonzero()[0]
        starts = self._cut_out(self._texts[rows], _LONGEST_NAME)
        lengths = (starts <= _SPACE).argmax(1) % (_LONGEST_NAME - 1)  # of the first word, or 0 if too long
        each = np.arange(len(rows))
        is_host = starts[each, lengths - 1] == ord(":")
        # A host's name has a digit, a dash or a dot, and so is no plain word.
        is_host[is_host] = (starts[is_host] < ord("a")).argmax(1) < lengths[is_host] - 1
        is_container = ((after := starts[each, lengths + 1]) == _SPACE) | (after == ord("|"))
        is_container[is_container] = (starts[is_container] == ord("|")).any(1)
        named = (is_host | is_container).nonzero()[0]
        likely[rows[named]] = _ENDS_A_NAME.take(starts[named]).argmax(1) == (lengths - is_host)[named]
        likely &= ~self.echoed
        return likely

    def rows_at(self, offsets: list[int]) -> Rows:
        """The row that each offset of `data` lies in, or ends."""
        ends = np.concatenate((self.ends, self._text_ends[self._cleaned_rows]))
        rows: Rows = np.concatenate((np.arange(len(self)), self._cleaned_rows))[ends.searchsorted(offsets)]
        return rows

    def line(self, row: int) -> Line:
        """One row without its envelope and prefix."""
        numbers, starts, texts, ends, prefix_lengths, origins, stamped, enveloped = self._memoryviews
        start, data = starts[row], self.data
        if enveloped[row]:
            line = unwrap(data[start : self.ends.item(row)], numbers[row])
            line.is_cut = row == self._cut_row
        else:
            stamp = data[start : start + _Z_AT + 1] if stamped[row] else None
            line = Line(numbers[row], data[texts[row] : ends[row]].rstrip().decode("utf-8", "replace"), stamp)
        if origins[row] != row and not line.stamp:
            first = self.line(origins[row])
            line.stamp, line.job = first.stamp, first.job
        if length := prefix_lengths[row]:
            line.prefix, line.text = line.text[:length], line.text[length:]
        return line

    def lines_before(self, number: int) -> Iterator[Line]:
        """Latest first, and each as it was last drawn."""
        earlier = self._last_rows.data[: max(number - self.numbers.item(0), 0)]
        return map(self.line, earlier[::-1])

    def texts(self, first: int, past: int) -> Iterator[str]:
        """The `text` of these rows' lines, for a third of what the lines would cost."""
        starts = self._texts[first:past] + self._prefix_lengths[first:past]
        pieces = map(self.data.__getitem__, map(slice, starts.data, self._text_ends.data[first:past]))
        return map(str, map(bytes.rstrip, pieces), repeat("utf-8"), repeat("replace"))

    def frame(self) -> pl.DataFrame:
        """Every `row`'s `line`, `text`, `printed` (the text with its prefix) and GitHub's `stamp`."""
        data = np.frombuffer(self.data, np.uint8, self.ends[-1] + 1).copy()
        data[self.ends] = _LF
        stamped, raw = pl.lit(pl.Series(self._stamped)), pl.lit(_split(data[:-1].tobytes()))
        frame = pl.select(
            row=pl.int_range(len(self)),
            line=pl.Series(self.numbers),
            stamp=pl.when(stamped).then(raw.str.head(_STAMP.index(b"6Z"))),  # to the microsecond
            printed=pl.when(stamped)
            .then(raw.str.slice(_STAMP_WIDTH))
            .otherwise(raw)
            .str.strip_chars_end(" \t"),
        )
        printed = frame["printed"]
        if self._cleaned_rows.size:
            printed = printed.scatter(self._cleaned_rows, _split(self.data[len(data) + 1 : -1]))
        lengths = self._prefix_lengths
        text = printed.str.slice(pl.Series(lengths)) if lengths.any() else printed
        return frame.with_columns(printed=printed, text=text)


def folded(text: str) -> bytes:
    return text.encode().translate(DIGITS_AS_ZEROS)


class Screen:
    """Texts that a window may start with or, `at_end`, end with."""

    def __init__(self, texts: Iterable[bytes], *, at_end: bool = False) -> None:
        # For each pair of bytes in a window, by its value: the groups of texts that it fits.
        self._tables = np.zeros((WINDOW // 2, 256, 256), np.uint64)
        free = np.zeros(WINDOW // 2, np.uint64)
        for index, text in enumerate(sorted(set(texts))):
            # Texts of one length can share a bit. A mix of two of them passes too, which is harmless.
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


@cache
def _prefix_starts() -> Screen:
    return Screen(folded(text)[:WINDOW] for text in STARTS)


def _split(data: bytes) -> pl.Series:
    return pl.Series("text", [data.decode(errors="replace")]).str.split("\n").explode()


# Polars reads a fixed number of digits three times as fast as any number.
TIME_OF_STAMP = (
    pl.col("stamp")
    .str.to_datetime("%Y-%m-%dT%H:%M:%S.%6f", time_unit="us", strict=False, cache=False)
    .cast(TIME)
)


def _windows(rows: _Bytes) -> Windows:
    """The first eight bytes of each row."""
    windows: Windows = rows[:, :WINDOW].view("<u8")[:, 0]
    return windows


def _control_characters(data: _Bytes) -> tuple[Rows, _Bytes, Mask]:
    """Their offsets and values, and which of them end a row."""
    # They are rare, so packing the mask lets NumPy skip eight bytes at a time.
    pieces = (data[at : at + _CACHED_BYTES] < _SPACE for at in range(0, len(data), _CACHED_BYTES))
    bits = np.concatenate([np.packbits(piece, bitorder="little") for piece in pieces])
    marked = (bits != 0).nonzero()[0]
    within = np.unpackbits(bits.take(marked), bitorder="little").view(np.bool_).nonzero()[0]
    offsets: Rows = marked.take(within >> 3) * 8 + (within & 7)
    controls = data.take(offsets)
    is_break, returns = controls == _LF, (controls == _CR).nonzero()[0]
    after = data.take(offsets[returns] + 1)
    is_break[returns] = (after != _LF) & (after != _CR)
    return offsets, controls, is_break


def holds(windows: Windows, template: bytes) -> Mask:
    """Whether each window holds the template's bytes, where "?" stands for any."""
    mask, wanted = _as_integers(template)
    found: Mask = windows & mask == wanted
    return found


@cache
def _as_integers(template: bytes) -> tuple[np.uint64, np.uint64]:
    mask = int.from_bytes(bytes(255 * (byte != ord("?")) for byte in template), "little")
    return np.uint64(mask), np.uint64(int.from_bytes(template, "little") & mask)
