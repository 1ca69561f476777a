"""Turns what a user names, a log, a job, a commit or a time range, into series."""

import logging
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ...analysis.gates.comparison import ComparedSide
from ...core.errors import LogscanError
from ...core.frames import filtered, stacked
from ...core.git import ask_git
from ...core.labels import Labels
from ...core.records import SIDE, JobResults, Series, same_commit
from ...core.selection import ANY_BRANCH, FIELDS, Selection, plain_name
from ...core.summaries import UNASKED
from ...store.history import NothingFoundError
from ...store.ingest.options import InputOptions
from ...store.job_lookup import load_job
from ...store.nothing_found import no_such_field
from ...store.workspace import Workspace

log = logging.getLogger(__name__)

# A machine or a setting is judged as it is now, and not over its whole history.
_RUNS_A_VALUE = 10


def is_local(reference: str) -> bool:
    return reference == "-" or os.path.exists(reference)


def _is_reversed(runs: Sequence[JobResults]) -> bool | None:
    """Whether the second of a file's two runs is the baseline. None if nothing says."""
    first, second = (one.job for one in runs)
    if {first.context.get(SIDE), second.context.get(SIDE)} == {"before", "after"}:
        return first.context[SIDE] == "after"
    times = [(first.commit_time, second.commit_time)]
    # A script can measure two commits in either order, so when they ran says nothing of their history.
    if not (first.commit and second.commit) or same_commit(first.commit, second.commit):
        times.append((first.time, second.time))
    return next((ours > theirs for ours, theirs in times if ours and theirs and ours != theirs), None)


@dataclass(frozen=True)
class Source:
    """What a side is made of: some jobs, or the stored points that meet a condition."""

    name: str
    jobs: Sequence[JobResults] = ()
    points: pl.Expr | None = None
    is_commit: bool = False  # a commit is looked for on every branch


def _where(series: Sequence[Series], condition: pl.Expr) -> list[Series]:
    kept = filtered([one.rows for one in series], condition)
    return [replace(one, points=rows) for one, rows in zip(series, kept, strict=True)]


def _of_source(source: Source, named: Sequence[Series], stored: Sequence[Series]) -> list[Series]:
    """Without the summaries that nobody asked for, since a comparison makes those of what both sides have."""
    if source.points is not None:
        named = _where(stored, source.points)
    return [one for one in named if one.rows.height and one.key.summary not in UNASKED]


def two_values(before: str, after: str) -> tuple[str, str, str] | None:
    """The name and its values, if the sides are written NAME=A NAME=B."""
    (name, equals, old), (other, also, new) = before.partition("="), after.partition("=")
    if not (equals and also and re.fullmatch(r"[\w.-]+", name)) or is_local(before) or is_local(after):
        return None
    if plain_name(name) != plain_name(other):
        raise LogscanError(f"{before} and {after} must be two values of one name. Narrow both with --where.")
    return name, old, new


