"""Which job a local file is, when it has no id.

Equal bytes are one job, unless the two files state different things about their runs. A file that holds its
own time or commit needs nothing more. For any other, what is stated are its marks: --commit, --time, and the
parts of its path that name a run. A file whose marks are all among another's is a copy of that other. So the
jobs are the fullest sets of marks, in whatever order they arrive.
"""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import polars as pl
import xxhash

from ...core.errors import LogscanError
from ...core.records import Job
from ...core.times import iso, time_in_file_name, time_in_path
from ..archive import Receipt, RunFacts, read_receipt
from ..folder import Store
from ..pruning import remove_receipts
from ..segments import among
from .reading import Reading

log = logging.getLogger(__name__)

_LOCAL = ("file", "table")
_EXTENSIONS = re.compile(r"(?i)(?:\.(?:[a-z]+|bz2))+$")
# A numbered run, a bare number or version, or a commit. Any other folder only says where the files are kept.
_RUN_FOLDER = re.compile(
    r"(?i)(?<![a-z])(?:run|rep|repeat|trial|seed|iter|iteration|attempt|build|job|night|nightly|day)"
    r"[-_=# ]?\d|^v?\d[\d._-]*$|(?<![a-z\d])(?=[a-f]*\d)[a-f\d]{7,40}$"
)


@lru_cache(maxsize=1 << 14)
def _place(path: str) -> frozenset[str]:
    """The file's name if it has a digit, and the folders that name a run, up to the nearest date."""
    found = []
    for depth, part in enumerate(reversed(os.path.normpath(path).split("/"))):
        name, is_dated = _EXTENSIONS.sub("", part), time_in_file_name(part)
        if is_dated or (_RUN_FOLDER.search(name) if depth else re.search(r"\d", name)):
            found.append(f"{depth} {name}")
        if is_dated:
            break
    return frozenset(found)


def _marks(receipt: Receipt) -> frozenset[str]:
    commit, time = receipt.facts.commit, receipt.facts.time
    path = receipt.facts.path and receipt.facts.path + (receipt.facts.in_folder or "")
    flags = commit and f"commit {commit[:7].lower()}", time and f"time {iso(time)}", path and f"path {path}"
    return _place(receipt.name).union(flag for flag in flags if flag)


def _needs_marks(receipt: Receipt, reading: Reading) -> bool:
    return receipt.origin in _LOCAL and not (receipt.job.job_id or reading.states_its_run)


class KnownFiles:
    """The archive's receipts, with those of the fetch or import that is running."""

    def __init__(self, archive: Path) -> None:
        self._archive = archive
        self._names_in = cache(self._list_folder)
        self._receipts: dict[str, list[Receipt]] = {}

    def admit(self, receipt: Receipt, reading: Reading) -> tuple[Receipt, list[Receipt]]:
        """The receipt to store for a file that has been read, and the earlier ones that it may replace."""
        held = self._with_content(receipt.digest)
        earlier = [one for one in held if _are_local_copies(one, receipt)]
        if _needs_marks(receipt, reading):
            receipt, earlier = _by_marks(receipt, earlier)
        elif earlier:
            receipt = replace(receipt, run=earlier[-1].run)
        if earlier:
            receipt = _with_earlier_flags(receipt, earlier)
        if same := next((one for one in held if one.fingerprint == receipt.fingerprint), None):
            pruned = receipt.pruned or same.pruned
            receipt = replace(
                receipt, stored_id=same.id, name=same.name, stored_at=same.stored_at, pruned=pruned
            )
        if receipt.pruned and receipt.origin in _LOCAL:
            log.info(
                "%s: the jobs that were pruned from it stay out (%d). To have them back, run "
                "`logscan store prune %s` and import it again.",
                *(receipt.name, len(receipt.pruned), receipt.digest),
            )
        gone = {receipt.id, *(one.id for one in earlier)}
        self._receipts[receipt.digest] = [*(one for one in held if one.id not in gone), receipt]
        return receipt, [one for one in earlier if one.id != receipt.id]

    def recognise(self, receipt: Receipt, reading: Reading) -> Receipt:
        """For a file that is judged and not stored. It gets a stored job's id only if it is that job."""
        if reading.unmasked_digest and self._with_content(reading.unmasked_digest):
            receipt = replace(receipt, digest=reading.unmasked_digest)
        held = self._with_content(receipt.digest)
        if receipt.job.job_id:
            return receipt
        if reading.states_its_run:
            job_id = min((one.job.job_id for one in held if one.job.job_id), default=None)
            return replace(receipt, job=Job(job_id=job_id), run=held[-1].run if held else "")
        marks, facts = _marks(receipt), receipt.facts
        # A name such as run-1.log is used again by later runs, which can print the same bytes.
        says_when = facts.commit or facts.time or time_in_path(receipt.name)
        for one in (one for one in reversed(held) if _are_local_copies(one, receipt)):
            if (says_when and _marks(one) == marks) or (_marks(one) >= marks and _is_unchanged(receipt, one)):
                return replace(receipt, run=one.run)
        return replace(receipt, run=f"not stored: {receipt.name}")

    def _with_content(self, digest: str) -> list[Receipt]:
        """Oldest first."""
        if digest not in self._receipts:
            held = []
            for name in self._names_in(digest[:2]).get(digest, ()):
                with suppress(LogscanError):  # `store verify` reports a damaged receipt
                    held.append(read_receipt(self._archive / digest[:2] / name))
            self._receipts[digest] = sorted(held, key=lambda one: one.stored_at)
        return self._receipts[digest]

    def _list_folder(self, folder: str) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        with suppress(FileNotFoundError):
            for name in os.listdir(self._archive / folder):
                if name.endswith(".json"):
                    names.setdefault(name.partition(".")[0], []).append(name)
        return names


