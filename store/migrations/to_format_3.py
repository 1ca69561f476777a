"""Format 3 holds a measurement's settings and params as labels, and no secret outside its archive.

Jobs, entries and receipts keep their ids: logscan.toml names jobs, and an unfinished prune names the others.
The rows of logs are only converted here. The first command that reads them derives them again.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ...core.errors import LogscanError
from ...core.flat_keys import USUAL_LABELS, with_labels
from ...core.labels import POSITION, Labels
from ...core.masking import masked_frame
from ..archive import receipt_path
from ..command_state import read_state
from ..durable import MALFORMED, read_checked, write_atomically, write_checked
from ..folder import Store
from ..ingest.deriving import regrouped_series, warn_of_regrouped
from ..ingest.reading import read_archived
from ..manifest import Manifest
from ..reruns import read_rerun, rerun_paths
from ..segments import SCHEMAS, DamagedTablesError, Segment, Tables
from .old_receipts import receipt_of_any_format, todays_config, upgrade_receipts


def migrate(store: Store) -> None:
    shutil.rmtree(store.cached_tables, ignore_errors=True)
    _upgrade_tables(store)
    upgrade_receipts(store)
    # Reading a record masks it. One that is damaged is left for `store verify`.
    for path in store.state.glob("*.json"):
        with suppress(LogscanError):
            write_checked(path, {"state": read_state(path)})
    for path in rerun_paths(store):
        with suppress(LogscanError, *MALFORMED):
            write_atomically(path, json.dumps(upgrade_rerun(read_rerun(path)), indent=1).encode())


def _upgrade_tables(store: Store) -> None:
    """One commit replaces all segments."""
    try:
        saved = read_checked(store.tables / "manifest.json")
        manifest = Manifest.from_json(saved)
    except (FileNotFoundError, *MALFORMED):
        return  # `store rebuild` replaces it, and says what was lost
    if "format" in saved:
        return
    segments, regrouped = [], set[str]()
    for segment in manifest.segments:
        try:
            jobs, rows = (_read(store, segment, table) for table in SCHEMAS)
        except DamagedTablesError:
            # It stays damaged until a rebuild, even if a backup restores its old files.
            checksums, times = dict.fromkeys(SCHEMAS, ""), dict.fromkeys(SCHEMAS, 0)
            segments.append(replace(segment, checksums=checksums, written_ns=times))
            continue
        labelled = with_labels(rows).with_columns(may_omit=pl.lit(USUAL_LABELS))
        old = Tables(_with_schema(jobs, "jobs"), _with_schema(labelled, "measurements"))
        lacks_params = rows["params"].is_null() if "params" in rows else pl.repeat(True, rows.height)
        new = Tables(_with_whole_job_names(old.jobs), _with_unread_params(store.archive, old, lacks_params))
        regrouped |= regrouped_series(old, new)
        segments.append(Segment.write(store.tables, Tables(*map(masked_frame, new)), segment.parsers))
    replace(manifest, segments=tuple(segments)).save(store.tables)
    warn_of_regrouped(regrouped)


def _read(store: Store, segment: Segment, table: str) -> pl.DataFrame:
    with segment.open(store.tables, table) as file:
        return pl.read_parquet(file)


def _with_schema(frame: pl.DataFrame, table: str) -> pl.DataFrame:
    return pl.concat([SCHEMAS[table].to_frame(), frame], how="diagonal").select(SCHEMAS[table].names())


def _with_whole_job_names(jobs: pl.DataFrame) -> pl.DataFrame:
    configs = [todays_config(*job) for job in jobs["test_config", "name", "repo"].iter_rows()]
    return jobs.with_columns(test_config=pl.Series(configs, dtype=pl.String))


def _with_unread_params(archive: Path, old: Tables, lacks_params: pl.Series | pl.Expr) -> pl.DataFrame:
    """Adds the labels that imported tables have in the archive, to the rows that were stored without them.

    Format 1 left a column such as `threads` unread, and format 2 left it out of rows that continued those.
    """
    tables = old.jobs.filter(origin="table").select("entry", "digest", "receipt", "context")
    candidates = old.measurements.with_row_index("row").filter(lacks_params).join(tables, on="entry")
    labels = old.measurements["labels"].clone()
    for (digest, receipt_id), rows in candidates.sort("row").group_by("digest", "receipt"):
        with suppress(LogscanError, OSError):  # its rows stay as they are
            path = receipt_path(archive, digest, receipt_id)
            receipt = receipt_of_any_format(path.read_bytes(), path.name)
            if (today := read_archived(archive, receipt, ()).parsed.table) is not None:
                found = _labels_in(today, rows)
                labels.scatter(found["row"], found["labels"])
    return old.measurements.with_columns(labels)


def _labels_in(today: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Each stored `row` with its new `labels`. Empty unless today's reading has every one of them."""
    same = ["line", "model", "metric", "value", "status"]
    turn = pl.int_range(pl.len()).over(same)
    theirs = today.select(*same, turn=turn, today="labels")
    both = rows.with_columns(turn=turn).join(theirs, on=[*same, "turn"], nulls_equal=True)
    if both.height < rows.height:
        return rows.clear()
    # A column that was stored as context or as a metric keeps that role.
    contexts = (name for text in rows["context"].unique() for name in Labels.from_json(text))
    taken = {POSITION, *contexts, *rows["metric"].unique()}
    pairs = both.select("labels", "today").unique()
    merged = [
        Labels({**Labels.from_json(new).without(taken), **Labels.from_json(old)}, keep_empty=True).json
        for old, new in pairs.iter_rows()
    ]
    pairs = pairs.with_columns(merged=pl.Series(merged, dtype=pl.String))
    return both.join(pairs, on=["labels", "today"], nulls_equal=True).select("row", labels="merged")


def upgrade_rerun(record: dict[str, Any]) -> dict[str, Any]:
    """Adds to a record of format 1 what a baseline is read for. A store of format 2 can hold such records."""
    if "env" in record or "plan" not in record:
        return record
    plan, replicates = record["plan"], record["replicates"]
    if not (plan.get("command") or plan.get("factory") or plan.get("harness")):
        # A replicate's warnings are shown whenever it serves as a baseline.
        warning = (
            f"{record['id']} ran an older definition of {plan['model']}, whose numbers differ. Run it again."
        )
        replicates = [one | {"warnings": [*one.get("warnings", ()), warning]} for one in replicates]
    return record | {
        "params": {},
        "env": {},
        "folder": None,
        "plan": plan | {"needs_harness": bool(plan.get("harness"))},
        "replicates": replicates,
    }
