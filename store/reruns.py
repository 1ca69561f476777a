"""Local re-runs, one JSON file each. They never enter CI's series."""

import json
import logging
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..core.errors import LogscanError
from ..core.masking import masked_record
from ..core.times import iso
from .durable import write_atomically
from .folder import Store

log = logging.getLogger(__name__)


def save_rerun(store: Store, record: Mapping[str, Any], trace: bytes | None = None) -> str:
    """Stores a record, with the trace of its profile beside it, and returns its id."""
    name = f"local-{secrets.token_hex(4)}"
    stamped = {**masked_record(record), "id": name, "time": iso(datetime.now(UTC))}
    with store.locked():
        store.reruns.mkdir(exist_ok=True)
        if trace:
            write_atomically(trace_path(store, name), trace)
            stamped["profile"] = {**stamped["profile"], "trace": str(trace_path(store, name))}
        write_atomically(store.reruns / f"{name}.json", json.dumps(stamped, indent=1, default=iso).encode())
    return name


def trace_path(store: Store, run_id: str) -> Path:
    return (store.reruns / f"{run_id}.trace.json.gz").absolute()


def rerun_paths(store: Store) -> list[Path]:
    return sorted(store.reruns.glob("local-*.json")) if store.exists() else []


def read_rerun(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        datetime.fromisoformat(record["time"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LogscanError("the record of this re-run is damaged") from None
    return masked_record(record)


def load_reruns(store: Store) -> list[dict[str, Any]]:
    """Every record that can be read, oldest first."""
    records = []
    for path in rerun_paths(store):
        try:
            records.append(read_rerun(path))
        except LogscanError as error:
            log.warning("%s: %s", path, error)
    return sorted(records, key=lambda record: datetime.fromisoformat(record["time"]))
