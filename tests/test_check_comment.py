"""`check --comment`, through the real command."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_ci import pointed_at

import logscan
from logscan.alerts.publish import comments
from logscan.alerts.publish.targets import (
    JobAttempt,
    pull_request_named,
    pull_request_of_job,
    repository_named,
)
from logscan.commands.comments import post_comment, with_comment_value
from logscan.fixtures.forges import REPO, FakeGitHubForge, FakeGitLabForge
from logscan.fixtures.smoke_logs import SmokeJob, published_jobs, smoke_log
from logscan.reports.view import Paragraph


@pytest.fixture
def history():
    """A stored history, with usual.log and slow.log to check against it."""
    Path("logs").mkdir()
    for job in published_jobs()[:30]:
        Path(f"logs/{job.job_id}.log").write_bytes(smoke_log(job))
    logscan.import_files("logs")
    for name, value in (("usual", 1.21), ("slow", 0.6)):
        Path(f"{name}.log").write_bytes(
            smoke_log(SmokeJob(3 * 10**10, "2024-01-01T00:00:00.0000000Z", value))
        )


@pytest.fixture
def workflow(monkeypatch):
    """A pull request's job on GitHub."""
    Path("event.json").write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": "abc1234"}}}))
    variables = {"REPOSITORY": REPO, "EVENT_PATH": "event.json", "STEP_SUMMARY": "summary.md", "JOB": "bench"}
    for name, value in variables.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    with pointed_at(FakeGitHubForge(), monkeypatch) as server:
        yield server


def test_two_checks_leave_one_comment_on_a_real_gitea(gitea, history, cli):
    number = gitea.pull_request()
    gitea.api("POST", f"/issues/{number}/comments", {"body": "Looks good"}, user="person")
    cli("check", "slow.log", "--comment", f"gitea:{gitea.name}#{number}", code=1)
    assert "regress" in gitea.api("GET", f"/issues/{number}/comments")[1]["body"]
    # As in Gitea's own workflows, which set GitHub's variables.
    variables = {
        "LOGSCAN_GITEA_URL": "",
        "GITEA_TOKEN": "",
        "GITHUB_API_URL": f"{gitea.server.url}/api/v1",
        "GITHUB_TOKEN": gitea.server.tokens["bot"],
        "GITHUB_REPOSITORY": gitea.name,
        "GITHUB_REF": f"refs/pull/{number}/head",
    }
    cli("check", "usual.log", "--comment", env=variables)
    theirs, ours = gitea.api("GET", f"/issues/{number}/comments")
    assert (theirs["body"], "regress" in ours["body"]) == ("Looks good", False)


def test_a_workflow_finds_its_pull_request_and_each_key_has_a_comment(workflow, history, cli):
    cli("check", "usual.log")
    assert workflow.requests == []
    cli("check", "--comment", "slow.log", code=1)
    cli("check", "usual.log", "--comment", "--comment-key", "arm")
    assert [(comment["on"], "regress" in comment["body"]) for comment in workflow.comments] == [
        (7, True),
        (7, False),
    ]
    assert workflow.comments[0]["body"].endswith("From logscan check in bench at abc1234")


def test_a_passing_matrix_job_leaves_a_failing_ones_comment(workflow, history, cli):
    cli("check", "slow.log", "--comment", env={"GITHUB_RUN_ID": "5"}, code=1)
    cli("check", "usual.log", "--comment", env={"GITHUB_RUN_ID": "5"})
    assert ["regress" in comment["body"] for comment in workflow.comments] == [True, False]


@pytest.fixture(params=["github", "gitlab", "gitea"])
def comment_as(request, monkeypatch):
    """Posts as a job of that forge's CI would. Returns the text of all the comments."""
    monkeypatch.setattr(comments, "SECONDS_TO_SETTLE", 0)

    def post(text, run, attempt=1):
        on_gitlab = request.param == "gitlab"
        monkeypatch.setenv("CI_PIPELINE_ID" if on_gitlab else "GITHUB_RUN_ID", str(run))
        monkeypatch.setenv("CI_JOB_ID" if on_gitlab else "GITHUB_RUN_ATTEMPT", str(attempt))
        assert post_comment(target, [Paragraph(text)], None, failed="fails" in text) is None
        with target.repository.connect() as forge:
            return [comment.body.split("\n")[2] for comment in forge.comments(target.number)]

    if request.param == "gitea":
        gitea = request.getfixturevalue("gitea")
        target = pull_request_named(f"gitea:{gitea.name}#{gitea.pull_request()}")
        yield post
    else:
        with pointed_at({"github": FakeGitHubForge, "gitlab": FakeGitLabForge}[request.param](), monkeypatch):
            target = pull_request_named(f"{request.param}:{REPO}#7")
            yield post


