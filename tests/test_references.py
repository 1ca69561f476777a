"""Ids and URLs, alone and in pasted text."""

import pytest
from fake_ci import ids
from hypothesis import given
from hypothesis import strategies as st

import logscan
from logscan.core.errors import LogscanError
from logscan.scrapers.references import job_from_reference, jobs_in_text
from logscan.scrapers.services.job_urls import job_at
from logscan.scrapers.services.pytorch import LOG_BUCKET

BUCKET = LOG_BUCKET.default_url
UUID = "0190046e-e199-453b-a302-a21a4d649d31"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 123 ", ("github", "pytorch/pytorch", "123")),
        (f"{BUCKET}/log/123?X-Amz-Signature=secret", ("github", "pytorch/pytorch", "123")),
        (f"{BUCKET}/log/pytorch/executorch/123", ("github", "pytorch/executorch", "123")),
        ("http://127.0.0.1:9/log/123", ("github", "pytorch/pytorch", "123")),
        ("https://github.com/a/b/actions/runs/9/job/123?pr=4#step:5:6", ("github", "a/b", "123")),
        ("https://api.github.com/repos/a/b/actions/jobs/123/logs", ("github", "a/b", "123")),
        ("https://gitlab.com/a/b/c/-/jobs/123/raw", ("gitlab", "a/b/c", "123")),
        (f"https://buildkite.com/a/b/builds/9/steps/canvas?jid={UUID}", ("buildkite", "a/b", UUID)),
        (
            f"https://buildkite.com/organizations/a/pipelines/b/builds/9/jobs/{UUID}/download",
            ("buildkite", "a/b", UUID),
        ),
        (
            f"https://api.buildkite.com/v2/organizations/a/pipelines/b/builds/9/jobs/{UUID}/log.txt",
            ("buildkite", "a/b", UUID),
        ),
        ("https://github.com/a/b/pull/7/checks?sha=0f&check_run_id=123#step:4:5", ("github", "a/b", "123")),
        ("https://github.com/a/b/commit/0f1e2d3c/checks/123/logs", ("github", "a/b", "123")),
        ("https://gitea.com/api/v1/repos/a/b/actions/jobs/123/logs", ("gitea", "a/b", "123")),
    ],
)
def test_a_reference_names_its_job(text, expected):
    job = job_from_reference(text)
    assert (job.service, job.repo, job.job_id) == expected
    assert "secret" not in job.url
    assert job_at(job.url) == expected


def test_a_table_reads_the_same_addresses(tmp_path):
    urls = [
        f"https://buildkite.com/organizations/a/pipelines/b/builds/9/jobs/{UUID}/download",
        "https://github.com/c/d/pull/7/checks?check_run_id=123",
    ]
    (tmp_path / "t.csv").write_text(
        "model,time,latency_ms,url\n" + "".join(f"m,2024-01-01,1,{u}\n" for u in urls)
    )
    assert logscan.parse("t.csv").select("repo", "job_id").rows() == [("a/b", UUID), ("c/d", "123")]


def test_a_gitlab_under_a_path_keeps_it_out_of_the_project(monkeypatch):
    monkeypatch.setenv("LOGSCAN_GITLAB_URL", "https://git.example/tools/gitlab/")
    assert job_from_reference("https://git.example/tools/gitlab/a/b/-/jobs/5").repo == "a/b"


def test_flags_place_an_id_but_not_a_url():
    assert job_from_reference("5", "a/b").repo == "a/b"
    assert job_from_reference("5", "a/b", "gitlab").service == "gitlab"
    assert job_from_reference(f"{BUCKET}/log/5", "a/b", "gitlab").repo == "pytorch/pytorch"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("job.log", "logscan import"),
        ("file:///job.log", "not a job id"),
        ("https://github.com/a/b/actions/runs/9/jobs/123", "without the job's id"),
        ("https://github.com/a/b/actions/runs/9", "not one job's page"),
        ("https://git.example/a/b/actions/runs/9/job/123", "GITHUB_API_URL"),
        ("https://git.example/a/b/-/jobs/123", "LOGSCAN_GITLAB_URL"),
        (f"{BUCKET}/log/../../123", "not a repository"),
    ],
)
def test_what_is_no_job_is_explained(text, advice):
    with pytest.raises(LogscanError, match=advice):
        job_from_reference(text)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# the two slow ones, 2023\r\n11101705328\r\n\r\n11101331469  # again\r\n11101705328",
        "11101705328, 11101331469",
        "job_id,note\n11101705328,slow run\tmore\n11101331469,a | b",
        'note,job_id\n"a, b #c\n12345678,",11101705328\nsee #note 5" disk,11101331469',
        "note\tjob id\n\t11101705328\na,b\t11101331469",
        "011101705328\n11101705328\n11101331469",
        "job_id,value\n11101705328.0,1.2\n11101331469.0,1.2",
        f"{BUCKET}/log/11101705328 2023-02-03T23:05:19.5738026Z hf_Bert 1.2\nSee {BUCKET}/log/11101331469.",
        f"| log | batch |\n|---|---|\n| [log]({BUCKET}/log/11101705328) | 16 |\n| `11101331469` | 16 |",
        "time,job_id,value\n1675465519,11101705328,1.2\n1675464858,11101331469,1.2",
        "11101705328.log:2023-02-03T23:05:19.5738026Z hf_Bert 1.2\nlogs/11101331469:2023-02-03 hf_Bert 1.2",
    ],
)
def test_jobs_are_found_in_lists_and_tables(text):
    assert ids(jobs_in_text(text)) == ["11101705328", "11101331469"]


def test_times_values_and_hashes_are_not_ids():
    with pytest.raises(LogscanError, match="names no job"):
        jobs_in_text("2023-02-03T23:05:19.573802600Z hf_Bert 1.21220000001 16 12345678abc")


def test_the_published_table_names_96_jobs(samples):
    table = samples / "logs/series/hf_Bert_smoke_with_urls_2023-02.txt"
    assert len(jobs_in_text(table.read_text())) == 96


@given(
    st.lists(
        st.sampled_from(["http://", "[", "]", "@", ":", "/log/", "12345678", "\n", "#", "|"]) | st.text()
    )
)
def test_any_text_gives_jobs_or_an_explanation(parts):
    try:
        assert all(job.job_id and job.url for job in jobs_in_text("".join(parts)))
    except LogscanError as error:
        assert "job" in str(error)
