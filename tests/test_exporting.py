"""`export` writes what `import` reads back. All data is synthetic."""

import csv
import io
import json
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from logscan.core.errors import LogscanError
from logscan.core.labels import Labels
from logscan.core.records import FLAT_ROWS, TIME, Work
from logscan.parsers.tables import TableOptions, exports, is_table, parse_table
from logscan.reports.exported import WRITERS

TABLE = """model,time,speedup,accuracy,tag,branch,job_id
hf_Bert,2023-02-03T23:05:19.573802Z,1.2122000000000002,pass,,main,11101705328
hf_Bert,2023-02-04T10:00:00Z,OOM,fail_accuracy,int8,main,
=cmd|' /C calc'!A0,2023-02-05T10:00:00Z,-1e-300,,,@topic,
"""
LOG = """2023-02-06T10:00:00.0000000Z ##[group]Run benchmarks
2023-02-06T10:00:01.0000000Z + python benchmarks/dynamo/torchbench.py --performance --float16 --training
2023-02-06T10:00:02.0000000Z cuda train resnet50                            1.500x p=0.00
"""
AWKWARD = [
    "",
    " ",
    "'",
    "''=1",
    "=1",
    " +1",
    "::a::",
    "###[x]",
    "\\u001b",
    "\\\\u",
    "\\\x1b",
    "a\r\n",
    "N/A",
    '"',
    "#",
]
AWKWARD += ["\0", "\ufeffa", "\u200b", "\xa0", "e\u0301", "1.10", "model,time,value", "\x1a", "```", "'a"]

texts = st.none() | st.sampled_from(AWKWARD) | st.text(max_size=8)
BY_TYPE = {
    pl.String(): texts,
    pl.Int64(): st.none() | st.integers(0, 2**62),
    pl.Boolean(): st.none() | st.booleans(),
    TIME: st.none() | st.datetimes(datetime(1970, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
}
BY_NAME = {
    "metric": texts.filter(lambda text: text is not None),
    "direction": st.sampled_from([None, "higher", "lower"]),
    "packages": st.sampled_from([None, '{"torch": "2.0"}']),
    "commands": st.sampled_from([None, '["python a.py"]']),
    "params": st.dictionaries(st.sampled_from(AWKWARD), st.sampled_from(AWKWARD)).map(
        lambda d: Labels(d).json
    ),
    "context": st.sampled_from([None, '{"rocm":"7.1"}']),
    "work": st.sampled_from([None, Work({"tokens": 512}).json]),
    "resolution": st.sampled_from([None, 0.001, 1e-12]),
    "samples": st.none() | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3),
}
results = st.builds(dict, value=st.floats(allow_nan=False, allow_infinity=False)) | st.builds(
    dict, status=st.sampled_from(AWKWARD)
)
contexts = st.fixed_dictionaries(
    {
        name: BY_NAME.get(name, BY_TYPE.get(dtype))
        for name, dtype in FLAT_ROWS.items()
        if name not in ("value", "status")
    }
)
frames = st.lists(st.builds(dict.__or__, contexts, results), min_size=1, max_size=4).map(
    lambda rows: pl.DataFrame(rows, FLAT_ROWS)
)


def written(format, *batches):
    file = io.BytesIO()
    WRITERS[format](batches, file)
    return file.getvalue()


@pytest.mark.parametrize("format", WRITERS)
@settings(max_examples=25)
@given(rows=frames)
def test_any_rows_read_back_exactly(format, rows):
    data = written(format, rows, rows)
    assert is_table(data[: 64 << 10], TableOptions())
    parsed = parse_table(data, TableOptions())
    assert_frame_equal(parsed.rows, pl.concat([rows, rows]), check_exact=True)
    assert parsed.warnings == []


def test_no_csv_cell_is_a_formula_an_escape_or_a_workflow_command():
    rows = pl.DataFrame([{"model": text, "metric": "m", "value": 1.0} for text in AWKWARD], FLAT_ROWS)
    text = written("csv", rows).decode()
    assert not re.search(r"[\0-\t\x0b-\x1f]|##\[|^\s*::", text, re.MULTILINE)
    assert not [row for row in csv.DictReader(io.StringIO(text)) if re.match(r"\s*[=+@-]", row["model"])]
    assert parse_table(text.encode(), TableOptions()).rows["model"].to_list() == AWKWARD


@pytest.fixture
def filled(cli):
    Path("table.csv").write_text(TABLE)
    Path("run.log").write_text(LOG)
    cli("import", "table.csv", "run.log")


@pytest.mark.parametrize("format", WRITERS)
def test_a_store_survives_export_and_import(cli, filled, format):
    cli("export", "-o", f"out.{format}")
    cli("import", f"out.{format}", "--store", "copy")
    cli("import", f"out.{format}")
    copy, same = (
        json.loads(cli("export", "-o", "-", "--format", "json", *at).stdout)
        for at in (["--store", "copy"], [])
    )
    assert len(same) == 6
    assert sorted(map(str, copy)) == sorted(map(str, same))


def test_export_narrows_by_model_metric_and_condition(cli, filled):
    done = cli(
        "export", "hf_Bert", "--metric", "speedup", "--where", "tag=int8", "-o", "few.txt", "--format", "CSV"
    )
    assert "1 measurement" in done.stderr
    assert pl.read_csv("few.txt").select("model", "status").rows() == [("hf_Bert", "OOM")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "old.csv", "hf_Bret"], "Nearest: hf_Bert"),
        (["-o", "old.csv", "--store", "empty"], "is empty"),
        (["-o", "old.xlsx"], ".csv, .json or .parquet"),
        (["-o", "missing/new.csv"], "cannot write missing/new.csv"),
    ],
)
def test_a_failed_export_leaves_the_old_file(cli, filled, arguments, message):
    Path("old.csv").write_text("kept")
    assert message in cli("export", *arguments, code=2).stderr
    assert Path("old.csv").read_text() == "kept"
    assert not list(Path().glob(".*.tmp"))


