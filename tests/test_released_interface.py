"""A program that follows a release's user docs keeps working. `releases/` holds what those docs showed."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main

from logscan.commands.app import build_app, find_commands

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_commands_and_flags_still_parse(release):
    root = typer.main.get_command(build_app(find_commands()))
    lines = [line for line in (release / "commands.txt").read_text().splitlines() if line[0] != "#"]
    assert len(lines) > 100
    for line in lines:
        command, words = root, shlex.split(line)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(line, words).args == []


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_python_examples_still_run(release):
    examples = re.findall(r"^```python\n(.*?)^```", (release / "python.md").read_text(), re.S | re.M)
    assert examples
    exec("\n".join(examples), {})
