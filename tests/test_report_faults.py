"""What once misled or hindered readers of the report, on one synthetic serving history."""

import re
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect
from report_page import (
    dots,
    drawn,
    names,
    noisy,
    open_series,
    opened,
    part,
    runs,
    settled,
    visit,
    write_table,
)

import logscan

NIGHTS = 40  # from March 1 to April 9
RATE = {"metric": "throughput", "unit": "tok/s", "direction": "higher"}
LONG_NAME = "Organisation/A-Very-Long-Name-Of-A-Model-397B-A17B-FP8-Instruct"
SWEEP_EVENT = "regression-020abcdef0"
SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)


def nightly(model, values, first=0, **columns):
    """None is a night with no run."""
    rows = runs(model, values, hours=24, first=first, **{**RATE, **columns})
    return [row for row, value in zip(rows, values, strict=True) if value is not None]


def stepped(level, night, factor, seed):
    return noisy(level, night, seed=seed) + noisy(level * factor, NIGHTS - night, seed=seed + 1)


def history():
    """On night 20 a sweep slows, most at batch 16. Night 36 is within the last week, and only improves."""
    rows = []
    for size in SIZES:
        rate = stepped(100 * size, 20, 0.6 if size == 16 else 0.85, size)
        rows += nightly(LONG_NAME, rate, batch_size=size)
        time = [round(1e5 * size / value, 3) for value in rate]
        rows += nightly(LONG_NAME, time, batch_size=size, metric="tpot", unit="ms", direction="lower")
    skipping = stepped(50, 20, 0.3, 3)
    skipping[17:23] = [None] * 6
    rows += nightly("skipper", skipping)
    rows += nightly("faster", stepped(70, 36, 1.5, 4)) + nightly("slower", stepped(70, 36, 0.9, 5))
    rows += nightly("net", noisy(10)) + nightly("net-large", noisy(20))
    rows += nightly("jumpy", noisy(10, noise=0.1))
    rows += nightly("spiked", [*noisy(10, 10), 5, *noisy(10, 29)])
    rows += nightly("retired", noisy(10, 33))
    rows += nightly("crashing", [*noisy(10, 36), *["OOM"] * 4])
    rows += nightly("recent", noisy(10, 3), first=37)
    rows += nightly("moved", noisy(10, 30), backend="old") + nightly(
        "moved", noisy(10, 10), 30, backend="new"
    )
    return rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    logscan.import_files(write_table(folder / "history.csv", history()), store=folder / "store")
    logscan.report(folder / "report.html", store=folder / "store")
    return folder


@pytest.fixture
def page(browser, folder):
    with opened(browser, folder / "report.html", locale="en-US") as page:
        yield page


@pytest.fixture
def phone(browser, folder):
    with opened(browser, folder / "report.html", width=390, has_touch=True) as page:
        yield page


def test_it_leads_with_summaries_and_then_the_new_events_of_the_command(page, folder):
    assert page.get_by_role("heading", level=2).all_inner_texts()[:2] == [
        "Summaries",
        "Regressions that still stand",
    ]
    expect(part(page, "Summaries").locator("h3")).to_contain_text(["suite-geomean"])
    events = logscan.changes(store=folder / "store").events
    shown = page.evaluate("report.events.map((one) => [one.commits, one.changes.map((c) => c.series.model)])")
    assert shown == [[[*one.lead.commit_range], [c.model for c in one.changes]] for one in events]
    new, worst = part(page, "Regressions").locator("li.card h3").all_text_contents()
    assert new.startswith("newEvent 2") and worst.startswith("Event 1")


def test_regressions_lists_no_event_whose_rows_in_view_are_improvements(page):
    page.get_by_role("link", name="7d").click()
    settled(page)
    assert names(part(page, "Regressions")) == ["crashing", "slower"]
    page.get_by_label("Search series").fill("faster")
    expect(part(page, "Regressions")).to_contain_text("No lasting regression in view")
    expect(part(page, "Improvements")).to_contain_text("in view: 1 improvement")


def test_the_last_week_shows_the_series_that_stopped_or_began(page):
    page.get_by_role("link", name="7d").click()
    settled(page)
    assert (names(part(page, "Stopped")), names(part(page, "New series"))) == (["retired"], ["recent"])
    visit(page, "#to=2025-03-20")
    expect(part(page, "Stopped").or_(part(page, "New series"))).to_have_count(0)


def test_the_search_finds_states_and_none_of_them_reads_stable(page):
    for word, model in {"stopped": "retired", "failing": "crashing", "flaky": "jumpy"}.items():
        visit(page, f"#view=table&q={word}")
        assert names(page.locator("tbody")) == [model]
        verdict = page.locator("td.verdict").text_content()
        assert word in verdict and "stable" not in verdict
    visit(page, "#view=table&q=new")
    assert "recent" in names(page.locator("tbody"))


