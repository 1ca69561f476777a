"""A synthetic nightly benchmark, whose history `watch` is shown up to any night."""

import csv
import hashlib
import random
from datetime import UTC, datetime, timedelta

import logscan
from logscan.fixtures.forges import REPO

FIRST_NIGHT = datetime(2024, 3, 1, 3, tzinfo=UTC)
HEALTHY = [100] * 20


def commit_of(night):
    return hashlib.sha1(str(night).encode()).hexdigest()


def store_nights(levels, *, first=0, branch="main", hours=0, noise=0.004, store=None):
    """`levels` gives a latency, a status or None for each night, by model or by (model, size)."""
    rows = []
    for name, of_series in levels.items():
        (model, size), scatter = name if isinstance(name, tuple) else (name, ""), random.Random(str(name))
        for night, level in enumerate(of_series):
            factor = scatter.gauss(1, noise)
            if level is not None and night >= first:
                result = ("", level) if isinstance(level, str) else (round(level * factor, 3), "")
                time = FIRST_NIGHT + timedelta(days=night, hours=hours)
                job = 1000 + 1000 * hours + night, time.isoformat(), commit_of(night), branch
                rows.append(
                    [*job, model, f'{{"size": "{size}"}}' * bool(size), "latency", *result, "ms", "lower"]
                )
    with open("nights.csv", "w", newline="") as file:
        header = "job_id,time,commit,branch,model,params,metric,value,status,unit,direction"
        csv.writer(file).writerows([header.split(","), *rows])
    logscan.import_files("nights.csv", store=store)


def day_of(night):
    return f"{FIRST_NIGHT + timedelta(days=night):%Y-%m-%d}"


def watch(night, **options):
    """The pass after that night, counting from 0."""
    return logscan.watch(**{"issues": REPO, "until": day_of(night)} | options)


def actions(done):
    return [event.action for event in done.events]


def replay(nights, **options):
    """Each night on which an issue was opened or closed."""
    passes = ((night, watch(night, **options)) for night in nights)
    return [(night, one) for night, done in passes for one in actions(done) if one in ("opened", "closed")]
