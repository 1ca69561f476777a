"""Which columns become params, context and samples, and tables of one run. All data is synthetic."""

import io
import json
import random
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest

import logscan
from logscan.commands.flags import read_columns
from logscan.core.errors import LogscanError
from logscan.parsers.files import parse_file
from logscan.parsers.tables import TableOptions, is_table, parse_table
from logscan.store.folder import Store
from logscan.store.ingest.rebuilding import rebuild
from logscan.store.workspace import Workspace


def read(table, **flags):
    data, options = table.encode() if isinstance(table, str) else table, TableOptions(**flags)
    assert is_table(data, options)
    return parse_table(data, options)


def column(table, name, **flags):
    cells = read(table, **flags).rows[name].to_list()
    return [json.loads(cell or "{}") for cell in cells] if name in ("params", "context") else cells


def history(header, rows_of_day, days=8):
    """A table whose runs are a day apart. `rows_of_day` gives the cells after time and commit."""
    rows = (f"2026-03-{d:02}T12:00:00Z,c{d}ffee0,{row}" for d in range(1, days + 1) for row in rows_of_day(d))
    return "\n".join([f"time,commit,{header}", *rows])


def test_flags_name_several_params_and_context_columns():
    table = "model,N,n,Image Tag,noise,value\nm,64.0,TRUE,a,1,5\nm,8,,a,2,6\n"
    columns = {"param": ["N", "n"], "context": "image tag", "ignore": "noise"}
    parsed = read(table, columns=columns, metric="speedup")
    assert parsed.rows["params"].to_list() == ['{"N":"64","n":"true"}', '{"N":"8"}']
    assert parsed.rows["context"].to_list() == ['{"image_tag":"a"}'] * 2
    assert parsed.warnings == []


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        ("\t", ["64", "4,096", "4 097", "5.0E-01"], ["64", "4096", "4097", "0.5"]),
        (";", ["64,0", "8", "4.096", "0,25"], ["64", "8", "4096", "0.25"]),
        ("\t", ["128,256", "3.10", "1e5"], ["128,256", "3.10", "1e5"]),
    ],
)
def test_a_param_survives_a_spreadsheet(separator, cells, values):
    table = "\n".join(map(separator.join, [("model", "x", "speedup"), *(("m", cell, "1") for cell in cells)]))
    assert column(table, "params", columns={"param": "x"}) == [{"x": value} for value in values]


def test_several_columns_can_be_the_values():
    table = "model,p50,p90,p99\nm,1,2,3\n"
    assert column(table, "metric", columns={"value": ["p50", "p99"]}) == ["p50", "p99"]


def test_known_headers_are_params_context_or_remarks():
    def rows(day):
        for size in (64, 1234):
            measured = f"m,{size},{day + size / 7},0.0{day}{size}"
            yield f"{measured},7.{day // 5},img:{day},{'ab'[day // 5]},someone,fix {day}"

    table = history("model,size,latency_ms,stddev,rocm,docker,pool,author,message", rows)
    assert column(table, "params") == [{"size": "64"}, {"size": "1234"}] * 8
    assert column(table, "context")[-1] == {"rocm": "7.1", "docker": "img:8", "pool": "b"}
    (unread,) = read(table).warnings
    assert "not read: 'stddev', 'author', 'message'" in unread


def test_an_unknown_column_of_text_is_a_param_and_one_of_numbers_a_metric():
    parsed = read("model,flavour,bleu,latency_ms\nm,mild,0.31,12\n")
    assert parsed.rows.select("metric", "params").rows() == [
        ("bleu", '{"flavour":"mild"}'),
        ("latency_ms", '{"flavour":"mild"}'),
    ]
    assert "params" in parsed.warnings[0] and "'flavour'" in parsed.warnings[0]


def test_beside_a_unit_column_only_the_named_metric_is_read():
    rows = read("model,latency,min,bleu,unit\nm,12,11,0.5,ms\n").rows
    assert rows.select("metric", "value", "unit").rows() == [("latency", 12, "ms")]


