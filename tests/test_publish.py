"""Comments, issues, commits and chat messages, against synthetic stand-ins and a real Gitea."""

import re
import time

import pytest
from fake_ci import pointed_at, reset, stall
from hypothesis import given
from hypothesis import strategies as st

from logscan.alerts.publish.comments import keep_comment
from logscan.alerts.publish.issues import IssueTracker
from logscan.alerts.publish.slack import MAX_LENGTH, SlackWebhook
from logscan.alerts.publish.targets import pull_request_named, repository_named
from logscan.alerts.publish.text import MAX_BODY_BYTES, Marker, marked_body, marker_in, safe_markdown
from logscan.core.errors import IncompleteError, LogscanError
from logscan.fixtures.forges import REPO, FakeGitHubForge, FakeGitLabForge, FakeSlack
from logscan.fixtures.loopback import Loopback, Response, json_response
from logscan.fixtures.server import TOKEN
from logscan.reports.view import Facts, Heading, Paragraph, Span, Table, Verbatim
from logscan.scrapers import forge as forge_module
from logscan.scrapers.http_errors import RefusedError, UnknownOutcomeError

FIRST, SECOND = [Paragraph("first")], [Paragraph("second")]
NAMES = ["@person", "@_team", "fixes #1", "GH-1", "!1", "/close", "\n/close", "<!channel> <img src=x> [a](b)"]
AWKWARD = [*map(Paragraph, NAMES), Table(["name"], [[name] for name in NAMES]), Verbatim("```\n/close")]


@pytest.fixture(params=["github", "gitlab"])
def server(request, monkeypatch):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "2")
    with pointed_at(
        {"github": FakeGitHubForge, "gitlab": FakeGitLabForge}[request.param](), monkeypatch
    ) as s:
        s.connect = repository_named(f"{request.param}:{REPO}").connect
        yield s


@pytest.fixture
def slack(monkeypatch):
    with pointed_at(FakeSlack(), monkeypatch) as server:
        yield server


def test_only_our_own_comment_is_edited_and_only_when_it_changes(server):
    for _ in range(120):
        server.add(server.comments, on=7, author="person", body=marked_body(Marker("", {}), FIRST))
    server.add(server.comments, on=7, body="> " + marked_body(Marker("", {}), FIRST))
    before = [dict(comment) for comment in server.comments]
    for blocks in (FIRST, SECOND, SECOND):
        keep_comment(server.connect(), 7, blocks)
    assert server.comments[:-1] == before
    assert server.comments[-1]["body"].endswith("second")
    assert len(server.writes) == 2


@pytest.mark.parametrize("fault", [500, 502, reset, Response(201, b"<html>")])
def test_a_write_that_took_effect_is_not_repeated(server, fault):
    server.fail_writes(fault, after_success=True, times=3)
    keep_comment(server.connect(), 7, FIRST)
    tracker = IssueTracker(server.connect())
    closed = tracker.update(tracker.open("a", "Slow", FIRST), "Slow", SECOND, close=True)
    assert (len(server.comments), len(server.issues), len(server.writes)) == (1, 1, 3)
    assert closed.state == "closed"


def test_a_5xx_that_took_no_effect_is_sent_again_once(server):
    server.fail_writes(502, times=3)
    with pytest.raises(IncompleteError, match="502"):
        keep_comment(server.connect(), 7, FIRST)
    assert (len(server.writes), server.comments) == (2, [])
    keep_comment(server.connect(), 7, FIRST)
    assert len(server.comments) == 1


def test_a_new_post_that_timed_out_is_not_sent_again(server):
    server.fail_writes(stall)
    with pytest.raises(UnknownOutcomeError, match="timed out"):
        IssueTracker(server.connect()).open("a", "Slow", FIRST)
    assert len(server.writes) == 1


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        (400, "accept the text"),
        (403, "read-only"),
        (405, "renamed"),
        (410, "Turn on"),
        (422, "accept the text"),
    ],
)
def test_a_refusal_is_explained_and_not_repeated(server, status, advice):
    server.fail_writes(json_response({"message": f"No, {TOKEN}"}, status))
    with pytest.raises(RefusedError, match=advice) as error:
        IssueTracker(server.connect()).open("a", "Slow", FIRST)
    assert (len(server.writes), TOKEN in str(error.value)) == (1, False)


def test_writes_keep_to_the_rate_limits(server, monkeypatch):
    server.fail_writes(json_response({"message": "secondary rate limit"}, 403, {"Retry-After": "1"}))
    monkeypatch.setattr(forge_module, "WRITES_AN_HOUR", 1)
    tracker = IssueTracker(server.connect())
    tracker.open("a", "Slow", FIRST)
    with pytest.raises(IncompleteError, match="writes an hour"):
        tracker.open("b", "Slow", FIRST)
    assert (len(server.issues), len(server.writes)) == (1, 2)


