"""The step that runs the benchmark, a second time if a result is suspect."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from .benchmark import run_benchmark, stop_what_is_left
from .job import Job, annotate, variable

# What action.yml sets for its own use. Some runners also pass every input on, the token among them.
_OWN_VARIABLES = re.compile(
    r"INPUT_(RUN|SHELL|RESULTS|JOB|QUERY|CHECK.FLAGS|COMMENT|WATCH|STORE.BRANCH|TOKEN|PYTHON)|JOBS_IN_MATRIX"
)


def measure(job: Job) -> None:
    if not job.name and int(variable("JOBS_IN_MATRIX") or 1) > 1:
        annotate(
            "warning", "the jobs of this matrix share one history. Give each its own with the input job."
        )
    first = _measure_once(job, "first")
    if first and not job.failures.exists() and _is_suspect(job):
        print("A result is suspect. One run cannot tell a spike from a step, so the benchmark runs again.")
        stop_what_is_left(first)
        _measure_once(job, "second")


def _measure_once(job: Job, turn: str) -> subprocess.Popen[bytes] | None:
    """Leaves one file of results in the turn's folder. Returns the benchmark's process, if it has one."""
    folder, results, process = job.state / "runs" / turn, variable("INPUT_RESULTS"), None
    folder.mkdir(parents=True)
    if command := variable("INPUT_RUN"):
        if results:  # an earlier run's file must not pass for this one's
            Path(results).unlink(missing_ok=True)
        script = job.state / "benchmark"
        script.write_bytes(os.fsencode(f"{command}\n"))
        words = [word.replace("{0}", str(script)) for word in variable("INPUT_SHELL").split()]
        if not words or not shutil.which(words[0]):
            job.fail(f"the input shell names no program on this machine: {variable('INPUT_SHELL')}")
            return None
        log = Path(os.devnull) if results else folder / f"{turn}.log"
        process = run_benchmark(words, _environment_of_benchmark(job), log)
        if process.returncode:
            job.fail("the benchmark's command failed.")
    if results and Path(results).is_file():
        shutil.copy(results, folder)  # under its own name, from which some formats take the benchmark's
    elif results:
        job.fail(f"there is no results file {results}.")
    return process


def _environment_of_benchmark(job: Job) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not _OWN_VARIABLES.fullmatch(name)}
    ours, _, rest = env.get("LD_LIBRARY_PATH", "").partition(os.pathsep)
    if Path(ours) == job.work / "python-lib":  # from steps.sh
        del env["LD_LIBRARY_PATH"]
        env |= {"LD_LIBRARY_PATH": rest} if rest else {}
    return env


def _is_suspect(job: Job) -> bool:
    verdicts = job.ask_logscan("check", *job.runs, *job.check_flags).stdout
    return any(result["verdict"] == "suspect" for result in json.loads(verdicts or "[]"))
