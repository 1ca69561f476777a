"""What `watch` opens an issue for, and when it closes one. The histories are synthetic."""

import json
import re
import shlex
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from fake_ci import pointed_at
from nightly import FIRST_NIGHT, HEALTHY, actions, commit_of, day_of, replay, store_nights, watch
from stored import write
from trend_shapes import store_points

import logscan
from logscan.alerts.findings import SeriesFinding
from logscan.alerts.publish.text import marker_in
from logscan.core.errors import LogscanError
from logscan.fixtures.forges import REPO, FakeGitHubForge

SLOW = HEALTHY + [120] * 6


@pytest.fixture(autouse=True)
def forge(monkeypatch):
    with pointed_at(FakeGitHubForge(), monkeypatch) as server:
        yield server


def test_a_slowdown_has_one_issue_from_its_first_run_to_its_recovery(forge):
    store_nights({"a": SLOW + [100] * 6, "b": [100] * 32})
    forge.commits = [{"sha": commit_of(n), "message": f"Change {n} (#{n})"} for n in range(32)]
    assert replay(range(18, 21)) == [(20, "opened")]
    assert "1 run so far" in forge.issues[0]["body"]
    assert replay(range(21, 26)) == []
    (issue,) = forge.issues
    assert re.fullmatch(r"a: latency \+(19|20)\.\d%", issue["title"])
    commits = f"{commit_of(19)[:10]}..{commit_of(20)[:10]}"
    for text in ("a lasting change, seen in 6 runs", commits, "Change 20", "#\u200b20", "^"):
        assert text in issue["body"]
    assert "/pull/" not in issue["body"]  # a link would leave a backlink on each pull request
    assert replay(range(26, 32)) == [(28, "closed")]
    assert issue["state"] == "closed" and "back at the earlier level" in issue["body"]


def test_a_spike_closes_itself_and_a_series_that_flaps_opens_no_more(forge):
    store_nights({"a": [*HEALTHY, 130, 100, 130, 100, 100, 130, 100]})
    assert replay(range(20, 27)) == [(20, "opened"), (21, "closed")]
    assert "spike" in forge.issues[0]["body"]
    assert actions(watch(22)) == ["minor"]


def test_a_slowdown_that_was_taken_for_a_spike_is_reported_once_it_lasts():
    store_nights({"a": HEALTHY + [130, 100] + [130] * 6})
    assert replay(range(20, 28)) == [(20, "opened"), (21, "closed"), (25, "opened")]


def test_a_collapse_just_after_an_issue_closed_does_not_wait():
    store_nights({"a": [*HEALTHY, 140, 100, 250]})
    assert replay(range(20, 23)) == [(20, "opened"), (21, "closed"), (22, "opened")]


def store_with_work(latencies, tokens):
    times = [FIRST_NIGHT + timedelta(days=night) for night in range(len(tokens))]
    work = [json.dumps({"output_tokens": n}) for n in tokens]
    store_points("a", list(map(float, latencies)), "latency_ms", time=times, work=work)


def test_an_alert_is_stored_as_37a23c9_stored_it_so_that_open_issues_still_match():
    store_nights({"a": SLOW, "b": HEALTHY + ["OOM"] * 6})
    ranges = [1710903600.0, 1710990000.0] * 2
    stored = [
        ["70bb07a8d2", "failure", True, "1020", *ranges, 1.0, 0.0],
        ["988d9fe418", "regression", True, "1020", *ranges, 100.0116, 120.096],
    ]
    (event,) = watch(23).events
    assert (event.key, event.alert.to_json()["findings"]) == ("46a056e3e5", stored)
    assert [SeriesFinding.from_json(row).verdict for row in stored] == ["failing", "regression"]


def test_a_move_that_the_workload_explains_is_named_and_opens_no_issue(cli):
    store_with_work(HEALTHY + [108] * 6, [1000] * 20 + [1080] * 6)
    for night in (20, 21, 22, 25):
        (event,) = watch(night).events
        assert (event.action, event.series[0].outcome) == ("minor", "switched")
    shown = cli("watch", "--until", day_of(25)).stdout
    assert "The workload changed" in shown and "output_tokens: 1,000 → 1,080" in shown


