"""Receipts of formats 1 and 2, which have no checksum, and whose id is a hash of their fields.

They outlive a store's migration in the history of the Action's branch, and in what older jobs add to it.
"""

import json
from contextlib import suppress
from dataclasses import replace

import xxhash

from ...core.errors import LogscanError
from ...core.masking import masked
from ...core.records import JOBS
from ...core.times import iso
from ...scrapers.shards import PYTORCH_REPO, config_of
from ..archive import Receipt, masked_receipt, receipt_from, receipt_of, receipt_paths
from ..durable import MALFORMED, write_all_atomically
from ..folder import Store
from ..ingest.reading import read_archived
from ..manifest import load_patterns
from ..segments import DamagedTablesError


def upgrade_receipts(store: Store) -> None:
    """The caller holds the lock. Damaged receipts are left for `store verify`."""
    old = {}
    for path in receipt_paths(store.archive):
        with suppress(*MALFORMED):
            if _is_old(content := path.read_bytes()):
                old[path] = _old_receipt(content, path.name)
    if not old:
        return
    stored_ids: dict[str, str] = {}
    with suppress(DamagedTablesError):
        stored_ids = dict(store.snapshot().read("jobs", columns=["receipt", "job_id"]).iter_rows())
    write_all_atomically(
        (path, replace(receipt, run=_old_run(store, receipt, stored_ids.get(receipt.id))).to_json())
        for path, receipt in old.items()
    )


def _old_receipt(content: bytes, file_name: str) -> Receipt:
    """Raises ValueError unless its fields give the id in its name, which was its only check."""
    data = json.loads(content)
    job = dict.fromkeys(JOBS) | {"context": {}} | data["job"]
    facts = {"commit": None, "branch": None, "time": None, "params": {}} | data.get("facts", {})
    known = [data["digest"], data["origin"], job["job_id"], job["service"], job["repo"], job["run_id"]]
    known.append(data["options"])
    if any(facts.values()):
        known.append(list(facts.values()))
    if data.get("artifact"):
        known += [data["artifact"], data["name"]]
    if "run" in data:  # one of today's, whose checksum is damaged
        raise ValueError(file_name)
    receipt_id = data.get("stored_id") or xxhash.xxh3_64_hexdigest(json.dumps(known, sort_keys=True).encode())
    if file_name != f"{data['digest']}.{receipt_id}.json":
        raise ValueError(file_name)
    job["test_config"] = todays_config(job["test_config"], job["name"], job["repo"])
    added = {"job": job, "facts": facts, "run": "", "stored_id": receipt_id}
    return receipt_from({"artifact": None} | data | added)


def _old_run(store: Store, receipt: Receipt, stored_id: str | None) -> str:
    """What format 2 put into the id of a log that states no run: --commit, else --time."""
    commit, time = receipt.facts.commit, receipt.facts.time
    run = commit[:7].lower() if commit else iso(time) if time else ""
    if receipt.origin != "file" or not run:
        return ""
    if stored_id:
        return "" if stored_id.startswith(f"log-{receipt.digest[:16]}") else run
    # The Action's branch has no tables.
    patterns = [saved.pattern for saved in (load_patterns(store.patterns) or {}).values()]
    with suppress(LogscanError):
        if read_archived(store.archive, receipt, patterns).states_its_run:
            return ""
    return run


def receipt_of_any_format(content: bytes, file_name: str) -> Receipt:
    if not _is_old(content):
        return receipt_of(content, file_name)
    try:
        return masked_receipt(_old_receipt(content, file_name))
    except MALFORMED:
        raise LogscanError("its receipt is damaged") from None


def masked_receipt_file(content: bytes, file_name: str) -> bytes:
    """An old receipt stays old, since only the migration can find its `run`. It states its id from now on."""
    receipt = receipt_of_any_format(content, file_name)
    if not _is_old(content):
        return receipt.to_json()
    return masked(json.dumps(json.loads(content) | {"stored_id": receipt.id})).encode()


def _is_old(content: bytes) -> bool:
    return b'\n "checksum":' not in content


def todays_config(test_config: str | None, name: str | None, repo: str | None) -> str | None:
    """Earlier releases read every job's name as PyTorch's, and so merged the jobs of other matrices."""
    return config_of(name, repo) if name and test_config == config_of(name, PYTORCH_REPO) else test_config
