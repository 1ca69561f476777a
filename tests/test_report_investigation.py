"""Investigating in the report: events, dates, filters, sweeps and comparisons. `serving` is synthetic."""

from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect
from report_page import (
    axis_labels,
    dots,
    drag,
    drawn,
    names,
    noisy,
    open_series,
    opened,
    part,
    runs,
    settled,
    tick_filter,
    visit,
    write_table,
)

import logscan

NIGHTS = 40


def nightly(model, level, factors, seed, **columns):
    """`factors` maps a night to what the level is multiplied by from then on."""
    values = noisy(level, NIGHTS, seed=seed)
    for first, factor in factors.items():
        values[first:] = [round(value * factor, 4) for value in values[first:]]
    rows = runs(model, values, hours=24, **columns)
    return [row | {"gpu": "A100" if night < 35 else "H100"} for night, row in enumerate(rows)]


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    """On night 20, llama slows at high concurrency. qwen dips from night 8 to 16, and mistral ends in OOM."""
    folder = tmp_path_factory.mktemp("serving")
    throughput = {"metric": "throughput", "unit": "tok/s", "direction": "higher"}
    rows = []
    for n in (1, 16, 128):
        columns = {**throughput, "params": f'{{"concurrency": "{n}"}}', "extra_args": f"--prompts {4 * n}"}
        rows += nightly("llama", 100 * n, {20: 0.5} if n > 1 else {}, n, **columns)
    rows += nightly("qwen", 80, {8: 0.9, 16: 1 / 0.9}, 2, **throughput)
    rows += nightly("llama", 30, {20: 1.5}, 3, metric="ttft", unit="ms", direction="lower")
    rows += nightly("qwen", 0.05, {}, 4, metric="ttft", unit="s", direction="lower")
    rows += runs("mistral", [*noisy(70, NIGHTS - 1), "OOM"], hours=24, **throughput)
    logscan.import_files(write_table(folder / "history.csv", rows), store=folder / "store")
    logscan.report(folder / "report.html", store=folder / "store")
    return folder


def investigate(browser, path, store):
    """From the overview to the worst event, its series together, narrower dates, and back again."""
    worst = logscan.changes(store=store).events[0]
    numeric = {change.series for change in worst.changes if not change.of_statuses}
    with opened(browser, path) as page:
        overview = settled(page)
        page.get_by_role("link", name="Event 1:").click()
        together = settled(page)
        expect(page.locator("h1")).to_contain_text(
            f"Event 1: {sum(c.kind == worst.kind for c in worst.changes)} regr"
        )
        for fact in (*(commit[:10] for commit in worst.lead.commit_range), f"{worst.lead.time:%Y-%m-%d}"):
            expect(page.locator("#screen > dl")).to_contain_text(fact)
        expect(page.locator(".chart")).to_have_count(1)
        assert len(drawn(page)[0]) == len(numeric)

        points = sum(layer["n"] for layer in drawn(page)[0])
        at = page.locator(".chart .shift").bounding_box()["x"]
        box = page.locator(".chart").bounding_box()
        share = (at - box["x"]) / box["width"]
        drag(page, page.locator(".chart"), max(share - 0.15, 0.01), min(share + 0.15, 0.99))
        narrowed = settled(page)
        dates = parse_qs(narrowed[0][1:])
        assert (
            together[2][1] <= dates["from"][0] < f"{worst.lead.time:%Y-%m-%dT%H}"
            and dates["to"][0] <= together[2][2]
        )
        assert sum(layer["n"] for layer in drawn(page)[0]) < points

        page.locator(".finding a").first.click()
        series = settled(page)
        assert series[2] == narrowed[2]
        expect(page.locator("#point")).to_contain_text(worst.changes[0].job_after)
        for view in (narrowed, together, overview):
            page.go_back()
            assert settled(page) == view
        for view in (together, narrowed, series):
            page.go_forward()
            assert settled(page) == view
            if view is not together:
                page.reload()
                page.locator("footer").wait_for()
                assert settled(page) == view


def test_from_the_overview_to_the_worst_event_and_back(browser, serving):
    investigate(browser, serving / "report.html", serving / "store")


@pytest.mark.parametrize("history", ["serving/atom", "cuda-jl"])
def test_the_same_on_real_histories(browser, samples, history):
    logscan.import_files(samples / f"histories/{history}.csv.gz")
    logscan.report("report.html")
    investigate(browser, "report.html", None)


def test_search_filters_and_dates_choose_the_series_of_every_screen(browser, serving):
    with opened(browser, serving / "report.html") as page:
        for words, models in {
            "undone": ["qwen"],
            "oom": ["mistral"],
            "failures": ["mistral"],
            "concurrency=1": ["llama"],
            "qwen mistral throughput": ["mistral", "qwen"],
            "qwen, mistral": ["mistral", "qwen", "qwen"],
            "regression -llama": ["qwen"],
            "nothing": [],
        }.items():
            page.get_by_label("Search series").fill(words)
            settled(page)
            assert names(page.locator("tbody")) == models, words
        page.get_by_role("link", name="Clear them").click()

        page.get_by_role("link", name="7d").click()
        expect(part(page, "Regressions")).to_contain_text("No lasting regression in view")
        page.get_by_role("link", name="All", exact=True).click()
        settled(page)
        page.get_by_role("button", name="Filters").click()
        for name, value, found in [
            ("verdict", "stepped", 4),
            ("concurrency", "16", 1),
            ("concurrency", "128", 2),
        ]:
            tick_filter(page, name, value)
            expect(page.get_by_role("status")).to_have_text(f"{found} of 7 series")
        tick_filter(page, "gpu", "H100")
        open_series(page, "128")
        assert dots(page) == 5

        visit(page, "#event=gone&from=soon&pick=gone&series=gone")
        expect(page.get_by_role("alert")).to_have_count(4)


