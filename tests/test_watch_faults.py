"""`watch` repeats no issue and loses no alert: with stand-ins that fail, with kills, and on a real Gitea."""

import itertools
import shutil
import subprocess
import threading

import pytest
from fake_ci import pointed_at, reset
from nightly import HEALTHY, actions, day_of, store_nights, watch
from stored import write

import logscan
from logscan.alerts import watch_pass as watch_module
from logscan.fixtures.forges import REPO, FakeGitHubForge, FakeGitLabForge, FakeSlack
from logscan.fixtures.loopback import Response, json_response
from logscan.fixtures.server import TOKEN
from logscan.scrapers.client import Client

pytestmark = pytest.mark.slow

SLOW_THEN_FIXED = HEALTHY + [120] * 6 + [100] * 4


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "2")


@pytest.fixture
def github(monkeypatch):
    with pointed_at(FakeGitHubForge(), monkeypatch) as server:
        yield server


@pytest.fixture(params=["github", "gitlab"])
def forge(request, monkeypatch):
    kind = {"github": FakeGitHubForge, "gitlab": FakeGitLabForge}[request.param]
    with pointed_at(kind(), monkeypatch) as server:
        server.name = f"{request.param}:{REPO}"
        yield server


@pytest.fixture
def slack(monkeypatch):
    with pointed_at(FakeSlack(), monkeypatch) as server:
        yield server


def test_a_second_pass_and_a_fresh_store_send_nothing(forge, slack, store):
    store_nights({"a": SLOW_THEN_FIXED})
    store_nights({"a": SLOW_THEN_FIXED}, first=8, store="fresh")
    for night, options in ((20, {}), (20, {}), (25, {}), (25, {"store": "fresh"}), (29, {"store": "fresh"})):
        assert watch(night, issues=forge.name, slack=True, **options).problems == []
    assert [issue["state"] for issue in forge.issues] == ["closed"]
    (message,) = slack.messages
    assert "a: latency +" in message
    kept = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert TOKEN.encode() not in kept and slack.path.encode() not in kept


@pytest.mark.parametrize("status", [403, 410, 422, 503])
def test_a_failed_write_is_made_by_the_next_pass(forge, slack, status):
    store_nights({"a": SLOW_THEN_FIXED})
    for night, state in ((25, "open"), (29, "closed")):
        before = [dict(issue) for issue in forge.issues]
        forge.fail_writes(status, times=2 if status == 503 else 1)
        done = watch(night, issues=forge.name, slack=True)
        assert [problem.retry for problem in done.problems] == [status == 503]
        assert forge.issues == before and "closed" not in actions(done)
        assert watch(night, issues=forge.name, slack=True).problems == []
        assert [issue["state"] for issue in forge.issues] == [state]
    assert len(slack.messages) == 1


def test_a_5xx_after_a_write_that_succeeded_repeats_nothing(forge):
    store_nights({"a": SLOW_THEN_FIXED})
    forge.fail_writes(502, after_success=True, times=9)
    assert [actions(watch(night, issues=forge.name)) for night in (25, 25, 29)] == [
        ["opened"],
        ["unchanged"],
        ["closed"],
    ]
    assert len(forge.writes) == 2


@pytest.mark.parametrize("status", [403, 410, 500])
def test_a_message_that_the_webhook_turned_down_is_sent_by_the_next_pass(slack, status):
    store_nights({"a": SLOW_THEN_FIXED})
    slack.fail_writes(status)
    passes = [watch(25, issues=None, slack=True) for _ in range(3)]
    assert [(len(done.problems), len(done.announced)) for done in passes] == [(1, 0), (0, 1), (0, 0)]
    assert len(slack.messages) == 1


@pytest.mark.parametrize("arrived", [False, True])
def test_a_message_that_got_no_answer_is_sent_again(slack, arrived):
    store_nights({"a": SLOW_THEN_FIXED})
    slack.fail_writes(reset, after_success=arrived)
    passes = [watch(night, issues=None, slack=True) for night in (22, 23, 24)]
    assert [(len(done.problems), len(done.announced)) for done in passes] == [(1, 0), (0, 1), (0, 0)]
    assert len(slack.messages) == 1 + arrived


