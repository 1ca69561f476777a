"""Small records that commands keep between runs, such as what has been reported. Nothing derives them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import LogscanError
from ..core.masking import masked_record
from .durable import read_checked, write_checked
from .folder import Store


def load_state(store: Store, name: str) -> dict[str, Any]:
    """Empty if nothing was saved under this name."""
    path = store.state / f"{name}.json"
    try:
        return read_state(path) if store.exists() and path.exists() else {}
    except LogscanError:
        raise LogscanError(f"{path} is damaged. Restore it from a backup, or delete it.") from None


def save_state(store: Store, name: str, state: Mapping[str, Any]) -> None:
    """Replaces the record, whole or not at all."""
    with store.locked():
        store.state.mkdir(exist_ok=True)
        write_checked(store.state / f"{name}.json", {"state": masked_record(state)})


def read_state(path: Path) -> dict[str, Any]:
    try:
        return dict(masked_record(read_checked(path)["state"]))
    except (ValueError, KeyError):
        raise LogscanError("it is damaged") from None
