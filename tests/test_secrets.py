"""No secret and no local path is stored or posted, and `store scrub` cleans what was. All is synthetic."""

import base64
import gzip
import io
import json
import os
import random
import re
import shutil
import subprocess
import zipfile
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from fake_ci import pointed_at
from stored import all_rows, contents, write
from test_masking import PLACES, made_up, private_key, shaped

import logscan
from logscan.core.config import Config
from logscan.core.decompress import inflate
from logscan.core.progress import no_progress
from logscan.core.secrets import Search
from logscan.fixtures.forges import REPO, FakeGitHubForge, FakeSlack
from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs
from logscan.store import scrubbing
from logscan.store.branch import Remote, StoreBranch
from logscan.store.command_state import load_state, save_state
from logscan.store.durable import write_checked
from logscan.store.folder import Store
from logscan.store.health import verify
from logscan.store.ingest.rebuilding import rebuild
from logscan.store.migrations import open_store
from logscan.store.reruns import save_rerun
from logscan.store.workspace import Workspace

try:
    from compression import zstd
except ImportError:
    from backports import zstd

CONFIG = r"""
[patterns.search]
regex = 'RESULT (?P<model>\w+) \[(?P<command_line>.*)\] (?P<value>[\d.]+) ms'
metric = "latency"
unit = "ms"
direction = "lower"

[models.search]
command = "sh bench.sh"
"""


class Planter:
    """Makes up secrets, and remembers them."""

    def __init__(self, seed):
        self.rng, self.secrets = random.Random(seed), []

    def plain(self):
        self.secrets.append(made_up(self.rng))
        return self.secrets[-1]

    def shaped(self):
        self.secrets.append(self.rng.choice(shaped(self.rng)))
        return self.secrets[-1]

    def noise(self):
        key = private_key(self.rng)
        self.secrets += key[1:-1]
        lines = [place.replace("@@", self.plain(), 1) for place in self.rng.sample(PLACES, 6)]
        return "\n".join([*lines, f"using {self.shaped()}", *key, ""])

    def log(self, value):
        return f"{self.noise()}RESULT search [run --token {self.plain()}] {value} ms\n"

    def leaked(self, texts):
        """The names of the texts that hold any secret, or the end of one."""
        ends = [secret[-12:].encode() for secret in self.secrets]
        return [name for name, text in texts.items() if any(end in text.replace(b"\0", b"") for end in ends)]


def unpacked(data):
    data = b"".join(inflate(io.BytesIO(data)))
    if data.startswith(b"PAR1"):
        return str(pl.read_parquet(data).rows()).encode()
    packs = re.findall(rb'type="application/gzip"[^>]*>([^<]*)<', data)
    return data + b"".join(gzip.decompress(base64.b64decode(pack)) for pack in packs)


def everything_in(folder):
    return {name: name.encode() + unpacked(data) for name, data in contents(folder).items()}


SAVED_AS = {
    ".log": str.encode,
    ".txt": lambda text: text.encode("utf-16"),
    ".log.gz": lambda text: gzip.compress(text.encode()),
    ".log.zst": lambda text: zstd.compress(text.encode()),
}


def write_inputs(folder, plant, days=26):
    """A log for each day, slower from the 21st; a result file; and a table in each form."""
    folder.mkdir(parents=True)
    for day in range(1, days + 1):
        suffix, value = list(SAVED_AS)[day % 4], (100 if day <= 20 else 150) + plant.rng.random()
        (folder / f"run-2024-05-{day:02}{suffix}").write_bytes(SAVED_AS[suffix](plant.log(f"{value:.2f}")))
    timed = {"command": f"load --password {plant.plain()}", "mean": 1.5, "stddev": 0.1, "median": 1.5}
    timed |= {"user": 1, "system": 0, "min": 1.4, "max": 1.6, "times": [1.4, 1.5, 1.6], "exit_codes": [0] * 3}
    (folder / f"load token={plant.plain()} 1.json").write_text(json.dumps({"results": [timed]}, indent=1))
    for kind in ("csv", "ndjson", "parquet"):
        rows = [
            {"model": kind, "time": f"2024-05-0{day}", "latency_ms": day, "flags": f"--token {plant.plain()}"}
            for day in (1, 2)
        ]
        getattr(pl.DataFrame(rows), f"write_{kind}")(folder / f"table.{kind}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SECRET_SEEDS", 2))))