def test_an_events_row_gives_its_own_range(page):
    visit(page, f"#view=together&event={SWEEP_EVENT}")
    expect(page.locator("#screen > dl")).to_contain_text("019abcdef0..020abcdef0")
    expect(page.locator(".finding", has_text="skipper")).to_contain_text("in 016abcdef0..023abcdef0")


def test_the_means_of_an_event_with_filters_and_dates_are_those_of_the_printed_command(cli, page, folder):
    visit(page, f"#view=compare&event={SWEEP_EVENT}&where=metric=throughput&from=2025-04-01&q=Instruct")
    command = shlex.split(page.locator(".command").text_content())
    assert command == ["logscan", "compare", "019abcdef0", "020abcdef0", "--metric=throughput"]
    (mean,) = cli.json(*command[1:], "--store", folder / "store")["geomeans"]
    expect(page.locator(".mean")).to_contain_text(f"Geometric mean of {mean['n']}")
    expect(page.locator(".mean")).to_contain_text(f"{mean['change_pct']:.1f}%")
    assert names(page.locator(".comparison")) == [LONG_NAME] * len(SIZES)


def test_a_row_names_the_backend_of_its_runs(page):
    for sides, label in {(1, 2): "old", (31, 32): "new", (2, 31): "new; was backend=old"}.items():
        visit(page, "#view=compare&q=moved&before={:03}abc&after={:03}abc".format(*sides))
        expect(page.locator(".comparison small")).to_have_text(label)


def test_compare_its_commits_drops_the_sides_that_were_typed(page):
    visit(page, f"#view=together&event={SWEEP_EVENT}&before=001abc&after=002abc")
    page.get_by_role("link", name="Compare its commits").click()
    expect(page.locator(".command")).to_have_text("logscan compare 019abcdef0 020abcdef0")
    expect(page.get_by_label("Before")).to_have_value("")


def test_dates_outside_an_event_leave_its_sweep_as_it_is(page):
    visit(page, f"#view=sweep&event={SWEEP_EVENT}")
    whole = page.locator(".steps").all_text_contents()
    assert len(whole) == 2 and page.locator(".steps tbody tr").count() == 2 * len(SIZES)
    visit(page, f"#view=sweep&event={SWEEP_EVENT}&from=2025-04-01")
    assert page.locator(".steps").all_text_contents() == whole


def test_a_sweep_shows_throughput_against_latency_before_and_after(page):
    visit(page, f"#view=sweep&event={SWEEP_EVENT}&where=metric=throughput")
    page.get_by_label("X axis").select_option("tpot")
    expect(page.locator("figcaption")).to_contain_text("tok/s against tpot in")
    (before_x, before_y), (after_x, after_y) = page.evaluate("drawn[0].data.slice(1)")
    worst = SIZES.index(16)
    assert after_y[worst] / before_y[worst] == pytest.approx(0.6, rel=0.01)
    assert after_x[worst] / before_x[worst] == pytest.approx(1 / 0.6, rel=0.01)


def test_a_typed_date_is_that_date_and_one_step_back_and_loses_no_click(page):
    start = settled(page)
    page.get_by_label("Dates from").focus()
    page.keyboard.type("04052025")
    assert settled(page)[0] == "#from=2025-04-05"
    page.go_back()
    assert settled(page) == start

    page.get_by_label("Dates to").focus()
    page.keyboard.type("03302025")
    page.get_by_role("link", name="Event 1:").click()
    expect(page.locator("h1")).to_contain_text("Event 1")
    visit(page, "#view=compare")
    page.get_by_label("Before").fill("001abc")
    page.locator(".comparison a").first.click()
    expect(page.locator("#points")).to_be_visible()


def test_february_31_is_refused_and_a_time_as_printed_is_taken(page):
    page.get_by_label("Dates from").focus()
    page.keyboard.type("02312025")
    expect(page.get_by_text("Not a date")).to_be_visible()
    assert "03-03" not in settled(page)[0]
    for address in ("#from=2025-02-31", "#view=compare&before=2025-02-31"):
        visit(page, address)
        expect(page.get_by_role("alert")).to_contain_text("2025-02-31 is not")
    visit(page, "#view=compare&before=beef")
    expect(page.get_by_role("alert")).to_contain_text("no commit or job beef")

    visit(page, f"#view=together&event={SWEEP_EVENT}")
    printed = page.locator("#screen dd").first.text_content()
    assert printed == "2025-03-21 00:00 UTC"
    page.get_by_role("link", name="Compare", exact=True).click()
    page.get_by_label("After").fill(printed)
    expect(page.locator(".command")).to_contain_text("2025-03-21T00:00:00..2025-03-21T00:00:59")
    expect(page.locator(".comparison tbody tr").last).to_contain_text("1 → 1")


def test_an_exact_name_opens_that_series(page):
    for name in ("net throughput", f"{LONG_NAME} (batch 1) tpot", f"{LONG_NAME} tpot batch 2"):
        open_series(page, name)
        assert sorted(page.locator("h1").inner_text().split()) == sorted(re.sub("[()]", "", name).split())


