"""Users' own formats."""

import json
import pickle
import random
from itertools import count

import pytest
from parsed import measurements, parse, rows, stamped

from logscan.core.config import Pattern
from logscan.core.errors import LogscanError
from logscan.parsers.files import parse_file
from logscan.parsers.patterns import PatternReader, RunawayPatternError, check_patterns


def pattern(regex, **others):
    return [Pattern(name="mine", regex=regex, **others)]


def test_groups_fill_the_measurement():
    regex = r"(?P<model>\w+) bs=(?P<batch_size>\d+)(?: (?P<tag>int8))? (?P<metric>\w+): (?P<value>\S+)"
    [found] = measurements(
        stamped("net bs=8 rate: 1,234.5"), patterns=pattern(regex, unit="1/s", direction="higher")
    )
    assert (found.model, found.metric, found.value, found.unit) == ("net", "rate", 1234.5, "1/s")
    assert (found.batch_size, found.tag, found.dtype, found.direction) == (8, "", None, "higher")


@pytest.mark.parametrize(
    "regex",
    [
        r"^took (?P<value>\d+) ms$",
        r"\Atook (?P<value>[^ $]+) ms\Z",
        r"(?i)(?:^|,)TOOK (?<value>\d+)",
        r"(?<=took )(?P<value>\d+)(?! s)",
        r"t(o)\1k (?P<value>\d+)",
        r"(?x) took \s (?P<value> \d+ )",
    ],
)
@pytest.mark.parametrize("line", ["took 12 ms", "took \x1b[1m12\x1b[0m ms  ", "50%\rtook 12 ms\r"])
def test_a_regex_sees_the_line_without_its_envelope(regex, line):
    log = stamped("noise\n+ echo took 12 ms\n\x1b[36;1mtook 12 ms\x1b[0m\nLINE").replace("LINE", line)
    assert rows(log, patterns=pattern(regex), model="m") == [("m", "mine", 12)]


def test_a_status_stands_in_for_a_value():
    found = rows("r: 1 r: oom r: nan", patterns=pattern(r"r: (?:(?P<status>oom)|(?P<value>\S+))"))
    assert [result for *_, result in found] == [1, "oom", "nan"]


def test_a_value_that_is_no_number_is_reported():
    parsed = parse("r: 1.5.2\n" * 30, patterns=pattern(r"r: (?P<value>\S+)"))
    assert parsed.warnings[0] == "line 1: pattern 'mine': '1.5.2' is not a number"
    assert parsed.warnings[-1] == "and 10 more warnings"


@pytest.mark.parametrize(
    ("regex", "message"),
    [
        ("(", "not valid"),
        (r"(\d+)", "needs a group named value"),
    ],
)
def test_a_bad_pattern_is_named(regex, message):
    with pytest.raises(LogscanError, match=f"pattern 'mine'.*{message}"):
        check_patterns(pattern(regex))


def test_a_runaway_pattern_is_stopped_and_named(cli, tmp_path):
    config = "[patterns.slow]\nregex = '^(a|aa)+$(?P<value>\\d?)'\nunit = 's'\ndirection = 'lower'\n"
    (tmp_path / "logscan.toml").write_text(config)
    (tmp_path / "a.log").write_text("a" * 80 + "!\n")
    assert "'slow' was stopped at line 1" in " ".join(cli("import", "a.log", code=2).stderr.split())


def test_the_runaway_error_can_come_back_from_another_process():
    assert pickle.loads(pickle.dumps(RunawayPatternError("slow", 1))).name == "slow"


def test_a_pattern_is_not_tried_on_long_lines_that_it_cannot_match():
    log = f"Running with {'word ' * 100_000}\nit took 5"
    assert rows(log, patterns=pattern(r".*.* took (?P<value>\d+)")) == [(None, "mine", 5)]


def test_a_pattern_that_is_slow_on_many_lines_is_stopped(monkeypatch):
    monkeypatch.setattr("logscan.parsers.patterns.reader.time.thread_time", count(step=0.1).__next__)
    with pytest.raises(RunawayPatternError, match="'mine' was stopped at line 21"):
        parse("1\n" * 100, patterns=pattern(r"(?P<value>\d)"))


def test_only_a_pattern_for_numbers_needs_a_unit_and_a_direction(cli, tmp_path):
    config = tmp_path / "logscan.toml"
    config.write_text("[patterns.verify]\nregex = '(?P<model>db): (?P<status>.+)'\n")
    assert cli.json("parse", "-", stdin="db: OK\n")[0]["status"] == "OK"
    config.write_text("[patterns.verify]\nregex = '(?P<model>db): (?P<value>.+)'\n")
    assert "needs a unit and a direction" in cli("parse", "-", stdin="db: 1\n", code=2).stderr


