"""Takes the token that actions/checkout leaves in git's settings away while the benchmark runs."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..store.branch import basic_credentials
from .job import variable


def hide_checkout_token() -> None:
    for setting, placeholder in _settings():
        _replace(setting, placeholder)


def restore_checkout_token() -> None:
    for setting, placeholder in _settings():
        _replace(placeholder, setting)


def _settings() -> Iterator[tuple[str, str]]:
    """Each token's line in git's settings, and the comment that takes its place."""
    for name in ("JOB_TOKEN", "GH_TOKEN"):
        if token := variable(name):
            yield f"extraheader = AUTHORIZATION: basic {basic_credentials(token)}", f"# logscan hid {name}"


def _replace(old: str, new: str) -> None:
    workspace = Path(variable("GITHUB_WORKSPACE"))
    clones = (workspace, *workspace.glob("*/"), *workspace.glob("*/*/"))  # checkout takes a `path`
    files = [path for clone in clones for path in _config_files(clone / ".git")]
    # From version 6 on, checkout keeps the token in a file that the clone's settings include.
    for path in (*files, *Path(os.environ["RUNNER_TEMP"]).glob("git-credentials-*.config")):
        if old.encode() in (text := path.read_bytes()):
            path.write_bytes(text.replace(old.encode(), new.encode()))


def _config_files(git_folder: Path) -> Iterator[Path]:
    """The clone's own, and its submodules'."""
    if os.access(git_folder / "config", os.R_OK):
        yield git_folder / "config"
        yield from filter(Path.is_file, git_folder.glob("modules/**/config"))
