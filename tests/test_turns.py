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


def test_a_change_that_rounding_could_hide_is_not_ruled_out(cli):
    commit("B", Read=0.104, Write=2000)
    commit("C", Read=0.144, Write=2000)
    assert verdicts(logscan.compare("HEAD~1", "HEAD", run=RUN).results) == {
        "Read": "inconclusive",
        "Write": "same",
    }
    assert "Print more digits" in " ".join(cli("compare", "HEAD~1", "HEAD", "--measure").stdout.split())


def test_bisect_does_not_resume_from_a_script_that_has_been_edited(base):
    slow = commit("B", Read=2000, Write=2000)
    Path("mine.sh").write_text("echo BenchmarkRead 100 1000.0 ns/op\n")
    assert logscan.bisect("BenchmarkRead", good=base, run="sh mine.sh").verdict == "no-change"
    Path("mine.sh").write_text(BENCH)
    found = logscan.bisect("BenchmarkRead", good=base, run="sh mine.sh")
    assert (found.verdict, found.end) == ("found", slow)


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
    git("worktree", "add", "-q", "../old", "HEAD~1")
    rerun = logscan.reproduce("load", run=f"{sys.executable} bench.py", baseline={"folder": "../old"})
    assert (rerun.verdict, rerun.comparison.change_pct) == ("confirmed", pytest.approx(100))


def test_two_folders_of_a_project_refuse_a_python_that_would_import_one_copy():
    commit("B", {"pyproject.toml": "", "bench.py": "print('model,latency_ms'); print('load,100')"})
    git("worktree", "add", "-q", "../old", "HEAD")
    with pytest.raises(logscan.LogscanError, match="installed copy"):
        logscan.reproduce("load", run=f"{sys.executable} -I bench.py", baseline={"folder": "../old"})


