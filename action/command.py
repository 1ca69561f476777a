"""`action`, which only the GitHub Action calls."""

import sys
from typing import Annotated

from ..commands.declaration import command
from ..core.flag import Argument


@command(hidden=True)
def action(step: Annotated[str, Argument("The step's name in action.yml.")]) -> int:
    """Run one step of the GitHub Action."""
    from .steps import run_step

    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # other processes write to it too
    return run_step(step)