def test_writes_are_a_second_apart(monkeypatch):
    with FakeGitHubForge() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        arrivals, answer = [], server.answer
        server.answer = lambda request: arrivals.append(time.monotonic()) or answer(request)
        tracker = IssueTracker(repository_named(REPO).connect())
        for key in "ab":
            tracker.open(key, "Slow", FIRST)
    assert [request.method for request in server.requests[-2:]] == ["POST", "POST"]
    assert arrivals[-1] - arrivals[-2] >= 1


def test_a_write_follows_no_redirect_to_another_server(server):
    with Loopback(lambda request: Response()) as other:
        server.fail_writes(Response(307, headers={"Location": other.url}))
        with pytest.raises(RefusedError, match="another server"):
            keep_comment(server.connect(), 7, FIRST)
    assert other.requests == []


def test_an_apps_token_is_told_how_to_find_its_posts(monkeypatch, caplog):
    with pointed_at(FakeGitHubForge(), monkeypatch) as server:
        server.author = "perf-app[bot]"
        keep_comment(repository_named(REPO).connect(), 7, FIRST)
        assert "LOGSCAN_AUTHOR='perf-app[bot]'" in caplog.text
        monkeypatch.setenv("LOGSCAN_AUTHOR", "perf-app[bot]")
        keep_comment(repository_named(REPO).connect(), 7, SECOND)
    assert len(server.comments) == 1


def life_of_issues(connect, person_closes):
    tracker = IssueTracker(connect())
    first, second, third = (tracker.open(key, f"Slow {key}", FIRST, {"n": key}) for key in "abc")
    assert tracker.update(first, "Slow a", FIRST) is first
    tracker.update(first, "Slower", SECOND, {"n": 2})
    tracker.update(second, "Slow b", SECOND, close=True)
    person_closes(third.post.number)

    fresh = IssueTracker(connect())
    again = fresh.open("c", "Slow c", FIRST)
    assert fresh.update(again, "Slower", SECOND) is again
    assert [(issue.key, issue.post.title, issue.data, issue.state) for issue in fresh.issues()] == [
        ("a", "Slower", {"n": 2}, "open"),
        ("b", "Slow b", {"n": "b"}, "closed"),
        ("c", "Slow c", {"n": "c"}, "dismissed"),
    ]


def test_issues_are_found_again_without_a_store(server):
    server.add(server.issues, author="person", title="Copy", body=marked_body(Marker("a", {}), FIRST))
    server.add(server.issues, title="Another tool's", body="text")
    life_of_issues(server.connect, lambda number: server.issues[number - 1].update(state="closed"))
    assert len(server.writes) == 5


def test_pages_of_pull_requests_are_passed_over_and_no_token_is_kept_in_a_marker(monkeypatch):
    with pointed_at(FakeGitHubForge(), monkeypatch) as server:
        for _ in range(201):
            server.add(
                server.issues,
                title="Bump",
                body=marked_body(Marker("a", {}), FIRST),
                pull_request={"url": "x"},
            )
        IssueTracker(repository_named(REPO).connect()).open("a", "Slow", FIRST, {"model": TOKEN})
        (issue,) = IssueTracker(repository_named(REPO).connect()).issues()
    assert (issue.post.number, issue.data) == (202, {"model": "***"})


def test_issues_on_a_real_gitea(gitea):
    def person_closes(number):
        gitea.api("PATCH", f"/issues/{number}", {"state": "closed"}, user="person")

    gitea.api(
        "POST", "/issues", {"title": "Copy", "body": marked_body(Marker("a", {}), FIRST)}, user="person"
    )
    life_of_issues(repository_named(f"gitea:{gitea.name}").connect, person_closes)
    assert len(gitea.api("GET", "/issues?state=all")) == 4


def test_a_real_gitea_finds_no_mention_or_reference_in_names(gitea):
    def mentions():
        return len(gitea.api("GET", "/issues?mentioned_by=person"))

    gitea.api("POST", "/issues", {"title": "Bystander"})
    tracker = IssueTracker(repository_named(f"gitea:{gitea.name}").connect())
    tracker.open("a", " ".join(NAMES), AWKWARD)
    assert (mentions(), gitea.api("GET", "/issues/1/timeline") or []) == (0, [])
    # The same text as it stands does both.
    gitea.api("POST", "/issues", {"title": "Raw", "body": "@person fixes #1"})
    assert (mentions(), len(gitea.api("GET", "/issues/1/timeline"))) == (1, 1)


def test_names_and_secrets_stay_inert(slack, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "_secret*token_")
    webhook = slack.environment["LOGSCAN_SLACK_URL"]
    blocks = [*AWKWARD, Facts([("_secret*token_", Span("x", url=webhook))]), Verbatim(f"curl {webhook}")]
    SlackWebhook().send([*AWKWARD[:-1], Table(["a"], [["_secret*token_", Span("x", url=webhook), webhook]])])
    for text in (safe_markdown(blocks, 9999), slack.messages[0]):
        assert not re.search(r"secret|webhook|@\\?\w|[#!-]1|<[!i]", text)
    assert not re.search(r"(?m)^/", safe_markdown(blocks, 9999))


