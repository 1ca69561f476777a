"""The manual and the schemas say what the product does."""

import json
import re
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from action_runner import git
from stored import JOBS, write, write_logs

import logscan
from logscan.core.config import load_config
from logscan.fixtures.server import PyTorchCI

ROOT = Path(__file__).parent.parent
PAGES = [
    *(ROOT / folder / "README.md" for folder in (".", "fixtures", "benchmarks", "store", "analysis")),
    *sorted(ROOT.glob("parsers/**/README.md")),
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "CONTRIBUTING.md",
]
GENERATOR = runpy.run_path(str(ROOT / "docs/generate.py"))
COMMANDS = dict(GENERATOR["commands"]())


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_reference_and_schemas_are_up_to_date():
    wanted = GENERATOR["generated"]()
    stale = [path.name for path, text in wanted.items() if path.read_text() != text]
    assert stale == [], "run: python docs/generate.py"
    assert set(ROOT.glob("schemas/output/*")) <= wanted.keys()


def test_every_command_has_an_example_and_a_function():
    for words, command in COMMANDS.items():
        assert f"Example:\n  {words}" in command.help
        name = words.split()[1]
        assert name == "store" or callable(getattr(logscan, {"import": "import_files"}.get(name, name)))


def test_every_flag_in_the_manual_and_the_examples_exists():
    texts = [*(page.read_text() for page in PAGES), *(command.help for command in COMMANDS.values())]
    checked = 0
    for line in re.findall(r"logscan [a-z][^`\n|#]*", "\n".join(texts).replace("\\\n", " ")):
        for words, command in COMMANDS.items():
            if line.startswith(f"{words} "):
                known = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)} | {"--help"}
                assert set(re.findall(r" (--[a-z-]+)", re.sub("'.*?'", "", line))) <= known, line
                checked += 1
    assert checked > 50


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_configurations_load(page):
    for target, _, anchor in (
        m.partition("#") for m in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
    for text in fenced(page, "toml"):
        assert load_config(write("example.toml", text)).path


@pytest.mark.slow
def test_the_python_examples_run():
    names = {}
    for example in fenced(ROOT / "docs/python.md", "python"):
        exec(example, names)
    assert (names["collected"].jobs, names["collected"].unread) == (2, 1)


def test_the_manual_shows_what_the_demo_prints(cli):
    shown = fenced(ROOT / "README.md", "text")[0] + fenced(ROOT / "docs/ci.md", "console")[0]
    printed = cli("demo", "--store", "demo").stdout
    check = "check", "demo/serving/pull-request.log", "--metric", "output_throughput"
    printed += cli(*check, "--store", "demo/serving/store", code=1).stdout
    lines = [line for line in shown.splitlines() if not line.startswith(("$ ", "..."))]
    assert [line for line in lines if line not in printed.splitlines()] == []


def test_the_serving_guide_runs_as_written():
    script = fenced(ROOT / "docs/llm-serving.md", "sh")[0]
    done = subprocess.run(["bash", "-e", "-c", script], capture_output=True, text=True)
    assert done.returncode == 1 and not re.search("warning|error", done.stderr), done.stderr
    assert "4 regressions in chat-8b" in done.stdout and "Worst: coder-32b" in done.stdout


def test_real_output_follows_the_schemas(cli):
    # The newest 20 runs drop by 5%, and one spikes, so that nested parts are not empty.
    jobs = [
        replace(job, speedup=round(job.speedup * (0.95 if n < 20 else 1), 4))
        for n, job in enumerate(JOBS[:65])
    ]
    jobs[40] = replace(jobs[40], speedup=1.1)
    newest, oldest = jobs[0].job_id, jobs[-1].job_id
    (log,) = write_logs([replace(JOBS[70], speedup=1.0)])
    write("bench.sh", 'echo "cpu  eval  toy  ${1:-1}.500x"')
    write("logscan.toml", '[models.toy]\ncommand = "sh bench.sh"\nmetric = "speedup"\n')
    git("init", "-q")
    git("add", "bench.sh")
    for message in ("First", "Second"):
        git("commit", "-qm", message, "--allow-empty")
    Path("other").symlink_to(sys.executable)
    with PyTorchCI(jobs, jobs_per_run=1) as ci:
        del ci.bucket_logs[jobs[30].job_id], ci.github_logs[jobs[30].job_id]
        outputs = {"fetch": cli.json("fetch", "--query", "last-65", env=ci.environment)}
    outputs |= {
        name: cli.json(*args, code=None)
        for name, args in {
            "parse": ["parse", log],
            "check": ["check", log],
            "list": ["list"],
            "list-jobs": ["list", "--jobs"],
            "show": ["show", newest],
            "stats": ["stats", "hf_Bert", "--threshold", "1.2"],
            "flaky": ["flaky"],
            "changes": ["changes"],
            "watch": ["watch", "--since", "2000-01-01"],
            "threshold": ["threshold", "--current", "1.1"],
            "compare": ["compare", oldest, newest],
            "reproduce-plan": ["reproduce", newest, "--plan"],
            "reproduce": ["reproduce", "toy", "--device", "cpu", "--baseline", "same", "--replicates", "3"],
            "reproduce-suite": ["reproduce", "t?y", "--baseline", "same", "--replicates", "3"],
            "environments-list": ["environments", "list"],
            "bisect": ["bisect", "toy", "--device", "cpu", "--python", sys.executable, "--python", "./other"],
            "import": ["import", log, "absent"],
            "store-info": ["store", "info"],
            "store-verify": ["store", "verify"],
            "store-prune": ["store", "prune", newest],
            "discover": ["discover", write("numbers.log", "Wall time: 3.5 s")],
            "backfill": ["backfill", "HEAD~1..HEAD", "--run", "sh bench.sh"],
            "demo": ["demo"],
            "init": ["init", log, "--run", "sh bench.sh", "--dry-run"],
        }.items()
    }
    assert outputs.keys() == GENERATOR["outputs"]().keys()
    for name, output in outputs.items():
        assert output or name == "environments-list", name
        jsonschema.validate(output, json.loads((ROOT / "schemas/output" / f"{name}.json").read_text()))
