"""Scores and times `changes` on labelled series, beside Apache Otava.

Usage: changes.py FOLDER [OTAVA_PYTHON]

FOLDER holds series.csv (series, date, value) and labels.json ({series: {"shao": [position, ...]}}). A series
is named TRACE-WINDOW. OTAVA_PYTHON is the interpreter of an environment that has apache-otava.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import logscan
from logscan.analysis import levels
from logscan.analysis.changepoints import partition
from logscan.analysis.changepoints.search import ChangeFilter, find_changes
from logscan.analysis.changepoints.shifts import measure_all
from logscan.store.workspace import Workspace

MARGIN = 5
GRID = {
    (partition, "UNIT"): (0.2, 0.3, 0.4),
    (partition, "KNEE"): (2, 3, 5),
    (partition, "PENALTY"): (9, 12, 15),
    (levels, "MATERIAL_SHARE"): (0.004, 0.006),
}
OTAVA = """
import json, sys, time
from otava.series import Metric, Series
series, found = json.load(sys.stdin), {}
start = time.process_time()
for name, values in series.items():
    one = Series(name, None, list(range(len(values))), {"m": Metric()}, {"m": values}, {})
    found[name] = [int(change.index) for change in one.analyze().change_points["m"]]
print(json.dumps([time.process_time() - start, found]))
"""


def tally(found, labels):
    """Changes that match a label one to one, and changes plus labels."""
    free = set(found)
    for label in labels:
        if near := [index for index in free if abs(index - label) <= MARGIN]:
            free.remove(min(near, key=lambda index: (abs(index - label), index)))
    return len(set(found)) - len(free), len(set(found)) + len(labels)


def tallies_by_trace(found, labels):
    traces = itertools.groupby(sorted(labels), key=lambda name: name.split("-")[0])
    return np.array([np.sum([tally(found[n], labels[n]) for n in names], axis=0) for _, names in traces])


def f1(tallies):
    right, total = np.moveaxis(tallies.sum(axis=-2), -1, 0)
    return 2 * right / total


def score(values, labels):
    found = measure_all(list(values.values()))
    return tallies_by_trace(
        {name: [s.index for s in shifts] for name, shifts in zip(values, found, strict=True)}, labels
    )


def cross_validated(values, labels):
    """Each trace is scored with the constants that do best on all the others."""
    scores = []
    for setting in itertools.product(*GRID.values()):
        for (module, name), value in zip(GRID, setting, strict=True):
            setattr(module, name, value)
        scores.append(score(values, labels))
    scores = np.array(scores)
    held_out = [scores[f1(np.delete(scores, k, axis=1)).argmax(), k] for k in range(scores.shape[1])]
    return f1(np.array(held_out)), f1(scores)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


folder = Path(sys.argv[1])
labels = {name: of["shao"] for name, of in json.loads((folder / "labels.json").read_text()).items()}
with tempfile.TemporaryDirectory() as store:
    logscan.import_files(folder / "series.csv", metric="latency_ms", store=store)
    models = list(Workspace(store).history().by_model())
    searching = min(cpu_seconds(lambda: find_changes(models, ChangeFilter())) for _ in range(3))
    whole = min(cpu_seconds(lambda: logscan.changes(store=store)) for _ in range(3))
values = {series.key.model: series.points["value"].to_numpy() for (series,) in models}
each = 1000 / len(values)

ours = score(values, labels)
resampled = f1(ours[np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))])
print(f"logscan  F1 {f1(ours):.3f} (deviation {resampled.std():.3f} over resampled traces)")
print(f"         {searching * each:.2f} ms of CPU a series; {whole * each:.2f} with reading the store")
if sys.argv[2:]:
    given = json.dumps({name: v.tolist() for name, v in values.items()})
    done = subprocess.run(
        [sys.argv[2], "-c", OTAVA], input=given, stdout=subprocess.PIPE, text=True, check=True
    )
    seconds, found = json.loads(done.stdout)
    print(f"Otava    F1 {f1(tallies_by_trace(found, labels)):.3f}")
    print(f"         {seconds * each:.2f} ms a series", end=": ")
    print(f"{seconds / searching:.1f} and {seconds / whole:.1f} times as long")
held_out, everywhere = cross_validated(values, labels)
print(f"logscan  F1 {held_out:.3f} leaving out one trace at a time;", end=" ")
print(f"{everywhere.min():.3f} to {everywhere.max():.3f} over {len(everywhere)} settings")
