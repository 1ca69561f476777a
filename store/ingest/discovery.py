"""Lists the labelled numbers that no format reads, and tells the user which to take."""

import logging
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from ...core.config import Pattern, label_matches
from ...core.errors import LogscanError
from ...core.labels import TAKEN_SUITE
from ...core.metrics import Direction, direction_in_name, words_of
from ...core.records import Measurement
from ...core.units import unit_named
from ...parsers.labelled_lines import base_label, is_spread
from ..archive import read_receipt, receipt_path
from ..history import NothingFoundError
from ..workspace import Workspace
from .importing import Paths, read_files
from .options import InputOptions
from .reading import Reading, read_archived

log = logging.getLogger(__name__)

# Only labels are wanted here, so a comma that could be read two ways need not stop it.
_EVERY_LABEL = Pattern(name="every label", label="*", decimal="point")
_NEWEST_FILES = 10
_MOST_BYTES_UNASKED = 4 << 20
_MOST_ADVISED = 3
# What builds and installers time, and what a run is given.
_NO_RESULT = re.compile(
    r"\b(?:port|version|seed|id|pid|lr|eta|timeout|limit|size|done|finished|completed|built|passed|ok|real|user"
    r"|sys|download\w*|fetch\w*|install\w*|resolved|prepared|added|receiving|writing|cach\w+|whl|gz"
    r"|collected)\b"
)
# A test runner's report, and a CI step's inputs, whatever their words say.
_NO_BENCHMARK = re.compile(
    r"\b(?:PASSED|FAILED|SKIPPED|XFAIL|RERUN)\b|\[(?: +OK |-+|=+)\] \S+ .*\(\d+ ms"
    r"|\d (?:passed|failed|skipped)\b|(?i:^ *\w*(?:retry|interval|timeout)\w*:|(?:cuda|hip) runtime)"
)
# A number with no label of its own is as likely to be a progress bar's.
_UNNAMED = ("time", "memory", "bandwidth", "it/s", "time/it")
_LIKELY = 2


@dataclass(frozen=True)
class Discovered:
    label: str
    unit: str | None
    direction: Direction | None
    count: int  # of its numbers, without warm-up
    files: int  # that hold it
    example: str
    likely: bool  # to be a benchmark's result


def discover_in_files(paths: Paths, patterns: Sequence[Pattern], options: InputOptions) -> list[Discovered]:
    return _ranked(reading for _, reading in read_files(paths, _beside(patterns), options, "log"))


def discover_in_store(ws: Workspace) -> list[Discovered]:
    """In the newest logs."""
    logs = ws.store.snapshot().read("jobs", pl.col("origin") != "table", ["digest", "receipt", "stored_at"])
    newest = logs.unique().sort("stored_at", "receipt").tail(_NEWEST_FILES)
    if newest.is_empty():
        raise LogscanError("the store holds no log. Name a file, as in `logscan discover job.log`.")
    archive, patterns = ws.store.archive, _beside(ws.parsers().patterns)
    receipts = (read_receipt(receipt_path(archive, digest, one)) for digest, one, _ in newest.iter_rows())
    return _ranked(read_archived(archive, receipt, patterns) for receipt in receipts)


def _beside(patterns: Sequence[Pattern]) -> list[Pattern]:
    return [*(pattern for pattern in patterns if not pattern.label), _EVERY_LABEL]


def _ranked(readings: Iterable[Reading]) -> list[Discovered]:
    by_label: defaultdict[str, list[tuple[int, Measurement]]] = defaultdict(list)
    file = 0
    for file, reading in enumerate(readings, 1):
        for row in (
            row for job in reading.parsed.jobs for row in job.rows if row.labels.get("suite") == TAKEN_SUITE
        ):
            if not is_spread(row.metric):
                by_label[words_of(base_label(row.metric))].append((file, row))
    found = []
    for rows in by_label.values():
        row = next((row for _, row in rows if row.unit and row.direction), rows[0][1])
        label, files = base_label(row.metric), len({file for file, _ in rows})
        count, rank = sum(len(row.samples or [1]) for _, row in rows), _likelihood(label, row)
        one = Discovered(
            label, row.unit, row.direction, count, files, (row.text or "").strip(), rank >= _LIKELY
        )
        found.append((rank + files / file, one))
    return [one for _, one in sorted(found, key=lambda pair: -pair[0])]