def test_far_less_work_has_one_issue_until_the_work_is_back(forge):
    store_with_work(HEALTHY + [50] * 5 + [100] * 3, [1000] * 20 + [400] * 5 + [1000] * 3)
    assert replay(range(20, 28)) == [(20, "opened"), (27, "closed")]
    assert "far less work" in forge.issues[0]["title"]


def test_a_second_step_is_a_second_issue():
    store_nights({"a": SLOW + [120] * 6 + [150] * 4})
    assert replay([25, *range(31, 36)]) == [(25, "opened"), (32, "opened")]


def test_a_shift_of_the_estimated_commit_edits_the_issue(forge):
    store_nights({"a": HEALTHY + [108] * 3 + [120] * 8})
    assert replay([22]) == [(22, "opened")]
    write("logscan.toml", '[[excluded]]\njob = "1020"\nreason = "a broken runner"\n')
    assert actions(watch(22)) == ["updated"]
    assert f"..{commit_of(21)[:10]}" in forge.issues[0]["body"]


def test_series_that_show_one_cause_on_different_nights_share_its_issue(forge):
    sparse = [level if night % 3 == 1 else None for night, level in enumerate(SLOW + [120] * 4)]
    store_nights({"a": SLOW + [120] * 4, "sparse": sparse})
    assert replay(range(20, 30)) == [(20, "opened")]
    assert "also 1 other model" in forge.issues[0]["title"]


def test_a_collapse_is_not_put_under_a_small_issue_whose_range_it_overlaps():
    store_nights({"small": HEALTHY + [110] * 3, "large": [*HEALTHY, None, 250, 250]})
    assert replay(range(20, 23)) == [(20, "opened"), (21, "opened")]


def test_one_of_a_models_many_series_must_last_to_raise_an_issue():
    others = {("a", size): [100] * 26 for size in range(2, 10)}
    store_nights({("a", 1): SLOW} | others)
    assert actions(watch(20)) == ["minor"]
    assert replay(range(21, 24)) == [(22, "opened")]


@pytest.mark.parametrize("lost", [False, True])
def test_what_a_person_closed_stays_closed(forge, store, lost):
    store_nights({"a": SLOW + [100] * 8 + [120] * 3})
    watch(20)
    forge.issues[0]["state"] = "closed"
    if lost:
        shutil.rmtree(store / "state")
    assert [watch(night).events for night in (21, 25, 33)] == [[], [], []]
    assert len(forge.writes) == 1
    assert replay([36]) == [(36, "opened")]  # the same again, after a recovery, is news


def test_a_store_that_begins_after_the_slowdown_keeps_its_issue_and_can_close_it(forge):
    store_nights({"a": SLOW + [100] * 3})
    store_nights({"a": SLOW + [100] * 3}, first=23, store="fresh")
    watch(22)
    assert [actions(watch(night, store="fresh")) for night in (25, 28)] == [["unchanged"], ["closed"]]
    assert "job 1020" in forge.issues[0]["body"]


def test_what_a_person_reopened_is_left_open(forge):
    store_nights({"a": SLOW + [100] * 4})
    assert replay([25, 28]) == [(25, "opened"), (28, "closed")]
    forge.issues[0]["state"] = "open"
    assert watch(29).events == [] and len(forge.writes) == 2


def test_the_issues_own_snippet_accepts_the_change(forge):
    store_nights({"a": SLOW, "skipped that night": [*HEALTHY, None] + [115] * 5})
    watch(25)
    snippet = re.search(r"\[\[accepted\]\].*?(?=```)", forge.issues[0]["body"], re.DOTALL)[0]
    write("logscan.toml", snippet.replace("...", "safer kernels"))
    assert actions(watch(25)) == ["closed"]
    assert "safer kernels" in forge.issues[0]["body"]
    assert watch(25).events == []


def test_a_new_failure_is_reported_and_is_no_silence(forge):
    store_nights({"a": HEALTHY + ["OOM"] * 6 + [100] * 3, "b": [100] * 29})
    assert replay(range(20, 29)) == [(20, "opened"), (28, "closed")]
    assert forge.issues[0]["title"] == "a: fails (OOM)"


