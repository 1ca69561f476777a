"""Tables that were stored before columns could be params, and the tables that follow them."""

from dataclasses import replace

import pytest
from stored import write

import logscan
from logscan.api.workspace import Workspace
from logscan.parsers.tables import rows
from logscan.parsers.tables.columns import assign


def table(name, days, threads=(8,), scale=1):
    rows = (
        f"sort,2024-01-{day:02}T10:00:00Z,{scale * (80 + day % 3) / n},{n}\n" for day in days for n in threads
    )
    return write(name, "model,time,latency_ms,threads\n" + "".join(rows))


def import_without_params(path):
    def without_params(*arguments):
        columns = assign(*arguments)
        return replace(columns, roles=dict.fromkeys(columns.roles, "ignore"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "assign", without_params)
        logscan.import_files(path)


def series():
    return [(one.key.params.describe(), one.points.height) for one in Workspace().history().series()]


def test_a_column_with_one_value_continues_its_series_and_another_value_does_not():
    import_without_params(table("old.csv", range(1, 26)))
    assert [result.verdict for result in logscan.check(table("new.csv", [26], scale=1.5))] == ["regression"]
    logscan.import_files(table("grown.csv", range(1, 27)), "old.csv")
    assert series() == [("", 26)]
    logscan.import_files(table("both.csv", [27], (8, 16)))
    logscan.import_files(table("later.csv", [28], (8, 16)))
    assert series() == [("", 28), ("threads=16", 2)]


def test_a_history_that_mixed_several_values_is_named_and_importing_it_again_separates_them(caplog):
    import_without_params(table("old.csv", range(1, 6), (1, 8)))
    logscan.import_files(table("new.csv", [6], (1, 8)))
    assert "the stored history of sort mixes rows that differ in threads" in caplog.text
    logscan.import_files("old.csv")
    assert series() == [("threads=1", 6), ("threads=8", 6)]
