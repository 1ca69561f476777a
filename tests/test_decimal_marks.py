"""A number is read by the decimal mark that its file shows, or refused. All data is synthetic."""

import random

import polars as pl
import pytest

from logscan.core.errors import LogscanError
from logscan.parsers.decimals import decimal_mark, read_number, read_numbers


def column(texts, decimal=None, **options):
    cells = pl.DataFrame({"line": range(1, len(texts) + 1), "cell": texts})
    return read_numbers(cells, decimal, [], **options).to_list()


def test_an_unclear_number_is_settled_by_its_file_or_refused():
    assert column(["12,408", "0,912"]) == [12.408, 0.912]
    assert column(["12,408", "9,120.5"]) == [12408, 9120.5]
    assert column(["12,408"], hints=["5", "0,113"]) == [12.408]
    assert read_number("12,408", decimal_mark(["12,408", "0,113"])) == 12.408
    with pytest.raises(LogscanError, match=r"line 2: '12,408' can be read .*--decimal"):
        column(["7", "12,408"], hints=["0,113", "0.5"])
    with pytest.raises(LogscanError, match=r"'12,408' can be read .*--decimal"):
        read_number("12,408", decimal_mark(["12,408", "347,920"]))


@pytest.mark.parametrize("text", ["", ".", "-", "1.2.3", "1e999", "nan", "inf", "1,23,4", "٣", "e5", "1_0"])
def test_what_is_no_finite_number_gives_none(text):
    assert (read_number(text), column([text])) == (None, [None])


def test_a_locale_never_gives_another_value():
    rng = random.Random(0)
    for _ in range(150):
        mark, point, group = rng.choice(
            [("point", ".", g) for g in ("", ",", "'")] + [("comma", ",", g) for g in ("", ".", "\u202f")]
        )
        places, size = rng.randint(1, 4), 10 ** rng.randint(-1, 7)
        values = [round(rng.uniform(1, 3) * size, places) for _ in range(3)]
        texts = [f"{v:,.{places}f}".translate({ord(","): group, ord("."): point}) for v in values]
        assert column(texts, mark) == [read_number(text, mark) for text in texts] == values
        if mark == "comma" and decimal_mark(texts) is None:
            with pytest.raises(LogscanError):
                column(texts)
        else:
            assert column(texts) == [read_number(text, decimal_mark(texts)) for text in texts] == values
