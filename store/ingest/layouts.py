"""What a file's path says of its run, by a template such as `{gpu}/{model}/{time}/`."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

import polars as pl
import xxhash

from ...core.errors import LogscanError
from ...core.labels import Labels, storable
from ...core.masking import masked
from ...core.times import time_in_folder_name
from ..archive import Receipt, RunFacts, read_receipt, receipt_path
from ..folder import Store
from ..history import History

log = logging.getLogger(__name__)

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.-]*)\}|\*")
_TIME = r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[T_ -]?[0-2]\d[-_:]?[0-5]\d(?:[-_:]?[0-5]\d)?Z?)?"
# Folders hold different levels if their medians are this far apart: as a share, and in usual deviations.
_APART = 0.1
_APART_DEVIATIONS = 6
_RUNS_A_FOLDER = 3


class Placed(NamedTuple):
    facts: RunFacts
    model: str | None = None


@dataclass(frozen=True)
class Layout:
    template: str
    is_flag: bool  # a file that does not match a flag is left out; one from logscan.toml is read as it is

    def __post_init__(self) -> None:
        names = self._names()
        if re.search(r"[{}]", _PLACEHOLDER.sub("", self.template)) or len(set(names)) < len(names):
            raise LogscanError(
                f"cannot read the layout {self.template!r}. Give each name once, in braces, as in "
                "'{gpu}/{time}/'."
            )
        if not self.template.strip("/"):
            raise LogscanError("the layout is empty. Give a template, or leave it out.")

    def _names(self) -> list[str]:
        return [name for name in _PLACEHOLDER.findall(self.template) if name]

    def _regex(self) -> re.Pattern[str]:
        template, end = self.template.removeprefix("./"), 0
        parts: list[str] = []
        for found in _PLACEHOLDER.finditer(template):
            skipped = ".*" if found.end() == len(template) else "[^/]*?"
            group = {None: skipped, "time": f"({_TIME})"}.get(found[1], "([^/]+?)")
            parts += re.escape(template[end : found.start()]), group
            end = found.end()
        # The last group is the file's name within its job's folder, or else its extensions.
        rest = "(.+)" if template.endswith("/") else r"((?:\.[a-z]+)*)"
        return re.compile("".join([*parts, re.escape(template[end:]), rest]))

    def place(self, name: str, given: str, flags: RunFacts) -> Placed | None:
        """What the path says of a file that was found at the path `given`. The other flags come first."""
        whole, regex = PurePath(os.path.abspath(name)).parts, self._regex()
        start = min(len(PurePath(os.path.abspath(given)).parts), len(whole) - 1)
        # A date anchors the template, so one night's folder can be given in place of the whole tree.
        for at in range(start, 0, -1) if "time" in self._names() else [start]:
            path = masked(storable("/".join(whole[at:])))
            if found := regex.fullmatch(path):
                *values, rest = found.groups()
                try:
                    facts, model = _stated(dict(zip(self._names(), values, strict=True)), flags)
                except ValueError:  # no such day
                    return None
                if not self.template.endswith("/"):
                    return Placed(facts._replace(path=path), model)
                # A folder that is used again holds a new job, if a flag says that it is of another run.
                job = whole[: -len(rest.split("/"))], facts.commit, facts.time
                folder = f"log-{xxhash.xxh3_64_hexdigest(ascii(job).encode())}"
                return Placed(
                    facts._replace(path=path.removesuffix(rest), in_folder=rest, job_id=folder), model
                )
        return None


def _stated(named: dict[str, str], flags: RunFacts) -> Placed:
    commit, branch, time, model = (named.pop(name, None) for name in ("commit", "branch", "time", "model"))
    params = {name.removeprefix("param."): named.pop(name) for name in [*named] if name.startswith("param.")}
    digits = re.sub(r"\D", "", time or "").ljust(14, "0")
    moment = datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC) if time else None
    facts = flags.commit or commit, flags.branch or branch, flags.time or moment
    return Placed(RunFacts(*facts, Labels(params) | flags.params, Labels(named) | flags.context), model)


class StoredFolders:
    """The files that the store holds of each folder that is a job."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _receipts(self) -> dict[str, dict[str, str]]:
        """By job, then by the file's digest."""
        rows = self._store.snapshot().read(
            "jobs", pl.col("artifact") == pl.col("job_id"), ["job_id", "digest", "receipt"]
        )
        return {job: dict(files) for job, files in rows.rows_by_key("job_id").items()}

    def is_overwritten(self, receipt: Receipt) -> bool:
        """Whether its job has other content under this name, and nothing says which run this is."""
        facts = receipt.facts
        if not facts.job_id or facts.time or facts.commit:
            return False
        stored = self._receipts.get(facts.job_id, {})
        return receipt.digest not in stored and any(
            read_receipt(receipt_path(self._store.archive, *ids)).facts.in_folder == facts.in_folder
            for ids in stored.items()
        )


