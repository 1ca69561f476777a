"""Two commits run in turns, through real git repositories and processes. The numbers are synthetic."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rerun_support import written_pid

import logscan

# Prints each line of `costs` as a benchmark in Go's format, a little different in each run.
BENCH = """\
git log -1 --format=%s >> "$SCRATCH/runs"; n=$(wc -l < "$SCRATCH/runs")
if [ "$n" = "$HANG_AT" ]; then echo $$ > "$SCRATCH/pid"; sleep 600; fi
echo pkg: example.com/toy
awk -v n="$n" '{ printf "Benchmark%s-2 100 %.1f ns/op\\n", $1, $2 * (1 + (n * 7 + NR * 3) % 5 / 1000) }' costs
"""
RUN = "sh bench.sh"


def git(*words):
    someone = "-c", "user.name=T", "-c", "user.email=t@example.invalid"
    return subprocess.run(
        ["git", *someone, *words], capture_output=True, text=True, check=True
    ).stdout.strip()


def commit(subject, files=None, **costs):
    listed = "".join(f"{name} {cost}\n" for name, cost in costs.items())
    for name, text in (({"costs": listed} if costs else {}) | (files or {})).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", subject)
    return git("rev-parse", "HEAD")


def lines(name):
    path = Path(os.environ["SCRATCH"], name)
    return path.read_text().splitlines() if path.exists() else []


def verdicts(results):
    return {one.model.removeprefix("Benchmark"): one.verdict for one in results}


@pytest.fixture(autouse=True)
def base(tmp_path, monkeypatch, store):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    git("init", "-q", "-b", "main")
    config = f'[benchmark]\nrun = "{RUN}"\n'
    return commit("A", {"bench.sh": BENCH, "logscan.toml": config}, Read=1000, Write=2000)


def test_a_regression_is_found_in_balanced_turns_and_builds_are_kept(cli):
    commit("B", Read=1100, Write=2000)
    words = "compare", "HEAD~1", "HEAD", "--run", RUN, "--build", 'echo >> "$SCRATCH/builds"', "--exit-code"
    found = cli.json(*words, code=1)
    assert [(r["model"], r["verdict"]) for r in found["results"]] == [
        ("BenchmarkRead", "regression"),
        ("BenchmarkWrite", "same"),
    ]
    assert found["results"][0]["change_pct"] == pytest.approx(10, abs=0.3)
    assert "".join(lines("runs")) == "ABBAABBA"
    text = " ".join(cli(*words, code=1).stdout.split())
    assert "at most 1% of the time" in text and "would catch" in text
    assert (len(lines("builds")), len(lines("runs"))) == (2, 16)


def test_the_working_tree_is_a_side_and_is_only_read():
    Path("costs").write_text("Read 800\nNew 5\n")
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    found = logscan.compare("main", ".", measure=True)
    assert verdicts(found.results) == {"Read": "improvement"}
    assert found.finding and (found.absent[0].model, found.absent[0].only_in) == ("BenchmarkWrite", "before")
    assert files == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_keep_gives_old_commits_todays_benchmark_and_a_table_is_read_beside_warnings():
    table = "echo careful >&2; echo model,latency_ms; awk '{ print $1 \",\" $2 }' costs\n"
    config = '[benchmark]\nrun = "sh new/table.sh"\nkeep = ["new"]\n'
    commit("B", {"new/table.sh": table, "logscan.toml": config}, Read=1000, Write=3000)
    assert verdicts(logscan.compare("HEAD~1", "HEAD", measure=True).results) == {
        "Write": "regression",
        "Read": "same",
    }


def test_a_results_file_is_read_and_a_stale_one_is_not():
    commit("B", {"out.txt": "pkg: example.com/toy\nBenchmarkRead-2 1 5 ns/op\n"})
    assert not logscan.compare("HEAD~1", "HEAD", run=f"{RUN} > out.txt", results="out.txt").finding
    with pytest.raises(logscan.IncompleteError, match="wrote no out"):
        logscan.compare("HEAD", "HEAD", run="true", results="out.txt")


def test_a_side_that_crashes_is_named_and_is_no_pass(cli):
    broken = commit("B", {"bench.sh": "echo it broke >&2; exit 7"})
    said = cli("compare", "HEAD~1", "HEAD", "--measure", code=3).stderr
    assert f"at {broken[:10]}, the benchmark ended with status 7" in said and "it broke" in said


@pytest.mark.parametrize("installed", ["editable", "copy"])
def test_each_side_imports_its_own_python_package(tmp_path, monkeypatch, installed):
    script = "import widget; print('model,latency_ms'); print('load,%d' % widget.COST)"
    commit("B", {"src/widget/__init__.py": "COST = 100\n", "pyproject.toml": "", "bench.py": script})
    commit("C", {"src/widget/__init__.py": "COST = 200\n"})
    packages = Path("src").absolute()
    if installed == "copy":
        (packages := tmp_path / "site-packages").mkdir()
        (packages / "widget.py").write_text("COST = 200\n")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    [load] = logscan.compare("HEAD~1", "HEAD", run=f"{sys.executable} bench.py").results
    assert (load.before, load.after) == (100, pytest.approx(200))


def test_code_that_both_sides_would_share_is_refused(monkeypatch):
    commit("B", {".gitignore": "made*\n", "made.py": "", "made.sh": BENCH})
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    for run, said in {
        f"{sys.executable} -c 'import made'": "both sides would share",
        f"sh '{os.getcwd()}/bench.sh'": "relative path",
        "sh made.sh": "made.sh",
    }.items():
        with pytest.raises(logscan.LogscanError, match=said):
            logscan.compare("HEAD~1", "HEAD", run=run)


def test_an_interrupted_comparison_shows_its_pairs_and_resumes(tmp_path):
    commit("B", Read=1100, Write=2000)
    command = ["logscan", "compare", "HEAD~1", "HEAD", "--measure", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"HANG_AT": "5"}) as running:
        written_pid(tmp_path / "pid")
        running.send_signal(signal.SIGTERM)
        found = json.load(running.stdout)
    assert (running.returncode, found["turns"]["pairs"], found["finding"]) == (130, 2, False)
    assert logscan.compare("HEAD~1", "HEAD", measure=True).finding
    assert len(lines("runs")) == 5 + 4


def store_history(commits, levels):
    """Job n ran the nth commit, on a machine that is twice as fast as this one."""
    for n, (sha, level) in enumerate(zip(commits, levels, strict=True)):
        log = Path(os.environ["SCRATCH"], f"{90000000000 + n}.log")
        results = {"Read": level / 2, "Write": 1000}.items()
        log.write_text(
            "pkg: example.com/toy\n" + "".join(f"Benchmark{k}-2 100 {v + n % 3} ns/op\n" for k, v in results)
        )
        logscan.import_files(log, commit=sha, branch="main", time=f"2026-01-{n + 1:02}")
    return str(90000000000 + n)


def test_reproduce_compares_a_jobs_commit_with_the_last_usual_one(base):
    slow = commit("B", Read=1200, Write=2000)
    commit("C", Read=5000, Write=2000)
    job = store_history([base] * 11 + [slow], [1000] * 11 + [1200])
    rerun = logscan.reproduce(job)
    assert (rerun.model, rerun.verdict, rerun.baseline.commit) == ("BenchmarkRead", "confirmed", base)
    assert rerun.next_steps[0].commands[0].startswith(f"logscan bisect {job}")
    spent = len(lines("runs"))
    suite = logscan.reproduce(job, model="*", replicates=3)
    assert [one.verdict for one in suite.reruns] == ["confirmed", "not-reproduced"]
    assert len(lines("runs")) == spent + 6  # one process measures both


def test_a_forks_commit_runs_only_when_it_is_named(base):
    git("checkout", "-q", "--detach")
    fork = commit("Fork", Read=1200, Write=2000)
    git("update-ref", "refs/remotes/origin/pr/7", fork)
    git("checkout", "-q", "main")
    job = store_history([base] * 11 + [fork], [1000] * 11 + [1200])
    assert logscan.reproduce(job).verdict == "not-comparable"
    with pytest.raises(logscan.LogscanError, match=f"--bad {fork}"):
        logscan.bisect(job)
    assert "Fork" not in lines("runs")
    assert logscan.reproduce(job, bad=fork).verdict == "confirmed"