def test_two_runs_of_one_day_may_differ_in_context():
    rows = (f"m,2026-03-0{day},v{n // 3},1.{n}" for n, day in enumerate((1, 2, 3, 3, 4, 5)))
    found = read("\n".join(["model,date,docker,speedup", *rows])).rows
    assert (found.height, found["params"].count(), found["job_id"].count()) == (6, 0, 0)


UNCLEAR = {
    "compiler": ("model,compiler,speedup\nm,gcc,1\nm,clang,2\n", "differs between lines 2 and 3"),
    "note": ("model,date,note,speedup\nm,2026-03-01,cold,1\nm,2026-03-01,warm,2\n", "differs between"),
    "qps": ("model,qps,latency_ms\nm,0.5,1\nm,4,2\n", "differs between"),
    "Drop Rate": ("model,Drop Rate,latency_ms\nm,0.1,1\nm,0.25,2\n", "differs between"),
    "size_bytes": ("model,size_bytes,latency_ms\nm,1024,1\n", "whole numbers"),
    "fanout": (history("model,fanout,speedup", lambda d: [f"m,{2 + d % 2},1"]), "whole numbers"),
    "window": ("model,window,speedup\nm,auto,1\nn,8,1\n", "both text and numbers"),
    "iter": ("model,iter,speedup\nm,100,1\nm,1000,2\n", "steps of one"),
    "ticket": (history("model,ticket,speedup", lambda d: [f"m,T-{d},1"]), "new in most runs"),
}


@pytest.mark.parametrize("header", UNCLEAR)
def test_an_unclear_column_is_refused_with_flags_that_each_settle_it(header):
    table, reason = UNCLEAR[header]
    with pytest.raises(LogscanError, match=f"column '{header}' [^.]*{reason}") as refused:
        read(table)
    offered = [
        read_columns(shlex.split(flags)[1::2]) for flags in re.findall("`(--.*?)`", str(refused.value))
    ]
    assert offered[0] == {"param": header} and offered[-1] == {"ignore": header}
    assert all(read(table, columns=columns).rows.height for columns in offered if header != "window")
    assert read(table, refuse_unclear=False).rows.height == table.strip().count("\n")


def test_the_store_remembers_a_role_for_the_next_file_and_for_a_rebuild(cli, store):
    def table(name, days, value=1):
        rows = (f"m,2026-03-{day:02}T12:00:00Z,4,{value}.0{day % 3}" for day in days)
        Path(name).write_text("\n".join(["model,time,fanout,latency_ms", *rows]))
        return name

    assert "`--column param=fanout`" in cli("import", table("a.csv", range(1, 20)), code=2).stderr
    cli("import", "a.csv", "--column", "param=fanout")
    cli("import", table("b.csv", [20]))
    (result,) = cli.json("check", table("c.csv", [21], value=2), code=1)
    assert result["verdict"] == "regression"
    shutil.rmtree(store / "tables")
    cli("store", "rebuild")
    assert [row["params"] for row in cli.json("export", "-o", "-")] == [{"fanout": "4"}] * 20
    cli("import", table("d.csv", [22]), "--column", "context=fanout")
    cli("import", table("e.csv", [23]))
    assert cli.json("export", "-o", "-")[-1]["context"] == {"fanout": "4"}


def test_a_stored_table_that_would_now_be_refused_is_rebuilt_whole(store, monkeypatch):
    Path("t.csv").write_text(history("model,compiler,speedup", lambda d: ["m,gcc,1", "m,clang,2"]))
    with monkeypatch.context() as patch:
        patch.setattr("logscan.parsers.tables.rows.unclear_columns", lambda *_: [])
        logscan.import_files("t.csv")
    shutil.rmtree(store / "tables")
    rebuild(Store(store), Workspace().config)
    assert [one.points.height for one in Workspace().history().series()] == [8, 8]


