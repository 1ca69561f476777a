"""Tables as people save and type them give the clean file's rows, or a message. All data is synthetic."""

import io
import json
import random
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logscan.core.errors import LogscanError
from logscan.core.records import FLAT_ROWS
from logscan.parsers.pytorch.models import KNOWN_MODELS
from logscan.parsers.tables import TableOptions, is_table, parse_table
from logscan.rerun.pytorch.catalogue import MODELS

BUCKET = "https://ossci-raw-job-status.s3.amazonaws.com/log"
FIRST, SECOND = datetime(2023, 2, 3, 23, 5, 19, tzinfo=UTC), datetime(2023, 2, 13, 9, 4, 8, tzinfo=UTC)
T1, T2 = "2023-02-03T23:05:19Z", "2023-02-13T09:04:08Z"
CLEAN = f"model,time,speedup\nhf_Bert,{T1},1.2122\nhf_T5,{T2},1.214\n"
PASTED = f"{T1} hf_Bert     1.2122\n{T2} hf_T5       1.214\n"
EXPECTED = [("hf_Bert", FIRST, "speedup", 1.2122), ("hf_T5", SECOND, "speedup", 1.214)]


def read(table, **flags):
    data, options = table.encode() if isinstance(table, str) else table, TableOptions(**flags)
    assert is_table(data[: 64 << 10], options)
    parsed = parse_table(data, options)
    assert parsed.rows.schema == FLAT_ROWS
    return parsed


def cells(table, *columns, **flags):
    return read(table, **flags).rows.select(columns).rows()


def of_values(*values, header="value"):
    rows = (f"m\t2023-02-{day:02}\t{value}\n" for day, value in enumerate(values, 1))
    return f"model\ttime\t{header}\n" + "".join(rows)


SAME_TABLE = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "colours and nul": CLEAN.replace("hf_T5", "\x1b[1mhf_T5\x1b[0m") + "\0\0",
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.2122", '"1,2122"').replace("1.214", '"1,214"'),
    "spaces after commas": CLEAN.replace(",", ", "),
    "single spaces": CLEAN.replace(",", " "),
    "capitals": CLEAN.replace("model,time,speedup", "MODEL,Timestamp (UTC),Speed-up (x)"),
    "commented header": "# " + CLEAN,
    "blank rows": CLEAN.replace("\n", ",,\n\n,,,,\n"),
    "title": "Model speedup over time,,\nExported 2023-03-01\n\n" + CLEAN,
    "prose and totals": f"See below, thanks.\n```csv\n{CLEAN}Mean,,1.2131\n```\nMade on 2023-03-01, 2 rows\n",
    "long prose": "Some words.\n" * 400 + CLEAN,
    "pasted twice": CLEAN + CLEAN,
    "two tables": f"model,time,speedup\nhf_Bert,{T1},1.2122\n\nSpeedup;Name;Date\n1,2140;hf_T5;{T2}\n",
    "an index column": f",model,time,speedup\n0,hf_Bert,{T1},1.2122\n1,hf_T5,{T2},1.214\n",
    "a cell of several lines": f'model,note,time,speedup\nhf_Bert,"a,\n\n""b"" 5",{T1},1.2122\n'
    f'hf_T5,6" x,{T2},1.214',
    "date and clock apart": "date,time,model,speedup\n2023-02-03,23:05:19,hf_Bert,1.2122\n"
    "2023-02-13,9:04:08,hf_T5,1.214x\n",
    "markdown": f"## Runs\n\n| Model | Time | Speedup |\n|:--|--|--:|\n| `hf_Bert` | {T1} | **1.2122** |\n"
    f"| hf\\_T5 | {T2} | 1.214 |\n",
    "markdown without outer bars": CLEAN.replace(",", " | ").replace("\n", "\n--- | --- | ---\n", 1),
    "boxes": f"┃ model ┃ time ┃ speedup ┃\n┡━━╇━━╇━━┩\n│ hf_Bert │ {T1} │ 1.2122 │\n"
    f"│ hf_T5 │ {T2} │ 1.214 │\n└─┴─┘",
    "aligned": "model    runner  time                 speedup\n-------  ------  ----  -------\n"
    "hf_Bert  gpu 1   2023-02-03 23:05:19   1.2122\nhf_T5            2023-02-13 09:04:08    1.214\n",
    "header-less": PASTED,
    "header-less in prose": f"Model speedup over time\nMedian is 1.2108.\n```\n{PASTED}```\nThanks!\n",
    "header-less under a header": "time model speedup\n" + PASTED,
    "header-less with commas": f"{T1},hf_Bert,1.2122\n{T2},hf_T5,1.214\n",
    "header-less and quoted": "> " + PASTED.replace("\n", "\n> ").replace(".", ","),
    "header-less in markdown": f"| {T1} | hf_Bert | 1.2122 |\n|-|-|-|\n| {T2} | hf_T5 | 1.214 |\n",
    "header-less, German": "03.02.2023 23:05:19\thf_Bert\t1,2122\n13.02.2023 09:04:08\thf_T5\t1,214\n",
    "header-less after long prose": "Some words.\n" * 200 + PASTED + "2023-02-14 10:00 ran these again\n",
    "header-less with unix times": "1675465519 hf_Bert 1.2122\n1676279048000 hf_T5 1.214\n",
    "aligned by tabs": CLEAN.replace(",", "\t\t").replace("Z\t\t", "Z\t"),
    "printed by pandas": f"     model{'time':>22}  speedup\n"
    f"0  hf_Bert  {T1}   1.2122\n1    hf_T5  {T2}    1.214\n",
    "R, with row numbers": f"{'model':>9}{'time':>{len(T1) + 1}} speedup\n"
    f"1 hf_Bert {T1}  1.2122\n2   hf_T5 {T2}   1.214\n",
    "quoted in a reply": "> " + CLEAN.replace("\n", "\n> "),
    "no-break spaces": PASTED.replace(" ", "\xa0"),
    "json": json.dumps(
        [{"model": m, "time": t.timestamp(), "speedup": v} for m, t, _, v in EXPECTED], indent=1
    ),
    "json lines": "\n".join(json.dumps({"name": m, "date": str(t), "speedup": v}) for m, t, _, v in EXPECTED),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_saving_gives_the_clean_rows(form):
    assert cells(SAME_TABLE[form], "model", "time", "metric", "value") == EXPECTED


