"""The report's Compare and Sweep against `compare`, on seeded synthetic stores whose series switch labels."""

import random
import re
import shlex
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from report_page import START, opened, visit, write_table

import logscan
from logscan.core.errors import LogscanError
from logscan.core.units import factor

JOBS = 16
ROWS = """rows => rows.map((row) => [
    row.closest("section, figure").querySelector("h2, h3").textContent,
    ...[...row.cells].map((cell) => cell.textContent),
])"""


def random_history(pick):
    """Each benchmark's settings come and go, in turn or side by side. Some runs fail, or fail accuracy."""
    jobs = [
        {
            "job_id": 1000 + n,
            "time": (START + timedelta(hours=12 * n)).isoformat(),
            "commit": f"{n // 2:03}abcdef0",
            "gpu": pick.choice(["A100", "H100"]),
        }
        for n in range(JOBS)
    ]
    rows = []
    for model in (f"model{n}" for n in range(5)):
        settings = [(size, dtype) for size in (4, 8, 16) for dtype in ("float16", "amp")]
        for size, dtype in pick.sample(settings, pick.randint(1, 5)):
            first, stop = sorted(pick.choices([0, 0, 5, 8, 8, 11, JOBS, JOBS], k=2))
            level, unit = pick.uniform(1, 10) * size, pick.choice(["ms", "s"])
            for job in (job for job in jobs[first:stop] if pick.random() < 0.9):
                case = {**job, "model": model, "batch_size": size, "dtype": dtype}
                value = round(level * pick.uniform(0.7, 1.3), 3)
                result = {"value": value} if pick.random() < 0.9 else {"status": "OOM"}
                rows.append(
                    {**case, "metric": "throughput", "unit": "tok/s", "direction": "higher", **result}
                )
                rows.append(
                    {**case, "metric": "ttft", "unit": unit, "direction": "lower", "value": 1 / value}
                )
                if pick.random() < 0.3:
                    rows.append(
                        {**case, "metric": "accuracy", "status": pick.choice(["pass", "fail_accuracy"])}
                    )
    return rows


def random_view(pick):
    def side(n):
        start, end = START + timedelta(hours=12 * n), START + timedelta(hours=12 * n + pick.randrange(100))
        days, minutes = f"{start:%Y-%m-%d}..{end:%Y-%m-%d}", f"{start:%Y-%m-%d %H:%M}..{end:%Y-%m-%d %H:%M}"
        return pick.choice([f"{n // 2:03}abc", str(1000 + n), days, minutes, f"{start:%Y-%m-%d}.."])

    filters = ["metric=throughput", "gpu=A100", "dtype=amp", "batch_size=8"]
    where = [("where", one) for one in filters if pick.random() < 0.2]
    return [("before", side(pick.randrange(8))), ("after", side(pick.randrange(8, JOBS))), *where]


def run_printed(page):
    _, _, before, after, *flags = shlex.split(page.locator(".command").text_content())
    flags = [flag.removeprefix("--").split("=", 1) for flag in flags]
    where = dict(value.split("=") for name, value in flags if name == "where")
    return logscan.compare(before, after, metric=dict(flags).get("metric"), where=where)


def in_base_unit(value, unit):
    return value if unit == "tok/s" else value * factor(unit, "ms")


def read(text):
    """A number with its unit, perhaps with a status after it. None for a status alone."""
    found = re.match(r"([\d.,]+)\s(tok/s|[mµun]?s)", text)
    return found and in_base_unit(float(found[1].replace(",", "")), found[2])


def figures(result, unit):
    return [in_base_unit(value, unit) for value in (result.before, result.after)]


def check_compare(page, found):
    shown, means = [], {}
    for title, name, before, after, change, *_ in page.locator(".comparison tbody tr").evaluate_all(ROWS):
        metric, numbers = title.split()[0], [read(before), read(after)]
        if name.startswith("Geometric"):
            means[metric] = (int(name.split()[-1]), numbers, float(change[:-1]))
        else:
            settings = re.match(r"\S+[^;]*", name)[0]
            shown.append((metric, name.split()[0], numbers, settings, "was " in name))
    for result in (one for one in found.results if not one.summary):
        numbers = (
            None if result.before is None else pytest.approx(figures(result, result.series.unit), rel=1e-4)
        )
        rows = [
            row
            for row in shown
            if row[:2] == (result.metric, result.model)
            and (None in row[2] if numbers is None else row[2] == numbers)
            and row[4] == bool(result.variant_change)
            # It names no setting that the run did not use.
            and set(row[3].split()[1:]) <= {"batch", "ms", "s", *result.series.labels.values()}
        ]
        assert rows, (result, shown)
        shown.remove(rows[0])
    assert shown == []
    assert means == {
        one.metric: (
            one.n,
            pytest.approx(figures(one, one.unit), rel=1e-4),
            pytest.approx(one.change_pct, abs=0.06),
        )
        for one in found.geomeans
        if one.n > 1
    }


def check_sweep(page, found):
    """Returns how many steps have both sides. Each must be a pair of the command's, with no switch."""
    pairs = [one for one in found.results if not (one.summary or one.variant_change or one.before is None)]
    steps = [row for row in page.locator(".steps tbody tr").evaluate_all(ROWS) if "no run" not in row]
    for title, size, before, after, _ in steps:
        own = [one for one in pairs if [one.model, one.metric] == title.split()[:2]]
        expected = [figures(one, one.series.unit) for one in own if one.series.labels["batch_size"] == size]
        assert pytest.approx([read(before), read(after)], rel=1e-4) in expected, (title, size)
    return len(steps)


@pytest.mark.parametrize("seed", range(4))
def test_compare_and_sweep_give_the_numbers_of_the_printed_command(browser, seed):
    pick = random.Random(seed)
    logscan.import_files(write_table("history.csv", random_history(pick)))
    logscan.report("report.html")
    opened_lists = [("more", f"compare-{metric}") for metric in ("throughput", "ttft", "accuracy")]
    switches = steps = 0
    with opened(browser, "report.html") as page:
        for _ in range(10):
            view = random_view(pick)
            visit(page, "#" + urlencode([("view", "compare"), *view, *opened_lists]))
            if not page.locator(".command").count():
                continue  # no series ran in that job, or meets the filters
            try:
                found = run_printed(page)
            except LogscanError:
                assert page.locator(".comparison").count() == 0, view
                continue
            check_compare(page, found)
            switches += sum(bool(one.variant_change) for one in found.results)
            visit(page, "#" + urlencode([("view", "sweep"), ("by", "batch_size"), ("more", "sweeps"), *view]))
            if "against batch_size" in page.locator("#screen").text_content():
                steps += check_sweep(page, found)
    assert switches and steps