def test_a_search_inside_an_event_counts_what_it_shows(page):
    visit(page, f"#view=table&event={SWEEP_EVENT}&q=throughput")
    expect(page.get_by_role("status")).to_have_text("10 of 19 series in")
    expect(page.locator("tbody tr")).to_have_count(10)


def test_copy_is_offered_only_for_a_command(page):
    open_series(page, "spiked")
    expect(page.locator("#point")).to_contain_text("To re-run it, set run under [benchmark]")
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)


def test_the_heat_map_leaves_days_with_no_run_blank_and_answers_to_keys(page):
    visit(page, "#view=heatmap&q=skipper")
    painted = page.evaluate(
        """() => {
            const [u] = drawn;
            const { data } = u.ctx.getImageData(0, u.bbox.top + 8, u.width, 1);
            const across = (night) => Math.round(u.valToPos(Date.UTC(2025, 2, 1 + night, 12), "x", true));
            return [16, 17, 22, 23].map((night) => data[4 * across(night) + 3] > 0);
        }"""
    )
    assert painted == [True, False, False, True]
    page.get_by_label("Each run against").focus()
    for key in ("Tab", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator(".tip")).to_contain_text("2025-04-07")
    page.keyboard.press("Enter")
    expect(page.locator("#point")).to_contain_text("037abcdef0")


def test_show_more_moves_the_focus_to_the_first_new_row(page):
    part(page, "All series").get_by_role("button", name="more").focus()
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr").nth(20).get_by_role("checkbox")).to_be_focused()


def test_arrow_keys_apply_no_filter(page):
    page.get_by_role("button", name="Filters").click()
    page.locator("#filters summary").first.focus()
    for key in ("ArrowDown", "Enter", "Tab", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    assert settled(page)[0] == ""
    page.keyboard.press("Space")
    assert settled(page)[0].startswith("#where=model")


def test_nine_overlaid_series_get_nine_colours(page):
    visit(page, f"#view=together&event={SWEEP_EVENT}&where=metric=tpot")
    assert len({layer["colour"] for layer in drawn(page)[0]}) == len(SIZES)


def test_on_a_phone_a_sweep_labels_its_worst_step(phone):
    visit(phone, f"#view=sweep&event={SWEEP_EVENT}&where=metric=throughput")
    labels = phone.locator(".label").all_text_contents()
    assert len(labels) < len(SIZES) and round(float(labels[0][:-1])) == -40
    assert "16" in phone.evaluate("drawn[0].axes[0]._values")


def test_on_a_phone_a_tapped_run_comes_into_view(phone):
    open_series(phone, "spiked")
    assert dots(phone) == NIGHTS
    part(phone, "Suspicious runs").get_by_role("link").first.tap()
    expect(phone.locator("#point")).to_contain_text("Run 11 of 40")
    expect(phone.locator("#point .reading")).to_be_in_viewport()


@pytest.mark.slow
@pytest.mark.parametrize("width", ["page", "phone"])
def test_no_label_or_name_is_clipped(request, width):
    page = request.getfixturevalue(width)
    clipped = """() => [
        ...[...document.querySelectorAll(".marks text, .row-name")].filter((label) => {
            const [own, chart] = [label, label.closest(".chart")].map((one) => one.getBoundingClientRect());
            const room = label.matches("div") && label.parentNode.getBoundingClientRect().height;
            const isOut = own.left < chart.left - 1 || own.right > chart.right + 1 || own.top < chart.top - 1;
            return isOut || (room && own.height > room + 1);
        }).map((label) => label.textContent),
        ...drawn.flatMap((u) => u.axes[0]._values.filter((text, n) => {
            const x = u.bbox.left + u.valToPos(u.axes[0]._splits[n], "x");
            return text && (x < textWidth(text) / 2 || x > u.width - textWidth(text) / 2);
        })),
    ]"""
    series = page.evaluate("report.series.map((one) => `series=${one.id}`)")
    screens = ("overview", "heatmap", "sweep", "sweep&x=tpot", "together", "together&layout=stack")
    for address in (*series[::6], *(f"view={screen}&event={SWEEP_EVENT}" for screen in screens)):
        visit(page, f"#{address}")
        assert page.evaluate(clipped) == [], address
    visit(page, "#view=heatmap&where=metric=tpot")
    assert sorted(page.locator(".row-name").all_text_contents()) == sorted(
        f"{LONG_NAME} (batch {size}) tpot" for size in SIZES
    )


def test_no_two_modules_declare_one_name():
    """They become one script, in which a later function would silently replace an earlier one."""
    scripts = Path(__file__).parent.parent.glob("reports/html/scripts/*.js")
    pattern = r"(?m)^(?:export )?(?:async )?(?:function|const|let|class) (\w+)"
    declared = [name for path in scripts for name in re.findall(pattern, path.read_text())]
    assert len(declared) == len(set(declared)) > 100