def warn_of_merged_folders(history: History, receipts: Mapping[str, Receipt], job_ids: list[str]) -> None:
    """Says so where sibling folders hold the same benchmarks at different levels."""
    files = {key: one.name for key, one in receipts.items() if one.origin != "fetched" and not one.facts.path}
    folders = {os.path.dirname(os.path.abspath(name)) for name in files.values()}
    if len(folders) < 2:
        return
    top = PurePath(os.path.commonpath(folders))
    paths = {key: PurePath(os.path.abspath(name)).relative_to(top).parts[:-1] for key, name in files.items()}
    rows = None
    for depth, of_file in _siblings(paths):
        if rows is None:
            rows = history.rows_of_jobs(job_ids).join(
                history.entries(job_ids)["entry", "receipt"], on="entry"
            )
        if differing := _differing(rows, of_file):
            layout = "*/" * depth + "{param.folder}/*"
            log.warning(
                "the folders %s hold the same benchmarks at different levels (%s), and are now one history. "
                "If they are different machines or settings, import the folder %s again with --layout '%s'.",
                *(differing[0], differing[1], top.name, layout),
            )
            return


def _siblings(paths: Mapping[str, tuple[str, ...]]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each depth that has several folders of several files each, with the files' folders. Dates are runs."""
    for depth in range(max(map(len, paths.values()))):
        named = {key: path[depth] for key, path in paths.items() if path[depth:]}
        named = {key: folder for key, folder in named.items() if not time_in_folder_name(folder)}
        if 1 < len(set(named.values())) <= len(named) / _RUNS_A_FOLDER:
            yield depth, named


def _differing(rows: pl.DataFrame, folder_of: Mapping[str, str]) -> tuple[str, str] | None:
    """The two folders that lie furthest apart, and the result in which they do."""
    series, value = ("model", "metric", "unit", "labels", "repo", "test_config"), pl.col("value").log()
    folder = pl.col("receipt").replace_strict(folder_of, default=None, return_dtype=pl.String)
    levels = (
        rows.with_columns(folder=folder)
        .filter(pl.col("value") > 0, pl.col("folder").is_not_null())
        .group_by(*series, "folder")
        .agg(runs=pl.len(), level=value.median(), deviation=(value - value.median()).abs().median())
        .filter(pl.col("runs") >= _RUNS_A_FOLDER)
        .sort("level")
    )
    gaps = levels.group_by(series).agg(
        gap=pl.last("level") - pl.first("level"),
        least=(_APART_DEVIATIONS * pl.max("deviation")).clip(_APART),
        folders=pl.format("{} and {}", pl.first("folder"), pl.last("folder")),
    )
    example = pl.format(
        "{} {} by {} times", pl.col("model").fill_null(""), "metric", pl.col("gap").exp().round(2)
    )
    apart = gaps.filter(pl.col("gap") > pl.col("least")).sort("gap", "metric").select("folders", example)
    return apart.row(-1) if apart.height else None