@pytest.fixture(params=["by lines", "in columns"])
def either_way(request, monkeypatch):
    if request.param == "in columns":
        monkeypatch.setattr("logscan.parsers.prefilter.CROWDED", 0)


def described(text, **options):
    found = measurements(text, **options)
    return [(m.model, m.status or m.value, m.unit, m.direction, m.params.describe()) for m in found]


def test_a_unit_group_and_unknown_groups_describe_each_row(either_way):
    mine = pattern(r"(?P<model>\w+)(?:/(?P<line>\d+))? took (?P<value>\S+) (?P<unit>\S+)")
    assert described("a/8 took 2 ms\na took 3 GB/s\n", patterns=mine) == [
        ("a", 2, "ms", "lower", "line=8"),
        ("a", 3, "GB/s", "higher", ""),
    ]


def test_the_latest_match_of_each_context_applies_to_later_rows(either_way):
    context = [r"^rate (?P<rate>\S+)(?: burst (?P<burst>\d))?", r"^serving (?P<model>\S+)"]
    log = "tps 1\nserving a\nrate 4 burst 2\ntps 2\nrate inf\ntps 3\nserving b\ntps 4 of c\ntps 5\n"
    mine = pattern(r"tps (?P<value>\d)(?: of (?P<model>\w))?", context=context)
    assert [(model, params) for model, *_, params in described(log, patterns=mine, model="m")] == [
        ("m", ""),
        ("a", "burst=2 rate=4"),
        ("a", "rate=inf"),
        ("c", "rate=inf"),
        ("b", "rate=inf"),
    ]


@pytest.mark.parametrize(
    ("log", "setting", "flag", "expected"),
    [
        ("r: 12,408\nr: 0,912\n", None, None, [12.408, 0.912]),
        ("r: 12,408 ± 0,113\n", None, None, [12.408]),
        ("r: 12,408\nr: 11,999.5\n", None, None, [12408, 11999.5]),
        ("r: 12,408\n", "point", None, [12408]),
        ("r: 12.408\n", "comma", None, [12408]),
        ("r: 12,408\n", "point", "comma", [12.408]),
    ],
)
def test_the_decimal_mark_comes_from_the_file_or_the_user(either_way, log, setting, flag, expected):
    found = rows(log, patterns=pattern(r"r: (?P<value>\S+)", decimal=setting), decimal=flag)
    assert [value for *_, value in found] == expected


def test_a_number_that_its_file_does_not_settle_is_refused(either_way):
    with pytest.raises(LogscanError, match=r"pattern 'mine': line 2: '12,408' can be read .* decimal = "):
        parse("r: 7\nr: 12,408\n", patterns=pattern(r"r: (?P<value>\S+)"))


def test_a_ci_log_that_ends_within_a_value_gives_no_row_for_it():
    parsed = parse(stamped("r: 1\nr: 1234")[:-3], patterns=pattern(r"r: (?P<value>\d+)"))
    assert [m.value for m in parsed.jobs[0].measurements] == [1] and "cut off" in parsed.warnings[0]


@pytest.mark.parametrize(
    "regex",
    [
        r"(?P<model>\w+) bs=(?P<batch_size>\d+) (?:(?P<value>[\d.]+|nan)|(?P<status>oom))",
        r"^(?P<metric>[^=]*?)(?:=(?P<size>.*?))? (?P<value>\S+)$",
        r"(?i)\b(?P<cudagraphs>ON|off)? ?(?P<tag>é*) ?(?P<value>\d+)\s*(?P<unit>ms)?",
        r"(?<=bs=)(?P<value>\d++)(?! oom)",
    ],
)
def test_lines_and_columns_give_the_same_rows(regex, monkeypatch):
    chance = random.Random(regex)
    words = [
        "net",
        "net bs=8",
        "bs=0",
        "1.5",
        "7",
        "nan",
        "oom",
        "on",
        "off",
        "é",
        "ms",
        "\t",
        '"',
        "\x1b[1m",
    ]
    lines = [" ".join(chance.choices(words, k=chance.randint(0, 4))) for _ in range(400)]
    step = stamped("##[group]Run x\nwith:") + "net bs=8 1.5\n" + stamped("##[endgroup]\n+ echo net bs=8 7")
    log = "\n".join(lines[:200]) + "\n" + step + stamped("\n".join(lines[200:]))
    by_lines = parse(log, patterns=pattern(regex))
    monkeypatch.setattr("logscan.parsers.prefilter.CROWDED", 0)
    taken, take_frame = [], PatternReader.take_frame
    monkeypatch.setattr(PatternReader, "take_frame", lambda *given: taken.append(take_frame(*given)))
    in_columns = parse(log, patterns=pattern(regex))
    assert by_lines.jobs[0].count > 5 and bool(taken) == ("?<=" not in regex)
    assert in_columns.jobs[0].measurements == by_lines.jobs[0].measurements


