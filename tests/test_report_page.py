"""`report`, driven in a browser. All but the hf_Bert values and tensordict's history is synthetic."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest
from fake_ci import pointed_at
from playwright.sync_api import expect
from report_page import (
    axis_labels,
    dots,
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
from stored import JOBS, pasted, write, write_logs

import logscan
from logscan.core.units import fitting_unit
from logscan.fixtures.forges import FakeSlack

DECISIONS = """
[models.recast]
command = "true"

[[muted]]
model = "hushed"
reason = "known to be unreliable"

[[accepted]]
model = "traded"
commit = "020abcdef0"
reason = "needed for accuracy"
"""


@pytest.fixture(scope="module")
def troubled(cli, tmp_path_factory):
    """A report with one of each thing that needs attention."""
    folder = tmp_path_factory.mktemp("troubled")
    dropped = noisy(2, 20) + noisy(1.8, 20, seed=1)
    rows = [
        *(row for model in ("dropped", "hushed", "traded") for row in runs(model, dropped)),
        *runs("slowed", noisy(10, 20) + noisy(13, 20, seed=2), metric="latency_ms"),
        *runs("improved", dropped[::-1]),
        *runs("jumpy", noisy(2, noise=0.08)),
        *runs("fresh", [*noisy(2, 39), 1.5]),
        *runs("crashed", [*noisy(2, 39), "fail_to_run"]),
        *runs("flipper", ["pass", "pass", "fail_accuracy", "pass"] * 10, metric="accuracy"),
        *runs("retired", noisy(2, 25)),
        *runs("paused", noisy(2, 10)),
        *runs("paused", noisy(2, 10), first=30),
        *runs("recast", noisy(2, 20), dtype="float16"),
        *runs("recast", noisy(2, 20, seed=3), first=20, dtype="amp"),
    ]
    options = ["--store", folder / "store", "--config", write(folder / "logscan.toml", DECISIONS)]
    empty = write(folder / "777.log", "The benchmark never started.\n")
    cli("import", write_table(folder / "history.csv", rows), empty, *options)
    cli("report", "-o", folder / "report.html", *options)
    return folder / "report.html"


def test_search_open_a_series_and_read_a_point(cli, browser):
    write("pasted.txt", pasted(JOBS))
    cli("import", "pasted.txt", *write_logs(JOBS))
    cli("report", "-o", "report.html")
    assert Path("report.html").stat().st_size < 300_000
    (advice,) = cli.json("threshold", "hf_Bert")
    oldest, second = sorted(JOBS, key=lambda job: job.stamp)[:2]
    with opened(browser, "report.html") as page:
        page.keyboard.press("/")
        page.keyboard.type("resnet")
        expect(page.get_by_role("status")).to_have_text("0 of 1 series")
        open_series(page, "BERT speedup")
        expect(page.locator(".chart .label.warn")).to_have_text(f"advised floor {advice['threshold']}")
        expect(page.locator(".legend")).to_contain_text("synthetic-a100-2")
        assert sum(int(bar.split()[-2]) for bar in page.locator(".histogram title").all_text_contents()) == 96

        point = page.locator("#point")
        page.keyboard.press("Home")
        expect(point).to_contain_text(f"{oldest.speedup}×")
        page.keyboard.press("ArrowRight")
        expect(point).to_contain_text(second.commit)
        expect(point.locator("pre").first).to_have_text(f"hf_Bert {second.speedup}")
        expect(point.locator(".command")).to_have_text(f"logscan reproduce {second.job_id} --model hf_Bert")
        assert point.get_by_text("open its log").get_attribute("href").endswith(f"/log/{second.job_id}")

        expect(point).to_contain_text(f"{second.job_id}.log")

        page.get_by_label("Zoom in").click()
        zoomed = settled(page)
        assert 48 <= dots(page) < 60
        page.reload()
        assert settled(page) == zoomed
        expect(point).to_contain_text("Run 2 of 96")
        page.locator(".chart").click(position={"x": 900, "y": 150})
        expect(point).not_to_contain_text("Run 2 of 96")
        visit(page, zoomed[0].replace(str(second.job_id), "404"))
        expect(page.get_by_role("alert")).to_contain_text("no run of job 404")
        expect(point).to_have_text("No run is chosen.")
        expect(part(page, "Whole history")).to_contain_text(
            f"catch a drop of {advice['detectable_pct']:.1f}%"
        )


def test_it_opens_on_regressions_by_event_without_those_decided(browser, troubled):
    with opened(browser, troubled) as page:
        headings = page.get_by_role("heading", level=2).all_inner_texts()
        assert headings == [
            "Summaries",
            "Regressions that still stand",
            "The newest run looks wrong",
            "Stopped reporting",
            "Flakiest series",
            "Gaps in the data",
            "All series",
        ]
        event, newest = part(page, "Regressions").locator("li.card"), part(page, "newest run")
        assert names(event) == ["slowed", "dropped"]
        expect(event).to_contain_text("019abcdef0..020abcdef0")
        assert names(newest) == ["crashed", "fresh"]
        for left_out in ("1 muted series", "1 accepted change"):
            expect(part(page, "Regressions")).to_contain_text(left_out)
        assert names(part(page, "Flakiest series")) == ["flipper", "jumpy"]

        event.get_by_text("dropped").click()
        expect(page.locator("#point")).to_contain_text("Run 21 of 40")
        open_series(page, "traded")
        expect(part(page, "Changes")).to_contain_text("accepted: needed for accuracy")
        expect(part(page, "Changes")).to_contain_text("019abcdef0..020abcdef0")
        open_series(page, "muted")
        expect(part(page, "Whole history")).to_contain_text("known to be unreliable")


def test_gaps_are_empty_jobs_stopped_series_and_silences(browser, troubled):
    with opened(browser, troubled) as page:
        empty, silent = part(page, "Gaps").locator(".card").all()
        stopped = part(page, "Stopped reporting")
        expect(empty).to_contain_text("1 job with no results777")
        expect(empty).to_contain_text("777.log")
        expect(stopped).to_contain_text("stopped reporting after 2025-03-07")
        expect(silent).to_contain_text("no results for 5 days, 2025-03-03 to 2025-03-08")
        assert (names(stopped), names(silent)) == (["retired"], ["paused"])


def test_shards_that_take_turns_have_not_stopped():
    rows = [row for n in range(120) for row in runs(f"model_{n % 12}", [1.5], first=n, hours=1)]
    logscan.import_files(write_table("history.csv", rows))
    assert logscan.report("report.html").gaps == 0


def test_the_table_sorts_both_ways_with_blanks_last(browser, troubled):
    with opened(browser, troubled) as page:
        page.get_by_role("button", name="Noise").click()
        falling = names(page.locator("tbody"))
        page.keyboard.press("Enter")
        rising = names(page.locator("tbody"))
        assert (falling[0], falling[-1]) == ("jumpy", "flipper")
        assert rising[-2:] == ["jumpy", "flipper"]


def test_statuses_and_failures_among_numbers_are_points_too(browser, troubled):
    with opened(browser, troubled) as page:
        open_series(page, "flipper")
        assert page.locator(".histogram title").all_text_contents() == [
            "fail_accuracy: 10 runs",
            "pass: 30 runs",
        ]
        page.keyboard.press("PageUp")
        expect(page.locator("#point")).to_contain_text("Run 39 of 40fail_accuracy")
        open_series(page, "crashed")
        expect(page.locator("#point .reading")).to_have_text("fail_to_run")


def test_a_replaced_variant_keeps_its_own_command(browser, troubled):
    with opened(browser, troubled) as page:
        open_series(page, "recast")
        expect(page.locator(".command")).to_contain_text(
            "1039 --model recast --metric speedup --where dtype=amp"
        )
        page.keyboard.press("Home")
        expect(page.locator(".command")).to_contain_text(
            "1000 --model recast --metric speedup --where dtype=float16"
        )


def test_on_a_phone_every_screen_fits_and_keeps_what_matters(browser, troubled):
    with opened(browser, troubled, width=360, color_scheme="dark", has_touch=True) as page:
        series = page.locator("tbody a").evaluate_all("links => links.map(a => a.hash)")
        expect(page.locator("tr", has_text="crashed").get_by_text("fail_to_run")).to_be_visible()
        expect(page.locator("tr", has_text="slowed").get_by_text("regression")).to_be_visible()
        expect(page.locator("tr", has_text="slowed").locator(".latest")).to_be_visible()
        for address in [*series, *page.locator(".tabs a").evaluate_all("links => links.map(a => a.hash)")]:
            visit(page, address)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
            targets = page.locator("button:visible, select:visible, .tabs a, a.item, .tick")
            assert min(targets.evaluate_all("all => all.map(one => one.offsetHeight)")) >= 44, address
        open_series(page, "slowed")
        expect(page.locator(".chart .label.regression")).to_contain_text("+29.9%")


def test_odd_series_draw(cli, browser):
    odd = {
        "single": [3.0],
        "constant": [7] * 12,
        "zeros": [0] * 12,
        "signed": [-1.5, 2, 0.25, -3, 1, 0] * 3,
        "sentinel": [*noisy(2, 20), sys.float_info.max, 2],
        "huge": noisy(4e18),
        "tiny": [value * 1e-12 for value in noisy(4)],
    }
    rows = [
        row for model, values in odd.items() for row in runs(model, values, metric="latency_ms", time=None)
    ]
    cli("import", write_table("untimed.csv", rows))
    cli("report", "-o", "report.html")
    with opened(browser, "report.html") as page:
        for model, values in odd.items():
            open_series(page, model)
            expect(page.locator("#point h2")).to_have_text(f"Run {len(values)} of {len(values)}")
            assert axis_labels(page)[0].startswith("run ")
            assert float(page.locator(".reading").inner_text().split()[0].replace(",", "")) == pytest.approx(
                values[-1] * fitting_unit(median(values), "ms")[1], abs=0, rel=1e-9
            )
        for screen in ("together", "together&y=value&layout=stack", "heatmap", "sweep", "compare"):
            visit(page, f"#view={screen}")
            assert "NaN" not in str(settled(page))


def test_a_large_report_finds_each_points_own_line(browser):
    rows = [row for m in range(210) for row in runs(f"m{m:03}", [m + 1 + n / 1000 for n in range(200)])]
    logscan.import_files(write_table("history.csv", rows))
    logscan.report("report.html")
    with opened(browser, "report.html") as page:
        page.get_by_text("Show 100 more of 191").click()
        settled(page)
        page.reload()
        expect(page.locator("tbody tr")).to_have_count(120)
        assert page.locator(".pack-details").count() > 1
        for model in (0, 199, 209):
            open_series(page, f"m{model:03}")
            expect(page.locator("#point pre").first).to_contain_text(f"m{model:03},speedup,{model + 1}.199")


def test_a_given_threshold_goes_to_its_metric_and_the_others_get_the_advised_one(cli, browser):
    rows = [
        *runs("net", noisy(2)),
        *runs("net", noisy(50, 20) + noisy(60, 20, seed=1), metric="latency_ms"),
        *runs("other", noisy(2)),
    ]
    cli("import", write_table("history.csv", rows))
    cli("report", "net", "--threshold", 1.95, "--last", 35, "-o", "report.html")
    (advice,) = cli.json("threshold", "net", "--metric", "latency_ms", "--last", 35)
    with opened(browser, "report.html") as page:
        assert names(page.locator("tbody")) == ["net", "net"]
        open_series(page, "speedup")
        expect(page.locator(".chart .label.warn")).to_have_text("given floor 1.95")
        expect(page.locator("#point h2")).to_have_text("Run 35 of 35")
        open_series(page, "latency")
        expect(page.locator(".chart .label.warn")).to_have_text(f"advised ceiling {advice['threshold']}")


def test_a_rerun_appears_beside_the_point_that_it_judged(cli, browser):
    command = [sys.executable, "-c", "print('took 20.5')"]
    write(
        "logscan.toml",
        "[patterns.latency_ms]\nregex = 'took (?P<value>[0-9.]+)'\nmodel = 'net'\n"
        "unit = 'ms'\ndirection = 'lower'\n"
        f"[models.net]\ncommand = {command!r}\nmetric = 'latency_ms'\n",
    )
    rows = [
        *runs("net", [*noisy(20, 20), 30, *noisy(20, 5)], metric="latency_ms"),
        *runs("net", noisy(2, 26)),
    ]
    cli("import", write_table("history.csv", rows))
    rerun = cli.json("reproduce", 1020, "--metric", "latency_ms", "--replicates", 3)
    cli("report", "-o", "report.html")
    with opened(browser, "report.html") as page:
        open_series(page, "latency")
        expect(page.locator("#point")).not_to_contain_text("Local re-run")
        part(page, "Local re-runs").get_by_role("link").click()
        for text in ("Run 21 of 26", f"Local re-run: {rerun['verdict']}", "latency_ms 20.5", rerun["id"]):
            expect(page.locator("#point")).to_contain_text(text)
        open_series(page, "speedup")
        expect(page.locator("#screen")).not_to_contain_text("Local re-run")


def test_text_from_logs_stays_text(cli, browser):
    markup = "</script><img src=x onerror=alert(1)><!--<script>"
    model, job = f"{markup} $(id) 'q' $& ${{script}}", "--python=it's $(id)"
    rows = runs(model, noisy(2, 20) + noisy(1, 20), url="javascript:alert(1)", runner=markup, tag=markup)
    rows[-1] |= {"job_id": job, "commit": markup + "\u202e"}
    Path("logscan.toml").write_text('[models."*"]\ncommand = "true"')
    cli("import", write_table("history.csv", rows))
    cli("report", "-o", "report.html")
    source = Path("report.html").read_text()
    assert "<img" not in source and "default-src 'none'" in source
    with opened(browser, "report.html") as page:
        open_series(page, "onerror")
        expect(page.locator("h1")).to_contain_text(model)
        expect(page.locator("#point")).to_contain_text(markup + "\\u202e")
        words = shlex.split(page.locator(".command").text_content())
        assert words == ["logscan", "reproduce", "--model", model, "--metric", rows[0]["metric"], "--", job]
        page.get_by_role("button", name="Filters").click()
        for screen in ("together", "heatmap", "sweep", "compare", "overview"):
            visit(page, f"#view={screen}")
            assert page.locator("img").count() == 0
        assert all(
            href.startswith("#")
            for href in page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
        )


def test_a_store_without_results_gives_a_page_that_says_so(cli, browser):
    assert "is empty" in cli("report", "-o", "empty.html").stderr
    logscan.import_files(write("777.log", "The benchmark never started.\n"))
    logscan.report("jobs.html")
    with opened(browser, "empty.html") as page:
        expect(page.locator("#screen")).to_contain_text("No results yetThe store is empty")
    with opened(browser, "jobs.html") as page:
        expect(page.locator("#screen")).to_contain_text("no result could be read")
        expect(part(page, "Gaps")).to_contain_text("777.log")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nett"], "Nearest: net"),
        (["--metric", "speedup"], "no metric 'speedup'"),
        (["--where", "colour=red"], "knows no field"),
        (["--threshold", "nan"], "finite"),
        (["--since", "soon"], "cannot read"),
        (["-o", "missing/report.html"], "cannot write"),
    ],
)
def test_bad_input_leaves_the_old_report(cli, arguments, message):
    logscan.import_files(write_table("history.csv", runs("net", noisy(2), metric="latency_ms")))
    write("report.html", "old")
    assert message in cli("report", "-o", "report.html", *arguments, code=2).stderr
    assert Path("report.html").read_text() == "old"


def test_an_event_shows_what_a_rerun_confirmed_and_its_culprit(cli, browser, monkeypatch):
    def commit(subject):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["add", "bench.sh", "logscan.toml"], ["commit", "--allow-empty", "-qm", subject]):
            subprocess.run(["git", *identity, *words], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    def facts():
        logscan.report("report.html")
        with opened(browser, "report.html") as page:
            return part(page, "Regressions").locator("li.card").text_content()

    subprocess.run(["git", "init", "-q", "-b", "main"], check=True)
    write("logscan.toml", '[benchmark]\nrun = "sh bench.sh"\n')
    commits = []
    for n in range(15):
        write("bench.sh", f'echo "BenchmarkRead-2 100 {500 if n < 12 else 750}.$(($$ % 9)) ns/op"\n')
        if n == 12:
            culprit = commit("Read it twice")  # which CI never ran
        commits.append(commit(f"Change {n}"))
        log = write(f"{1000 + n}.log", f"BenchmarkRead-2 100 {(1000 if n < 12 else 1500) + n % 3} ns/op\n")
        logscan.import_files(log, commit=commits[-1], time=f"2025-03-{n + 1:02}")
    named = f"culprit{culprit[:10]} Read it twice"
    assert "re-run" not in facts()

    with pointed_at(FakeSlack(), monkeypatch):
        cli("watch", "--since", "2025-03-01", "--until", "2025-03-16", "--slack", "--reproduce")
    # Each of the three records is enough alone.
    store, records = Path(os.environ["LOGSCAN_STORE"]), ("state", "reruns", "bisections")
    for kept, expected in zip(records, (["confirmed", named], ["confirmed"], [named]), strict=True):
        hidden = [(store / name).rename(name) for name in records if name != kept]
        shown = facts()
        assert [text for text in ("confirmed", named) if text in shown] == expected, shown
        for folder in hidden:
            folder.rename(store / folder.name)
