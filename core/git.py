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


def run_git(
    folder: Path,
    *arguments: str,
    timeout: float | None = None,
    env: dict[str, str] | None = None,
    stdin: str | None = None,
) -> subprocess.CompletedProcess[str]:
    inherited = {name: value for name, value in os.environ.items() if name not in repository_variables()}
    return _run(["git", "-C", str(folder), *arguments], _NEVER_HANG | inherited | (env or {}), timeout, stdin)


def ask_git(folder: Path, *arguments: str) -> str:
    """For what logscan can do without: "" if git is missing, fails or is slow."""
    with suppress(LogscanError, OSError, subprocess.TimeoutExpired):
        done = run_git(folder, *arguments, timeout=_PATIENCE_S)
        return done.stdout.strip() if done.returncode == 0 else ""
    return ""


def base_of_trial_merge() -> str | None:
    """The first parent of the merge that a pull request's job has checked out, if it has.

    That is the target branch's tip, and the base that the job's event names can be older.
    """
    if not os.environ.get("GITHUB_REF", "").endswith("/merge"):
        return None
    # In a container, the job's checkout belongs to another user.
    trusted = "-c", f"safe.directory={os.environ.get('GITHUB_WORKSPACE') or Path.cwd()}"
    if ask_git(Path.cwd(), *trusted, "rev-parse", "HEAD") != os.environ.get("GITHUB_SHA"):
        return None
    # A shallow clone hides the parents from rev-parse, but not from cat-file.
    header = ask_git(Path.cwd(), *trusted, "cat-file", "commit", "HEAD").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    return parents[0] if len(parents) == 2 else None


def _run(
    arguments: list[str], env: dict[str, str], timeout: float | None = None, stdin: str | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            arguments,
            env=env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except FileNotFoundError:
        raise LogscanError("this needs git on the PATH.") from None