def test_a_message_is_sent_even_if_its_event_has_ended_meanwhile(slack):
    store_nights({"a": SLOW_THEN_FIXED})
    slack.fail_writes(reset, times=2)
    for night in (25, 28, 29, 29):
        watch(night, issues=None, slack=True)
    (message,) = slack.messages
    assert "a: latency" in message and "over by now" in message


def test_a_failed_message_is_sent_by_a_pass_that_has_lost_the_store(forge, slack, store):
    store_nights({"a": SLOW_THEN_FIXED})
    slack.fail_writes(reset)
    for _ in range(3):
        watch(25, issues=forge.name, slack=True)
        shutil.rmtree(store / "state")
    assert (len(forge.issues), len(slack.messages)) == (1, 1)


def test_a_new_gitlab_token_takes_over_its_predecessors_issues(monkeypatch, store):
    store_nights({"a": SLOW_THEN_FIXED})
    with pointed_at(FakeGitLabForge(), monkeypatch) as gitlab:
        gitlab.author = "project_1_bot_4ffca233"
        watch(22, issues=f"gitlab:{REPO}")
        copy = gitlab.add(gitlab.issues, **gitlab.issues[0] | {"number": 2, "author": "project_12_bot_0a"})
        gitlab.author = "project_1_bot_91b2c7de"
        shutil.rmtree(store / "state")
        assert [actions(watch(night, issues=f"gitlab:{REPO}")) for night in (25, 29)] == [
            ["updated"],
            ["closed"],
        ]
    assert [gitlab.issues[0]["state"], copy["state"], len(gitlab.issues)] == ["closed", "open", 2]


def test_the_store_finds_an_issue_that_another_account_opened(forge, monkeypatch):
    store_nights({"a": SLOW_THEN_FIXED})
    watch(22, issues=forge.name)
    forge.author = "another-account"
    monkeypatch.setenv("LOGSCAN_AUTHOR", forge.author)
    assert [actions(watch(night, issues=forge.name)) for night in (25, 29)] == [["updated"], ["closed"]]
    assert len(forge.issues) == 1


@pytest.mark.parametrize("status", [301, 404, 410])
def test_a_transferred_or_deleted_issue_is_not_opened_again(github, status):
    store_nights({"a": SLOW_THEN_FIXED})
    watch(22)
    moved = github.add(github.issues, **github.issues[0] | {"number": 2})
    moved["gone"] = json_response({"number": 31, "body": moved["body"], "user": {"login": github.author}})
    github.issues[0]["gone"] = Response(status, headers={"Location": f"/repos/{REPO}/issues/2"})
    assert [(done.events, done.problems) for done in (watch(23), watch(25))] == [([], [])] * 2
    assert len(github.writes) == 1


def test_issues_are_opened_anew_in_another_repository(github):
    store_nights({"a": SLOW_THEN_FIXED})
    watch(22)
    github.repo, github.issues = "acme/alerts", []
    assert actions(watch(23, issues="acme/alerts")) == ["opened"]


SEVEN_SLOWDOWNS = {f"m{n}": [100] * (15 + 2 * n) + [120 + 5 * n] * (25 - 2 * n) for n in range(7)}


@pytest.mark.parametrize(("status", "refused"), [(400, 6), (422, 6), (403, 1), (500, 1)])
def test_a_refused_issue_holds_up_no_other(forge, status, refused):
    store_nights(SEVEN_SLOWDOWNS)
    forge.fail_writes(status, times=refused * (2 if status == 500 else 1))
    done = watch(39, issues=forge.name, since=day_of(0))
    assert len(forge.issues) == min(7 - refused, 5)
    (problem,) = done.problems
    assert ("token" in problem.message) == (status == 403)
    assert watch(39, issues=forge.name, since=day_of(0)).problems == []
    assert len(forge.issues) == 6


def test_a_renamed_project_is_named_as_the_cause_and_ends_the_writes(forge):
    store_nights(SEVEN_SLOWDOWNS)
    forge.fail_writes(405, times=99)
    (problem,) = watch(39, issues=forge.name, since=day_of(0)).problems
    assert "renamed" in problem.message and "token" not in problem.message
    assert len(forge.writes) == 2


