"""The Parquet tables: segments that never change, and a snapshot that reads them."""

import io
import os
import re
import secrets
import sys
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Self

import polars as pl
import xxhash

from ..core.errors import LogscanError
from ..core.records import JOBS, MEASUREMENTS, TIME
from .durable import write_atomically

# An entry is one job in one archived file. A job that arrived in several files has several entries.
SCHEMAS = {
    "jobs": pl.Schema(
        {
            "entry": pl.UInt64(),
            **JOBS,
            "origin": pl.String(),
            "digest": pl.String(),
            "receipt": pl.String(),
            "stored_at": TIME,
            "artifact": pl.String(),
            "result_file": pl.Boolean(),  # a file of results beside the job's log, and no copy of that log
            "measurements": pl.UInt32(),
        }
    ),
    "measurements": pl.Schema({"entry": pl.UInt64(), **MEASUREMENTS}),
}
# Small groups of rows sorted by model let a query for one model skip the rest.
_ROW_GROUP = 16_384


class DamagedTablesError(LogscanError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path} {problem}. Run `logscan store rebuild` to derive it from the archive.")
        self.path = path
        self.problem = problem


def among(column: str, values: Iterable[object]) -> pl.Expr:
    """Whether a column of the jobs table has one of these values."""
    listed = values if isinstance(values, pl.Series) else list(values)
    return pl.col(column).is_in(pl.Series(listed, dtype=SCHEMAS["jobs"][column]).implode())


class Tables(NamedTuple):
    jobs: pl.DataFrame
    measurements: pl.DataFrame

    @classmethod
    def concat(cls, parts: Sequence["Tables"]) -> Self:
        return cls(
            *(
                pl.concat([schema.to_frame(), *(part[n] for part in parts)])
                for n, schema in enumerate(SCHEMAS.values())
            )
        )

    def where(self, condition: pl.Expr) -> "Tables":
        """The entries that meet a condition on `jobs`, with their measurements."""
        jobs = self.jobs.filter(condition)
        if jobs.height == self.jobs.height:
            return self
        return Tables(jobs, self.measurements.join(jobs, on="entry", how="semi", maintain_order="left"))

    def same_rows(self, other: "Tables") -> bool:
        """In any order."""
        return all(
            a.hash_rows().sort().equals(b.hash_rows().sort()) for a, b in zip(self, other, strict=True)
        )


@dataclass(frozen=True)
class Segment:
    name: str
    rows: int  # of both tables together
    parsers: str  # the version of the formats and patterns that derived it
    checksums: dict[str, str]
    written_ns: dict[str, int]

    def __post_init__(self) -> None:
        whole = self.checksums.keys() == self.written_ns.keys() == SCHEMAS.keys()
        if not (whole and isinstance(self.rows, int) and re.fullmatch("[0-9a-f]{16}", self.name)):
            raise ValueError(self.name)

    @classmethod
    def write(cls, folder: Path, tables: Tables, parsers: str, name: str | None = None) -> Self:
        name, checksums, written_ns = name or secrets.token_hex(8), {}, {}
        # Most columns are empty, and sorting them too would give each its own memory.
        rows = tables.measurements
        order = rows.select(pl.arg_sort_by("model", "metric", maintain_order=True)).to_series()
        by_model = rows.with_columns(column.gather(order) for column in rows if column.count())
        for table, frame in zip(SCHEMAS, (tables.jobs, by_model), strict=True):
            content = io.BytesIO()
            frame.write_parquet(content, row_group_size=_ROW_GROUP)
            path = folder / table / f"{name}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content.getvalue())
            checksums[table] = xxhash.xxh3_64_hexdigest(content.getbuffer())
            written_ns[table] = path.stat().st_mtime_ns
        return cls(name, tables.jobs.height + by_model.height, parsers, checksums, written_ns)

    def path(self, folder: Path, table: str) -> Path:
        return folder / table / f"{self.name}.parquet"

    def open(self, folder: Path, table: str, *, thorough: bool = True) -> IO[bytes]:
        """Opens one file and checks it. Unless `thorough`, one with an unchanged time is trusted."""
        path = self.path(folder, table)
        try:
            file = path.open("rb")
        except FileNotFoundError:
            raise DamagedTablesError(path, "is missing") from None
        if thorough or os.fstat(file.fileno()).st_mtime_ns != self.written_ns[table]:
            if xxhash.xxh3_64_hexdigest(file.read()) != self.checksums[table]:
                file.close()
                raise DamagedTablesError(path, "is damaged")
            file.seek(0)
        return file

    def read_jobs(self, folder: Path, columns: Sequence[str]) -> pl.DataFrame:
        with self.open(folder, "jobs") as jobs:
            return _scan([jobs], "jobs").select(columns).collect()

    def read(self, folder: Path) -> Tables:
        with self.open(folder, "jobs") as jobs, self.open(folder, "measurements") as measurements:
            return Tables(_scan([jobs], "jobs").collect(), _scan([measurements], "measurements").collect())


class Snapshot:
    """Holds the segments' files open, so that a writer can delete them without disturbing a reader."""

    def __init__(self, folder: Path, segments: Sequence[Segment], removed: Sequence[int] = ()) -> None:
        """`removed` are entries that no longer count, though the files still have them."""
        self._removed = removed
        self._folder = folder
        self._files: dict[str, list[IO[bytes]]] = {table: [] for table in SCHEMAS}
        weakref.finalize(self, _close, self._files)
        _allow_open_files(8 * len(segments) + 128)
        for segment in segments:
            for table, files in self._files.items():
                files.append(segment.open(folder, table, thorough=False))

    def read(
        self, table: str, where: pl.Expr | bool = True, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        return self._collect(self._scan(table).filter(where).select(columns or SCHEMAS[table].names()))

    def has_any(self, column: str) -> bool:
        """Whether any measurement states this."""
        return bool(self._collect(self._scan("measurements").select(column).drop_nulls().head(1)).height)

    def rows_by_model(self) -> dict[str | None, int]:
        """How many measurements each model has, in the order of their names."""
        return dict(self._collect(self._scan("measurements").group_by("model").len().sort("model")).rows())

    def models(self) -> list[str]:
        return [model for model in self.rows_by_model() if model is not None]

    def _scan(self, table: str) -> pl.LazyFrame:
        rows = _scan(self._files[table], table)
        return rows.remove(among("entry", self._removed)) if self._removed else rows

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.ComputeError, pl.exceptions.PanicException, OSError) as error:
            raise DamagedTablesError(self._folder, f"cannot be read ({error})") from None


def _scan(files: list[IO[bytes]], table: str) -> pl.LazyFrame:
    """A column that was added after a file was written is null in it."""
    schema = SCHEMAS[table]
    if not files:
        return schema.to_frame().lazy()
    return pl.scan_parquet(files, schema=schema, missing_columns="insert", extra_columns="ignore")


def _close(files: dict[str, list[IO[bytes]]]) -> None:
    for opened in files.values():
        for file in opened:
            file.close()


def _allow_open_files(wanted: int) -> None:
    """macOS allows a process 256 open files unless it asks for more."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
