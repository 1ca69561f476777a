"""`action`, which only the GitHub Action calls."""

import sys
from typing import Annotated

import typer

app = typer.Typer()


@app.command(hidden=True)
def action(step: Annotated[str, typer.Argument(help="The step's name in action.yml.")]) -> None:
    """Run one step of the GitHub Action."""
    from .steps import run_step

    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # other processes write to it too
    raise typer.Exit(run_step(step))
