"""What `init` found and wrote."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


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