@given(st.lists(st.text(), max_size=6), st.integers(40, 400))
def test_a_cut_report_fits_and_closes_its_fences(lines, limit):
    text = safe_markdown([Heading("é" * 9), Verbatim("\n".join(lines).replace("`", "")), *FIRST], limit)
    assert len(text.encode()) <= limit
    assert text.count("```") % 2 == 0


def test_a_long_report_is_cut_and_keeps_its_marker(server, slack):
    blocks = [Table(["name"], [[f"模型 {n}" * 9] for n in range(3000)])]
    body = IssueTracker(server.connect()).open("a", "x" * 999, blocks).post.body
    assert (marker_in(body).key, "Cut to fit" in body, len(body.encode()) <= MAX_BODY_BYTES) == (
        "a",
        True,
        True,
    )
    SlackWebhook().send(blocks)
    assert MAX_LENGTH - 200 < len(slack.messages[0]) <= MAX_LENGTH


@pytest.mark.parametrize(
    ("fault", "error", "reason"),
    [
        (Response(410, b"channel_is_archived"), RefusedError, "channel_is_archived"),
        (json_response({"message": "no /services/T000/B000/synthetic-webhook"}, 403), RefusedError, "403"),
        (Response(503, headers={"Retry-After": "1"}), UnknownOutcomeError, "503"),
        (reset, UnknownOutcomeError, "broke off"),
    ],
)
def test_slack_is_sent_a_message_once_and_its_address_is_not_shown(slack, fault, error, reason):
    slack.fail_writes(fault)
    with pytest.raises(error, match=reason) as raised:
        SlackWebhook().send(FIRST)
    assert (len(slack.writes), "synthetic" in str(raised.value)) == (1, False)


def test_a_slack_that_cannot_be_reached_has_surely_not_got_the_message(monkeypatch):
    with pytest.raises(LogscanError, match="LOGSCAN_SLACK_URL"):
        SlackWebhook()
    monkeypatch.setenv("LOGSCAN_SLACK_URL", "http://127.0.0.1:9/services/x")
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "1")
    with pytest.raises(IncompleteError) as error:
        SlackWebhook().send(FIRST)
    assert not isinstance(error.value, UnknownOutcomeError)


def test_commits_come_with_their_pull_requests(server):
    messages = [
        "Base",
        'Revert "Fuse (#3)" (#4)',
        f"Fuse (#9)\n\nPull Request resolved: https://github.com/{REPO}/pull/5\nApproved by: x",
        "Merge pull request #6 from a/b",
        "Rebased",
        *["Pushed directly"] * 200,
    ]
    server.commits = [{"sha": f"{n:040x}", "message": message} for n, message in enumerate(messages)]
    server.commits[4]["pull"] = 7
    commits, total = server.connect().commits_between(f"{0:040x}", f"{204:040x}", limit=5)
    assert [commit.pull_request and commit.pull_request.number for commit in commits] == [4, 5, 6, 7, None]
    assert (total, commits[1].title) == (204, "Fuse (#9)")


def test_only_a_link_that_leaves_no_backlink_is_given(server):
    server.commits = [{"sha": f"{n:040x}", "message": f"Change (#{n})"} for n in range(2)]
    forge = server.connect()

    def link():
        return forge.commits_between(f"{0:040x}", f"{1:040x}", 1)[0][0].pull_request.url

    assert link() is None
    forge.url = f"https://github.com/{REPO}"  # only its pages; requests still go to the stand-in
    is_github = isinstance(server, FakeGitHubForge)
    assert link() == (f"https://redirect.github.com/{REPO}/pull/1" if is_github else None)


def test_commits_on_a_real_gitea_are_oldest_first(gitea):
    hashes = [gitea.commit(message) for message in ("Base", "One (#4)", "Two", "Three")]
    commits, total = repository_named(gitea.name, "gitea").connect().commits_between(hashes[0], hashes[3], 2)
    assert ([commit.sha for commit in commits], total) == (hashes[1:3], 3)
    assert (commits[0].pull_request.number, commits[1].pull_request) == (4, None)


@pytest.mark.parametrize(
    ("text", "service", "shown"),
    [
        ("a/b#7", "github", "a/b#7"),
        ("forgejo:a/b#7", "gitea", "a/b#7"),
        ("a/b/c!7", "gitlab", "a/b/c!7"),
        ("http://127.0.0.1:9/a/b/pull/7/files", "github", "a/b#7"),
        ("http://127.0.0.1:9/a/b/pulls/7", "gitea", "a/b#7"),
        ("http://127.0.0.1:9/a/b/c/-/merge_requests/7#note_1", "gitlab", "a/b/c!7"),
    ],
)
def test_a_pull_request_is_named_in_its_forges_way(text, service, shown):
    found = pull_request_named(text)
    assert (found.repository.service.name, str(found)) == (service, shown)


@pytest.mark.parametrize("text", ["a/b", "../b#7", "buildkite:a/b#7", "https://git.example/a/b/pull/7"])
def test_what_is_no_pull_request_is_refused(text):
    with pytest.raises(LogscanError):
        pull_request_named(text)