def test_a_failure_that_comes_and_goes_keeps_its_one_issue():
    store_nights({"a": HEALTHY + ["OOM"] * 4 + [100, "OOM", "OOM", 100, 100, 100, "OOM", "OOM", 100, "OOM"]})
    assert replay(range(23, 34)) == [(23, "opened")]


def test_a_series_gone_silent_is_reported_until_it_returns(forge):
    store_nights({"a": HEALTHY + [None] * 5 + [100], "b": [100] * 26})
    assert replay(range(20, 26)) == [(22, "opened"), (25, "closed")]
    assert forge.issues[0]["title"] == "a: 1 series stopped reporting"


@pytest.mark.parametrize("nights", [range(20, 40), [30, 70], [200, 201]])
def test_when_all_of_ci_stops_one_issue_says_so(forge, store, nights):
    weekly = [100 if night % 7 == 0 else None for night in range(20)]
    store_nights({"a": HEALTHY, "b": HEALTHY, "weekly": weekly, "dropped": HEALTHY[:2]})
    assert replay(nights) == [(max(nights[0], 23), "opened")]
    shutil.rmtree(store / "state")
    watch(nights[-1] + 1)
    assert [(issue["title"], issue["state"]) for issue in forge.issues] == [
        ("All benchmarks stopped reporting", "open")
    ]


def test_an_outage_closes_when_ci_is_back_and_a_second_one_is_news(forge):
    store_nights({name: HEALTHY + [None] * 6 + [100] * 10 for name in "ab"})
    assert replay(range(22, 42)) == [(23, "opened"), (26, "closed"), (39, "opened")]


def test_a_dismissed_silence_does_not_hide_an_outage_and_a_dismissed_outage_stays_so(forge):
    store_nights({"a": HEALTHY, "b": [100] * 23})
    for night in (22, 27):
        assert replay([night]) == [(night, "opened")]
        forge.issues[-1]["state"] = "closed"
    assert replay([28, 60]) == []


def test_a_weekly_benchmark_is_not_late_between_its_runs():
    store_nights({"a": [100 if night % 7 == 0 else None for night in range(71)]})
    assert replay([76, 85, 92]) == [(92, "opened")]


def test_nothing_is_opened_for_what_is_old_better_undone_muted_small_or_in_a_pull_request():
    steady = [100] * 45
    levels = {"old": SLOW + [120] * 19, "better": steady[:40] + [80] * 5, "fine": steady}
    levels |= {"undone": steady[:32] + [120] * 6 + [100] * 7, "muted": steady[:40] + [120] * 5}
    store_nights(levels | {"small": steady[:40] + [104] * 5})
    store_nights({"fine": [200] * 45}, first=40, branch="pull-request:try", hours=5)
    write("logscan.toml", '[[muted]]\nmodel = "muted"\nreason = "noisy"\n')
    assert watch(44, min_change=5).events == []
    assert [event.series[0].series.model for event in watch(44, since=day_of(0)).events] == ["old", "small"]


def test_a_first_pass_opens_five_issues_and_lists_the_rest_for_good(forge, store):
    store_nights({f"m{n}": [100] * (15 + 2 * n) + [120 + 5 * n] * (25 - 2 * n) for n in range(8)})
    assert actions(watch(39, since=day_of(0))) == ["opened"] * 5 + ["listed"] * 3
    assert all(f"m{n}: latency" in forge.issues[0]["body"] for n in range(3))
    for _ in range(2):
        assert actions(watch(39, since=day_of(0))) == ["unchanged"] * 5
        shutil.rmtree(store / "state")


def test_a_later_pass_leaves_what_is_beyond_five_to_the_next():
    store_nights({f"m{n}": [100] * (15 + 2 * n) + [120 + 5 * n] * (25 - 2 * n) for n in range(8)})
    assert replay([15]) == [(15, "opened")]
    assert [actions(watch(39, since=day_of(0))).count("opened") for _ in range(3)] == [5, 2, 0]


def test_an_event_too_large_for_an_issues_data_is_known_without_the_store(forge, store):
    store_nights({(f"m{n % 7}", n + 1): SLOW[10:] for n in range(150)})
    assert replay([15]) == [(15, "opened")]
    assert len(marker_in(forge.issues[0]["body"]).data["alert"]["findings"]) < 150
    shutil.rmtree(store / "state")
    (event,) = watch(15).events
    assert (len(event.series), len(forge.issues)) == (150, 1)


