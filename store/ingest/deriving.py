"""Derives rows from files that the archive holds."""

import itertools
import logging
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from ...core.config import Pattern
from ...core.errors import LogscanError, first_few
from ...core.executors import in_parallel, workers
from ...core.progress import Progress
from ...parsers.logs import prepare
from ...parsers.patterns import RunawayPatternError
from ..archive import Receipt, find_content, read_receipt, receipt_path
from ..folder import Store
from ..segments import Tables, among
from .entries import entries_of, tables_of
from .parser_set import ParserSet
from .reading import WORTH_FORKING_FILES, Reading, read_archived

log = logging.getLogger(__name__)

_FILES_AT_ONCE = 500


class Deriver:
    def __init__(self, store: Store, pool: Executor, progress: Progress) -> None:
        self.unreadable: list[Path] = []  # receipts
        self._regrouped: set[str] = set()
        self._reduced: dict[str, int] = {}  # the jobs that now have fewer measurements, and how many
        self._archive = store.archive
        self._pool = pool
        self._progress = progress
        self._done = 0

    def tables(self, receipts: Sequence[Path], parsers: ParserSet) -> Iterator[Tables]:
        """The rows of the files that can be read, some hundreds at a time."""
        files = self._read(receipts, parsers)
        while some := list(itertools.islice(files, _FILES_AT_ONCE)):
            some.sort(key=lambda file: file[0].id)
            yield tables_of(itertools.starmap(entries_of, some), parsers.shared_metrics)

    def again(self, old: Tables, parsers: ParserSet) -> Tables:
        """Rows from a table stay as they were imported, and so do those of a log that cannot be read."""
        logs = old.jobs.filter(pl.col("origin") != "table")
        paths = sorted(
            receipt_path(self._archive, *names) for names in logs["digest", "receipt"].unique().rows()
        )
        new = Tables.concat(list(self.tables(paths, parsers)))
        both = _counts(logs).join(_counts(new.jobs), on="receipt", suffix="_now")
        self._reduced |= {
            job_id: was - now for job_id, was, now in both["job_id", "n", "n_now"].rows() if was > now
        }
        was_read = among("receipt", new.jobs["receipt"])
        self._regrouped |= regrouped_series(old.where(was_read), new)
        return Tables.concat([old.where(~was_read), new])

    def warn_of_changes(self) -> None:
        if self._reduced:
            log.warning(
                "today's formats and patterns read %s fewer measurements than before, from the jobs %s. "
                "Their logs are still in the archive.",
                *(f"{sum(self._reduced.values()):,}", first_few(sorted(self._reduced), 3)),
            )
        warn_of_regrouped(self._regrouped)

    def _read(self, receipts: Sequence[Path], parsers: ParserSet) -> Iterator[tuple[Receipt, Reading]]:
        task = partial(_read_one, self._archive, parsers.patterns)
        for path, outcome in in_parallel(self._pool, task, receipts, self._size):
            self._done += 1
            self._progress("Reading the archive", self._done, None)
            if isinstance(outcome, str):
                self.unreadable.append(path)
                log.warning("cannot derive rows from the file behind %s: %s", path, outcome)
            else:
                yield outcome

    def _size(self, receipt: Path) -> int:
        content = find_content(self._archive, receipt.name.split(".")[0])
        return content.stat().st_size if content else 0


def regrouped_series(old: Tables, new: Tables) -> set[str]:
    """The models and metrics that lost a series, in the files that also gained one."""
    key = ["receipt", "test_config", "model", "metric", "labels"]
    before, after = (
        tables.measurements.select("entry", *key[2:]).join(tables.jobs, on="entry").select(key).unique()
        for tables in (old, new)
    )
    lost, gained = (
        a.join(b, on=key, how="anti", nulls_equal=True) for a, b in ((before, after), (after, before))
    )
    names = lost.join(gained, on="receipt", how="semi").drop_nulls("model").select("model", "metric").unique()
    return {f"{model} {metric}" for model, metric in names.iter_rows()}


def warn_of_regrouped(names: Collection[str]) -> None:
    if names:
        log.warning(
            "these results now have other names, labels or CI jobs, so their series have regrouped: %s. "
            "See `logscan list`, and update what logscan.toml says of them.",
            first_few(sorted(names), 20),
        )


def _counts(jobs: pl.DataFrame) -> pl.DataFrame:
    return jobs.group_by("receipt").agg(pl.min("job_id"), n=pl.sum("measurements"))


@contextmanager
def deriving(store: Store, progress: Progress) -> Iterator[Deriver]:
    """Enter this before any table is read, since a process that has used Polars cannot fork."""
    prepare()
    first = list(itertools.islice(store.archive.glob("??/*.json"), WORTH_FORKING_FILES))
    with workers(worth_forking=len(first) == WORTH_FORKING_FILES) as pool:
        yield Deriver(store, pool, progress)


def _read_one(
    archive: Path, patterns: Sequence[Pattern], path: Path
) -> tuple[Path, tuple[Receipt, Reading] | str]:
    try:
        receipt = read_receipt(path)
        return path, (receipt, read_archived(archive, receipt, patterns))
    except RunawayPatternError:
        raise
    except LogscanError as error:
        return path, str(error)
    except OSError as error:
        return path, str(error.strerror).lower()