def test_a_matrix_keeps_its_failures_until_the_next_run(comment_as):
    for text in ("a fails", "b passes", "c fails"):
        comment_as(text, run=5)
    assert comment_as("d passes", run=5) == ["a fails", "d passes", "c fails"]
    assert comment_as("b passes", run=5, attempt=2) == ["a fails", "b passes", "c fails"]
    for name in "abcd":
        shown = comment_as(f"{name} passes now", run=6)
    assert len(shown) == 3 and all(text.endswith("passes now") for text in shown)


def test_a_lone_job_keeps_one_comment_through_reruns_and_pushes(comment_as):
    assert comment_as("fails", run=5) == ["fails"]
    assert comment_as("passes", run=5, attempt=2) == ["passes"]
    assert comment_as("fails again", run=7) == ["fails again"]
    assert comment_as("passes, late", run=6) == ["fails again"]


def test_a_failure_survives_a_pass_that_edits_the_same_comment_at_once(workflow, monkeypatch):
    def post(text, run):
        with repository_named(REPO).connect() as forge:
            comments.keep_comment(forge, 7, [Paragraph(text)], job=JobAttempt(run), failed=text == "fails")

    def answer(request):
        if request.method == "PATCH" and "passes" in request.json["body"]:
            pass_has_chosen.set()
            assert failure_is_written.wait(60)
        return usual_answer(request)

    def let_the_pass_land(seconds):
        if seconds == comments.SECONDS_TO_SETTLE:
            failure_is_written.set()
            passing.result()

    post("old", "5")
    pass_has_chosen, failure_is_written = threading.Event(), threading.Event()
    usual_answer, workflow.answer = workflow.answer, answer
    monkeypatch.setattr(comments.time, "sleep", let_the_pass_land)
    with ThreadPoolExecutor(1) as pool:
        passing = pool.submit(post, "passes", "6")
        assert pass_has_chosen.wait(60)
        post("fails", "6")
    assert [comment["body"].split("\n")[2] for comment in workflow.comments] == ["passes", "fails"]


def test_a_failed_post_falls_back_to_the_summary_and_keeps_the_verdict(workflow, history, cli):
    workflow.fail_writes(403, times=2)
    for name, code in (("usual.log", 0), ("slow.log", 1)):
        done = cli("check", name, "--comment", "--format", "json", code=code)
        assert json.loads(done.stdout)
        assert "read-only" in done.stderr and "step summary instead" in done.stderr
    assert "regress" in Path("summary.md").read_text()
    assert "instead of in a comment" in Path("summary.md").read_text()


def test_a_gitlab_pipeline_finds_its_server_and_merge_request(history, cli, monkeypatch):
    with pointed_at(FakeGitLabForge(), monkeypatch) as server:
        variables = {
            "LOGSCAN_GITLAB_URL": server.url,
            "CI_MERGE_REQUEST_IID": "3",
            "CI_MERGE_REQUEST_PROJECT_PATH": REPO,
            "CI_PROJECT_PATH": "someone/fork",
        }
        cli("check", "slow.log", "--comment", env=variables, code=1)
        assert [comment["on"] for comment in server.comments] == [3]
        for name, value in (
            variables | {"LOGSCAN_GITLAB_URL": "", "CI_API_V4_URL": f"{server.url}/api/v4"}
        ).items():
            monkeypatch.setenv(name, value)
        assert pull_request_of_job().repository.connect().client.endpoint.url == f"{server.url}/api/v4"


@pytest.mark.parametrize(
    ("event", "number"),
    [
        ({"issue": {"number": 4, "pull_request": {"url": "x"}}}, 4),
        ({"issue": {"number": 4}}, None),
        (
            {
                "repository": {"id": 1},
                "workflow_run": {"pull_requests": [{"number": 5, "base": {"repo": {"id": 1}}}]},
            },
            5,
        ),
        (
            {
                "repository": {"id": 1},
                "workflow_run": {"pull_requests": [{"number": 5, "base": {"repo": {"id": 2}}}]},
            },
            None,
        ),
        ({"ref": "refs/heads/main"}, None),
        ([], None),
    ],
)
def test_other_events_name_their_pull_request_or_none(workflow, event, number):
    Path("event.json").write_text(json.dumps(event))
    found = pull_request_of_job()
    assert (found and found.number) == number


@pytest.mark.parametrize(
    ("following", "is_its_value"),
    [
        ("a/b#7", True),
        ("a/b#", True),
        ("", True),
        ("run.log", False),
        ("-", False),
        ("https://h/a/b/pull/7/checks?check_run_id=1", False),
    ],
)
def test_the_word_after_the_flag_is_its_value_only_if_it_names_a_pull_request(following, is_its_value):
    assert with_comment_value(["--comment", following])[0] == ("--comment" if is_its_value else "--comment=")