class Sides:
    """Reads the sides of one comparison."""

    def __init__(self, ws: Workspace, selection: Selection) -> None:
        self._ws = ws
        self._history = ws.history()
        self._selection = selection

    def find(self, reference: str, options: InputOptions) -> Source:
        if not is_local(reference) and not self._history.job(reference):
            if ".." in reference and "/" not in reference:
                first, _, last = reference.partition("..")
                span = Selection.of(since=first, until=last).holds(pl.col("time"))
                return Source(reference, points=span & pl.col("time").is_not_null())
            if commits := self._commits(reference):
                return Source(reference, points=pl.col("commit").is_in(commits), is_commit=True)
            if source := self._revision(reference):
                return source
            if re.fullmatch(r"(?!\d+$)[0-9a-fA-F]{4,40}", reference):
                raise LogscanError(
                    f"no file, stored job or stored commit is named {reference}. See `logscan list --jobs`."
                )
        return Source(reference, load_job(self._ws, reference, options=options))

    def _revision(self, name: str) -> Source | None:
        """The stored runs of a git revision. A branch whose tip has none means its newest commit that has."""
        folder, jobs = self._ws.checkout.folder or Path.cwd(), self._history.jobs()
        if name.isdigit() or "://" in name:
            return None
        commit = ask_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if not (commit and self._commits(commit)):
            on_branch = jobs.filter(pl.col("branch") == name).drop_nulls("commit").sort("time")["commit"]
            if len(on_branch):
                commit = on_branch[-1]
                log.info("The newest stored commit of %s is %s.", name, commit[:10])
            elif commit:
                raise LogscanError(
                    f"the store has no run of {name} ({commit[:10]}). To measure it here, add --run COMMAND."
                )
        return (
            Source(name, points=pl.col("commit").is_in(self._commits(commit)), is_commit=True)
            if commit
            else None
        )

    def find_both(self, reference: str, options: InputOptions) -> list[Source]:
        """The two runs of one file, as a bisection's JSON has them, each with its name."""
        found = load_job(self._ws, reference, options=options) if is_local(reference) else []
        jobs = [one for one in found if one.measurements]
        if len(jobs) != 2:
            commits = ", ".join(
                list(dict.fromkeys(one.job.commit[:10] for one in jobs if one.job.commit))[-8:]
            )
            raise LogscanError(
                f"{reference} is not a file of exactly two runs. Name both sides: `logscan compare A B`."
                + (f" Once the file is imported, its commits can be sides: {commits}." if commits else "")
            )
        names = [(one.job.commit or "")[:10] or str(one.job.job_id) for one in jobs]
        if (is_reversed := _is_reversed(jobs)) is None:
            raise LogscanError(
                f"{reference} does not say which of its two runs is the baseline. Import it, and name the "
                f"baseline first: `logscan import {shlex.quote(reference)}`, then "
                f"`logscan compare {names[0]} {names[1]}` or `logscan compare {names[1]} {names[0]}`."
            )
        sides = [Source(name, [one]) for name, one in zip(names, jobs, strict=True)]
        return sides[::-1] if is_reversed else sides

    def read(self, before: Source, after: Source) -> tuple[ComparedSide, ComparedSide, list[Series]]:
        """The two sides, and the stored history of their models without the sides' own runs."""
        jobs, selection = [*before.jobs, *after.jobs], self._selection
        if self._ws.config.summaries:
            selection = replace(selection, summaries=True)
        elif before.points is None and after.points is None:
            selection = replace(
                selection,
                model=sorted({model for one in jobs for model in one.rows["model"].unique() if model}),
            )
        stored, *named = self._history.beside(selection, before.jobs, after.jobs)
        every_branch = stored
        if selection.branch is None and (before.is_commit or after.is_commit):
            every_branch = self._history.beside(
                replace(selection, branch=ANY_BRANCH), before.jobs, after.jobs
            )[0]
        self._check_names(jobs, stored)
        old, new = (
            self._side(source, own, every_branch if source.is_commit else stored)
            for source, own in zip((before, after), named, strict=True)
        )
        if selection.metric not in (None, "accuracy"):
            tests = replace(
                selection, metric="accuracy", branch=selection.branch or ANY_BRANCH, summaries=False
            )
            held, *of_named = self._history.beside(tests, before.jobs, after.jobs)
            old, new = (
                replace(side, accuracy=_of_source(source, own, held))
                for side, source, own in zip((old, new), (before, after), of_named, strict=True)
            )
        ours = stacked([one.rows for one in (*old.series, *new.series)], "job_id")["job_id"].unique()
        if len(ours) < old.runs + new.runs:
            log.warning("the two sides share runs, which hides part of any difference.")
        is_ours = pl.col("job_id").is_in(ours.implode())
        names = {one.key.name for one in old.series}
        return old, new, _where([one for one in stored if one.key.name in names], ~is_ours)

    def with_value(self, name: str, value: str) -> ComparedSide:
        """The newest stored runs that have this value of a label or of context, under keys without it."""
        chosen = Selection.of(where={name: value}, branch=self._selection.branch)
        selection = replace(
            self._selection,
            where={**self._selection.where, **chosen.where},
            branch=chosen.branch,
            last=_RUNS_A_VALUE,
        )

        def unlabelled(series: Sequence[Series]) -> list[Series]:
            spellings = {
                held for one in series for held in one.key.labels if plain_name(held) == plain_name(name)
            }
            return [replace(one, key=one.key.without({name, *spellings})) for one in series]

        side = ComparedSide.of(f"{name}={value}", unlabelled(self._history.series(selection)))
        if selection.metric in (None, "accuracy"):
            return side
        return replace(
            side, accuracy=unlabelled(self._history.beside(replace(selection, metric="accuracy"))[0])
        )

    def _check_names(self, jobs: Sequence[JobResults], stored: Sequence[Series]) -> None:
        """A misspelt name in --where would otherwise select everything."""
        held = {
            name for one in jobs for text in one.rows["labels"].unique() for name in Labels.from_json(text)
        }
        held |= {name for one in jobs for name in one.job.context}
        if jobs and not stored and (unknown := self._selection.unknown_names(held)):
            raise LogscanError(no_such_field(unknown[0], sorted(held.difference(FIELDS))))

    def _commits(self, prefix: str) -> list[str]:
        """The stored hashes, short or long, of the one commit that has this prefix."""
        if len(prefix) < 4:
            return []
        stored = self._history.jobs()["commit"].drop_nulls().unique()
        found = sorted((commit for commit in stored if commit and same_commit(commit, prefix)), key=len)
        if not all(same_commit(commit, found[-1]) for commit in found):
            some = ", ".join(sorted(commit[:12] for commit in found)[:5])
            raise LogscanError(f"{prefix} begins several commits: {some}. Give more of it.")
        return found

    def _side(self, source: Source, found: Sequence[Series], stored: Sequence[Series]) -> ComparedSide:
        if source.points is not None and not stored:
            raise NothingFoundError(self._history.why_nothing(self._selection))
        if not (found := _of_source(source, found, stored)):
            selected = " that meet --metric and --where" if self._selection != Selection() else ""
            raise LogscanError(
                f"{source.name} has no results{selected}. See what the store holds with "
                "`logscan list --jobs`, and what a log holds with `logscan parse`."
            )
        return ComparedSide.of(source.name, found)
