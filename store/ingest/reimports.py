"""A file that the archive already holds: what carries over, and which earlier readings it corrects."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from ...core.errors import LogscanError
from ..archive import Receipt, RunFacts, find_content, read_receipt, receipt_path, receipt_paths
from ..folder import Store
from ..pruning import remove_receipts
from ..segments import among
from .reading import Reading
from .run_facts import name_of_run

log = logging.getLogger(__name__)

_LOCAL = ("file", "table")


def as_continued(store: Store, receipt: Receipt, reading: Reading) -> tuple[Receipt, list[Receipt]]:
    """The receipt with what earlier imports of the same run said, and those that it may replace."""
    if not find_content(store.archive, receipt.digest):
        return receipt, []
    earlier = _of_same_run(store, receipt, reading) if receipt.origin in _LOCAL else []
    if earlier:
        latest = earlier[-1]
        facts = RunFacts(*(new or old for new, old in zip(receipt.facts, latest.facts, strict=True)))  # type: ignore[arg-type]
        pruned = tuple(sorted({job_id for one in earlier for job_id in one.pruned}))
        receipt = replace(receipt, facts=facts, pruned=pruned)
        if receipt.origin == latest.origin == "file":
            # A log with no time is ordered by when it was first stored.
            receipt = replace(
                receipt, options={**latest.options, **receipt.options}, stored_at=latest.stored_at
            )
    with suppress(LogscanError):
        held = read_receipt(receipt_path(store.archive, receipt.digest, receipt.id))
        receipt = replace(
            receipt, name=held.name, stored_at=held.stored_at, pruned=receipt.pruned or held.pruned
        )
    if receipt.pruned and receipt.origin in _LOCAL:
        log.info(
            "%s: the jobs that were pruned from it stay out (%d). To have them back, run "
            "`logscan store prune %s` and import it again.",
            *(receipt.name, len(receipt.pruned), receipt.digest),
        )
    return receipt, [one for one in earlier if one.id != receipt.id]


def _of_same_run(store: Store, receipt: Receipt, reading: Reading) -> list[Receipt]:
    """Oldest first."""
    held = []
    for path in receipt_paths(store.archive, receipt.digest):
        with suppress(LogscanError):
            held.append(read_receipt(path))
    held = [
        one
        for one in sorted(held, key=lambda one: one.stored_at)
        if one.origin in _LOCAL and (one.origin != receipt.origin or one.job.job_id == receipt.job.job_id)
    ]
    if receipt.job.job_id or reading.states_its_run or not held:
        return held
    run = name_of_run(receipt.facts) or name_of_run(held[-1].facts)
    same = [one for one in held if name_of_run(one.facts) in (None, run)]
    if not same:
        log.info("%s: the store has the same content for another commit or time. Both count.", receipt.name)
    return same


def replace_earlier_readings(store: Store, files: Sequence[tuple[Receipt, list[Receipt]]]) -> None:
    """Importing a file again with other flags corrects its rows. The file itself stays in the archive."""
    replaced = []
    for newest, earlier in files:
        corrected = _corrected(store, newest, earlier)
        replaced += corrected
        if corrected:
            log.info("%s: these rows replace those that were imported from it with other flags.", newest.name)
        if len(corrected) < len(earlier):
            log.warning(
                "%s: the rows that were imported from it with other flags are kept too. "
                "If they are wrong, run `logscan store prune %s` and import it again.",
                *(newest.name, newest.digest),
            )
    if replaced:
        remove_receipts(store, replaced)


def _corrected(store: Store, newest: Receipt, earlier: list[Receipt]) -> list[str]:
    ids = [one.id for one in earlier]
    if all(one.origin == "file" for one in (newest, *earlier)):
        return ids
    snapshot = store.snapshot()
    entries = snapshot.read("jobs", among("receipt", [newest.id, *ids]), ["entry", "receipt"])
    rows = snapshot.read("measurements", among("entry", entries["entry"]), ["entry", "model", "metric"])
    # Flags also pick among a table's columns, and a reading of other columns is no mistake.
    read_again = (pl.col("receipt") == newest.id).any().over("model", "metric")
    with_more = set(rows.join(entries, on="entry").remove(read_again)["receipt"])
    return [one for one in ids if one not in with_more]
