"""The Parquet tables: segments that never change, and the manifest that names the live ones."""

import io
import json
import os
import secrets
import sys
import weakref
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import polars as pl
import xxhash

from ..errors import LogscanError
from ..records import JOBS, MEASUREMENTS, TIME
from .durable import write_atomically

# An entry is one job as one archived file tells it. The same job can have several.
SCHEMAS = {
    "jobs": pl.Schema(
        {
            "entry": pl.UInt64(),
            **JOBS,
            "origin": pl.String(),
            "digest": pl.String(),
            "receipt": pl.String(),
            "stored_at": TIME,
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


@dataclass(frozen=True)
class Segment:
    name: str
    rows: int  # of both tables together
    parsers: str  # a fingerprint of the parsers and patterns that derived it
    checksums: dict[str, str]
    written_ns: dict[str, int]

    @classmethod
    def write(cls, folder: Path, tables: Tables, parsers: str) -> Self:
        name, checksums, written_ns = secrets.token_hex(8), {}, {}
        by_model = tables.measurements.sort("model", "metric", maintain_order=True)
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
        """Opens one file and checks it. Unless `thorough`, one that nothing has touched is trusted."""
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

    def read(self, folder: Path) -> Tables:
        with self.open(folder, "jobs") as jobs, self.open(folder, "measurements") as measurements:
            return Tables(_scan([jobs], "jobs").collect(), _scan([measurements], "measurements").collect())


@dataclass(frozen=True)
class Manifest:
    """Replacing this one file is what commits a write."""

    segments: tuple[Segment, ...] = ()
    patterns: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, *, required: bool) -> Self:
        path = folder / "manifest.json"
        try:
            data = json.loads(path.read_bytes())
            return cls(tuple(Segment(**segment) for segment in data["segments"]), data["patterns"])
        except FileNotFoundError:
            if required:
                raise DamagedTablesError(path, "is missing") from None
            return cls()
        except (ValueError, KeyError, TypeError):
            raise DamagedTablesError(path, "is damaged") from None

    def save(self, folder: Path) -> None:
        """Commits, then removes the files that no longer count. The caller holds the store's lock."""
        folder.mkdir(exist_ok=True)
        write_atomically(folder / "manifest.json", json.dumps(asdict(self), indent=1).encode())
        live = {segment.name for segment in self.segments}
        for table in SCHEMAS:
            for path in (folder / table).glob("[0-9a-f]" * 16 + ".parquet"):
                if path.stem not in live:
                    path.unlink()
        for draft in folder.rglob(".*.tmp"):
            draft.unlink()

    def swap(self, old: Sequence[Segment], new: Sequence[Segment]) -> "Manifest":
        return Manifest((*(s for s in self.segments if s not in old), *new), self.patterns)


class Snapshot:
    """Holds the segments' files open, so that a writer can delete them without disturbing a reader."""

    def __init__(self, folder: Path, segments: Sequence[Segment]) -> None:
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

    def rows_by_model(self) -> dict[str | None, int]:
        """How many measurements each model has, in the order of their names."""
        return dict(self._collect(self._scan("measurements").group_by("model").len().sort("model")).rows())

    def models(self) -> list[str]:
        return [model for model in self.rows_by_model() if model is not None]

    def _scan(self, table: str) -> pl.LazyFrame:
        return _scan(self._files[table], table)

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
