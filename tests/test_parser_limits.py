"""Input past a limit is refused, or skipped, with a message that names the limit. All of it is synthetic."""

import json

import pytest
from parsed import parse

from logscan.core.errors import LogscanError
from logscan.parsers.files import parse_file
from logscan.parsers.harnesses.google import GoogleBenchmark

GO = "BenchmarkSort-8 100 12.5 ns/op\n"
DEEP = '{"context": {"num_cpus": 1}, "benchmarks": ' + "[" * 50_000 + "]" * 50_000 + "}"
RUN = {"name": "BM_a", "run_type": "iteration", "iterations": 1, "real_time": 1, "cpu_time": 1}
SAVED = json.dumps({"context": {"num_cpus": 1}, "benchmarks": [RUN] * 100})


@pytest.mark.parametrize(
    "text", ["a=" + "[" * 5000 + "]" * 5000, "a" + ".a" * 2000 + "=1"], ids=["list", "key"]
)
def test_deep_toml_is_refused(cli, tmp_path, text):
    (tmp_path / "logscan.toml").write_text(text)
    assert "error: " in cli("parse", "-", stdin=GO, code=2).stderr


@pytest.mark.parametrize("text", [DEEP, "[" * 50_000 + "]" * 50_000, '{"a":' * 50_000], ids=range(3))
def test_a_deep_json_file_is_refused(text):
    with pytest.raises(LogscanError, match="nested past the limit of about 1,000 levels"):
        parse_file([text.encode()])


def test_deep_json_in_a_log_is_skipped():
    parsed = parse(f"before\n{DEEP}\n{GO}")
    assert parsed.warnings == [
        "line 2: skipped, since its JSON is nested past the limit of about 1,000 levels"
    ]
    assert parsed.jobs[0].count == 1


def test_a_large_json_file_is_refused_but_json_lines_are_read(monkeypatch):
    monkeypatch.setattr("logscan.parsers.files._MAX_JSON_BYTES", 2000)
    monkeypatch.setattr("logscan.parsers.files.MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(LogscanError, match="MiB for a JSON file"):
        parse_file([SAVED.encode()])
    line = json.dumps({"context": {"num_cpus": 1}, "benchmarks": [RUN]}) + "\n"
    assert parse_file([line.encode() * 100]).jobs[0].count == 200


@pytest.mark.parametrize(
    "text",
    [SAVED, "Benchmark  Time  CPU  Iterations\n" + "BM_a  25 ns  25 ns  1000\n" * 100],
    ids=["json", "text"],
)
def test_too_many_of_google_benchmarks_rows_are_refused_before_any_is_made(monkeypatch, text):
    monkeypatch.setattr("logscan.parsers.scan.MAX_MEASUREMENTS", 150)
    monkeypatch.setattr(GoogleBenchmark, "add", lambda *_, **__: pytest.fail("a row was made"))
    with pytest.raises(LogscanError, match="limit of 150 results"):
        parse_file([text.encode()])


@pytest.mark.parametrize(("padding", "count"), [(60, 2), (2000, 0)])
def test_json_whose_key_comes_too_late_is_named(monkeypatch, padding, count):
    monkeypatch.setattr("logscan.parsers.blocks.BLOCK_BYTES", 4000)
    document = {"padding": ["text"] * padding, "context": {"num_cpus": 1}, "benchmarks": [RUN]}
    parsed = parse(f"before\n{json.dumps(document, indent=1)}\n")
    assert parsed.jobs[0].count == count
    assert any("starts further back than the limit" in text for text in parsed.warnings) == (count == 0)
