"""github-action-benchmark's history, data.js. Its runs are jobs, in the series of their tool's output."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...core.records import Job, Measurement
from ..format import Line, document
from .action_entries import entries_of
from .cases import BenchmarkTool, text_of, time_of

_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:window\.BENCHMARK_DATA\b|\{\s*"(?:lastUpdate|repoUrl)")')
# Their namesakes differ in something that the action drops: the job, the mode, the test case, the target.
_WITHOUT_REPETITIONS = ("benchmarkdotnet", "jmh", "catch2", "cargo")
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PERSONAL = re.compile(
    rb'("(?:author|committer|message)"\s*:)\s*(?:%s|\{(?:%s|[^"}])*+\})' % (_STRING, _STRING)
)


class ActionHistory(BenchmarkTool):
    may_omit = "pkg"
    name, version = "github-action-benchmark", 3

    def start(self) -> None:
        super().start()
        self._warned: set[str] = set()

    def warn(self, line: Line, message: str) -> None:
        """Once, and not for each run."""
        if message not in self._warned:
            self._warned.add(message)
            super().warn(line, message)

    @document("entries", "lastUpdate", has='"lastUpdate"')
    def history(self, line: Line, record: dict[str, Any]) -> None:
        repo = re.fullmatch(r"https?://[^/]+/([^/]+/[^/]+?)/?", text_of(record, "repoUrl") or "")
        by_series: defaultdict[object, defaultdict[str, list[Measurement]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for chart, runs in record["entries"].items():
            for run in runs:
                job = _job(run, repo[1] if repo else None)
                with self.other_job(f"{chart} {job.job_id}", job):
                    for row in self._rows(run):
                        by_series[row.model, row.labels][chart].append(row)
        # Charts that share a benchmark differ in something else, such as the operating system.
        shared = [item for charts in by_series.values() if len(charts) > 1 for item in charts.items()]
        for chart, rows in shared:
            for row in rows:
                row.labels |= {"chart": chart}
        if shared:
            names = " and ".join(repr(chart) for chart, _ in shared[:2])
            self.warn(
                line,
                f"{names} have benchmarks of the same name, which are kept apart by the param chart. "
                f"To continue one, pass --param {shlex.quote('chart=' + shared[0][0])} with its new results.",
            )

    def _rows(self, run: dict[str, Any]) -> Iterator[Measurement]:
        lines = [self._line_of(bench) for bench in run["benches"]]
        once = object() if run.get("tool") in _WITHOUT_REPETITIONS else None
        for entry in entries_of(run.get("tool"), run["benches"], lines):
            yield self.report(entry.line, entry.case, entry.metric, entry.result, run=once, **entry.described)

    def _line_of(self, bench: dict[str, Any]) -> Line:
        """In a file of one line, the text near a result could be that of a commit."""
        return Line(self.line_of(bench["name"]).number, f"{bench['name']}: {bench['value']} {bench['unit']}")


def _job(run: dict[str, Any], repo: str | None) -> Job:
    commit = run["commit"]
    url = text_of(commit, "url") or ""
    pull_request = re.search(r"/pull/(\d+)/commits/", url)
    return Job(
        # The same in every later copy of the file, so that importing that adds only the new runs.
        job_id=f"{commit['id'][:7]}-{int(run['date'])}",
        repo=repo and repo.lower(),
        url=url if url.startswith("https://") else None,
        time=time_of(run["date"]),
        commit=commit["id"],
        # For a pull request, the action stores when its repository last changed.
        commit_time=None if pull_request else time_of(commit.get("timestamp")),
        branch=f"pull-request:{pull_request[1]}" if pull_request else None,
    )


def has_authors(head: bytes) -> bool:
    """Whether a file that starts so is a history, which names the authors of commits."""
    return _START.match(head) is not None


def without_authors(content: bytes) -> bytes:
    """Blanks a history's authors, committers and commit messages, keeping its line numbers."""
    return _PERSONAL.sub(lambda found: found[1] + b" null" + b"\n" * found[0].count(b"\n"), content)