def test_a_pass_that_could_not_read_the_issues_leads_to_no_second_one(github, store, monkeypatch):
    store_nights({"a": SLOW_THEN_FIXED})
    watch(20)
    shutil.rmtree(store / "state")
    with monkeypatch.context() as patch:
        patch.delenv("GH_TOKEN")
        assert "token" in watch(24).problems[0].message
    assert actions(watch(25)) == ["updated"]


class Killed(BaseException):
    pass


def test_a_kill_before_or_after_any_step_loses_no_message_and_repeats_no_issue(
    github, slack, store, monkeypatch
):
    store_nights({"a": HEALTHY + [120] * 6, "b": [100] * 23 + [200] * 3})

    def mortal(step, clock, last):
        def wrapped(*args, **options):
            if next(clock) == last:
                raise Killed
            result = step(*args, **options)
            if next(clock) == last:
                raise Killed
            return result

        return wrapped

    repeated = 0
    for last in itertools.count():
        shutil.rmtree(store / "state", ignore_errors=True)
        github.issues.clear()
        slack.messages.clear()
        with monkeypatch.context() as patch:
            clock = itertools.count()
            patch.setattr(watch_module, "save_state", mortal(watch_module.save_state, clock, last))
            patch.setattr(Client, "write", mortal(Client.write, clock, last))
            try:
                watch(25, slack=True)
                break
            except Killed:
                pass
        watch(25, slack=True)
        assert len(github.issues) == 2 and len(slack.messages) in (1, 2)
        repeated += len(slack.messages) - 1
    # Only between sending the message and recording that.
    assert last >= 12 and repeated == 2


@pytest.mark.parametrize("killer", ["github", "slack"])
def test_a_real_kill_between_sending_and_recording(cli, github, slack, killer):
    store_nights({"a": SLOW_THEN_FIXED})
    words = ["watch", "--issues", REPO, "--slack", "--until", day_of(25)]
    started = threading.Event()
    server = {"github": github, "slack": slack}[killer]
    server.fail_writes(lambda _: started.wait() and process.kill(), after_success=True)
    with subprocess.Popen(["logscan", *words]) as process:
        started.set()
    assert process.returncode == -9
    cli(*words)
    assert (len(github.issues), len(slack.messages)) == (1, 2 if killer == "slack" else 1)


def test_exit_codes_and_a_fetch_that_fails(cli, github, slack):
    store_nights({"a": SLOW_THEN_FIXED})
    write("logscan.toml", f'[queries.nightly]\nrepo = "{REPO}"\nworkflow = "gone.yml"\n')
    words = "watch", "--issues", REPO, "--until", day_of(25)
    assert "error:" in cli(*words, "--query", "nightly", code=2).stderr
    assert len(github.issues) == 1  # what is stored is still reported
    slack.fail_writes(500)
    assert slack.path not in cli(*words, "--slack", code=3).stderr


def test_on_a_real_gitea(gitea, cli):
    def run(*values, **options):
        return [gitea.run(f"{'hf_Bert':34} {value:.3f}", **options) for value in values]

    def issues():
        return gitea.api("GET", "/issues?state=all&type=issues")

    query = f'service = "gitea"\nrepo = "{gitea.name}"\nworkflow = "bench.yml"\nbranch = "main"\n'
    write("logscan.toml", f"[queries.nightly]\n{query}")
    options = {"query": "nightly", "issues": f"gitea:{gitea.name}"}
    run(*[1.200, 1.204, 1.198, 1.202, 1.196] * 2)
    assert logscan.watch(**options).events == []
    gitea.commit("Touch nothing")
    gitea.finish_job("no benchmark ran")
    (culprit,) = run(1.001, message="Disable the fused kernel")
    run(1.003, 0.999)
    cli("watch", "--query", "nightly", "--issues", options["issues"])
    (issue,) = issues()
    assert issue["title"].startswith("hf_Bert: speedup -16.")
    assert all(text in issue["body"] for text in (culprit[:10], "Touch nothing", "Disable the fused kernel"))
    assert actions(logscan.watch(**options)) == ["unchanged"]
    logscan.watch(**options, store="fresh")
    assert len(issues()) == 1
    run(1.201, 1.197, 1.203)
    assert actions(logscan.watch(**options)) == ["closed"]
    assert [issue["state"] for issue in issues()] == ["closed"]
