"""Output fits, pipes behave, and text from a log stays text."""

import csv
import io
import os
import pty
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import JOBS, pasted, write

import logscan
from logscan.reports import markdown, terminal
from logscan.reports.names import series_table
from logscan.reports.view import Facts, Heading, Paragraph, Span, Table, Verbatim

HOSTILE = [
    "=HYPERLINK(1)",
    "<img src=x onerror=alert(1)>",
    "[x](javascript:alert(1))|`y`",
    "::error::stop",
    "##[error]stop",
    "red\x1b[31m\x07\u202e",
    "$(touch pwned)",
]
READERS = [["list"], ["flaky"], ["changes"], ["threshold"], ["compare", "..2024-01-15", "2024-01-20.."]]


def fill(names):
    """Each series steps up by a third halfway, and has one spike."""
    with open("runs.csv", "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["job_id", "time", "model", "latency_ms"])
        for n in range(30):
            time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=n)
            value = 12345.678 * (1 + n % 3 / 500 + (n > 15) / 3 + (n == 5))
            table.writerows([11101705300 + n, time.isoformat(), name, value] for name in names)
    assert logscan.import_files("runs.csv").gaps == []


@pytest.mark.parametrize("format", ["table", "markdown", "csv"])
def test_a_hostile_name_stays_text(cli, format):
    fill(HOSTILE)
    for args in [*READERS, ["show", 11101705305], ["stats", HOSTILE[1]], ["stats", "absent"]]:
        done = cli(*args, "--format", format, code=None)
        assert not re.search(r"[\x1b\x07\u202e]|^\s*::|##\[", done.stdout + done.stderr, re.MULTILINE), args
        if format == "markdown":
            prose = re.sub(r"^(`{3,})\n.*?^\1$", "", done.stdout, flags=re.DOTALL | re.MULTILINE)
            assert not re.search(r"<img|(?<!\\)\]\((?!https?:)", prose), args
        if format == "csv":
            assert not [
                cell for row in csv.reader(io.StringIO(done.stdout)) for cell in row if cell[:1] == "="
            ]


def test_tables_fit_80_columns_with_nothing_cut(cli):
    name = "benchmarks/common/common_ops_test.py::test_membership_stacked_nested_leaf_last"
    fill([name, "hf_Bert"])
    for args in [*READERS, ["list", "--jobs"], ["stats", name], ["show", 11101705305]]:
        out = cli(*args).stdout
        # Commands, paths and source lines are left to the terminal to wrap.
        assert not [
            line
            for line in out.splitlines()
            if len(line) > 80 and not re.search("logscan |/store/|,2024-", line)
        ], out
        assert "…" not in out and all(len(id) == 11 for id in re.findall(r"\b111017\d+", out))


words = st.text("abc1.%", min_size=1, max_size=30)


@given(
    st.integers(1, 8).flatmap(
        lambda n: st.lists(
            st.lists(st.lists(words, min_size=1, max_size=3).map(" ".join), min_size=n, max_size=n),
            min_size=1,
            max_size=3,
        )
    )
)
def test_any_table_fits_and_keeps_every_word(rows):
    out = terminal.render([Table([f"column{n}" for n in range(len(rows[0]))], rows)])
    assert max(map(len, out.splitlines())) <= 80
    assert {word for row in rows for cell in row for word in cell.split()} <= set(out.split())


@given(st.text(st.sampled_from("a:#[]()<>`|\\ \n\r\t\x1b\x9b"), max_size=120))
def test_no_text_escapes_its_block(text):
    blocks = [Heading(text), Paragraph(Span(text, url=text)), Facts([(text, text)]), Table([text], [[text]])]
    for out in (terminal.render([*blocks, Verbatim(text)], 40), markdown.render([*blocks, Verbatim(text)])):
        assert not re.search(r"[\r\x1b\x9b]|^\s*::|##\[", out, re.MULTILINE)
    assert not re.search(r"[<>]|(?<!\\)[\[\]`]", markdown.render(blocks))


def on_a_terminal(*args, **env):
    reader, writer = pty.openpty()
    subprocess.run(["logscan", *args], stdout=writer, env={**os.environ, "TERM": "xterm", **env}, check=True)
    os.close(writer)
    with open(reader, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def test_colour_needs_a_terminal_and_obeys_no_color(cli, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    fill(["m"])
    assert "\x1b[" in on_a_terminal("list")
    assert "\x1b" not in on_a_terminal("list", NO_COLOR="1") + cli("list").stdout


@pytest.mark.parametrize(
    "args",
    [
        ["report", "-o", "-"],
        ["list", "--jobs"],
        ["stats", "m", "--format", "json"],
        ["export", "-o", "-", "--format", "csv"],
    ],
)
def test_a_closed_pipe_ends_quietly_and_is_no_finding(args):
    fill(["m"])
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(["logscan", *args], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_closed_pipe_does_not_hide_a_finding():
    fill(["m"])
    piped = subprocess.run(["bash", "-o", "pipefail", "-c", "logscan changes --exit-code | true"])
    assert piped.returncode == 1


def test_a_terminal_without_unicode_still_gets_the_numbers(cli):
    logscan.import_files(write("t.txt", pasted(JOBS[:65])))
    assert "1.2105" in cli("stats", "hf_Bert", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_completion_offers_stored_models_that_are_safe_to_evaluate(cli):
    fill(["hf_Bert", "hf_T5", "resnet50", "hf_$(touch pwned)"])
    asked = {"_LOGSCAN_COMPLETE": "complete_bash", "COMP_WORDS": "logscan stats hf_", "COMP_CWORD": "2"}
    assert cli(env=asked).stdout.split() == ["hf_Bert", "hf_T5"]


@pytest.mark.parametrize(
    "args", [["stats", "m"], *READERS[1:], ["report", "-o", "r.html"], ["export", "-o", "r.csv"]]
)
def test_an_empty_store_says_what_to_run_first(cli, args):
    # `report` still writes a page that says so.
    assert "logscan fetch" in cli(*args, code=0 if args[0] == "report" else 2).stderr


def test_long_names_are_said_once_and_every_number_fits_the_page():
    long = "meta-llama/Llama-3.1-8B-Instruct (concurrency={})"
    cells = {"change": "-10.0%", "95% interval": "-10.7% to -9.3%", "before": "22,280 tok/s"}
    rows = [
        (long.format(n), metric, {**cells, "after": "20,203 tok/s", "note": note})
        for metric, note in (("total_token_throughput", "since undone in job 5021"), ("mean_itl_ms", ""))
        for n in (16, 64)
    ]
    lines = terminal.render([series_table(rows)], 80).splitlines()
    assert [line.split()[0] for line in lines[2:6]] == [
        "meta-llama/Llama-3.1-8B-Instruct",
        "total_token_throughput",
        "since",
        "mean_itl_ms",
    ]
    narrow = terminal.render([series_table(rows)], 60).splitlines()
    for page, width in ((lines, 80), (narrow, 60)):
        assert max(map(len, page)) <= width
        assert [sum(text in line for line in page) for text in ("Llama", "20,203 tok/s")] == [2, 4]
