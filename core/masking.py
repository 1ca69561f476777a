"""Replaces each secret with ***, in text, records, frames and files. `secrets.py` says what a secret is."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from .decompress import MAX_PARQUET_ROWS, peek
from .secrets import (
    LONGEST_SECRET,
    PRIVATE_KEY_START,
    Search,
    Secret,
    is_secret_name,
    is_secret_value,
    search,
)

if TYPE_CHECKING:
    import polars as pl

MASK = "***"  # as GitHub writes it, so a job's log and its raw output give the same names

_LONGEST_LINE = 16 << 20
_TEXTS_AT_ONCE = 256
_Record = TypeVar("_Record")


class Masked(NamedTuple):
    """A secret that was replaced."""

    kind: str
    line: int | None


def masked(text: str, env: Mapping[str, str] | None = None) -> str:
    """`env` holds the variables that were added for the process that printed the text."""
    return _masked_text(search(env), text)


def masked_record(record: _Record) -> _Record:
    """A copy of nested dicts, lists and tuples, with every text masked. Other values stay as they are."""
    return cast("_Record", _masked_item(search(), record))


def masked_frame(frame: "pl.DataFrame") -> "pl.DataFrame":
    """The frame with every text masked, at any depth. It is the same object if it holds no secret."""
    secrets = search()
    changed = [new for column in frame if (new := _masked_column(secrets, column)) is not column]
    return frame.with_columns(changed) if changed else frame


def _masked_text(secrets: Search, text: str, name: str = "") -> str:
    data = text.encode(errors="surrogatepass")
    if name and is_secret_value(name, data):
        return MASK
    return _masked_bytes(secrets, data)[0].decode(errors="surrogatepass")


def _masked_item(secrets: Search, item: Any, name: str = "") -> Any:
    if isinstance(item, str):
        return _masked_text(secrets, item, name)
    if isinstance(item, Mapping):
        return {_masked_item(secrets, k): _masked_item(secrets, v, str(k)) for k, v in item.items()}
    if type(item) in (list, tuple):
        # In a command's words, a flag names the word after it.
        flags = (one if isinstance(one, str) and re.fullmatch(r"--[\w-]+", one) else "" for one in item)
        return type(item)(
            _masked_item(secrets, one, "" if str(one).startswith("--") else flag)
            for one, flag in zip(item, chain([""], flags), strict=False)
        )
    return item


def _masked_column(secrets: Search, column: "pl.Series") -> "pl.Series":
    import polars as pl

    if column.dtype.is_nested():
        if not re.search("String|Categorical|Enum", str(column.dtype)):
            return column
        distinct = column.unique().to_list()
        if _masked_item(secrets, distinct) == distinct:
            return column
        return pl.Series(column.name, _masked_item(secrets, column.to_list()), column.dtype)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    texts = column.cast(pl.String).drop_nulls().unique().to_list()
    changes: dict[str, str] = {}
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = texts[start : start + _TEXTS_AT_ONCE]
        if is_secret_name(column.name) or secrets.find("\n".join(some).encode()):
            changes |= {old: new for old in some if (new := _masked_text(secrets, old, column.name)) != old}
    return column.cast(pl.String).replace(changes) if changes else column


def _masked_bytes(secrets: Search, data: bytes) -> tuple[bytes, list[Masked]]:
    """Repeats until nothing is left, so that masking the result again changes nothing."""
    log: list[Masked] = []
    while found := _find_among_nuls(secrets, data) if b"\0" in data else secrets.find(data):
        data = _replaced(data, found, log)
    return data, log


def _find_among_nuls(secrets: Search, data: bytes) -> list[Secret]:
    """UTF-16 without its NULs reads as ASCII, even where it was appended to a UTF-8 log."""
    if not (found := secrets.find(data.replace(b"\0", b""))):
        return []
    import numpy as np

    places = np.flatnonzero(np.frombuffer(data, np.uint8))
    return [Secret(int(places[start]), int(places[end - 1]) + 1, kind) for start, end, kind in found]


def _replaced(data: bytes, found: list[Secret], log: list[Masked]) -> bytes:
    parts, done, line = [], 0, 1
    for start, end, kind in found:
        line += data.count(b"\n", done, start)
        log.append(Masked(kind, line))
        is_utf16 = b"\0" in data[start : max(end, start + 2)]
        mask = MASK.encode("utf-16-le")[: 6 - (end - start) % 2] if is_utf16 else MASK.encode()
        parts += [data[done:start], mask]
        done = end
    return b"".join([*parts, data[done:]])


def masked_blocks(
    chunks: Iterator[bytes], env: Mapping[str, str] | None = None
) -> Iterator[tuple[bytes, list[Masked]]]:
    """A file's inflated content, masked. One without secrets comes out byte for byte.

    Each block comes with what was masked in it, by lines counted from the block's start.
    """
    head, chunks = peek(chunks, 4096)
    if head.startswith(b"PAR1"):
        yield _masked_parquet(b"".join(chunks))
        return
    secrets, columns = search(env), _SecretColumns.of(head)
    for lines in _whole_lines(chunks):
        block, found = _masked_bytes(secrets, lines)
        if columns:
            block = _replaced(block, list(columns.find(block)), found)
        yield block, found


def _masked_parquet(data: bytes) -> tuple[bytes, list[Masked]]:
    import polars as pl

    # The table's reader refuses a file that is damaged or too large, so such a file is never archived.
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        source = pl.scan_parquet(io.BytesIO(data))
        if source.select(pl.len()).collect().item() > MAX_PARQUET_ROWS:
            return data, []
        frame = source.collect()
        if (clean := masked_frame(frame)) is not frame:
            clean.write_parquet(file := io.BytesIO())
            changed = (column.name for column in frame if not column.equals(clean[column.name]))
            return file.getvalue(), [Masked(f"secret in the column {name}", None) for name in changed]
    return data, []


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only where no secret continues. A file of one chunk is not copied."""
    held, last = b"", b""
    for chunk in chunks:
        if len(last) < 4 * LONGEST_SECRET:
            last += chunk
            continue
        cut = _safe_cut(last)
        if not cut and len(held) > _LONGEST_LINE:
            cut = max(last.rfind(b"},"), last.rfind(b"\r")) + 1 or len(last)
        if cut:
            yield b"".join([held, memoryview(last)[:cut]])
        held, last = last[cut:] if cut else held + last, chunk
    if held or last:
        yield held + last


