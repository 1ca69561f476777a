"""How the worker waits for its turns: it reports by making a file, and logscan answers on stdin."""

from __future__ import annotations

import os
import queue
import signal
import threading
from pathlib import Path


class Turns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._follow_parent, args=(os.dup(0),), daemon=True).start()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def report(self, name: str, text: str = "") -> None:
        draft = self._folder / "report"
        draft.write_text(text)
        draft.rename(self._folder / name)

    def wait(self, state: str) -> str:
        self.report(state)
        return self._lines.get()

    def _follow_parent(self, pipe: int) -> None:
        with open(pipe, "rb", buffering=0) as lines:
            for line in lines:
                self._lines.put(os.fsdecode(line[:-1]))
        # stdin has closed, so logscan has ended. Kill the whole group, which holds the compiler's helpers.
        os.killpg(0, signal.SIGKILL)
