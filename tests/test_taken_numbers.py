"""`discover` and `--take`. Every output here is synthetic."""

import json
import random

import pytest
from parsed import parse_log

import logscan
from logscan.core.config import Pattern

STEPS = "".join(
    f"[2031-01-02 03:04:{n:02},5] [INFO] step={n}, loss={9 - n}.5, SamplesPerSec={rate}, port=80\nSaving...\n"
    for n, rate in enumerate([3.5, 60.5, 101.5, 99.5, 100.5, 102.5, 98.5], 1)
)
BARS = """\
| kernel | threads | calls | time (ms) | rate MB/s |
|--------|---------|-------|-----------|-----------|
| pack   |       1 |   812 |      4.25 |   1,200.5 |
|        |       8 |  3377 |      1.75 |   3,100.5 |
"""


def taken(text, *labels):
    (job,) = parse_log([text.encode()], patterns=[Pattern.taking(label) for label in labels]).jobs
    return job.measurements


def described(text, *labels):
    return [
        (row.model, row.metric, row.labels.without(["suite"]).describe(), row.status or row.value, row.unit)
        for row in taken(text, *labels)
    ]


@pytest.mark.parametrize(
    ("line", "label", "expected"),
    [
        ("Latency (ms): 12.5", "latency", ("benchmark", "Latency", "", 12.5, "ms")),
        ("otter: latency 12.5 ± 0.3 ms", "latency", ("otter", "latency", "", 12.5, "ms")),
        (
            "model=otter bs=8 tokens/s=1,234.5",
            "tokens/s",
            ("otter", "tokens/s", "batch_size=8", 1234.5, "tokens/s"),
        ),
        (
            "Concurrency: 4, latency 900 usec",
            "latency",
            ("benchmark", "latency", "concurrency=4", 900, "usec"),
        ),
        ("{'eval_loss': 0.25, 'epoch': 3.0}", "eval_loss", ("benchmark", "eval_loss", "", 0.25, None)),
        (" * Acc@1 71.5 Acc@5 90.25", "Acc@5", ("benchmark", "Acc@5", "", 90.25, None)),
        ("Test set: Accuracy: 75/100", "accuracy", ("Test set", "Accuracy", "", 0.75, None)),
        ("Total time: 0:01:54", "total time", ("benchmark", "Total time", "", 114, "s")),
        ("1043 requests took 2m3.5s", "*took", ("benchmark", "N requests took", "", 123.5, "s")),
        ("9/9 - 2s - 20ms/step - loss: 0.5", "time/step", ("benchmark", "time/step", "", 20, "ms/step")),
        ("Recall @[ area= all ] = 0.5", "recall", ("benchmark", "Recall", "area=all", 0.5, None)),
        ("Epoch(val) [1][5/9]  eta: 2 days, 3:04:05  acc: 0.5", "acc", ("val", "acc", "", 0.5, None)),
        ("step 9 | loss nan", "loss", ("benchmark", "loss", "", "nan", None)),
        (
            "[1, 200] loss: 2.5\n[1, 400] loss: 2.25\n[2, 200] loss: 1.5",
            "loss",
            ("benchmark", "loss", "", 1.5, None),
        ),
        ("iter 1 | val: n/a | v_num=, time: 8 ms", "time", ("benchmark", "time", "", 8, "ms")),
        (
            "10:00:00 I [train.py:9] Speed: 9.5 samples/s",
            "speed",
            ("benchmark", "Speed", "", 9.5, "samples/s"),
        ),
        ("Writing 4KB values: 9.5 MB/s", "writing*", ("benchmark", "Writing 4KB values", "", 9.5, "MB/s")),
        ("Rows/second (test): 80", "rows*", ("benchmark", "Rows/second (test)", "", 80, "Rows/second")),
        ('DLLL {"step": 4, "data": {"wait in s": 2.5}}', "wait", ("benchmark", "wait", "", 2.5, "s")),
        ("name  Min (ms)  Max\npack  1.5       2.5", "max", ("pack", "Max", "", 2.5, "ms")),
        (
            "[ INFO ] Latency:\n[ INFO ]    Median:   0.8 ms\n[ INFO ]    Max:      0.9 ms",
            "latency max",
            ("benchmark", "Latency Max", "", 0.9, "ms"),
        ),
        ("|    fps      | 1234   |", "fps", ("benchmark", "fps", "", 1234, "fps")),
        ('{"name": "otter", "wait_ms": {"p99": 4.5}}', "wait_ms", ("otter", "wait_ms p99", "", 4.5, "ms")),
    ],
)
def test_a_line_gives_its_number(line, label, expected):
    assert described(line + "\n", label) == [expected]


def test_steps_are_samples_without_the_warm_up_and_a_loss_is_where_it_ends():
    loss, rate = sorted(taken(STEPS, "samples per sec", "loss"), key=lambda row: row.metric.lower())
    assert (rate.samples, rate.value, rate.direction) == ([101.5, 99.5, 100.5, 102.5, 98.5], 100.5, "higher")
    assert (loss.value, loss.direction, dict(loss.work)) == (2.5, "lower", {"steps": 7})
    assert len(taken(STEPS + STEPS, "loss")) == 2


@pytest.mark.parametrize(
    "text", [BARS, BARS.replace("|", "│"), BARS.replace("|        |", "| pack   |").replace("|", " ")]
)
def test_a_tables_inputs_are_labels_and_its_counts_are_not(text):
    assert described(text, "time") == [
        ("pack", "time", f"threads={n}", ms, "ms") for n, ms in ((1, 4.25), (8, 1.75))
    ]