@pytest.mark.parametrize(
    ("paths", "document", "expected"),
    [
        (
            {
                "model": "runs.*.name",
                "value": "runs.*.stats.ms",
                "status": "runs.*.error",
                "gpus": "setup.gpus",
            },
            {
                "setup": {"gpus": 2},
                "runs": [{"name": "a", "stats": {"ms": [1, 2, 9]}}, {"name": "b", "error": "oom"}],
            },
            [("a", 2, "gpus=2", [1, 2, 9]), ("b", "oom", "gpus=2", None)],
        ),
        (
            {"model": "times.*", "size": "times.*.*", "value": "times.*.*"},
            {"times": {"a": {"8": 1.5, "note": "warm"}, "b": {"16": "2.5"}}},
            [("a", 1.5, "size=8", None), ("b", 2.5, "size=16", None)],
        ),
        ({"value": r"p\.50.0", "model": "id"}, [{"id": 7, "p.50": [3, 4]}, {"id": 8}], [("7", 3, "", None)]),
    ],
)
def test_paths_map_json_alone_or_in_a_log(paths, document, expected):
    mine = [Pattern(name="mine", json=paths, unit="ms")]
    for text in (json.dumps(document), stamped(f"before\n{json.dumps(document, indent=1)}\nafter")):
        [job] = parse_file([text.encode()], mine).jobs
        assert [
            (m.model, m.status or m.value, m.params.describe(), m.samples) for m in job.measurements
        ] == expected


def test_new_keys_are_kept_with_the_store(cli, tmp_path):
    (tmp_path / "logscan.toml").write_text("""
        [patterns.text]
        regex = 'took (?P<value>[0-9,]+) (?P<unit>ms)'
        context = ['^case (?P<model>[a-z]+) (?P<size>[0-9]+)']
        [patterns.saved]
        json = { model = "id", value = "spent", unit = "in" }
    """)
    (tmp_path / "1.log").write_text('case a 8\ntook 12,408 ms\n{"id": "b", "spent": 2, "in": "s"}\n')
    cli("import", "1.log", "--decimal", "comma")
    cli("store", "rebuild")
    found = [
        (r["model"], r["value"], r["unit"], r["params"])
        for r in json.loads(cli("export", "-o", "-", "--format", "json").stdout)
    ]
    assert sorted(found) == [("a", 12.408, "ms", {"size": "8"}), ("b", 2, "s", {})]


def test_a_format_that_reads_the_same_line_settles_its_comma():
    log = "test parse ... bench:      18,149 ns/iter (+/- 52)\n"
    assert rows(log, patterns=pattern(r"test (?P<model>\S+) .* (?P<value>[\d,]+) ns")) == [
        ("parse", "mine", 18149)
    ]


def test_a_pattern_takes_only_one_of_two_equal_numbers_from_a_format():
    log = "Benchmark  Time  CPU  Iterations\nBM_a  25 ns  25 ns  1000\n"
    found = rows(log, patterns=pattern(r"(?P<model>BM_a) +(?P<value>\d+)", unit="ns"))
    assert sorted(metric for _, metric, _ in found) == ["cpu_time", "mine"]


@pytest.mark.parametrize("regex", [r"^took (?P<value>\d+)", r"^\[\S+Z\] took (?P<value>\d+)"])
def test_a_pattern_may_expect_a_stamp_in_brackets_or_not(either_way, regex):
    assert rows("[2026-05-02T10:00:00Z] took 12\n", patterns=pattern(regex)) == [(None, "mine", 12)]


def test_mapped_json_that_is_cut_off_is_reported():
    parsed = parse_file([b'{"ms": 1}\n{"ms": 12'], [Pattern(name="mine", json={"value": "ms"})])
    assert [m.value for m in parsed.jobs[0].measurements] == [1] and "line 2" in parsed.warnings[0]
