"""Runs git in a named repository, whatever repository logscan itself was started in."""

import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from .errors import LogscanError

# git would wait for ever for a password, or for a server that has stopped sending.
_NEVER_HANG = {"GIT_TERMINAL_PROMPT": "0", "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
_PATIENCE_S = 10


@cache
def repository_variables() -> list[str]:
    """Set inside a hook, these would turn any git command on the user's own index and files."""
    return _run(["git", "rev-parse", "--local-env-vars"], dict(os.environ)).stdout.split()


def run_git(folder: Path, *arguments: str, timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if name not in repository_variables()}
    return _run(["git", "-C", str(folder), *arguments], _NEVER_HANG | env, timeout)


def ask_git(folder: Path, *arguments: str) -> str:
    """For what logscan can do without: "" if git is missing, fails or is slow."""
    with suppress(LogscanError, OSError, subprocess.TimeoutExpired):
        done = run_git(folder, *arguments, timeout=_PATIENCE_S)
        return done.stdout.strip() if done.returncode == 0 else ""
    return ""


def _run(
    arguments: list[str], env: dict[str, str], timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            arguments, env=env, capture_output=True, encoding="utf-8", errors="replace", timeout=timeout
        )
    except FileNotFoundError:
        raise LogscanError("this needs git on the PATH.") from None
