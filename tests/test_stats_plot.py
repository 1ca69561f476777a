"""`stats --plot`, on synthetic histories."""

from xml.etree import ElementTree

import pytest
from report_page import noisy, runs, write_table

import logscan


def drawn(tag):
    return ElementTree.parse("chart.svg").findall(f"{{http://www.w3.org/2000/svg}}{tag}")


def words():
    return [text.text for text in drawn("text")]


def dots():
    (path,) = (path.get("d") for path in drawn("path") if path.get("d").endswith("h0"))
    return [tuple(map(float, dot.split())) for dot in path[1:-2].split("h0M")]


def test_the_chart_has_every_run_the_change_and_the_threshold(cli):
    values = [*noisy(50, 10), 70, *noisy(50, 9), *noisy(55, 20)]
    logscan.import_files(
        write_table("t.csv", runs("net", noisy(2)) + runs("net", values, metric="latency_ms"))
    )
    done = cli("stats", "net", "--threshold", 60, "--plot", "chart.svg")
    assert "net latency_ms" in done.stdout and "one of 2 series" in done.stderr
    assert {"net latency_ms (ms, lower is better)", "ceiling 60", "+10.1%"} <= set(words())
    (ring,) = drawn("circle")
    assert len(dots()) == 40
    assert (float(ring.get("cx")), float(ring.get("cy"))) == dots()[10] == min(dots(), key=lambda dot: dot[1])


@pytest.mark.parametrize("results", [[1.5], [0] * 12, [-4e18, 4e18], ["pass", "fail_accuracy"] * 6])
def test_odd_series_stay_inside_the_picture(cli, results):
    model, metric = "<script>&\x1b\uffff", "accuracy" if isinstance(results[0], str) else "speedup"
    logscan.import_files(write_table("t.csv", runs(model, results, metric=metric, time=None)))
    cli("stats", model, "--plot", "chart.svg")
    assert words()[-4].startswith("<script>&\\x1b") and not drawn("script")
    assert len(dots()) == len(results) and all(0 < x < 800 and 0 < y < 390 for x, y in dots())
