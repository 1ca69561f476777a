"""What `init` found and wrote, and how it says so."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...reports.view import Block, Heading, Paragraph, Span, Verbatim, View
from ...reports.wording import count

_MOST_NAMED = 5


@dataclass(frozen=True)
class ProposedFile:
    path: Path
    state: Literal["written", "exists", "proposed"]  # one that exists is left as it is
    text: str


@dataclass(frozen=True)
class Sample:
    file: str
    results: int
    models: list[str]  # or its labels, if it needs them
    needs_pattern: bool  # no built-in format reads it


@dataclass(frozen=True)
class Initialised:
    files: list[ProposedFile]
    jobs: list[str]  # those of the project's workflows that run a benchmark
    queries: list[str]  # those that fetch a history from its logs
    samples: list[Sample]
    to_do: list[str]  # what is left for the user


def init_view(done: Initialised) -> View:
    blocks: list[Block] = [Paragraph(f"Benchmark jobs: {', '.join(done.jobs)}.")] if done.jobs else []
    for sample in (one for one in done.samples if one.results):
        names = ", ".join(sample.models[:_MOST_NAMED]) + ", ..." * (len(sample.models) > _MOST_NAMED)
        reader = "its labels" if sample.needs_pattern else "a built-in format"
        blocks.append(
            Paragraph(f"{sample.file}: {count(sample.results, 'result')} through {reader} ({names}).")
        )
    for file in done.files:
        if file.state == "written":
            blocks.append(Paragraph(f"Wrote {file.path}."))
        else:
            note = (
                "exists, and is unchanged. This is what logscan proposes"
                if file.state == "exists"
                else "would hold"
            )
            blocks += [Heading(f"{file.path} {note}"), Verbatim(file.text.rstrip())]
    blocks += [Paragraph(Span(step, "warn")) for step in done.to_do]
    if done.queries and done.files[0].state == "written":
        fetches = [f"logscan fetch --query {query}" for query in done.queries]
        blocks += [Paragraph("To see the history now:"), Verbatim("\n".join([*fetches, "logscan changes"]))]
    return View(done, blocks)