def test_no_name_depends_on_values_prefixes_or_other_labels():
    pick = random.Random(5)

    def names(prefix, *labels):
        a, b, c = (round(pick.uniform(0.1, 900), pick.choice([1, 3])) for _ in range(3))
        text = f"Model: otter\n| n | score | rest |\n| 2 | {a} | {b} |\n"
        text += f"read {pick.randrange(999)} rows, delay: {c} s\n"
        rows = described("".join(prefix + line for line in text.splitlines(True)), *labels)
        return [row[:3] for row in rows if row[1] in ("score", "delay")]

    expected = names("", "score", "delay")
    assert len(expected) == 2
    for prefix in ("", "[rank0]: ", "2031-01-02T03:04:05.0000000Z ", "#12 3.456 ") * 5:
        assert names(prefix, "score", "delay") == names(prefix, "*") == expected


def test_damaged_text_gives_rows_or_none():
    pick = random.Random(7)
    pieces = [*"|:=,/()[]{}%\"' \n", "nan", "1e999", "9" * 400, "step ", "0/0", "  ", "max", "12,5 "]
    for _ in range(150):
        text = pick.choice([STEPS[:300], BARS, '{"step": 1, "a": {"mean": [1.5, 2]}, "unit": "ms"}\n'])
        for at in pick.sample(range(len(text)), 4):
            text = text[:at] + pick.choice(pieces) + text[at + pick.randrange(4) :]
        (job,) = parse_log([text.encode()], patterns=[Pattern.taking("*")], decimal="point").jobs
        assert all(row.metric and (row.value is None) != (row.status is None) for row in job.rows), text


def test_one_label_for_two_things_stays_apart_when_the_first_crashes(tmp_path, store):
    def log(name, first):
        (tmp_path / name).write_text(
            f"Running otter...\n{first}\nRunning heron...\nLatency: 90.5 ms\nLatency: 91.5 ms\n"
        )
        return tmp_path / name

    logscan.import_files(log("a.log", "Latency: 3.5 ms"), take=["latency"], time="2031-01-01")
    logscan.import_files(log("b.log", "Segmentation fault"), time="2031-01-02")
    assert sorted(one.n for one in logscan.stats("benchmark")) == [1, 2]
    assert logscan.stats("benchmark", where={"position": "2"})[0].n == 2


def test_the_store_remembers_a_label_and_reads_its_archive(cli, store, tmp_path):
    (log := tmp_path / "train.log").write_text(STEPS)
    assert "--take SamplesPerSec" in cli("import", log).stderr
    found = json.loads(cli("discover", "--format", "json").stdout)
    assert [one["label"] for one in found] == ["SamplesPerSec", "loss", "port"]
    assert (found[0]["direction"], found[0]["count"]) == ("higher", 5)
    assert "Nearest: 'SamplesPerSec'" in cli("import", "--take", "loss", "--take", "SamplePerSec").stderr
    assert logscan.list()["metric"].to_list() == ["loss"]
    cli("store", "prune", "--take", "loss", "--yes")
    assert logscan.list().is_empty()


def test_a_label_in_the_configuration_takes_a_name_and_context(tmp_path):
    config, log = tmp_path / "logscan.toml", tmp_path / "job.log"
    config.write_text(
        "[patterns.wait]\nlabel = 'delay'\nmetric = 'wait'\ncontext = ['^On (?P<model>\\w+)']\n"
    )
    log.write_text("On otter\ndelay: 3.5 ms\nOn heron\ndelay: 4.5 ms\n")
    rows = logscan.parse(log, config=config).select("model", "metric", "value").rows()
    assert rows == [("otter", "wait", 3.5), ("heron", "wait", 4.5)]


def test_what_a_format_or_a_table_of_runs_holds_is_left_to_it(tmp_path):
    assert [row.metric for row in taken("Avg latency: 1.2345 seconds\n", "*")] == ["mean_latency"]
    (table := tmp_path / "history.md").write_text(
        "| model | date | latency_ms |\n|---|---|---|\n"
        "| otter | 2031-01-01 | 3.5 |\n| otter | 2031-01-02 | 4.5 |\n"
    )
    assert logscan.parse(table, take=["latency_ms"]).equals(logscan.parse(table))


def test_a_build_log_gives_no_rows_and_no_advice(cli, tmp_path):
    (log := tmp_path / "build.log").write_text(
        "Downloading otter-1.2.whl (3.4 MB)\n   ━━━━━━━━ 3.4/3.4 MB 55.1 MB/s eta 0:00:00\n"
        "[3/90] Building a.o\nFinished release in 12.5s\n==== 31 passed in 4.20s ====\nreal\t0m3.1s\n"
    )
    done = cli("parse", log, "--format", "json")
    assert (json.loads(done.stdout), "--take" in done.stderr) == ([], False)


def test_a_test_runners_times_and_a_steps_inputs_are_not_likely_results(tmp_path):
    (tmp_path / "job.log").write_text(
        "  retry_wait_seconds: 30\ntest_a.py::test_loss PASSED [0.25s]\n[       OK ] Time.Adds (12 ms)\n"
        "Decode latency: 4.5 ms\n"
    )
    assert [one.label for one in logscan.discover([tmp_path / "job.log"]) if one.likely] == ["Decode latency"]