def test_a_launcher_that_drops_pythonpath_still_runs_each_sides_code(tmp_path):
    """As asv does, in an environment that has an editable install."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [packages] = (tmp_path / "env/lib").glob("*/site-packages")
    (packages / "widget.pth").write_text(str(Path("src").absolute()))
    files = {
        "bench.py": "import widget; print('model,latency_ms'); print('load,%d' % widget.COST)",
        "launch.py": "import subprocess, sys; subprocess.run([sys.executable, 'bench.py'], env={})",
    }
    commit("B", files | {"src/widget/__init__.py": "COST = 100\n"})
    commit("C", {"src/widget/__init__.py": "COST = 200\n"})
    [load] = logscan.compare("HEAD~1", "HEAD", run=f"{tmp_path}/env/bin/python launch.py").results
    assert (load.before, load.after) == (100, pytest.approx(200))


def test_a_number_that_the_store_takes_is_bisected_by_its_label(tmp_path):
    good = commit("B", {"said": "parse time: 10.00 ms\ndump time: 5.00 ms\n"})
    commit("C", {"said": "parse time: 12.00 ms\ndump time: 5.00 ms\n"})
    logscan.import_files("said", take=["parse time", "dump time"])
    for label, verdict in {"parse time": "found", "dump time": "no-change"}.items():
        assert logscan.bisect(label, good=good, run="cat said").verdict == verdict
    unknown = logscan.bisect(
        "parse time", good=good, run="cat said", take=["parse time"], store=tmp_path / "new"
    )
    assert unknown.verdict == "found"


def test_code_that_both_sides_would_share_is_refused(monkeypatch):
    commit("B", {".gitignore": "made*\n", "made.py": "", "made.sh": BENCH})
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    for run, said in {
        f"{sys.executable} -c 'import made'": "both sides would share",
        f"sh '{os.getcwd()}/bench.sh'": "relative path",
        "sh made.sh": "made.sh",
        "python3 -I bench.py": "installed copy",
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


def new_run(cpu=""):
    """What the benchmark prints for the work tree."""
    printed = subprocess.check_output(RUN, shell=True, text=True)
    Path(os.environ["SCRATCH"], "runs").unlink()
    Path("../new.log").write_text(f"goos: linux\ngoarch: amd64\ncpu: {cpu}\n" * bool(cpu) + printed)
    return "../new.log"


def test_confirm_gates_a_branch_that_has_no_history(cli):
    git("checkout", "-qb", "feature")
    commit("B", Read=1100, Write=2000, Gone=5)
    commit("C", Read=1100, Write=2000)
    found = cli.json("check", new_run(), "--confirm", code=1)
    assert [(r["model"], r["verdict"]) for r in found] == [
        ("BenchmarkRead", "regression"),
        ("BenchmarkWrite", "pass"),
    ]
    assert lines("runs").count("A") == 4 and "B" not in lines("runs")
    assert "4 pairs of runs in turns" in " ".join(cli("check", new_run(), "--confirm", code=1).stdout.split())
    assert not any(r.finding for r in logscan.check(new_run(), confirm=True, min_change=20))
    Path("costs").write_text("Read 1000\n")
    assert verdicts(logscan.check(new_run(), confirm=True)) == {"Write": "missing", "Read": "pass"}


@pytest.mark.parametrize(
    ("speed", "cost", "verdict"), [(1.3, 1000, "pass"), (2.5, 1000, "pass"), (0.7, 1100, "regression")]
)
def test_confirm_judges_an_unseen_machine_by_the_base_on_that_machine(base, speed, cost, verdict):
    for n in range(12):
        results = f"BenchmarkRead-2 100 {1000 / speed + n % 3:.1f} ns/op\n"
        Path("../old.log").write_text(
            f"goos: linux\ngoarch: amd64\ncpu: Old\npkg: example.com/toy\n{results}"
        )
        logscan.import_files("../old.log", commit=base, branch="main", time=f"2026-01-{n + 1:02}")
    commit("B", Read=cost, Write=2000)
    [alone] = logscan.check(new_run("New"), model="BenchmarkRead")
    assert alone.doubt == "unseen-machine" and alone.verdict != verdict
    assert verdicts(logscan.check(new_run("New"), confirm=True))["Read"] == verdict


def test_confirm_runs_nothing_where_the_history_is_enough_unless_always(base):
    store_history([base] * 12, [2000] * 12)
    Path("costs").write_text("Read 1000\nWrite 1000\n")
    assert set(verdicts(logscan.check(new_run(), confirm=True)).values()) == {"pass"}
    assert not lines("runs")
    assert verdicts(logscan.check(new_run(), confirm=True, always=True))["Write"] == "improvement"


def test_confirm_is_no_pass_when_the_base_cannot_run_and_runs_no_forks_commit(cli):
    commit("B", {"new.sh": BENCH})
    assert "status" in cli("check", new_run(), "--confirm", "--run", "sh new.sh", code=3).stderr
    git("checkout", "-q", "--detach")
    fork = commit("Fork")
    git("checkout", "-q", "main")
    job = store_history([fork], [2000])
    assert f"--commit {fork}" in cli("check", job, "--confirm", code=2).stderr


def test_backfill_makes_a_history_that_resumes_and_that_compare_reads_by_revision(cli, base):
    for n in range(6):
        commit(f"C{n}", {"bench.sh": "exit 7" if n == 1 else BENCH}, Read=1000 if n < 4 else 3000, Write=2000)
    assert [one.subject for one in logscan.backfill(f"{base}..main", every=3)] == ["C2", "C5"]
    done = cli.json("backfill", f"{base}..main")
    assert [one["outcome"][0] for one in done] == list("mfamma")
    assert sorted(lines("runs")) == ["C0", "C2", "C3", "C4", "C5"]
    git("checkout", "-qb", "feature")
    commit("F", Read=300, Write=2000)
    assert "1 already-stored, 1 measured" in cli("backfill", "HEAD~2..").stdout
    [read] = logscan.stats("BenchmarkRead", metric="time")
    assert [round(value, -3) for value in read.detail.values] == [1000] * 3 + [3000] * 2
    assert verdicts(logscan.compare("HEAD~4", "main").results)["Read"] == "regression"
    assert logscan.compare("main", "feature").results[0].after == pytest.approx(300, rel=0.01)
    assert "holds no commits" in cli("backfill", "main..HEAD~3", code=2).stderr