@pytest.mark.parametrize(
    ("table", "metric"),
    [("model,size\nm,1024\n", "size"), ("model,latency_ms,max\nm,2,3\nn,2,inf\n", "latency_ms")],
)
def test_a_stored_table_keeps_the_values_that_a_release_read(table, metric):
    with pytest.raises(LogscanError):
        parse_table(table.encode(), TableOptions())
    rows = parse_table(table.encode(), TableOptions(refuse_unclear=False)).rows
    assert rows.select("metric", "params").rows() == [(metric, None)] * (table.count("\n") - 1)


def test_a_very_wide_table_is_read_up_to_the_limit():
    def table(count):
        header = ",".join(f"suite_stage_{i}_ms" for i in range(count))
        return f"model,time,{header}\nm,2026-03-01{',1.5' * count}\n".encode()

    assert parse_file([table(5000)]).table["metric"].n_unique() == 5000
    with pytest.raises(LogscanError, match="limit of 10,000 columns"):
        parse_file([table(12_000)])


def test_a_sweep_that_was_added_lately_is_a_param():
    table = history("model,algo,speedup", lambda d: [f"m,lz4,1.{d}", *[f"m,zstd,2.{d}"] * (d == 8)])
    assert column(table, "params")[-3:] == [{"algo": "lz4"}, {"algo": "lz4"}, {"algo": "zstd"}]


@pytest.mark.parametrize("days", [1, 5])
def test_a_sweep_whose_rows_have_their_own_times_is_a_param(days):
    rows = (f"m,2026-03-0{d + 1}T12:0{n}:00Z,{10**n},1.{d}{n}" for d in range(days) for n in range(3))
    found = column("\n".join(["model,time,size,speedup", *rows]), "params")
    assert found == [{"size": size} for size in ("1", "10", "100")] * days


def test_one_change_in_a_busy_history_is_context():
    rows = (f"m,2026-03-01T12:{n:02}:00Z,{'ab'[n // 20]},1.{n}" for n in range(40))
    assert column("\n".join(["model,time,pool,speedup", *rows]), "context")[19:21] == [
        {"pool": "a"},
        {"pool": "b"},
    ]


def test_a_well_known_param_is_one_even_with_one_value():
    assert column("model,Concurrency,speedup\nm,8,1.5\n", "params") == [{"concurrency": "8"}]


def test_a_matrix_s_dimensions_are_params():
    rows = read("model,M,K,bleu\nm,256,64,0.312\nm,512,128,0.377\n").rows
    assert rows.select("metric", "params").rows()[1] == ("bleu", '{"k":"128","m":"512"}')


@pytest.mark.parametrize(("header", "cells"), [("index", "hnsw ivf"), ("loss", "mse mae")])
def test_a_misleading_header_does_not_hide_a_param(header, cells):
    table = f"model,{header},latency_ms\n" + "".join(f"m,{cell},1.{len(cell)}1\n" for cell in cells.split())
    assert column(table, "params") == [{header: cell} for cell in cells.split()]


def test_a_job_names_every_image_that_it_used():
    assert column("model,docker,speedup\na,y,1\nb,x,2\n", "context") == [{"docker": "x, y"}] * 2


@pytest.mark.parametrize(
    "cell",
    ['{"size": 64.0, "fast": true}', "size=64 fast=true", "fast=true, size=64", "{'size': 64, 'fast': True}"],
)
def test_one_cell_can_hold_the_params_or_the_context(cell):
    table = f"model\tparams\tcontext\tspeedup\nm\t{cell}\t{cell}\t1\nn\t\t\t1\n"
    assert column(table, "params") == [{"size": "64", "fast": "true"}, {}]
    assert column(table, "context")[0] == {"size": "64", "fast": "true"}