def _are_local_copies(a: Receipt, b: Receipt) -> bool:
    """Flags can make a table of what was read as a log, and a table takes no id from its name."""
    return (
        a.origin in _LOCAL and b.origin in _LOCAL and (a.origin != b.origin or a.job.job_id == b.job.job_id)
    )


def _is_unchanged(receipt: Receipt, stored: Receipt) -> bool:
    """Whether this is the very file that was imported: it has that name, and was not written since."""
    try:
        written = os.stat(receipt.name).st_mtime
    except OSError:
        return False
    return Path(receipt.name).name == Path(stored.name).name and written <= stored.stored_at.timestamp()


def _by_marks(receipt: Receipt, held: list[Receipt]) -> tuple[Receipt, list[Receipt]]:
    """The receipt with its `run`, and those of `held` that are of the same job."""
    marks, marked = _marks(receipt), [(_marks(one), one) for one in held]
    if fuller := [(theirs, one) for theirs, one in marked if theirs >= marks]:
        marks, job = fuller[-1]
        receipt = replace(receipt, name=job.name, run=job.run)
        return receipt, [*(one for theirs, one in marked if theirs <= marks and one is not job), job]
    earlier = [one for theirs, one in marked if theirs < marks]
    run = xxhash.xxh3_64_hexdigest(ascii(sorted(marks)).encode()) if marks else ""
    # A receipt lists its pruned jobs by id, so a file that has any keeps its ids.
    receipt = replace(receipt, run=next((one.run for one in earlier if one.pruned), run))
    return receipt, earlier


def _with_earlier_flags(receipt: Receipt, earlier: list[Receipt]) -> Receipt:
    """What an earlier import said carries over, unless it is given anew."""
    latest = earlier[-1]
    facts = RunFacts._make(new or old for new, old in zip(receipt.facts, latest.facts, strict=True))
    if receipt.facts.path:  # a layout replaces all that an earlier one said
        facts = receipt.facts
    pruned = tuple(sorted({job_id for one in earlier for job_id in one.pruned}))
    if receipt.origin == latest.origin == "file":
        # A log with no time is ordered by when it was first stored in its place.
        first = latest if _place(latest.name) == _place(receipt.name) else receipt
        receipt = replace(receipt, options={**latest.options, **receipt.options}, stored_at=first.stored_at)
    return replace(receipt, facts=facts, pruned=pruned)


def replace_earlier_readings(store: Store, files: Sequence[tuple[Receipt, list[Receipt]]]) -> None:
    """Importing a file again with other flags corrects its rows. The file itself stays in the archive."""
    replaced, names = [], []
    for newest, earlier in files:
        corrected = _corrected(store, newest, earlier)
        replaced += corrected
        names += [newest.name] * bool(corrected)
        if len(corrected) < len(earlier):
            log.warning(
                "%s: the rows that were imported from it with other flags are kept too. "
                "If they are wrong, run `logscan store prune %s` and import it again.",
                *(newest.name, newest.digest),
            )
    if replaced:
        files_named = names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)
        log.info("%s: these rows replace those that were imported from the same content before.", files_named)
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