def test_no_planted_secret_and_no_local_path_is_stored_or_leaves(seed, cli, monkeypatch, tmp_path):
    plant, private = Planter(seed), tmp_path / "unannounced"
    write_inputs(private / "unannounced-runs", plant)
    monkeypatch.setenv("SERVICE_PASSWORD", own := plant.plain())
    write(private / "logscan.toml", CONFIG)
    write(private / "bench.sh", f"echo $PWD {own} {plant.shaped()}; exit 1\n")
    paths = "--store", private / "store", "--config", private / "logscan.toml"

    cli("import", private / "unannounced-runs", *paths)
    piped = f"{plant.noise()}{own}\nBenchmarkPiped-8 9000 100 ns/op\n"
    cli("import", "-", "--param", f"api_key={plant.plain()}", *paths, stdin=piped)
    with pointed_at(PyTorchCI([], jobs_per_run=1), monkeypatch) as ci:
        job = published_jobs()[0]
        ci.add(job)["runner_name"] = f"runner {plant.shaped()}"
        ci.bucket_logs[job.job_id] += gzip.compress(plant.noise().encode())
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as artifact:
            artifact.writestr("go.txt", f"{plant.noise()}BenchmarkUploaded-8 9000 100 ns/op\n")
        ci.upload(job.run_id, "results", packed.getvalue(), job.finished - timedelta(seconds=5))
        cli("fetch", "--repo", ci.repo, "--workflow", ci.workflow, "--artifacts", "results", *paths)

    new_run = write(private / "unannounced.log", plant.log(400))
    with pointed_at(FakeGitHubForge(), monkeypatch) as forge, pointed_at(FakeSlack(), monkeypatch) as slack:
        summary = {"GITHUB_STEP_SUMMARY": "summary.md"}
        cli("check", new_run, "--comment", f"{REPO}#7", *paths, env=summary, code=1)
        flags = "--until", "2024-05-27", "--issues", REPO, "--slack", "--reproduce"
        cli("watch", *flags, *paths, code=None)
    cli("report", "-o", "report.html", *paths)
    leaving = {
        "comment": json.dumps(forge.comments[0]),
        "issue": json.dumps(forge.issues[0]),
        "message": slack.messages[0],
        "summary": Path("summary.md").read_text(),
        "report": unpacked(Path("report.html").read_bytes()).decode(),
        "changes": cli("changes", "--format", "markdown", *paths).stdout,
        "export": cli("export", "-o", "-", "--format", "json", *paths).stdout,
    }
    assert all("search" in text for text in leaving.values())
    assert "logscan reproduce" in leaving["issue"] and "run --token ***" in leaving["issue"]
    assert [name for name, text in leaving.items() if "unannounced" in text] == []
    leaving["parse"] = cli("parse", new_run, "--format", "json", *paths[2:]).stdout
    assert plant.leaked({name: text.encode() for name, text in leaving.items()}) == []
    assert plant.leaked(everything_in(private / "store")) == []

    rows = json.loads(leaving["export"])
    models = {"search", "csv", "ndjson", "parquet", "hf_Bert", "load --password ***"}
    assert {row["model"] for row in rows} >= models and "Piped" in str(rows) and "Uploaded" in str(rows)
    assert [json.dumps(row["params"]) for row in rows if row["model"] == "search"] == [
        '{"command_line": "run --token ***"}'
    ] * 26
    cli("store", "verify", *paths)
    assert f"--store {private / 'store'}" in cli("changes", *paths).stdout


