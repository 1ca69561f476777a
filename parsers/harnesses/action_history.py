"""github-action-benchmark's history, data.js. Its runs are jobs, in the series of their tool's output."""

import re
from typing import Any

from ...core.records import Job
from ..format import Line, UnreadableError, document
from .action_entries import entries_of
from .cases import BenchmarkTool, text_of, time_of

_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:window\.BENCHMARK_DATA\b|\{\s*"(?:lastUpdate|repoUrl)")')
# Their namesakes differ in something that the action drops: the job, the mode, the test case, the target.
_WITHOUT_REPETITIONS = ("benchmarkdotnet", "jmh", "catch2", "cargo")
_DEFAULT_CHART = "Benchmark"
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PERSONAL = re.compile(
    rb'("(?:author|committer|message)"\s*:)\s*(?:%s|\{(?:%s|[^"}])*+\})' % (_STRING, _STRING)
)


class ActionHistory(BenchmarkTool):
    may_omit = "pkg executable target test_case package benchmark_mode job Runtime group"
    name, version = "github-action-benchmark", 5

    @document("entries", "lastUpdate", has='"lastUpdate"')
    def history(self, line: Line, record: dict[str, Any]) -> None:
        repo = re.fullmatch(r"https?://[^/]+/([^/]+/[^/]+?)/?", text_of(record, "repoUrl") or "")
        for chart, runs in record["entries"].items():
            for run in runs:
                job = _job(run, repo[1] if repo else None)
                with self.other_job(f"{chart} {job.job_id}", job):
                    self._report_run(run, None if chart == _DEFAULT_CHART else chart)

    def _report_run(self, run: dict[str, Any], chart: str | None) -> None:
        lines = [self._line_of(bench) for bench in run["benches"]]
        for entry in entries_of(run.get("tool"), run["benches"], lines):
            case = entry.case.labelled(chart=chart)
            if run.get("tool") in _WITHOUT_REPETITIONS:
                case = self.once_in((self.scan.target.part, entry.metric), case)
            self.report(entry.line, case, entry.metric, entry.result, **entry.described)

    def _line_of(self, bench: dict[str, Any]) -> Line:
        """In a file of one line, the text near a result could be that of a commit."""
        return Line(self.line_of(bench["name"]).number, f"{bench['name']}: {bench['value']} {bench['unit']}")


def _job(run: dict[str, Any], repo: str | None) -> Job:
    commit = run["commit"]
    url = text_of(commit, "url") or ""
    pull_request = re.search(r"/pull/(\d+)/commits/", url)
    # The action writes milliseconds, and some projects' own scripts an ISO time.
    if not (time := time_of(int(date) if str(date := run["date"]).isdigit() else date)):
        raise UnreadableError(f"a run's date, {date!r:.40}, is not a time")
    return Job(
        # The same in every later copy of the file, so that importing that adds only the new runs.
        job_id=f"{commit['id'][:7]}-{round(time.timestamp() * 1000)}",
        repo=repo and repo.lower(),
        url=url if url.startswith("https://") else None,
        time=time,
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
