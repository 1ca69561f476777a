"""What launchers and loggers put before a line changes no row, and no name is taken for a prefix."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import llm_outputs
import pytest
import serving_outputs as serving
import training_outputs as training
from parsed import EXAMPLES, measurements, parse, rows, stamp
from test_imported_histories import bench, one_run
from test_pytorch_tools import COMPARE, OPERATORS, OPERATORS_CSV, record

from logscan.core.config import Pattern
from logscan.parsers import dispatch
from logscan.parsers.registry import BUILT_IN, FRAMING

# Each gives the prefix of a line from its number. A launcher's rank is the same on every line.
LAUNCHERS = {
    "jenkins": lambda n: f"10:{n // 60 % 60:02}:{n % 60:02}  ",
    "jenkins freestyle": lambda n: f"10:{n // 60 % 60:02}:{n % 60:02} ",
    "buildkit": lambda n: f"#12 {n * 0.7:.3f} ",
    "compose": lambda n: "bench-1  | ",
    "coloured compose": lambda n: "\x1b[36mapp_bench_1  |\x1b[0m ",
    "container": lambda n: "bench  | ",
    "kubectl": lambda n: "[pod/bench-7d9f8b-x2k4q/main] ",
    "xdist": lambda n: "[gw3] ",
    "ray": lambda n: "\x1b[36m(RayTrainWorker pid=4242, ip=10.0.0.7)\x1b[0m ",
    "torch": lambda n: "[rank0]: ",
    "torchrun": lambda n: "[default0]:",
    "mpirun": lambda n: "[1,0]<stdout>:",
    "srun": lambda n: " 0: ",
    "pdsh": lambda n: "gpu-node1: ",
    "script": lambda n: "[bench] ",
}
LOGGERS = {
    "sbt": lambda n: "[info] ",
    "logging": lambda n: "INFO:root:",
    "dated": lambda n: f"2025-03-04 00:44:{n % 60:02},441 - root - INFO - ",
    "loguru": lambda n: "2024-05-06 07:08:09.123 | INFO     | train:main:40 - ",
    "hydra": lambda n: "[2024-05-06 07:08:09,123][__main__][INFO] - ",
    "tornado": lambda n: "[I 240506 07:08:09 bench:12] ",
    "vllm": lambda n: f"INFO 05-02 10:00:00 [bench.py:{n}] ",
    "glog": lambda n: f"I0730 10:07:12.905000 80638 bench.cc:{n}] ",
}
PREFIXES = LAUNCHERS | LOGGERS
FILES = sorted(
    path
    for folder in ("recorded", "synthetic")
    for path in (Path(__file__).parent / folder).rglob("*")
    if path.suffix in (".txt", ".json", ".jsonl", ".csv", ".md") and path.name != "README.md"
)
OUTPUTS = {
    **llm_outputs.OUTPUTS,
    "operators": OPERATORS,
    "operators csv": OPERATORS_CSV,
    "compare": COMPARE,
    "record": record("t_ms", [12.5]),
    "backed": "model  backed_ms  unbacked_ms  diff\nnet  1.50  1.65  +10.0%\n",
    "custom": json.dumps([bench("load", 1.5, "ms")], indent=1),
    "data.js": one_run("cargo", [bench("load", 15, "ns/iter")]),
    **{"/".join(path.parts[-2:]): path.read_text(encoding="utf-8") for path in FILES},
    **{f"example {n}": log for n, (config, log, _) in enumerate(EXAMPLES) if not config},
    **{
        name: getattr(training, name)
        for name in ("TITAN", "MEGATRON", "NANOGPT", "MODDED", "TRAINER", "NCCL")
    },
    **{
        name: "".join(getattr(serving, name))
        for name in ("SGLANG_OFFLINE", "SGLANG_ONE_BATCH", "LATENCY", "THROUGHPUT")
    },
    **{
        make.__name__: "".join(make())
        for make in (serving.vllm_serve, serving.sglang, serving.trtexec, serving.training)
    },
}


def described(text):
    return [replace(m, text=None, time=None) for m in measurements(text)]


def prefixed(text, *names):
    lines = text.removesuffix("\n").split("\n")
    return "".join("".join(PREFIXES[name](n) for name in names) + f"{line}\n" for n, line in enumerate(lines))


def test_the_outputs_cover_every_format(monkeypatch):
    used, make = set(), dispatch.Dispatcher._format
    monkeypatch.setattr(dispatch.Dispatcher, "_format", lambda self, kind: used.add(kind) or make(self, kind))
    for text in OUTPUTS.values():
        measurements(text)
    assert [kind.name for kind in BUILT_IN if kind not in used and kind not in FRAMING] == []


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_prefix_changes_no_row(name):
    chance, text = random.Random(name), "starting\n" + OUTPUTS[name]
    plain = described(prefixed(text))
    stacks = [[one] for one in chance.sample(list(PREFIXES), 4)]
    stacks += [[*chance.sample(list(LAUNCHERS), 2), chance.choice(list(LOGGERS))] for _ in range(2)]
    for stack in stacks:
        assert described(prefixed(text, *stack)) == plain, stack


@pytest.fixture(params=["by lines", "in columns"])
def either_way(request, monkeypatch):
    if request.param == "in columns":
        monkeypatch.setattr("logscan.parsers.prefilter.CROWDED", 0)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_each_prefix_is_removed_after_a_stamp_too(prefix, either_way):
    text = "cuda eval  net\n1.500x\nBenchmarkSort-8 \t100\t12.5 ns/op\nparse one took 3 ms\n"
    log = "".join(f"{stamp(1)} {line}\n" for line in prefixed(text, prefix).splitlines())
    mine = [Pattern(name="mine", regex=r"^(?P<model>.+) took (?P<value>\d+)")]
    assert rows(log, patterns=mine) == [
        ("net", "speedup", 1.5),
        ("BenchmarkSort", "time", 12.5),
        ("parse one", "mine", 3),
    ]


@pytest.mark.parametrize("tag", ["1:", "sha256:", "json:", "utf-8:", "[u8]", "[1]", "INFO", "#1", "a |"])
@pytest.mark.parametrize(
    "line", ["{}: Mean +- std dev: 1.5 ms +- 0.1 ms", "{:24}time:   [1.4 ms 1.5 ms 1.6 ms]"]
)
@pytest.mark.parametrize("stack", [[], ["jenkins"], ["buildkit", "torch"]])
def test_names_that_start_like_a_prefix_stay_whole(tag, line, stack):
    names = [f"{tag} small", f"{tag} medium", f"{tag} large"]
    log = prefixed("\n".join(map(line.format, names)), *stack)
    assert rows(log) == [(name, "time", 1.5) for name in names]


@pytest.mark.parametrize(
    ("regex", "line", "name", "value"),
    [
        (r"^\[(?P<model>rank\d)\]: took (?P<value>\d+)", "[rank1]: took 12", "rank1", 12),
        (r"^\S+  (?P<model>\w+) .* (?P<value>\d+)$", "10:00:01  sort of a list 12", "sort", 12),
        (r"INFO - (?P<model>\w+) (?P<value>\d+)", "2025-03-04 00:44:44 - INFO - sort 12", "sort", 12),
        (r"^(?P<model>#\d) (?P<value>\S+) ms", "#1 3.456 ms", "#1", 3.456),
        (r"^(?P<model>\S+) .*?(?P<value>[\d.]+) ms", "[gw0] sort took 12 ms", "sort", 12),
        (r"(?P<value>\d+)", "[rank0]: 12", None, 12),
    ],
)
def test_a_pattern_may_match_a_prefix_but_takes_none_by_chance(either_way, regex, line, name, value):
    assert rows(f"{line}\n", patterns=[Pattern(name="mine", regex=regex)]) == [(name, "mine", value)]


def test_a_pattern_keeps_an_optional_group_in_the_prefix(either_way):
    mine = [Pattern(name="mine", regex=r"(?:\[rank(?P<rank>\d)\]: )?took (?P<value>\d+)")]
    found = measurements("[rank1]: took 12\ntook 13\n", patterns=mine)
    assert [(m.labels.describe(), m.value) for m in found] == [("rank=1", 12), ("", 13)]


def test_a_traced_command_behind_a_prefix_is_no_result(either_way):
    log = prefixed("+ echo took 12\ntook 13", "jenkins")
    assert rows(log, patterns=[Pattern(name="mine", regex=r"took (?P<value>\d+)")]) == [(None, "mine", 13)]


def test_a_result_is_not_given_to_another_workers_model():
    parsed = parse("[gw0] cuda eval  a\n[gw1] cuda eval  b\n[gw0] 1.100x\n[gw1] 2.200x\n")
    assert [(m.model, m.value) for m in parsed.jobs[0].measurements] == [("b", 2.2)]
    assert "after the header of a" in parsed.warnings[0]
    header = "Running eval method from {} on cuda in eager mode."
    log = f"a-1  | {header.format('a')}\nb-1  | {header.format('b')}\n"
    log += "a-1  | GPU Time: 1.5 milliseconds\nb-1  | GPU Time: 2.5 milliseconds\n"
    assert [(model, value) for model, _, value in rows(log)] == [("b", 2.5)]


def test_a_prefix_changes_no_row_of_other_projects_logs(samples):
    for path in sorted((samples / "formats").glob("*/*")):
        text = "starting\n" + path.read_text(errors="replace")
        if len(text) < 20_000 and not re.search(r"\dZ ", text):
            name = random.Random(path.name).choice(list(LAUNCHERS))
            assert described(prefixed(text, name)) == described(prefixed(text)), (path, name)


def test_only_a_dozen_stacked_prefixes_are_removed():
    [row] = measurements(
        "10:00:01 | " * 13 + "took 3\n", patterns=[Pattern(name="mine", regex=r"took (?P<value>3)")]
    )
    assert row.text == "10:00:01 | took 3"