def _safe_cut(data: bytes) -> int:
    """The last start of a line that is not within a private key, nor between a flag and its value."""
    cut = data.rfind(b"\n") + 1
    while cut:
        lines = data[max(cut - 2 * LONGEST_SECRET, 0) : cut].replace(b"\0", b"")
        start = lines.rfind(PRIVATE_KEY_START)
        in_key = start >= 0 and b"-----END" not in lines[start:]
        if not in_key and not re.search(rb"""--[\w-]+["', \\\r]*\n\Z""", lines[-200:]):
            break
        cut = data.rfind(b"\n", 0, cut - 1) + 1
    return cut


def _is_secret_header(cell: str) -> bool:
    """A name of a word or two, and no piece of a sentence or of code."""
    return cell.count(" ") < 2 and not re.search("[=:]", cell) and is_secret_name(cell)


class _SecretColumns(NamedTuple):
    """The columns of a CSV, TSV or Markdown table whose header is the name of a secret."""

    row: re.Pattern[bytes]
    names: dict[int, str]  # by the row's group

    @classmethod
    def of(cls, head: bytes) -> "_SecretColumns | None":
        lines = head.removeprefix(b"\xef\xbb\xbf").split(b"\n")
        for delimiter in () if lines[0].startswith((b'{"', b'[{"')) else (b",", b";", b"\t", b"|"):
            # A title may come first. The header is the first line that the next one matches in its cells.
            headers = (a for a, b in pairwise(lines) if 0 < a.count(delimiter) == b.count(delimiter))
            for header in (lines[0], *islice(headers, 1)):
                cells = [cell.strip(b' "\r').decode(errors="replace") for cell in header.split(delimiter)]
                names = {n: cell for n, cell in enumerate(cells, 1) if _is_secret_header(cell)}
                if names and len(cells) > 1:
                    cell = rb'( *"(?:[^"]|"")*+"|[^%s\n]*+)' % delimiter
                    row = re.escape(delimiter).join([cell] * len(cells))
                    return cls(re.compile(rb"(?m)^%s\r?$" % row), names)
        return None

    def find(self, data: bytes) -> Iterator[Secret]:
        for row in self.row.finditer(data):
            for group, name in self.names.items():
                value = row[group].strip(b' "\r')
                is_header = value.decode("utf-8-sig", "replace") == name
                if not (is_header or re.search(rb'[\s"]', value)) and is_secret_value(name, value):
                    start = row.start(group) + row[group].find(value)
                    yield Secret(start, start + len(value), f"value of {name}")