def _likelihood(label: str, row: Measurement) -> float:
    if _NO_BENCHMARK.search(row.text or ""):
        return 0
    unit = unit_named(row.unit or "")
    is_size = bool(unit and unit.dimension == "memory")
    by_unit = 0 if not (unit and unit.direction) else 0.5 if is_size else 2
    is_unnamed = label in _UNNAMED and (label == "it/s" or label not in (row.text or ""))
    by_name = 2 * bool(direction_in_name(label) and not is_unnamed)
    is_whole = row.value is not None and row.value.is_integer() and not row.unit
    is_noise = _NO_RESULT.search(words_of(f"{label} {row.model}")) or (
        is_unnamed and not row.labels.keys() - {"suite"}
    )
    return by_unit + by_name - 0.5 * is_whole - 1.25 * bool(is_noise)


def take_command(command: str, paths: Paths, found: Sequence[Discovered]) -> str | None:
    labels = [one.label for one in found if one.likely][:_MOST_ADVISED]
    flags = (word for label in labels for word in ("--take", label))
    return shlex.join(["logscan", command, *(os.fspath(path) for path in paths), *flags]) if labels else None


def advise(
    command: str, paths: Paths, labels: Sequence[str], metrics: Iterable[str], options: InputOptions
) -> None:
    """For files that gave no results, or none for one of these labels. `metrics` are those that they gave."""
    metrics = list(metrics)
    missing = _unmatched(labels, metrics)
    if metrics and not missing:
        return
    found: list[Discovered] = []
    with suppress(LogscanError, OSError):
        # Reading every line is slow, and a pipe can be read only once.
        if sum(_sizes(paths)) <= _MOST_BYTES_UNASKED:
            log_only = replace(options, table=replace(options.table, columns={}))
            found = discover_in_files(paths, (), log_only)
    for label in missing:
        log.warning("%s", _no_such_label(label, found, metrics))
    if not missing and (advice := take_command(command, paths, found)):
        log.info(
            "These labelled numbers look like results. `logscan discover` lists all. To read them:\n  %s",
            advice,
        )


def check_taken(ws: Workspace, labels: Sequence[str]) -> None:
    """Warns of the labels that the store has no rows for."""
    metrics: set[str] = set()
    with suppress(NothingFoundError):
        for rows in ws.history().rows() if labels else ():
            metrics.update(rows["metric"].unique())
    for label in _unmatched(labels, metrics):
        with suppress(LogscanError):
            forget = shlex.join(["logscan", "store", "prune", "--take", label])
            log.warning(
                "%s To forget it, run `%s`.", _no_such_label(label, discover_in_store(ws), metrics), forget
            )


def _sizes(paths: Paths) -> Iterator[float]:
    for path in paths:
        inside = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
        yield from (
            os.path.getsize(one) if os.path.isfile(one) else float("inf")
            for one in inside or [os.fspath(path)]
        )


def _unmatched(labels: Sequence[str], metrics: Collection[str]) -> list[str]:
    names = {name for metric in metrics for name in (metric, base_label(metric))}
    return [label for label in labels if not any(label_matches(name, label) for name in names)]


def _no_such_label(label: str, found: Sequence[Discovered], metrics: Collection[str]) -> str:
    known = {words_of(one.label): one.label for one in found}
    holding = [words for words in known if words_of(label) in words]
    close = dict.fromkeys([*holding, *get_close_matches(words_of(label), known, cutoff=0.4)])
    nearest = ", ".join(repr(known[words]) for words in list(close)[:_MOST_ADVISED])
    hint = f"Nearest: {nearest}." if nearest else "`logscan discover` lists the labels."
    return f"--take {label!r} matches no number{' that is not read already' * bool(metrics)}. {hint}"
