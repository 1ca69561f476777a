"""`init`: sets a project up."""

from typing import TYPE_CHECKING, Annotated

from ...core.flag import Argument, Flag
from ..declaration import Call, command
from ..flags import Format, PathLike
from ..output import emit

if TYPE_CHECKING:
    from .results import Initialised


def _show(call: "Call[Initialised]", format: Format) -> None:
    from .results import init_view

    emit(init_view(call()), format)


@command(show=_show)
def init(
    *samples: Annotated[PathLike, Argument("A file of your benchmark's output.", "[SAMPLE]...")],
    run: Annotated[str | None, Flag("The benchmark, where no workflow runs it yet.", "COMMAND")] = None,
    action: Annotated[
        str | None, Flag("Where the Action is. Default: where logscan came from.", "OWNER/NAME@COMMIT")
    ] = None,
    folder: Annotated[PathLike | None, Flag("The project. Default: this one.", "DIR")] = None,
    dry_run: Annotated[bool, Flag("Print the files, and write nothing.")] = False,
) -> "Initialised":
    """Write a project's logscan.toml and GitHub workflow.

    It finds the benchmarks in the project's workflows, and takes the likeliest labels of a sample that no
    built-in format reads. It overwrites nothing.

    Example:
      logscan init benchmark.log
      logscan init --run 'go test -bench . ./...'
    """
    from .project import initialise

    return initialise(samples, run, action, folder, dry_run)