def test_any_parquet_table_is_read():
    file = io.BytesIO()
    frame = pl.DataFrame(EXPECTED, ["model", "time", "metric", "value"], orient="row")
    frame.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo")).write_parquet(file)
    assert cells(file.getvalue(), "model", "time", "metric", "value") == EXPECTED
    with pytest.raises(LogscanError, match="damaged or cut off"):
        read(file.getvalue()[:-20])


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "2023-02-13 21:04:08",
            "2023-02-13T21:04:08.000000Z",
            "2023-02-13T22:04:08+01:00",
            "2023/2/13 21:04:08",
        ),
        *(
            "2023-02-13 13:04:08 -0800",
            "2023-02-14 02:34:08+05:30",
            "2023-02-13 21:04:08 UTC",
            "20230213T210408Z",
        ),
        *("13/02/2023 21:04:08", "2/13/23 9:04:08 PM", "13.02.2023, 21:04:08", "13-Feb-23 21:04:08"),
        *(
            "February 13th, 2023 at 1:04:08 pm PST",
            "Mon, 13 Feb 2023 21:04:08 GMT",
            "Mon Feb 13 22:04:08 2023 +0100",
        ),
        *("2023-02-13 22:04:08 +0100 CET", "Mon Feb 13 2023 22:04:08 GMT+0100 (Central European Time)"),
        *("Mon Feb 13 21:04:08 UTC 2023", "1676322248", "1676322248.0", "1676322248000", "1,676,322,248,000"),
        *("1676322248000000000", "1.676322248E+12", "44970.87787037"),
    ],
)
def test_times_are_read_in_any_spelling(spelling):
    table = f"model\ttime\tspeedup\nm\t{spelling}\t1\nm\t{T1}\t1\n"
    assert cells(table, "time") == [(datetime(2023, 2, 13, 21, 4, 8, tzinfo=UTC),), (FIRST,)]


def test_one_date_settles_the_order_of_the_others():
    table = "model,date,speedup\nm,01/02/2024,1\n"
    assert cells(table + "m,02/13/2024,1\n", "time")[0][0].month == 1
    assert cells(table + "m,13/02/2024,1\n", "time")[0][0].month == 2
    assert cells(table, "time", date_order="dmy")[0][0].month == 2


