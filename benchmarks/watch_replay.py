"""Replays a history night by night through `watch`, against a stand-in for GitHub, and counts the issues.

Usage: python benchmarks/watch_replay.py TABLE [--nights N] [--issues-to FOLDER]
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import polars as pl

import logscan
from logscan.alerts.issue_view import title_of
from logscan.fixtures.forges import REPO, FakeGitHubForge
from logscan.scrapers import forge
from logscan.store.workspace import Workspace


def days_with_runs(store):
    jobs = Workspace(store).history().jobs()
    return jobs.select(pl.coalesce("run_time", "time").dt.date()).to_series().drop_nulls().unique().sort()


def replay(store, days, folder):
    tally, seconds = Counter(), []
    forge.SECONDS_BETWEEN_WRITES = 0  # the stand-in has no limit
    with FakeGitHubForge() as server:
        os.environ.update(server.environment)
        for day in days:
            start = time.process_time()
            done = logscan.watch(issues=f"github:{REPO}", until=str(day), store=store)
            seconds.append(time.process_time() - start)
            assert not done.problems, done.problems
            for event in done.events:
                tally[event.action] += 1
                if event.action in ("opened", "closed"):
                    number = int(event.issue_url.rpartition("/")[2])
                    began = f"from {event.time:%m-%d}"
                    print(f"{day} {event.action} #{number} {began} {title_of(event)}", flush=True)
                    if folder:
                        (folder / f"{number}-{event.action}.md").write_text(server.issues[number - 1]["body"])
    print(
        f"{len(days)} nights: {tally['opened']} issues opened, {tally['closed']} closed, "
        f"{tally['updated']} edits. The slowest pass took {max(seconds):.1f} s of CPU."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a history that `logscan import` reads")
    parser.add_argument("--nights", type=int, default=0, help="only the last so many days with runs")
    parser.add_argument("--issues-to", type=Path, help="write each issue here, as opened and as closed")
    args = parser.parse_args()
    if args.issues_to:
        args.issues_to.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as store:
        logscan.import_files(args.table, store=store)
        replay(store, days_with_runs(store)[-args.nights :], args.issues_to)


if __name__ == "__main__":
    main()
