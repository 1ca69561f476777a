"""Runs the whole suite at two revisions in turns, until every benchmark is settled."""

import hashlib
import logging
import math
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from ..analysis.explained import is_news
from ..analysis.gates.comparison import ComparedSide, Comparison, Turns, compare_sides
from ..analysis.gates.judgement import Judgement, worst_first
from ..analysis.gates.paired import FIRST_LOOK, PairedTest, run_id
from ..analysis.gates.policy import Policy
from ..analysis.gates.rules import decided
from ..core.config import GateRule
from ..core.errors import IncompleteError, LogscanError
from ..core.labels import NO_LABELS, Labels
from ..core.progress import Progress, no_progress
from ..core.records import MEASUREMENTS, Job, JobResults, Measurement
from ..core.results import Results
from ..core.selection import Selection
from ..core.summaries import UNASKED
from ..store.workspace import Workspace
from .checkouts import NOTES, Checkouts, scripts_of
from .command_runs import WHOLE_SUITE, rounding_pct
from .plans import Plan
from .processes import INTERRUPTED, OutOfTimeError, RunError
from .replicates import measure
from .sides import DEFAULT_TIMEOUT_S, Side
from .verdicts import HIDDEN_BY_ROUNDING

log = logging.getLogger(__name__)

_SIDES = "before", "after"


def suite_side(ws: Workspace, timeout_s: float | None, time_limit: float | None = None) -> Side:
    suite = ws.config.benchmark
    if not suite.run:
        raise LogscanError(
            "give the benchmark's command with --run, or as run under [benchmark] in logscan.toml."
        )
    return Side(
        plan=Plan(job_id=None, model=WHOLE_SUITE, metric=None, command=suite.run),
        folder=str(suite.folder),
        timeout_s=timeout_s or DEFAULT_TIMEOUT_S,
        deadline=time.time() + time_limit if time_limit else None,
        patterns=ws.parsers().patterns,
        results=suite.results,
    )