@pytest.mark.parametrize("format", WRITERS)
def test_a_full_disk_is_an_error_and_leaves_no_file(cli, format):
    Path("t.csv").write_text(TABLE)
    cli("import", "t.csv")
    command = f"ulimit -f 1; logscan export -o out.{format}"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr[:19]) == (2, "error: cannot write")
    assert not Path(f"out.{format}").exists()


@pytest.mark.parametrize("format", WRITERS)
def test_an_export_of_the_first_release_reads_back_exactly(format):
    added = [
        "params",
        "samples",
        "commit_time",
        "context",
        "resolution",
        "work",
        "details",
        "form",
        "may_omit",
    ]
    rows = pl.DataFrame(
        [{"model": text, "metric": "m", "value": 0.1, "tag": ""} for text in AWKWARD], FLAT_ROWS
    )
    data = written(format, rows)
    if format == "csv":
        data = pl.read_csv(data, infer_schema=False).drop(added).write_csv().encode()
    elif format == "json":
        data = re.sub(f',"(?:{"|".join(added)})":(?:null|{{}})'.encode(), b"", data)
    else:
        pl.read_parquet(data).drop(added).write_parquet(file := io.BytesIO())
        data = file.getvalue()
    assert b"samples" not in data
    assert_frame_equal(parse_table(data, TableOptions()).rows, rows, check_exact=True)


def test_a_large_export_is_read_in_pieces_that_keep_their_header_and_line_numbers(monkeypatch):
    monkeypatch.setattr(exports, "_PIECE_BYTES", 1500)
    rows = pl.DataFrame(
        [{"model": f"m{n % 2}", "metric": "x", "value": n, "gpu": "G"} for n in range(40)], FLAT_ROWS
    )
    data = written("csv", rows)
    data += pl.read_csv(data, infer_schema=False).drop("params", "samples").write_csv().encode()

    def read(data):
        return parse_table((data[at : at + 100] for at in range(0, len(data), 100)), TableOptions()).rows

    assert_frame_equal(read(data), pl.concat([rows, rows]))
    with pytest.raises(LogscanError, match="line 41: 'oops'"):
        read(data.replace(b"39.0", b"oops", 1))
