"""For every built-in format: a run that is slower, cut off, short of a result, NaN, renamed or idle fails.

Each fixture is its own history. By default one spoiling of each kind is tried; SPOILINGS=1000 tries them all.
"""

import os
import random
import re
from functools import partial

import pytest
from parsed import measurements
from stored import write
from test_steady_series import OUTPUTS, WITH_RESULTS, identity, slower

import logscan
from logscan.core.metrics import is_counter, is_passing

OF_EACH_KIND = int(os.environ.get("SPOILINGS", "1"))
NUMBER = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?(?![\d.])")

# A training run's result is the median of many lines, so all of them must slow down.
STEPS = {
    "TITAN": lambda by: re.sub(
        r"(?<=tps: )[\d,]+", lambda found: f"{int(found[0].replace(',', '')) / by:,.0f}", OUTPUTS["TITAN"]
    ),
    "MEGATRON": lambda by: re.sub(
        r"(?<=\(ms\): )[\d.]+", lambda found: f"{float(found[0]) * by:.1f}", OUTPUTS["MEGATRON"]
    ),
}


def results(text):
    """What the gate must account for. Counters and failures are printed only when there are some."""
    rows = (row for row in measurements(text) if row.model and not is_counter(row.metric))
    return [row for row in rows if row.value is not None or is_passing(row.status)]


def with_line(text, number, new):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[: number - 1], new, *lines[number:]])


def with_number(line, value, new):
    return NUMBER.sub(lambda found: new if float(found[0].replace(",", "")) == value else found[0], line)


def spoilings(text, rows):
    """For each kind, texts that may be spoiled in that way."""
    lines = text.splitlines(keepends=True)
    amounts = {amount for row in rows for amount in row.work.values() if amount > 1}
    return {
        "cut off": ["".join(lines[:end]) for end in range(max(row.line for row in rows))],
        "dropped": [with_line(text, number, "") for number in sorted({row.line for row in rows})],
        "nan": [with_line(text, r.line, with_number(lines[r.line - 1], r.value, "nan")) for r in rows],
        "renamed": [text.replace(model, f"{model}X") for model in sorted({row.model for row in rows})],
        "less work": [with_number(text, amount, str(int(amount // 2))) for amount in sorted(amounts)],
    }


def has_lost_something(text, rows):
    """Some edits change nothing, as where a log prints a result twice, or a model's name is the tool's."""
    left = results(text)
    work = {identity(row): row.work for row in left}
    if len(left) < len(rows) or any(identity(row) not in work for row in rows):
        return True
    return any(work[identity(row)].get(name, n) < n for row in rows for name, n in row.work.items())


def fails(text):
    try:
        return any(result.finding for result in logscan.check(write("new.txt", text)))
    except logscan.LogscanError:  # exit code 2
        return True


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_RESULTS)
def test_no_spoiled_run_passes(name, record_property):
    text, chance = OUTPUTS[name], random.Random(name)
    rows = results(text)
    if not rows or logscan.parse(write("new.txt", text))["job_id"].n_unique() > 1:
        pytest.skip("it is no single run with a named result")
    logscan.import_files([write(f"{100 + n}.log", text + "\n" * (n + 1)) for n in range(9)])
    if logscan.open().jobs().height == 1:
        pytest.skip("it states its own time and commit, so its copies are one job")
    assert not fails(text)

    slowed = [STEPS.get(name, partial(slower, text))(factor) for factor in (1.3, 2, 5)]
    verdicts = [fails(one) for one in slowed if one != text]
    assert verdicts == sorted(verdicts) and verdicts[-1:] != [False]
    tried = len(verdicts)
    for kind, texts in spoilings(text, rows).items():
        chance.shuffle(texts)
        spoiled = (one for one in dict.fromkeys(texts) if has_lost_something(one, rows))
        for _, one in zip(range(OF_EACH_KIND), spoiled, strict=False):
            assert fails(one), f"{kind}:\n{one}"
            tried += 1
    record_property("spoilings", tried)