@contextmanager
def before_masking():
    """What is stored meanwhile is stored as the releases before masking did."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Search, "find", lambda *_: [])
        patch.setattr("logscan.core.masking.is_secret_value", lambda *_: False)
        yield


@pytest.fixture
def plant(store):
    """An old store that is full of secrets."""
    plant = Planter(0)
    write("logscan.toml", CONFIG)
    write_inputs(Path("runs"), plant, days=4)
    with before_masking():
        logscan.import_files("runs")
        logscan.import_files(write("1001.log", plant.log(7)), params={"api_key": plant.plain()})
        save_rerun(Store(), {"env": {}, "plan": {"command": ["run", "--token", plant.plain()]}})
        save_state(Store(), "watch", {"title": f"run --token {plant.plain()}"})
    (store / "bisections" / "abc").mkdir(parents=True)
    write(store / "bisections" / "abc" / "build.log", plant.noise())
    assert len(plant.leaked(everything_in(store))) > 15
    return plant


def results(store=None):
    return sorted((row["job_id"], row["metric"], row["value"], row["line"]) for row in all_rows(store))


def test_scrub_cleans_a_store_and_keeps_its_jobs(plant, store, cli):
    before, files = results(), contents(store / "archive")
    listed = cli("store", "scrub", "--dry-run", code=1)
    assert contents(store / "archive") == files
    assert "private key" in listed.stdout and "1001" in listed.stdout

    leaks = cli.json("store", "scrub")["found"]
    key = next(one for one in leaks if (one["jobs"], one["kind"]) == (["1001"], "private key"))
    lines = Path("1001.log").read_text().splitlines()
    assert lines[key["lines"][0] - 2].startswith("-----BEGIN") and len(key["lines"]) == 6
    said = {"table": listed.stdout.encode(), "json": json.dumps(leaks).encode()}
    assert plant.leaked(everything_in(store) | said) == []
    assert results() == before and verify(Store(), no_progress).damage == []
    assert load_state(Store(), "watch") == {"title": "run --token ***"}

    files = contents(store)
    assert "No secret was found" in cli("store", "scrub").stdout and contents(store) == files
    cli("import", "runs")
    assert results() == before
    shutil.rmtree(store / "tables")
    rebuild(Store(), Config())
    assert results() == before and plant.leaked(everything_in(store)) == []


def test_an_old_archive_gives_masked_rows_and_its_files_still_count_once(plant, store):
    before = results()
    shutil.rmtree(store / "tables")
    rebuild(Store(), Config())
    logscan.import_files("runs")
    assert results() == before and plant.leaked(everything_in(store / "tables")) == []


def test_a_released_stores_tables_are_masked_as_it_opens(store, monkeypatch):
    shutil.copytree(Path(__file__).parent / "stores" / "format-2", store)
    runner = pl.read_parquet(store / "tables" / "jobs" / "*.parquet")["runner"].drop_nulls()[0]
    monkeypatch.setenv("OLD_SECRET", runner)
    write_checked(store / "state" / "watch.json", {"state": {"title": runner}})
    rerun = next(store.glob("reruns/*.json"))
    write(rerun, json.dumps(json.loads(rerun.read_text()) | {"folder": runner}))
    runners = open_store().snapshot().read("jobs")["runner"].to_list()
    assert "***" in runners and runner not in runners
    assert runner not in rerun.read_text() + (store / "state" / "watch.json").read_text()


@pytest.mark.slow
def test_a_scrub_that_stops_at_any_write_loses_nothing_and_the_next_finishes(plant, store, monkeypatch):
    before, parsers, replace = results(), Workspace().parsers(), os.replace

    def scrub(copy):
        scrubbing.scrub(copy, scrubbing.find_leaks(copy, no_progress), parsers, no_progress)

    for stop in range(100):
        copy, turns = Store(shutil.copytree(store, f"copy-{stop}")), iter(range(100))

        def stopping(*paths, stop=stop, turns=turns):
            replace(*paths)
            if next(turns) == stop:
                raise KeyboardInterrupt

        try:
            with monkeypatch.context() as patch:
                patch.setattr(os, "replace", stopping)
                scrub(copy)
            break
        except KeyboardInterrupt:
            assert verify(copy, no_progress).damage == [] and results(copy.root) == before
        scrub(copy)
        assert plant.leaked(everything_in(copy.root)) == [] and results(copy.root) == before
    assert 15 < stop < 99


def test_scrub_names_a_damaged_file_and_cleans_the_rest(plant, store, cli):
    damaged = max(store.glob("archive/??/*.gz"), key=lambda path: path.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-20])
    assert damaged.name in cli("store", "scrub", code=3).stderr
    damaged.unlink()
    assert plant.leaked(everything_in(store)) == []


def git(*arguments):
    identity = "-c", "user.name=ci", "-c", "user.email=ci@example.invalid"
    return subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True).stdout


def test_scrub_cleans_the_actions_branch_with_its_history_and_pending_refs(plant, store, cli, tmp_path):
    server, before = tmp_path / "server.git", results()
    git("init", "--bare", server)
    # As the released Action committed it. A pruned file is then only in the history.
    tracked = "--git-dir", tmp_path / "old.git", "--work-tree", store
    git("init", "--bare", tmp_path / "old.git")
    with before_masking():
        logscan.import_files(write("1002.log", plant.log(8)))
    for message in ("First", "Second"):
        git(*tracked, "add", "--all", "archive", "reruns", "state", "patterns.json", "logscan-store.json")
        git(*tracked, "commit", "-m", message)
        cli("store", "prune", "1002", "--yes", code=None)
    git(*tracked, "push", server, "HEAD:refs/heads/logscan-store")
    # A job of today's layout, which died before it could move its pending ref to the branch.
    branch = StoreBranch(Remote(str(server), tmp_path / "job.git"), "logscan-store")
    branch.restore(job := tmp_path / "job")
    rebuild(Store(job), Config())
    with before_masking(), pytest.MonkeyPatch.context() as patch:
        logscan.import_files(write("1003.log", plant.log(9)), store=job)
        patch.setattr(StoreBranch, "fold", lambda *_, **__: None)
        branch.save(job, "Third")

    def on_server():
        listed = git("-C", server, "rev-list", "--all", "--objects").decode().splitlines()
        return {line: unpacked(git("-C", server, "cat-file", "-p", line[:40])) for line in listed}

    git("init", "clone")
    git("-C", "clone", "remote", "add", "origin", server)
    os.chdir("clone")
    cli("store", "scrub", "--branch", "logscan-store", "--dry-run", code=1)
    assert len(plant.leaked(on_server())) > 10
    leaks = cli.json("store", "scrub", "--branch", "logscan-store")["found"]
    assert {"1001", "1002", "1003"} <= {job for leak in leaks for job in leak["jobs"]}
    assert plant.leaked(on_server()) == []
    assert git("-C", server, "log", "--format=%s", "logscan-store").split() == [b"Second", b"First"]
    assert "No secret" in cli("store", "scrub", "--branch", "logscan-store").stdout

    StoreBranch(Remote(str(server), tmp_path / "next.git"), "logscan-store").restore(
        after := tmp_path / "next"
    )
    rebuild(Store(after), Config())
    assert [row for row in results(after) if row[0] != "1003"] == before and len(results(after)) > len(before)
    assert verify(Store(after), no_progress).damage == []


def test_scrub_leaves_a_branch_that_holds_no_store(cli):
    git("init", "-b", "main", "project")
    write("project/settings", f"API_TOKEN={made_up(random.Random(0))}\n")
    git("-C", "project", "add", ".")
    git("-C", "project", "commit", "-m", "Start")
    assert "holds no store" in cli("store", "scrub", "--branch", "main", "--remote", "project", code=2).stderr
    assert "no branch" in cli("store", "scrub", "--branch", "other", "--remote", "project", code=2).stderr
