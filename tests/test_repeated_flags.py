"""A flag that is given twice never silently keeps only its last value."""

from pathlib import Path

import pytest

from logscan.commands.flags import read_columns, read_pairs
from logscan.core.errors import LogscanError
from logscan.parsers.tables import TableOptions


def test_a_second_value_is_refused_or_announced(cli):
    Path("t.csv").write_text("model,time,value\nm,2024-01-01,1\n")
    done = cli("parse", "t.csv", "--unit", "ms", "--unit=s", code=2)
    assert "--unit takes one value, but was given 'ms' and 's'" in done.stderr
    done = cli("parse", "t.csv", "--unit", "ms", "--unit", "ms", "--format", "json", "--format", "csv")
    assert (
        done.stderr
        == "warning: --format takes one value, but was given 'json' and 'csv'. The last is used.\n"
    )


def test_a_name_has_one_value():
    assert read_pairs(["Batch-Size=8", "batch_size = 8", "N=1", "n=2"]) == {
        "batch_size": "8",
        "N": "1",
        "n": "2",
    }
    with pytest.raises(LogscanError, match="mode is given twice, as 'train' and 'eval'"):
        read_pairs(["mode=train", "Mode=eval"])


def test_only_some_fields_have_several_columns():
    options = TableOptions(columns=read_columns(["param=a", "time=t", "params=c", "param=b"]))
    assert options.mapped() == [("param", "a"), ("param", "b"), ("time", "t"), ("param", "c")]
    with pytest.raises(LogscanError, match=r"--column tag is given twice.*--column param=a --column param=b"):
        TableOptions(columns=read_columns(["tag=a", "tag=b"]))


def test_an_empty_store_flag_does_not_mean_the_default_store(cli):
    assert "--store is empty" in cli("store", "prune", "--before", "1d", "--store", "", code=2).stderr