def test_ticked_series_overlay_and_stack_and_the_keys_work_everywhere(browser, serving):
    with opened(browser, serving / "report.html") as page:
        page.keyboard.press("n")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text("Event 1")
        page.keyboard.press("n")
        expect(page.locator("h1")).to_contain_text("Event 2: 1 regression in qwen (since undone)")
        page.keyboard.press("Escape")
        for name in ("qwen ttft", "qwen throughput", "mistral"):
            page.get_by_label(f"Choose {name}").check()
        page.get_by_role("link", name="Show them together").click()
        assert len(drawn(page)[0]) == 3
        expect(page.locator(".chart .failed")).to_have_count(1)
        page.get_by_label("Y axis").select_option("value")
        expect(page.locator("figure h3")).to_have_text(["ttft, ms", "throughput, tok/s"])
        page.locator("#choice-layout").select_option("stack")
        expect(page.locator(".chart")).to_have_count(3)

        for screen in ("table", "together", "sweep", "compare"):
            visit(page, f"#view={screen}")
            page.keyboard.press("/")
            expect(page.get_by_label("Search series")).to_be_focused()
            for key in ("Escape", "n", "n", "p"):
                page.keyboard.press(key)
            expect(page.locator("a.item").first).to_be_focused()
        open_series(page, "qwen")
        page.keyboard.press("n")
        expect(page.locator("h1")).to_have_text("qwen ttft")
        page.keyboard.press("/")
        page.keyboard.type("llama")
        expect(page.locator("tbody tr")).to_have_count(4)


def test_the_heat_map_and_the_sweep_show_what_an_event_moved(browser, serving):
    with opened(browser, serving / "report.html") as page:
        visit(page, "#view=heatmap")
        colours = page.locator("canvas").evaluate(
            """canvas => {
                const { data } = canvas.getContext("2d").getImageData(0.9 * canvas.width, 0, 1, 130);
                const isRed = (y) => data[4 * y] > 2 * data[4 * y + 1];
                return [0, 1, 2, 3, 4, 5, 6].map((row) => isRed(12 + 18 * row));
            }"""
        )
        assert colours == [True] * 3 + [False] * 4
        page.keyboard.press("n")
        expect(page.locator("h1")).to_have_text("Heat map of event 1")
        page.go_back()
        settled(page)
        page.locator(".heatmap").click(position={"x": 900, "y": 12 + 18 * 3})
        expect(page.locator("h1")).to_have_text("qwen throughput")

        page.keyboard.press("Escape")
        page.get_by_role("link", name="Event 1:").click()
        page.get_by_role("link", name="Plot it against a label").click()
        expect(page.locator("figcaption")).to_contain_text(
            "tok/s against concurrency · extra_args also varies"
        )
        assert [
            round(float(size[:-1])) for size in page.locator(".label.regression").all_text_contents()
        ] == [
            -50,
            -50,
        ]
        expect(page.locator(".label")).to_have_count(3)
        assert sorted(axis_labels(page), key=int) == ["1", "16", "128"]


def test_since_hides_earlier_runs_but_still_finds_a_change_at_its_edge(cli, browser, serving):
    cli(
        "report",
        "--since",
        "2025-03-20",
        "--until",
        "2025-03-29",
        "--store",
        serving / "store",
        "-o",
        "cut.html",
    )
    with opened(browser, "cut.html") as page:
        assert settled(page)[2][1:] == ["2025-03-20", "2025-03-29"]
        expect(part(page, "Regressions").locator(".event")).to_have_text(["Event 1: 3 regressions in llama"])
        page.locator(".finding a").first.click()
        expect(page.locator("#point")).to_contain_text("Run 2 of 10")
        expect(page.locator("#point")).to_contain_text("020abcdef0")


def test_a_late_rerun_of_an_old_commit_is_drawn_at_that_commit(browser):
    rows = runs("net", noisy(2, 12), hours=24)
    rows += runs("net", [2.5], first=30, hours=24, commit=rows[3]["commit"])
    logscan.import_files(write_table("history.csv", rows))
    assert logscan.report("report.html").gaps == 1  # the silence before the re-run
    with opened(browser, "report.html") as page:
        open_series(page, "net")
        page.keyboard.press("PageUp")
        expect(page.locator("#point")).to_contain_text("2025-03-31 00:00 UTC, drawn at its commit's place")
        expect(page.locator("#point h2")).to_have_text("Run 5 of 13")
        assert settled(page)[2][1:] == ["2025-03-01", "2025-03-12"]
