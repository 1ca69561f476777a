"""Format 2 gave the manifest a checksum, and keeps a copy of the patterns outside the tables."""

import json

from ..durable import write_checked
from ..paths import StorePaths


def migrate(store: StorePaths) -> None:
    path = store.tables / "manifest.json"
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return  # `store rebuild` replaces it, and says what was lost
    if isinstance(manifest, dict) and manifest.keys() == {"segments", "patterns"}:
        write_checked(store.patterns, {"patterns": manifest["patterns"]})
        write_checked(path, manifest)
