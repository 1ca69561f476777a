"""Training runs that die after healthy steps. All output here is synthetic."""

from pathlib import Path

import pytest
from parsed import measurements, stamped
from training_outputs import MEGATRON, MODDED, NANOGPT, TITAN, TRAINER, megatron_step, titan_step

import logscan

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\nValueError: no\n'
UNFINISHED = {
    "torchtitan": TITAN.replace("total steps 6", "total steps 60"),
    "megatron": MEGATRON,
    "nanogpt": NANOGPT,
    "modded": "".join(MODDED.splitlines(keepends=True)[:4]),
    "trainer": "{'eval_runtime': 2.5, 'eval_samples_per_second': 40.0, 'epoch': 1.0}\n",
}


def statuses(text):
    return [m.status for m in measurements(text) if m.status]


@pytest.mark.parametrize("tool", UNFINISHED)
def test_check_fails_on_a_crash_after_healthy_steps(tool):
    for n in range(12):
        Path(f"{100 + n}.log").write_text(f"run {n}\n{UNFINISHED[tool]}")
    logscan.import_files(".")
    Path("new.txt").write_text(UNFINISHED[tool] + TRACEBACK)
    findings = [(row.metric, row.verdict) for row in logscan.check("new.txt") if row.finding]
    assert findings == [("run_status", "failing")]


@pytest.mark.parametrize("text", UNFINISHED.values(), ids=UNFINISHED)
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("[rank3]: Traceback (most recent call last):", "crashed"),
        ("run.sh: line 4:  77 Killed                  python train.py", "crashed"),
        ("srun: error: node-a: task 3: Exited with exit code 1", "crashed"),
        ("##[error]Process completed with exit code 137.", "crashed"),
        ("slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2025-01-02T03:04:05 ***", "cancelled"),
    ],
)
def test_the_numbers_stay_beside_the_failure(text, ending, status):
    rows = measurements(stamped(text + "a warning\n" * 200 + ending))
    assert [m.status for m in rows if m.status] == [status]
    assert [m.value for m in rows if m.value] == [m.value for m in measurements(text) if m.value]


@pytest.mark.parametrize(
    "text",
    [
        TITAN + TRACEBACK,
        UNFINISHED["torchtitan"] + "[rank0]:[titan] - root - INFO - Training completed\n" + TRACEBACK,
        UNFINISHED["torchtitan"] + TRACEBACK + titan_step(7, 6200),
        MEGATRON + megatron_step(100, 800.0) + TRACEBACK,
        MEGATRON + "[exiting program at iteration 4] datetime: 2025-01-02 03:04:05\n" + TRACEBACK,
        "Overriding: max_iters = 40\n" + NANOGPT + TRACEBACK,
        NANOGPT + "+ python plot.py\n" + TRACEBACK,
        stamped(NANOGPT + "##[group]Run pytest\n##[endgroup]\n" + TRACEBACK),
        NANOGPT + "Exception ignored in: <function Loader.__del__>\n" + TRACEBACK,
        MODDED + TRACEBACK,
        "{'loss': 1.5, 'epoch': 0.5}\n" + TRACEBACK + TRAINER,
        TRACEBACK + MEGATRON,
    ],
    ids=range(12),
)
def test_an_error_outside_the_run_or_that_it_outlived_is_no_crash(text):
    assert measurements(text) and "crashed" not in statuses(text)


@pytest.mark.parametrize("tool", ["torchtitan", "megatron", "modded"])
def test_a_run_that_stops_before_its_stated_last_step_is_incomplete(tool):
    assert statuses(UNFINISHED[tool]) == ["incomplete"]


@pytest.mark.parametrize(
    "text",
    [
        TITAN,
        MEGATRON + megatron_step(100, 800.0),
        "".join(megatron_step(step, 800.0) for step in (30, 60, 90)),  # no later step was due to be logged
        MEGATRON + "[exiting program at iteration 4] datetime: 2025-01-02 03:04:05\n",
        megatron_step(2, 800.0, batch=32) + megatron_step(100, 800.0),
    ],
    ids=range(5),
)
def test_a_run_that_reached_its_end_has_no_status(text):
    assert measurements(text) and not statuses(text)


def test_a_slowdown_in_part_of_a_run_has_a_series():
    rows = measurements("".join(megatron_step(n, 1600.0 if n > 75 else 800.0) for n in range(1, 101)))
    values = {m.metric: m.value for m in rows}
    assert (values["step_time"], values["slowest_step_time"]) == (800, 1600)


def test_a_lagging_ranks_copy_does_not_undo_a_crash():
    assert statuses(UNFINISHED["torchtitan"] + TRACEBACK + titan_step(6, 6300, rank=2)) == ["crashed"]


def test_only_the_run_that_crashed_fails():
    text = UNFINISHED["torchtitan"] + TRACEBACK + TITAN.replace("[4, 2]", "[8, 1]")
    assert [m.params["parallelism"] for m in measurements(text) if m.status] == ["dp_shard=4,tp=2"]
