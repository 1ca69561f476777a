"""The store's branch: jobs that save together, jobs that die, and servers that refuse."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import mkdtemp

import pytest

from logscan.store import branch as branch_module
from logscan.store.branch import GitError, Remote, StoreBranch


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr(branch_module, "_PAUSES_S", (0, 0))
    subprocess.run(["git", "init", "-q", "--bare", "server.git"], check=True)
    return (tmp_path / "server.git").as_uri()


class Job:
    def __init__(self, url, token=None, name="logscan-store"):
        folder = Path(mkdtemp(dir="."))
        self.store, self.branch = folder / "store", StoreBranch(Remote(url, folder / "git", token), name)
        self.branch.restore(self.store)

    def write(self, files):
        for name, text in files.items():
            (self.store / name).parent.mkdir(parents=True, exist_ok=True)
            (self.store / name).write_text(text)
        return self

    def save(self):
        self.branch.save(self.store, "Add results")


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def cloned(url, name="logscan-store"):
    folder = mkdtemp(dir=".")
    subprocess.run(["git", "clone", "-q", "--depth", "1", "--branch", name, url, folder], check=True)
    return files_in(folder)


def refs(url):
    return subprocess.check_output(["git", "ls-remote", "--refs", url], text=True).split()[1::2]


def refuse(prefix, words):
    hook = Path("server.git/hooks/pre-receive")
    hook.write_text(f"#!/bin/sh\nif grep -q ' {prefix}'; then echo '{words}'; exit 1; fi\n")
    hook.chmod(0o755)
    return hook


def test_what_a_reader_derives_stays_off_the_branch_and_the_listing_cache_is_kept(url):
    kept = {"archive/ab/a.gz": "a", "state/watch.json": "{}", "cache/0f/runs.json.gz": "runs"}
    derived = ["tables/manifest.json", "cache/formats.json", "cache/tables/x", "drafts/reserve", "lock"]
    Job(url).write(kept | dict.fromkeys(derived, "")).save()
    assert cloned(url) == files_in(Job(url).store) == kept
    assert refs(url) == ["refs/heads/logscan-store"]


def test_a_job_saves_only_its_own_changes_and_removals(url):
    Job(url).write({"state/watch.json": "old", "archive/old": "", "archive/kept": ""}).save()
    first, second, idle = Job(url), Job(url), Job(url)
    (first.store / "archive/old").unlink()
    first.write({"state/watch.json": "new"}).save()
    second.write({"archive/second": ""}).save()
    idle.save()
    assert cloned(url) == {"state/watch.json": "new", "archive/kept": "", "archive/second": ""}
    count = ["git", "-C", "server.git", "rev-list", "--count", "logscan-store"]
    assert subprocess.check_output(count, text=True) == "3\n"


def test_branches_whose_names_begin_alike_stay_apart(url):
    Job(url, name="store-gpu").write({"gpu": ""}).save()
    Job(url, name="store").write({"cpu": ""}).save()
    assert (cloned(url, "store"), cloned(url, "store-gpu")) == ({"cpu": ""}, {"gpu": ""})


def test_a_refused_branch_is_named_with_the_servers_words_and_loses_nothing(url):
    hook = refuse("refs/heads/", "Changes must be made through a pull request")
    with pytest.raises(GitError, match=r"(?s)branch logscan-store.*through a pull request.*results are kept"):
        Job(url).write({"archive/first": "1"}).save()
    later = Job(url)
    assert files_in(later.store) == {"archive/first": "1"}
    hook.unlink()
    later.save()
    assert cloned(url) == {"archive/first": "1"} and refs(url) == ["refs/heads/logscan-store"]


def test_a_server_that_takes_only_branches_still_gets_every_job(url):
    refuse("refs/logscan/", "Only branches may be pushed")
    for job in [Job(url).write({name: ""}) for name in ("first", "second")]:
        job.save()
    assert cloned(url) == {"first": "", "second": ""}


def test_a_refused_file_is_named_with_the_servers_words(url):
    refuse("refs/", "File archive/big is 120.00 MB")
    with pytest.raises(GitError, match=r"120\.00 MB") as error:
        Job(url).write({"archive/big": ""}).save()
    assert "kept" not in str(error.value)


def test_a_server_that_cannot_be_read_is_not_taken_for_an_empty_store(url):
    with pytest.raises(GitError, match="cannot fetch the branch logscan-store"):
        Job(url + "-gone")


@pytest.mark.slow
def test_twenty_jobs_that_push_at_once_to_a_real_gitea_lose_nothing_five_times_in_a_row(gitea_server):
    gitea = gitea_server.new_repo(hooks=[])  # they would take most of the time
    url, token = f"{gitea.server.url}/{gitea.name}.git", gitea.server.tokens["bot"]
    together, expected = threading.Barrier(20), {}

    def run(name):
        job = Job(url, token).write({f"archive/{name}": name})
        together.wait(timeout=300)
        job.save()

    for turn in range(5):
        names = [f"{turn}-{n}" for n in range(20)]
        with ThreadPoolExecutor(20) as pool:
            list(pool.map(run, names))
        expected |= {f"archive/{name}": name for name in names}
        assert cloned(url) == expected
    assert not [ref for ref in refs(url) if "pending" in ref]
