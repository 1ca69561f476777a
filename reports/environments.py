"""Views of the environments that logscan makes, and of what they download."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..rerun.pytorch.environments.results import CommitRange, Download, MadeEnvironment, Setup
from .view import Block, Cell, Facts, Paragraph, Span, Table, View
from .wording import count, file_size, minute

if TYPE_CHECKING:
    from ..rerun.pytorch.environments.cache import CachedEnvironment

_KINDS = {"release": "a release", "nightly": "a nightly", "wheel": "a wheel", "ci": "CI's own wheel"}
_MOST_DOWNLOADS = 6


def _download_rows(downloads: Sequence[Download]) -> list[tuple[str, str, str]]:
    """The largest files and those of unknown size, then the rest in a row for each source."""
    shown = [one for n, one in enumerate(downloads) if n < _MOST_DOWNLOADS or one.bytes is None]
    rows = [(one.what, one.source, file_size(one.bytes)) for one in shown]
    rest = [one for one in downloads if one not in shown]
    for source in dict.fromkeys(one.source for one in rest):
        sizes = [one.bytes or 0 for one in rest if one.source == source]
        rows.append((count(len(sizes), "more wheel"), source, file_size(sum(sizes))))
    return rows


def _total(downloads: Sequence[Download]) -> str:
    known = file_size(sum(one.bytes or 0 for one in downloads))
    if all(one.bytes is not None for one in downloads):
        return f"up to {known}"
    return (
        f"{known}, and more of unknown size" if any(one.bytes for one in downloads) else "an unknown amount"
    )


def consent_text(downloads: Sequence[Download], notes: Sequence[str], cache: Path) -> str:
    rows = _download_rows(downloads)
    width = min(max(len(what) for what, _, _ in rows), 40)
    lines = (f"  {what:{width}}  {size:>12}  from {source}" for what, source, size in rows)
    return "\n".join([f"To download into {cache}: {_total(downloads)}.", *lines, *notes])


def setup_blocks(setup: Setup | None, *, planned: bool = False) -> Iterator[Block]:
    if setup is None:
        return
    sides = {"baseline": setup.baseline, "suspect": setup.suspect}
    facts: list[tuple[str, Cell]] = [(side, _in_words(made, planned)) for side, made in sides.items() if made]
    facts.append(("range", _range(setup.commit_range) if setup.commit_range else None))
    facts += [("note", note) for note in setup.notes]
    yield Facts([*facts, ("downloads", _total(setup.downloads) if planned and setup.downloads else None)])
    if planned and setup.downloads:
        yield Table(["download", "from", "size"], _download_rows(setup.downloads))


def _in_words(made: MadeEnvironment, planned: bool) -> str:
    build = f"torch {made.torch}, {_KINDS[made.kind]}" if made.torch else _KINDS[made.kind]
    build += f" at {made.commit[:10]}" if made.commit else ""
    build += f", for job {made.job_id}" if made.job_id else ""
    harness = [f"the harness at {made.harness.removeprefix('refs/tags/')[:10]}"] if made.harness else []
    beside = ", ".join([f"Python {made.python}", *made.packages, *harness])
    return f"{build}; {beside}" + ("; cached" if made.cached and planned else "")


def _range(span: CommitRange) -> Cell:
    text = f"{count(span.commits, 'commit')} ({span.first[:10]}..{span.last[:10]})"
    if span.commits == span.between_jobs:
        return f"{text}, as between the jobs"
    return Span(
        f"{text}, where the jobs are {span.between_jobs:,} apart: a change may be another commit's", "warn"
    )


def cached_view(environments: Sequence["CachedEnvironment"], cache: Path) -> View:
    if not environments:
        return View([], [Paragraph(f"There are no environments in {cache}. `reproduce --torch` makes them.")])
    libraries = ("transformers", "timm", "torchvision", "triton")
    rows: list[list[Cell]] = [
        [
            one.id,
            one.torch if one.ready else Span("unfinished", "warn"),
            one.python,
            ", ".join(f"{name} {one.packages[name]}" for name in libraries if name in one.packages) or None,
            file_size(one.bytes),
            minute(one.last_used),
        ]
        for one in environments
    ]
    table = Table(["id", "torch", "Python", "with", "size", "last used"], rows)
    return View(
        environments,
        [table, Paragraph(f"They are in {cache}, and share the files that they have in common.")],
    )


def removed_view(environments: Sequence["CachedEnvironment"]) -> View:
    return View(environments, [Paragraph(f"Removed {count(len(environments), 'environment')}.")])