def test_runs_that_state_no_time_or_commit_are_watched():
    def add(first, values):
        for n, value in enumerate(values, first):
            write(f"{n}.log", f"cuda eval  toy  {value + n / 1e4:.4f}x\n")
        logscan.import_files(*(f"{n}.log" for n in range(first, first + len(values))))
        return actions(logscan.watch(issues=REPO))

    assert add(0, [1.5, 1.51] * 8 + [1.2]) == ["opened"]
    assert add(17, [1.2] * 4) == ["updated"]
    assert add(21, [1.5] * 3) == ["closed"]


def test_the_digest_and_a_dry_run_send_and_record_nothing(cli, forge, store):
    store_nights({"@team #1": SLOW})
    until = "--until", day_of(25)
    assert "1 new event in 1 series" in cli("watch", *until).stdout
    text = cli("watch", *until, "--issues", REPO, "--slack", "--dry-run").stdout
    assert "The issue that would be opened" in text and "logscan: 1 new event" in text
    assert forge.writes == [] and not (store / "state").exists()
    watch(25)
    assert not re.search("@team|#1", forge.issues[0]["title"] + forge.issues[0]["body"].split("```")[0])
    assert "Nothing was judged: no run since" in cli("watch").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "is empty"),
        ({"slack": True}, "LOGSCAN_SLACK_URL"),
        ({"query": "nope"}, "nope"),
        ({"since": "soon"}, "as a time"),
        ({"time_limit": 0}, "--time-limit"),
        ({"like_ci": True}, "--reproduce"),
    ],
)
def test_bad_input_is_named(options, message, monkeypatch):
    monkeypatch.delenv("LOGSCAN_SLACK_URL", raising=False)
    with pytest.raises(LogscanError, match=message):
        logscan.watch(**options)


@pytest.mark.parametrize("now", [1.2, 1.5])
def test_a_rerun_with_no_baseline_neither_confirms_nor_blames_ci(cli, forge, now):
    verdict = "not-comparable"
    write("bench.sh", f'echo >> runs; echo "cpu  eval  toy  {now}0$(wc -l < runs)x"')
    write("logscan.toml", '[models.toy]\ncommand = "sh bench.sh"\nmetric = "speedup"\n')
    for n, value in enumerate([1.5, 1.51] * 8 + [1.2] * 4):
        write(f"{n:02}.log", f"cpu  eval  toy  {value + n / 1e4:.4f}x\n")
    logscan.import_files(*sorted(Path().glob("*.log")))
    (event,) = cli.json("watch", "--issues", REPO, "--reproduce")["events"]
    body, runs = forge.issues[0]["body"], Path("runs").read_text()
    assert event["rerun_verdict"] == verdict and f"**re-run:** {verdict}" in body
    assert actions(logscan.watch(issues=REPO, reproduce=True)) == ["unchanged"]
    assert Path("runs").read_text() == runs
    assert "logscan bisect " in body
    assert "toy" in cli(*shlex.split(re.search("logscan (reproduce .*)", body)[1]), "--plan").stdout


def test_a_rerun_compares_the_commits_where_the_clone_has_them(forge):
    def commit(speedup):
        write("bench.sh", f'echo >> runs; echo "cpu  eval  toy  {speedup}0$(wc -l < runs)x"')
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "bench.sh"], ["commit", "-qm", "Change"]):
            subprocess.run([*git, *words], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    good, bad, _ = commit(3.0), commit(2.4), commit(9.0)  # this machine is unlike CI's
    write("logscan.toml", '[models.toy]\ncommand = "sh bench.sh"\nmetric = "speedup"\n')
    for sha, first, values in ((good, 0, [1.5, 1.51] * 6), (bad, 12, [1.2] * 3)):
        logs = [
            write(f"{n}.log", f"cpu  eval  toy  {v + n / 1e4:.4f}x\n") for n, v in enumerate(values, first)
        ]
        logscan.import_files(*logs, commit=sha)
    (event,) = logscan.watch(issues=REPO, reproduce=True).events
    assert event.rerun_verdict == "confirmed"
    assert f"Ran {good[:10]} against {bad[:10]}" in forge.issues[0]["body"]
