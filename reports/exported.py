"""Writes ROWS as CSV, JSON or Parquet, a batch at a time, in forms that `import` reads back exactly."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from ..core.errors import WriteError
from ..core.flat_keys import with_maps
from ..core.records import TIME
from ..parsers.tables.exports import escaped
from .escaping import inert_json

_TIMES_AS_TEXT = pl.col(TIME).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
_SAMPLES_AS_TEXT = pl.format("[{}]", pl.col("samples").cast(pl.List(pl.String)).list.join(",")).alias(
    "samples"
)
_SLICE_ROWS = 50_000  # bounds the text that is held at once


def write_csv(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for index, rows in enumerate(_sliced(batches)):
        rows = rows.with_columns(_SAMPLES_AS_TEXT).with_columns(
            escaped(pl.col(pl.String)).name.keep(), _TIMES_AS_TEXT
        )
        file.write(rows.write_csv(include_header=index == 0).encode())


def write_json(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """An array with one object a line."""
    for index, rows in enumerate(_sliced(batches)):
        objects = (
            with_maps(rows).with_columns(_TIMES_AS_TEXT).write_ndjson().rstrip("\n").replace("\n", ",\n")
        )
        file.write(((",\n" if index else "[\n") + inert_json(objects)).encode())
    file.write(b"\n]\n")


def write_parquet(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    # Polars cannot append to a Parquet file, but it can stream several into one.
    with TemporaryDirectory() as scratch:
        parts = []
        for index, rows in enumerate(batches):
            parts.append(Path(scratch, f"{index}.parquet"))
            with _writing_to(scratch):
                with_maps(rows).write_parquet(parts[-1], compression="lz4")
        whole = Path(scratch, "whole.parquet")
        with _writing_to(scratch):
            pl.scan_parquet(parts, glob=False).sink_parquet(whole)
        with whole.open("rb") as finished:
            shutil.copyfileobj(finished, file)


@contextmanager
def _writing_to(scratch: str) -> Iterator[None]:
    """Polars reports a full disk as an error of its own."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise WriteError(
            f"cannot write a draft in {Path(scratch).parent}: {error}. Make room, or set TMPDIR."
        ) from None


def _sliced(batches: Iterable[pl.DataFrame]) -> Iterable[pl.DataFrame]:
    return (rows for batch in batches for rows in batch.iter_slices(_SLICE_ROWS))


WRITERS = {"csv": write_csv, "json": write_json, "parquet": write_parquet}