@dataclass(kw_only=True)
class SuiteRun:
    ws: Workspace
    selection: Selection
    test: PairedTest
    rules: Sequence[GateRule] = ()
    params: Labels = NO_LABELS  # of every result
    model: str | None = None  # for results that name none
    progress: Progress = no_progress
    _pairs: list[list[Sequence[Measurement]]] = field(default_factory=list, init=False)

    def measure(self, side: Side, base: str, head: str, kept_in: Path | None = None) -> Comparison:
        """Saves each pair, so that a stopped run resumes. Only those in `kept_in` outlast the run."""
        with closing(
            Checkouts.between(self.ws.store, self.ws.config.benchmark, side, base, head)
        ) as checkouts:
            names = [end.label for end in checkouts.ends]
            sides = [checkouts.prepare(end, side) for end in checkouts.ends]
            folder = kept_in or _folder_for(sides)
            for earlier in kept_in.glob("[0-9]*.parquet") if kept_in else ():
                earlier.unlink()
            if self._load(folder):
                log.info("Resuming with the %d pairs of an earlier run.", len(self._pairs))
            try:
                found = self._take_turns(sides, names, folder)
            except (KeyboardInterrupt, OutOfTimeError) as stop:
                if not self._pairs:
                    raise
                return self._judge(
                    names, INTERRUPTED if isinstance(stop, KeyboardInterrupt) else "the time limit"
                )
            if not kept_in:
                shutil.rmtree(folder)
            return found

    def recall(self, folder: Path) -> Comparison | None:
        """Judges the pairs that an earlier command left in the folder."""
        return self._judge(_SIDES) if self._load(folder) else None

    def _take_turns(self, sides: Sequence[Side], names: Sequence[str], folder: Path) -> Comparison:
        folder.mkdir(parents=True, exist_ok=True)
        most = self.test.most_pairs
        while True:
            if len(self._pairs) >= FIRST_LOOK:
                found = self._judge(names)
                assert found.turns
                worst = max((math.log(r.slowdown) for r in found.results if r.finding), default=0)
                if self.test.is_settled(worst):
                    return found
                if len(self._pairs) >= most:
                    return replace(found, turns=replace(found.turns, stopped=f"the budget of {most} pairs"))
            pair: dict[int, Sequence[Measurement]] = {}
            finished = 0
            try:
                with closing(measure(sides, min(2, most - len(self._pairs)))) as turns:
                    for finished, (position, replicate) in enumerate(turns, 1):  # noqa: B007
                        pair[position] = replicate.measurements
                        for warning in replicate.warnings:
                            log.warning("%s", warning)
                        if len(pair) == len(sides):
                            self._save(folder, [pair.pop(0), pair.pop(1)])
                            self.progress("pairs", len(self._pairs), most)
            except OutOfTimeError:
                raise
            except RunError as error:
                raise IncompleteError(f"at {names[(0, 1, 1, 0)[finished]]}, {error}") from None

    def _save(self, folder: Path, pair: list[Sequence[Measurement]]) -> None:
        self._pairs.append(pair)
        rows = [(*m.to_row(), side) for side, found in enumerate(pair) for m in found]
        draft = folder / "draft"
        pl.DataFrame(rows, {**MEASUREMENTS, "side": pl.Int8}, orient="row").write_parquet(draft)
        draft.replace(folder / f"{len(self._pairs)}.parquet")

    def _load(self, folder: Path) -> bool:
        while (path := folder / f"{len(self._pairs) + 1}.parquet").exists():
            try:
                rows = pl.read_parquet(path)
                sides = (rows.filter(side=side).to_dicts() for side in (0, 1))
                self._pairs.append([list(map(Measurement.from_row, some)) for some in sides])
            except (pl.exceptions.PolarsError, KeyError):
                raise LogscanError(f"{path} is damaged. Remove its folder, and run this again.") from None
        return bool(self._pairs)

    def _judge(self, names: Sequence[str], stopped: str | None = None) -> Comparison:
        def named(m: Measurement) -> Measurement:
            return replace(m, model=m.model or self.model, labels=Labels({**self.params, **m.labels}))

        runs = [
            [
                JobResults(Job(job_id=run_id(side, n)), list(map(named, pair[position])))
                for n, pair in enumerate(self._pairs, 1)
            ]
            for position, side in enumerate(_SIDES)
        ]
        models = sorted({m.model or "" for side in runs for run in side for m in run.measurements})
        selection = replace(self.selection, model=models, summaries=bool(self.ws.config.summaries))
        sides = self.ws.history().beside(selection, *runs)[1:]
        old, new = ([one for one in side if one.key.summary not in UNASKED] for side in sides)
        if not (old and new):
            raise LogscanError(f"no result of {names[bool(old)]} meets --metric and --where.")
        found = compare_sides(
            ComparedSide.of(names[0], old),
            ComparedSide.of(names[1], new),
            (),
            test=self.test,
            rules=self.rules,
        )
        # The paired test of a suite's mean replaces the one for unrelated jobs.
        results = self._allowing_for_rounding(
            [r for r in found.results if r.series.summary not in UNASKED], runs[0]
        )
        suites = [
            decided(one, Policy.of(self.rules, *one.series.name), None, None) for one in self.test.suites
        ]
        members = [r for r in results if not r.summary]
        for one in (one for one in suites if one.direction):
            if is_news(one, [r for r in members if r.metric == one.metric], self.rules):
                results.append(one)
        turns = Turns(
            pairs=len(self._pairs),
            false_alarm_rate=self.test.rate,
            size_pct=self.test.size_pct,
            suites=suites,
            stopped=stopped,
        )
        intervals = {one.metric: one.interval_pct for one in suites}
        return replace(
            found,
            finding=any(r.finding for r in results) or any(one.is_lost for one in found.absent),
            results=Results(Judgement, sorted(results, key=worst_first)),
            geomeans=[
                replace(g, interval_pct=intervals.get(g.metric, g.interval_pct)) for g in found.geomeans
            ],
            turns=turns,
        )

    def _allowing_for_rounding(self, results: list[Judgement], runs: list[JobResults]) -> list[Judgement]:
        """Equal values do not rule out a change that is smaller than their last digit."""
        rows = (m for run in runs for m in run.measurements)
        coarse = {(m.model, m.metric, m.value) for m in rows if rounding_pct(m) > self.test.size_pct}
        return [
            replace(
                r, verdict="inconclusive", note=HIDDEN_BY_ROUNDING, interval_pct=None, detectable_pct=None
            )
            if r.verdict == "same" and (r.model, r.metric, r.before) in coarse
            else r
            for r in results
        ]


def _folder_for(sides: Sequence[Side]) -> Path:
    """In the newer side's checkout, so that it goes when that build does."""
    what = sides[0].checkout, sides[0].plan.command, sides[0].results, sides[0].patterns, scripts_of(sides[1])
    return Path(str(sides[1].checkout), NOTES, hashlib.sha256(ascii(what).encode()).hexdigest()[:16])