def test_json_and_parquet_hold_params_and_samples_as_they_are():
    records = [{"name": "m", "params": {"size": 64}, "samples": [1, 2, 6], "unit": "ms"}]
    file = io.BytesIO()
    pl.DataFrame(records).write_parquet(file)
    for table in (json.dumps(records), file.getvalue()):
        found = read(table).rows.select("metric", "value", "samples", "params").rows()
        assert found == [("duration", 2, [1, 2, 6], '{"size":"64"}')]


@pytest.mark.parametrize("cell", ["[1.5, 2, 4]", "1.5 2 4", "1,5;2;4", "1.5,2,4"])
def test_samples_are_converted_with_their_value(cell):
    rows = read(f"model\tlatency_ms\tunit\tsamples\nm\t2\ts\t{cell}\n").rows
    assert rows.select("value", "samples").rows() == [(2000, [1500, 2000, 4000])]


def test_headers_that_only_look_like_fields_are_not_misread():
    rows = read("model,params,context,samples,speedup\nm,7B,4096,100,1.5\nm,70B,8192,100,1.2\n").rows
    assert rows.select("params", "samples").row(0) == ('{"context":"4096","params":"7B"}', None)


def test_a_commit_time_is_kept_and_stands_in_for_the_time():
    both = read("model,date,commit_date,speedup\nm,2026-03-02,2026-03-01,1\n").rows
    alone = read("model,commit_time,speedup\nm,2026-03-01,1\n").rows
    assert [(rows["time"][0].day, rows["commit_time"][0].day) for rows in (both, alone)] == [(2, 1), (1, 1)]


def test_numbered_repetitions_become_samples():
    table = history(
        "model,trial,pid,speedup", lambda d: [f"m,{n},{9000 + n},{v}" for n, v in enumerate((1, 1, 4))]
    )
    assert read(table).rows.select("value", "samples", "params").rows() == [(1, [1, 1, 4], None)] * 8


def test_other_repetitions_are_rows_of_one_job():
    rows = read("model,speedup\nm,1.5\nm,1.5\nm,1.6\nn,2\n").rows
    assert (rows["value"].to_list(), rows["job_id"].n_unique(), rows["job_id"].null_count()) == (
        [1.5, 1.5, 1.6, 2],
        1,
        0,
    )
    assert read(history("model,speedup", lambda d: ["m,1.5", "m,1.6"])).rows["job_id"].n_unique() == 8


@pytest.mark.parametrize(("header", "points"), [("build", 8), ("row", 8), ("trial", 4)])
def test_rows_that_share_only_a_date_are_repetitions_if_a_column_numbers_them(header, points):
    rows = (f"m,2026-03-0{1 + n // 2},{100 + n},1.{n}" for n in range(8))
    assert read("\n".join([f"model,date,{header},speedup", *rows])).rows.height == points


def test_rows_that_share_a_second_are_one_job_whatever_the_other_rows_do():
    rows = read(history("model,speedup", lambda d: ["m,1.5", *["m,1.6"] * (d == 3)])).rows
    assert (rows["job_id"].count(), rows["job_id"].drop_nulls().n_unique()) == (2, 1)


