"""What lies where in a store's folder."""

import os
from pathlib import Path

FORMAT = 3


class StorePaths:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        path = path or os.environ.get("LOGSCAN_STORE") or _default_path()
        self.root = Path(path).expanduser().absolute()
        self.marker = self.root / "logscan-store.json"
        self.archive = self.root / "archive"
        self.patterns = self.root / "patterns.json"
        self.removal = self.root / "removal.json"
        self.tables = self.root / "tables"
        self.reruns = self.root / "reruns"
        self.bisections = self.root / "bisections"
        self.state = self.root / "state"
        self.cache = self.root / "cache"
        self.cached_tables = self.cache / "tables"
        self.reserve = self.root / "drafts" / "reserve"


def _default_path() -> Path:
    from platformdirs import user_data_path

    return user_data_path("logscan", appauthor=False)
