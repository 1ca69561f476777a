"""Installs logscan in a virtual environment of its own, whatever the job has set up for its own packages.

This runs by its path before logscan is installed, so it uses only the standard library.
"""

import ast
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

# These say how to reach packages. Any other setting, such as a constraint or --user, is meant for the job's.
_KEPT_SETTINGS = (
    *("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "proxy"),
    *("cert", "client-cert", "keyring-provider", "timeout", "default-timeout", "retries"),
    *("cache-dir", "no-cache-dir"),
)
_SECTIONS = ("global", "install", ":env:")  # each overrides those before it


def install(source: Path, folder: Path) -> None:
    venv.create(folder, clear=True, symlinks=True, with_pip=True)
    python = [str(folder / "bin/python"), "-I"]  # deaf to PYTHONPATH and PYTHONHOME
    command = [*python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", str(source)]
    subprocess.run(command, env=_pip_environment(python), check=True)
    (folder / "bin/logscan").write_text(f'#!/bin/sh\nexec {shlex.join(python)} -m logscan "$@"\n')


def _pip_environment(python: list[str]) -> dict[str, str]:
    """The job's environment, with no settings of pip or Python but those that lead to the packages."""
    # With PIP_USER or the like, `pip config` would list one file only.
    scope = {"PIP_USER": "0", "PIP_GLOBAL": "0", "PIP_SITE": "0", "PIP_QUIET": "0"}
    command = [*python, "-m", "pip", "config", "list"]
    listed = subprocess.check_output(command, env=os.environ | scope, text=True)
    settings = dict(line.partition("=")[::2] for line in listed.splitlines())
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    for section in _SECTIONS:
        for name in _KEPT_SETTINGS:
            if value := settings.get(f"{section}.{name}"):
                env[f"PIP_{name.upper().replace('-', '_')}"] = ast.literal_eval(value)
    return env | {"PIP_CONFIG_FILE": os.devnull}


if __name__ == "__main__":
    try:
        install(Path(__file__).absolute().parent.parent, Path(sys.argv[1]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"{shlex.join(error.cmd)} exited with {error.returncode}.")
