"""`bisect` through real git repositories and real processes. The benchmark's numbers are synthetic."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

CONFIG = """
[patterns.latency_ms]
unit = "ms"
direction = "lower"
regex = 'took (?P<value>[\\d.]+) ms'

[models.toy]
command = "{command}"
"""
# Prints the level in the file that it is given, with seeded normal noise of 2%.
BENCH = """
echo >> "$SCRATCH/runs"
awk -v seed="$(wc -l < "$SCRATCH/runs")" '{
    srand(seed * 7919); for (i = 0; i < 12; i++) noise += rand()
    print "took", $1 * (1 + 0.02 * (noise - 6)), "ms"
}' "$1"
"""
BUILD = 'git rev-parse HEAD >> "$SCRATCH/builds" && grep -q "^[0-9]" source && cp source built'


def git(*arguments, stdin=None):
    done = subprocess.run(["git", *arguments], input=stdin, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit_all(levels):
    """Makes the current folder a repository with one commit for each level, and gives their hashes."""
    git("init", "-q", "-b", "main")
    stream = "".join(
        f"commit refs/heads/main\ncommitter T <t@example.invalid> {1_700_000_000 + 60 * n} +0100\n"
        f"data <<.\nChange {n}\n.\n"
        + "".join(
            f"M 644 inline {name}\ndata <<END\n{text}\nEND\n"
            for name, text in {"source": level, "bench.sh": BENCH}.items()
        )
        for n, level in enumerate(levels)
    )
    git("fast-import", "--quiet", stdin=stream)
    git("reset", "-q", "--hard")
    return git("rev-list", "--reverse", "HEAD").split()


def configure(command):
    Path("logscan.toml").write_text(CONFIG.format(command=command))


def every_file():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def lines(name):
    path = Path(os.environ["SCRATCH"], name)
    return path.read_text().splitlines() if path.exists() else []


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, store):
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    configure("sh bench.sh built")


def test_a_planted_commit_among_64_is_found_and_a_dirty_checkout_is_untouched(cli, tmp_path):
    commits = commit_all([100] * 41 + [106] * 24)
    Path("source").write_text("staged\n")
    git("add", "source")
    Path("bench.sh").write_text("exit 1\n")
    before = every_file()
    hook = {"GIT_DIR": str(Path(".git").absolute()), "GIT_WORK_TREE": os.getcwd()}
    files = "-o", tmp_path / "out.json", "--report", tmp_path / "signal.md"
    search = "bisect", "toy", "--good", commits[0], "--build", BUILD, *files
    found = cli.json(*search, env=hook)

    [pair] = found["result"]
    assert (found["verdict"], pair["commit1"], pair["commit2"]) == ("found", commits[40], commits[41])
    assert pair["commit2_time"] == "2023-11-14 22:54:20 +0000"
    assert pair["change"]["low_pct"] < 6 < pair["change"]["high_pct"]
    assert every_file() == before
    assert len(lines("builds")) <= 16
    assert json.loads((tmp_path / "out.json").read_text()) == found
    report = (tmp_path / "signal.md").read_text()
    assert report.startswith("### Regression: toy") and commits[41] in report and "Change 41" in report

    rows = cli.json("parse", tmp_path / "out.json")
    assert [(row["model"], row["metric"], row["value"]) for row in rows] == [
        ("toy", "latency_ms", pair["change"][side]) for side in ("before", "after")
    ]
    spent = lines("builds"), lines("runs")
    assert cli.json(*search, "--exit-code", code=1) == found
    assert (lines("builds"), lines("runs")) == spent


def test_kept_builds_are_made_once_and_an_improvement_is_called_one(cli, store):
    commits = commit_all([100] * 3 + [80] * 6)
    shown = cli("bisect", "toy", "--good", "HEAD~8", "--build", BUILD, "--keep-builds").stdout
    assert "Improvement: toy" in shown and "regression" not in shown.lower()
    assert f"came with {commits[3][:10]}" in " ".join(shown.split())
    assert sorted(lines("builds")) == sorted(commits[n] for n in (0, 2, 3, 4, 8))
    assert not list(store.rglob(".git"))


def test_a_build_that_installs_outside_its_clone_is_measured_right(cli):
    commits = commit_all([100] * 3 + [120] * 2)
    configure("sh bench.sh $SCRATCH/installed")
    found = cli.json("bisect", "toy", "--good", commits[0], "--build", 'cp source "$SCRATCH/installed"')
    assert [pair["commit2"] for pair in found["result"]] == [commits[3]]


def test_broken_hung_and_crashing_commits_are_skipped(cli):
    commits = commit_all([100, 100, "100 hangs", 100, "broken", 100, 0, 100, 120])
    build = f"{BUILD} && if grep -q hangs source; then sleep 600; fi"
    done = cli("bisect", "toy", "--good", commits[0], "--build", build, "--build-timeout", 3, "--format=json")
    found = json.loads(done.stdout)
    assert (found["verdict"], found["result"][0]["commit2"]) == ("found", commits[8])
    assert [tried["position"] for tried in found["tried"] if tried["skipped"]] == [2, 4, 6]
    assert "--build-timeout" in done.stderr and "ended with status 1" in done.stderr


def test_skipped_commits_leave_a_range_and_are_tried_again(cli, tmp_path):
    commits = commit_all([100, 100, "120 needs a tool", 120, 120])
    build = f'{BUILD} && {{ ! grep -q tool source || test -e "$SCRATCH/tool"; }}'
    search = "bisect", "toy", "--good", commits[0], "--build", build
    found = cli.json(*search)
    [pair] = found["result"]
    assert found["verdict"] == "range"
    assert [pair["commit1"], *pair["skipped"], pair["commit2"]] == commits[1:4]
    (tmp_path / "tool").touch()
    assert [pair["commit2"] for pair in cli.json(*search)["result"]] == [commits[2]]


def test_ends_that_do_not_differ_stop_the_search(cli):
    commits = commit_all([100] * 9)
    configure('awk \'{print \\"took\\", $1, \\"ms\\"}\' built')
    found = cli.json("bisect", "toy", "--good", commits[0], "--build", BUILD, "--exit-code")
    assert (found["verdict"], found["result"], found["kind"]) == ("no-change", [], None)
    assert set(lines("builds")) == {commits[0], commits[8]}


def test_a_spent_budget_gives_an_unconfirmed_range_and_the_same_command_goes_on(cli):
    commits = commit_all([100] * 7 + [120] * 2)
    search = "bisect", "toy", "--good", commits[0], "--build", BUILD, "--keep-builds", "--max-builds", 3
    stopped = cli.json(*search, code=3)
    assert (stopped["verdict"], stopped["result"]) == ("inconclusive", [])
    assert stopped["likely_range"] == [commits[4], commits[8]]
    assert cli.json(*search)["result"][0]["commit2"] == commits[7]
    assert len(lines("builds")) == 5


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_search_leaves_no_process_and_resumes(cli, tmp_path, how):
    commits = commit_all([100, 100, "100 slow", 120, 120])
    stall = 'echo $$ > "$SCRATCH/pid"; while :; do echo >> "$SCRATCH/beats"; sleep 0.05; done'
    build = f'{BUILD} && if grep -q slow source && ! test -e "$SCRATCH/pid"; then {stall}; fi'
    search = "bisect", "toy", "--good", commits[0], "--build", build
    before = every_file()

    def obey_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(["logscan", *search], stderr=subprocess.DEVNULL, preexec_fn=obey_ctrl_c) as running:
        try:
            wait_for(lambda: lines("beats") or running.poll() is not None)
            if how == signal.SIGINT:
                assert "another logscan" in cli(*search, code=2).stderr
        finally:
            running.send_signal(how)
    assert running.returncode == (-how if how == signal.SIGKILL else 130)

    built = len(lines("builds"))
    assert cli.json(*search)["result"][0]["commit2"] == commits[3]
    beats = lines("beats")
    time.sleep(0.3)
    assert lines("beats") == beats
    assert not {commits[0], commits[4]} & set(lines("builds")[built:])  # the ends were measured before
    assert every_file() == before


def test_environments_are_searched_in_the_order_given(cli, tmp_path):
    Path("bench.sh").write_text(BENCH)
    configure("python")
    pythons = []
    for name, level in {"may": 100, "june": 100, "july": None, "august": 100, "september": 120}.items():
        python = tmp_path / name / "python"
        python.parent.mkdir()
        python.write_text(f"#!/bin/sh\necho {level} | sh bench.sh -\n" if level else "#!/bin/sh\nexit 1\n")
        python.chmod(0o755)
        pythons += ["--python", python]
    found = cli.json("bisect", "toy", *pythons)
    [pair] = found["result"]
    assert [Path(pair[side]).parent.name for side in ("commit1", "commit2")] == ["august", "september"]
    assert [tried["position"] for tried in found["tried"] if tried["skipped"]] == [2]
    assert len(cli.json("parse", found["json_file"])) == 2


def test_an_uncommitted_benchmark_runs_against_each_commit_and_a_rare_crash_is_retried(cli):
    commits = commit_all([100, 100, 120, 120])
    Path("mine.sh").write_text(BENCH + 'test "$(wc -l < "$SCRATCH/runs")" -ne 14\n')
    configure("sh mine.sh source")
    found = cli.json("bisect", "toy", "--good", commits[0])
    assert (found["verdict"], found["result"][0]["commit2"]) == ("found", commits[2])
    assert not any(tried["skipped"] for tried in found["tried"])


def test_a_quick_benchmark_never_runs_the_last_commits_bytecode(cli, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    commits = commit_all([100, 100, 120, 120])
    configure("python3 -S -c 'import level'")
    build = "echo \"print('took $(cat source) ms')\" > level.py && touch -t 202001010000 level.py"
    found = cli.json("bisect", "toy", "--good", commits[0], "--build", build)
    assert (found["verdict"], found["result"][0]["commit2"]) == ("found", commits[2])


def test_a_merge_is_named_with_the_way_into_it(cli):
    commits = commit_all([100, 100, 120])
    as_someone = "-c", "user.name=T", "-c", "user.email=t@example.invalid"
    ours = git(*as_someone, "commit-tree", "-p", commits[0], "-m", "Aside", f"{commits[0]}^{{tree}}")
    merge = git(*as_someone, "commit-tree", "-p", ours, "-p", commits[2], "-m", "Merge", "HEAD^{tree}")
    found = cli.json("bisect", "toy", "--good", commits[0], "--bad", merge, "--build", BUILD)
    assert (found["result"][0]["commit1"], found["result"][0]["commit2"]) == (ours, merge)
    assert f"--bad {commits[2][:10]}" in found["cautions"][0]


def test_a_job_gives_the_model_the_metric_and_both_ends(cli, tmp_path):
    commits = commit_all([100] * 8 + [120] * 3)
    points = {**{n: 50 + n % 2 / 10 for n in range(7)}, 9: 60}
    rows = [f"toy,2024-01-{n + 1:02},{value},{commits[n]},{900 + n}\n" for n, value in points.items()]
    (tmp_path / "history.csv").write_text("model,time,latency_ms,commit,job_id\n" + "".join(rows))
    cli("import", tmp_path / "history.csv")
    found = cli.json("bisect", 909, "--build", BUILD)
    assert (found["start"], found["end"]) == (commits[6], commits[9])
    assert (found["kind"], found["result"][0]["commit2"]) == ("regression", commits[8])


def test_a_count_that_starts_at_zero_can_be_bisected(cli):
    commits = commit_all([0, 0, 2, 2])
    config = CONFIG.format(command="sed 's/.*/took & ms/' source").replace("latency_ms", "graph_breaks")
    Path("logscan.toml").write_text(config)
    found = cli.json("bisect", "toy", "--good", commits[0])
    [pair] = found["result"]
    assert (found["kind"], pair["commit2"]) == ("regression", commits[2])
    assert [pair["change"][key] for key in ("before", "after", "change_pct")] == [0, 2, None]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("toy", "--good COMMIT"),
        ("toy --good nowhere", "has no commit nowhere"),
        ("toy --good HEAD --bad HEAD~1", "not an ancestor"),
        ("toy --good HEAD~1 --repo ..", "cannot read a git repository"),
        ("toy --good HEAD~1 --build false", "an end of the range"),
        ("toy --good HEAD~1 --python a --python b", "only a list of --python"),
        ("toy --good HEAD~1 -o missing/out.json", "a folder that exists"),
        ("toy --good HEAD~1 --max-replicates 2", "10 at least"),
        ("hf_Bert --good HEAD~1", "--build"),
    ],
)
def test_bad_usage_says_what_to_do(cli, arguments, said):
    commit_all([100, 120])
    assert said in cli("bisect", *arguments.split(), code=2).stderr


@pytest.mark.parametrize(
    ("metric", "before", "after", "judged"),
    [
        ("speedup", "1.500,20.0", "1.200,25.0", "latency_ms"),
        ("speedup", "1.500,20.0", "1.200,20.0", "speedup"),
        ("accuracy", "pass", "fail_accuracy", "accuracy"),
    ],
)
def test_speedup_and_accuracy_are_judged_on_what_moved(cli, metric, before, after, judged):
    columns = "speedup,abs_latency" if metric == "speedup" else "accuracy"
    rows = [f"dev,name,batch_size,{columns}\ncuda,hf_Bert,4,{row}" for row in (before, after)]
    commits = commit_all([rows[0], rows[1], rows[1]])
    configure("cat source")
    found = cli.json("bisect", "toy", "--good", commits[0], "--metric", metric)
    assert (found["judged_metric"], found["kind"]) == (judged, "regression")
    assert found["result"][0]["commit2"] == commits[1]
    assert metric in {row["metric"] for row in cli.json("parse", found["json_file"])}