@pytest.mark.parametrize(
    ("table", "flags", "expected"),
    [
        ("name,speedup\nsum,1.5\nmax,OOM\nmean,2\nb,3\nTotal,6.5\n", {}, [1.5, None, 2, 3]),
        ("benchmark;bleu\na;0,5\n", {}, [0.5]),
        ("name,time\na,1.5\nsum,12\n", {}, [1.5, 12]),
        ("name,size,time\nsort,1000,45678.5\nsort,2000,51234\n", {}, [45678.5, 51234]),
        ("threads,throughput\n1,10\n8,70\n", {"model": "m"}, [10, 70]),
        ("| Name | Time (ms) |\n|-|-|\n| a | 1.5 |\n", {}, [1.5]),
        ("name,speedup\na,1.5\n\nspeedup,unit,name\n2,x,b\n", {}, [1.5, 2]),
        ('{"name": "a", "latency_ms": 2}\n{"name": "b", "latency_ms": 3}\n', {}, [2, 3]),
    ],
)
def test_a_table_of_one_run_needs_no_time(table, flags, expected):
    rows = read(table, **flags).rows
    assert (rows["value"].to_list(), rows["time"].count()) == (expected, 0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("model,when,speedup\nm,2026-03-01,1\n", "--column time=HEADER"),
        ("model,build,speedup\nm,101,1\nm,102,1.1\n", "--column job_id=HEADER"),
        ("model,speedup\nm,1\nn,1,25\n", "line 3: .* the header's 2 cells"),
        ("model,speedup,samples\nm,1,[1 x]\n", r"line 2: '\[1 x\]' is not a list of numbers"),
        ("model,speedup,params\nm,1,a=1\nn,1,{a\n", "line 3: '{a' is not like"),
        ("model,speedup,params,threads\nm,1,threads=1,2\n", "second value for threads"),
        ('model,speedup,note\nm,1,"' + "x\n" * 1002 + '"\n', "limit of 1,000 lines"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_unclear_is_refused(table, message):
    with pytest.raises(LogscanError, match=message):
        read(table)


@pytest.mark.parametrize("seed", range(20))
def test_a_series_keeps_its_identity_when_values_are_scaled_or_other_rows_go_or_move(seed):
    rng = random.Random(seed)
    axes = {"size": [10, 4096, 12345], "flavour": ["mild", "hot", ""], "lr": [0.1, 0.25], "threads": [1, 8]}
    names, days, trials = rng.sample(list(axes), 2), rng.choice([1, 2, 6]), rng.choice([1, 3])
    cases = [f"{model},{a},{b}" for model in "mn" for a in axes[names[0]] for b in axes[names[1]]]
    rows = [
        (case, f"2026-03-0{day}T12:00:00Z,{trial},7.{day // 3}", rng.uniform(1, 9), rng.uniform(1, 9))
        for case in cases
        for day in range(1, days + 1)
        for trial in range(trials)
    ]

    def identities(rows, scale=1):
        lines = [f"{case},{run},{a * scale:.4f},{b * scale:.4f}" for case, run, a, b in rows]
        found = read("\n".join([f"model,{','.join(names)},time,trial,rocm,wobble,latency_ms", *lines])).rows
        points = found.select("line", "model", "metric", "params", "time", "context").rows()
        return {(rows[line - 2][0], *identity) for line, *identity in points}

    whole, kept = identities(rows), rng.choice(cases)
    assert len({one[1:5] for one in whole}) == len(cases) * days * 2
    assert identities(rows, scale=rng.choice([0.01, 16, 1e6])) == whole
    assert identities(rng.sample(rows, len(rows))) == whole
    assert identities([row for row in rows if row[0] != kept]) == {one for one in whole if one[0] != kept}
    assert identities([row for row in rows if row[0] == kept]) == {one for one in whole if one[0] == kept}


def test_a_change_of_unit_stays_one_metric():
    rows = read(history("name,value,unit", lambda d: ["sort,900,us" if d < 5 else "sort,1.35,ms"])).rows
    assert rows.select("model", "metric", "direction").unique().rows() == [("sort", "duration", "lower")]


def test_a_sweep_is_imported_as_its_series(cli):
    Path("t.csv").write_text(
        history("model,a,b,rocm,speedup", lambda d: [f"m,x,y,7,1.{d}", f"m,z,y,7,2.{d}"])
    )
    cli("import", "t.csv", "--column", "param=a", "--column", "param=b")
    rows = cli.json("export", "-o", "-")
    assert {(row["params"]["a"], row["params"]["b"], row["context"]["rocm"]) for row in rows} == {
        ("x", "y", "7"),
        ("z", "y", "7"),
    }


def test_real_serving_nightlies_keep_their_series(samples):
    rows = logscan.parse(samples / "histories/serving/atom.csv.gz")
    assert not any(rows["params"].to_list())
    assert {name for context in rows["context"].to_list() for name in context} == {"rocm", "docker"}