@pytest.mark.parametrize(
    ("written", "flags", "values"),
    [
        (["1,234.5", "1,234", "987"], {}, [1234.5, 1234, 987]),
        (["1.234,5", "1.234", "987"], {}, [1234.5, 1234, 987]),
        (["1 234 567,5", "1'234", "−2,5", "4,06E-07"], {}, [1234567.5, 1234, -2.5, 4.06e-7]),
        (["1,234"], {"decimal": "comma"}, [1.234]),
        (["1,234"], {"decimal": "point"}, [1234]),
        (["1.234"], {"decimal": "comma"}, [1234]),
        (["1.5 ± 0.1", "1.25 (±0.52%)", "+.5"], {}, [1.5, 1.25, 0.5]),
    ],
)
def test_numbers_are_read_with_either_mark(written, flags, values):
    assert read(of_values(*written), **flags).rows["value"].to_list() == values


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("model,date,value\nm,01/02/2024,1\n", r"line 2: '01/02/2024' .*--date-order"),
        (
            "model,date,value\nm,13/02/2024,1\nm,02/14/2024,1\n",
            r"line 3: '02/14/2024' .*line 2 has the day first",
        ),
        (CLEAN + "m,2023-02-30,1\n", r"line 4: '2023-02-30' is not a date"),
        (CLEAN + "m,2023-02-03 10:00 IST,1\n", r"line 4: .* zone is unclear"),
        (CLEAN + "m,05:19.6,1\n", r"line 4: '05:19.6' is not a date"),
        (CLEAN + "m,1.71405E+12,1\n", r"line 4: '1.71405E\+12' .*rounded"),
        (CLEAN + "m,,1\n", r"line 4: .* has no time"),
        (CLEAN + f",{T1},1\n", r"line 4: .*--model"),
        (CLEAN + f"m,{T1},1,2122\n", r"line 4: .* the header's 3 cells"),
        (CLEAN + f'"m,{T1},1\n', r"line 4: .* quote that is not closed"),
        (f"model,time,value,job_id\nm,{T1},1,1.11017E+10\n", r"line 2: '1.11017E\+10' .*rounded"),
        (of_values("1,234"), r"line 2: '1,234' .*--decimal"),
        (of_values("1.2122", "1,214"), r"line 3: '1,214' .*--decimal"),
        (of_values("987", "1.234").replace("\t", ";"), r"line 3: '1.234' .*--decimal"),
        (of_values("1", "1.2.3"), r"line 3: '1.2.3' is not a finite number"),
        (of_values("1", "12k"), r"line 3: '12k' is not a finite number"),
        (of_values("1", "inf", "#DIV/0!"), r"line 3: 'inf' .* Also line 4"),
        (of_values("12 GB", header="latency_ms"), r"line 2: '12 GB' is in GB, which does not convert to ms"),
        (PASTED + f"{T1} hf_Bert\n", r"line 3: .* is not a row like"),
        (PASTED + f"{T1} hf_Bert 1.2 1.3\n", r"line 3: .* is not a row like"),
        (f"what,when,reading\nm,{T1},1\n", r"'what', 'when', 'reading'. Pass --column model=HEADER"),
        (f"date,hf_Bert,hf_T5\n{T1},1.2,1.3\n", r"no column holds the model"),
        (f"model,time,value,value\nm,{T1},1,2\n", r"two columns are headed 'value'"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line_and_fix(table, message):
    with pytest.raises(LogscanError, match=message):
        read(table)


@pytest.mark.parametrize("line", [f"m,{T1},", f"m,{T1},N/A", f"# m,{T1},1.5", "Total,,2.4", f"m;{T1};1"])
def test_no_line_is_left_out_silently(line):
    parsed = read(f"{CLEAN}{line}\n")
    assert parsed.rows.height == 2
    assert parsed.warnings[0].startswith(f"line 4: {line!r}")


@pytest.mark.parametrize("cell", ["1,214", "1.214"])
def test_between_semicolons_an_unclear_number_is_a_decimal_with_a_warning(cell):
    parsed = read(f"model;time;speedup\nm;{T1};{cell}\n")
    assert parsed.rows["value"].to_list() == [1.214]
    assert "--decimal" in parsed.warnings[0]


def test_a_legacy_encoding_is_read_with_a_warning():
    parsed = read(CLEAN.replace("hf_T5", "café").encode("cp1252"))
    assert parsed.rows["model"][1] == "café"
    assert "read as Windows-1252" in parsed.warnings[0]


@pytest.mark.parametrize("name", ["−2,5", "µs", "a ± b", "×", "Größe", "Мизу", "模型"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_windows_1252(name, encoding):
    assert cells(f"model\tspeedup\n{name}\t1\n".encode(encoding), "model") == [(name,)]


@pytest.mark.parametrize(
    ("row", "flags", "metric"),
    [
        (f"{T1} hf_Bert 1.2", {}, "speedup"),
        (f"{BUCKET}/5 {T1} parse_json 1.2", {}, "speedup"),
        (f"{T1} parse_json 1.2x", {}, "speedup"),
        (f"{T1} parse_json 1.2", {}, "value"),
        (f"{T1} parse_json 1.2 ms", {}, "duration"),
        (f"{T1} hf_Bert 1.2", {"metric": "latency_ms"}, "latency_ms"),
    ],
)
def test_only_pytorchs_pasted_rows_are_speedups(row, flags, metric):
    assert cells(row, "metric", **flags) == [(metric,)]
    assert cells(f"{row}\n{T2} hf_T5 1.3", "metric", **flags)[0] == (metric,)


def test_every_built_in_model_is_known():
    assert MODELS.keys() <= KNOWN_MODELS


@pytest.mark.parametrize(
    ("start", "job"),
    [
        (f"{BUCKET}/11101705328 ", ("11101705328", "github", "pytorch/pytorch")),
        (f"{BUCKET}/pytorch/executorch/77\t", ("77", "github", "pytorch/executorch")),
        ("https://github.com/a/b/actions/runs/1/job/22?pr=3 ", ("22", "github", "a/b")),
        ("https://gitlab.example/a/b/c/-/jobs/5 ", ("5", "gitlab", "a/b/c")),
        ("https://ci.example/log/5 ", (None, None, None)),
        (f"- [log]({BUCKET}/5) ", ("5", "github", "pytorch/pytorch")),
        ("11101705328 ", ("11101705328", None, None)),
        ("11101705328:", ("11101705328", None, None)),
        ("my logs/11101705328.log.gz:4012:", ("11101705328", None, None)),
        ("C:\\logs\\nightly.txt:", (None, None, None)),
    ],
)
def test_a_pasted_row_names_its_job(start, job):
    assert cells(f"{start}{T1} hf_Bert 1.2\n", "job_id", "service", "repo", "time") == [(*job, FIRST)]


@pytest.mark.parametrize(
    "cell",
    [
        "11101705328",
        "11101705328.0",
        "11,101,705,328",
        "1.1101705328E+10",
        '="11101705328"',
        f"{BUCKET}/11101705328",
    ],
)
def test_a_job_id_survives_a_spreadsheet(cell):
    assert cells(f"model\ttime\tspeedup\tJob ID\nm\t{T1}\t1\t{cell}\n", "job_id") == [("11101705328",)]


def test_a_url_restores_a_rounded_job_id():
    table = f"model,time,speedup,job_id,logurl\nm,{T1},1,1.11017E+10,{BUCKET}/11101705328\n"
    assert cells(table, "job_id") == [("11101705328",)]


def test_a_column_of_job_names_is_not_taken_for_ids():
    assert cells(f"job,model,time,speedup\nlinux-a100,m,{T1},1\n", "job_id") == [(None,)]


@pytest.mark.parametrize(
    ("header", "cell", "flags", "meaning"),
    [
        ("value", "2", {"metric": "latency_ms", "unit": "seconds"}, ("latency_ms", 2000, "ms", "lower")),
        ("latency_ms", "0.0123 s", {}, ("latency_ms", 12.3, "ms", "lower")),
        ("Latency (s)", "2", {}, ("latency_s", 2, "s", "lower")),
        ("latency_s", "2", {"metric": "latency_ms"}, ("latency_ms", 2000, "ms", "lower")),
        ("Compile time [s]", "2", {}, ("compile_time_s", 2, "s", "lower")),
        ("tokens/s", "2", {}, ("tokens_per_s", 2, "tokens/s", "higher")),
        ("value\tunit", "2\titer/sec", {}, ("throughput", 2, "iter/sec", "higher")),
        ("value\tmetric\tunit", "2\tLatency_MS\tus", {}, ("latency_ms", 0.002, "ms", "lower")),
        ("accuracy", "0.76", {}, ("accuracy", 0.76, None, "higher")),
        ("bleu", "2", {"direction": "higher"}, ("bleu", 2, None, "higher")),
        ("p50\tp99", "2\t3", {"metric": "p99", "unit": "ms"}, ("p99", 3, "ms", "lower")),
    ],
)
def test_values_get_a_metric_a_unit_and_a_direction(header, cell, flags, meaning):
    assert cells(of_values(cell, header=header), "metric", "value", "unit", "direction", **flags) == [meaning]


def test_an_unknown_direction_is_not_guessed():
    parsed = read(of_values(2, header="wobble"))
    assert parsed.rows["direction"].to_list() == [None]
    assert "--direction" in parsed.warnings[0]


def test_each_metric_column_gives_a_row_and_other_columns_are_named():
    parsed = read(of_values("1.5\t20\t8", "OOM\t\t8", header="speedup\tlatency_ms\tstddev"))
    assert parsed.rows.select("metric", "value", "status", "line").rows() == [
        ("speedup", 1.5, None, 2),
        ("latency_ms", 20, None, 2),
        ("speedup", None, "OOM", 3),
    ]
    assert "columns not read: 'stddev'" in parsed.warnings[0]


def test_a_failed_run_keeps_its_number_but_not_its_placeholder():
    table = of_values("1.1\tfailed", "0\tfailed", "\ttimeout", header="speedup\tstatus")
    assert cells(table, "value", "status") == [(1.1, None), (None, "failed"), (None, "timeout")]


def test_flags_map_other_column_names():
    columns = {"model": "What", "time": "when", "value": "reading", "tag": "kind"}
    table = f"what,when,reading,kind\nm,{T1},1,int8\nm,{T1},1,\n"
    found = cells(table, "model", "time", "metric", "tag", columns=columns, metric="speedup")
    assert found == [("m", FIRST, "speedup", "int8"), ("m", FIRST, "speedup", "")]


def test_variants_are_spelt_as_in_logs():
    table = of_values(
        "1\tCUDA\tTraining\tbf16\t16.0\tTRUE", header="speedup\tdevice\tmode\tdtype\tbatch size\tcudagraphs"
    )
    assert cells(table, "device", "mode", "dtype", "batch_size", "cudagraphs") == [
        ("cuda", "train", "bfloat16", 16, True)
    ]


@pytest.mark.parametrize("flags", [{"direction": "up"}, {"date_order": "ymd"}, {"columns": {"colour": "x"}}])
def test_a_bad_flag_says_what_is_allowed(flags):
    with pytest.raises(LogscanError, match=r"takes \w+ or|Fields: model"):
        TableOptions(**flags)


@pytest.mark.parametrize(
    "log",
    [
        "",
        "dev,name,batch_size,speedup,abs_latency\ncuda,hf_Bert,16,1.2,30.5\n",
        f"{T1} Runner name: 'a'\n{T1} hf_Bert      1.2122\n",
        f"{T1} ##[group]Run\n" + PASTED * 30,
        f"test\tUNKNOWN STEP\t{T1} hf_Bert      1.2122\n",
        "Benchmark      Time     CPU  Iterations\nBM_copy       12 ns   12 ns    58000000\n",
        "hf_Bert      1.2122\n",
        "name,version\nnumpy,1.26\ntorch,2.1\n",
        f"{T1} throughput: 512.5\n",
        f"{T1} Loading the model from disk\n" * 3 + f"{T1} step 12\n" * 200,
        "2023-02-03 10:00:00 starting up\n2023-02-03 10:00:01 loss 0.5\n",
        '{"name": "x", "environ": {}, "metrics": {"a": 1}}',
    ],
)
def test_logs_are_not_tables(log):
    assert not is_table(log.encode(), TableOptions())


def test_no_real_log_is_a_table(samples):
    logs = [*(samples / "logs/whole").iterdir(), *(samples / "logs/excerpts").iterdir()]
    assert [log.name for log in logs if is_table(log.read_bytes()[: 64 << 10], TableOptions(model="m"))] == []


def is_read_or_refused(data):
    try:
        is_table(data, TableOptions())
        rows = parse_table(data, TableOptions()).rows
    except LogscanError:
        return True
    exactly_one = (rows["value"].is_null() != rows["status"].is_null()).all()
    return rows.schema == FLAT_ROWS and exactly_one and rows["value"].is_finite().all()


@given(st.sampled_from([b"", b"PAR1", b"model,time,value\n", b"\xff\xfe", PASTED.encode()]), st.binary())
def test_arbitrary_bytes_never_crash(start, rest):
    assert is_read_or_refused(start + rest)


def damaged(seed):
    rng = random.Random(seed)
    table = rng.choice(list(SAME_TABLE.values()))
    data = bytearray(table.encode() if isinstance(table, str) else table)
    pieces = [
        *"\n\r\t\0,;|\"'.-:/#e9 \\[{٣é",
        "  ",
        "9" * 30,
        "model",
        "time",
        "unit",
        "1e999",
        "\\ud800",
        "",
    ]
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 0, 1, 3, 12])] = rng.choice(pieces).encode()
    return bytes(data)


@pytest.mark.slow
def test_damaged_tables_never_crash():
    assert [seed for seed in range(300) if not is_read_or_refused(damaged(seed))] == []
