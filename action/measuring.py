"""The step that runs the benchmark, and runs it more where the history cannot judge it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from ..core.errors import LogscanError
from .benchmark import run_benchmark, stop_what_is_left
from .job import Job, annotate, variable

# What action.yml sets for its own use. Some runners also pass every input on, the token among them.
_OWN_VARIABLES = re.compile(
    r"INPUT_(RUN|SHELL|RESULTS|JOB|QUERY|CHECK.FLAGS|COMMENT|WATCH|STORE.BRANCH|TOKEN|PYTHON)|JOBS_IN_MATRIX"
    r"|INPUT_CONFIRM(.MINUTES)?"
)
_FEWEST_RUNS_IN_TURNS = 8


def measure(job: Job) -> None:
    if not job.name and int(variable("JOBS_IN_MATRIX") or 1) > 1:
        annotate(
            "warning", "the jobs of this matrix share one history. Give each its own with the input job."
        )
    if not re.fullmatch(r"\d*\.?\d+", minutes := variable("INPUT_CONFIRM_MINUTES")):
        raise LogscanError(f"the input confirm-minutes must be a number, not {minutes}.")
    start, first = time.monotonic(), _measure_once(job, "first")
    if not first or job.failures.exists():
        return
    took, allowed = time.monotonic() - start, 60 * float(minutes)
    results = json.loads(job.ask_logscan("check", *job.runs, *job.check_flags).stdout or "[]")
    if (base := job.base) and (job.confirm == "always" or not results or any(r["doubt"] for r in results)):
        if _FEWEST_RUNS_IN_TURNS * took > allowed:
            obstacle = (
                f"{_FEWEST_RUNS_IN_TURNS} runs would take longer than the input confirm-minutes allows."
            )
        elif variable("GITHUB_WORKSPACE") in variable("INPUT_RUN"):
            obstacle = "`run` names the workspace, so both would run the same files. Use a relative path."
        else:
            stop_what_is_left(first)
            if not (obstacle := _run_in_turns(job, base, allowed)):
                return
        shutil.rmtree(job.turns, ignore_errors=True)
        annotate("warning", f"this change was not run in turns with its base: {obstacle}")
    if any(result["verdict"] == "suspect" for result in results):
        print("A result is suspect. One run cannot tell a spike from a step, so the benchmark runs again.")
        stop_what_is_left(first)
        _measure_once(job, "second")


def _run_in_turns(job: Job, base: str, seconds: float) -> str:
    """Leaves the runs for the next step to judge. Returns what went wrong, if anything did."""
    print(f"The benchmark now runs in turns with the base, {base[:10]}, until each result is settled.")
    env, library = _environment_of_benchmark(job), "LD_LIBRARY_PATH"
    # logscan's own Python may need a library that the benchmark must not get.
    own = [f"{library}={env[library]}"] if library in env else ["-u", library]
    flags = ["--confirm", f"--run={shlex.join(['env', *own, *_command(job)])}", f"--time-limit={seconds}"]
    flags += [f"--results={os.path.relpath(results)}"] if (results := variable("INPUT_RESULTS")) else []
    env |= {library: os.environ[library]} if library in os.environ else {}
    done = job.ask_logscan("check", *job.runs, *job.check_flags, *job.turn_flags, *flags, env=env)
    if done.stdout and 2 * len(list(job.turns.glob("*.parquet"))) >= _FEWEST_RUNS_IN_TURNS:
        return ""
    said = [line for line in done.stderr.splitlines() if not line.startswith(("::", "pairs:", "Build "))]
    return "\n".join(said[-8:]) or "logscan check failed."


def _command(job: Job) -> list[str]:
    return [word.replace("{0}", str(job.state / "benchmark")) for word in variable("INPUT_SHELL").split()]


def _measure_once(job: Job, turn: str) -> subprocess.Popen[bytes] | None:
    """Leaves one file of results in the turn's folder. Returns the benchmark's process, if it has one."""
    folder, results, process = job.state / "runs" / turn, variable("INPUT_RESULTS"), None
    folder.mkdir(parents=True)
    if command := variable("INPUT_RUN"):
        if results:  # an earlier run's file must not pass for this one's
            Path(results).unlink(missing_ok=True)
        (job.state / "benchmark").write_bytes(os.fsencode(f"{command}\n"))
        words = _command(job)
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
