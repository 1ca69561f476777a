"""Users' own formats."""

import pickle
from itertools import count

import pytest
from parsed import measurements, parse, rows, stamped

from logscan.config import Pattern
from logscan.errors import LogscanError
from logscan.parsers.patterns import RunawayPatternError, check_patterns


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
    parsed = parse("r: 1,5\n" * 30, patterns=pattern(r"r: (?P<value>\S+)"))
    assert parsed.warnings[0] == "line 1: pattern 'mine': '1,5' is not a number"
    assert parsed.warnings[-1] == "and 10 more warnings"


@pytest.mark.parametrize(
    ("regex", "message"),
    [
        ("(", "not valid"),
        (r"(\d+)", "needs a group named value"),
        (r"(?P<valu>\d)", "'valu'. Allowed: value"),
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
    monkeypatch.setattr("logscan.parsers.patterns.time.thread_time", count(step=0.1).__next__)
    with pytest.raises(RunawayPatternError, match="'mine' was stopped at line 21"):
        parse("1\n" * 100, patterns=pattern(r"(?P<value>\d)"))


def test_only_a_pattern_for_numbers_needs_a_unit_and_a_direction(cli, tmp_path):
    config = tmp_path / "logscan.toml"
    config.write_text("[patterns.verify]\nregex = '(?P<model>db): (?P<status>.+)'\n")
    assert cli.json("parse", "-", stdin="db: OK\n")[0]["status"] == "OK"
    config.write_text("[patterns.verify]\nregex = '(?P<model>db): (?P<value>.+)'\n")
    assert "needs a unit and a direction" in cli("parse", "-", stdin="db: 1\n", code=2).stderr
