"""Envelopes, encodings, chunk boundaries and noise never change the rows, and no bytes crash a parser."""

import json
import random
import tracemalloc
from collections import Counter
from datetime import UTC, datetime
from itertools import chain, pairwise, repeat
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parsed import EXAMPLES, HARNESS, measurements, parse, parse_log, rows, stamp, stamped

from logscan.parsers import blocks
from logscan.parsers.files import parse_file

LINES = [
    *(line for _, log, _ in EXAMPLES for line in log.splitlines()),
    f"{HARNESS} --only last",
    "cuda train last",
    "1.500x",
]
TEXT = "\n".join(LINES) + "\n"
CLEAN = [(m.model, m.metric, m.status or m.value, m.line) for m in measurements(TEXT)]
CLEAN_ROWS = [row[:3] for row in CLEAN]
NOISE = [
    "",
    "speedup             gmean=1.16x mean=1.169x",
    "  triton_mm_2 0.0630 ms 100.0%",
    "running benchmark:  27%|██▋       | 8/30 [00:00<00:00, 73.24it/s]",
    "[2024-05-06 07:00:00,000] torch._inductor: [WARNING] skipping cudagraphs",
    "+ echo 'cuda eval  fake 9.999x'",
    "WARNING:__main__:Running smaller batch size=16 for resnet50, orig batch_size=32",
    "sympy 1.12",
    "    pass",
    "____",
]


def each(template):
    return "".join(template.format(stamp=stamp(n), line=line) for n, line in enumerate(LINES))


ENVELOPES = {
    "github": each("{stamp} {line}\n"),
    "byte order marks": each("\ufeff{stamp} {line}\n"),
    "crlf": each("{stamp} {line}\r\n"),
    "gh": each("test (a, 1)\tUNKNOWN STEP\t{stamp} {line}\n"),
    "buildkite": each("\x1b_bk;t=1714978800000\x07{line}\r\r\n"),
    "jenkins": each("[2024-05-06T07:00:00.123Z] {line}\n"),
    "buildkite download": each("[2024-05-06T07:00:00Z] {line}\r\n"),
    "gitlab": each("2024-05-06T07:00:00.123456Z 01O {line}\n"),
    "colours": each("{stamp} \x1b[1;32m{line}\x1b[0m\x1b[K\n"),
    "nul": each("\0{line}\0\n"),
    "trailing spaces": each("{stamp} {line}" + " " * 13 + "\n"),
    "many trailing spaces": each("{line}" + " " * 90 + "\t\n"),
    "redrawn": each("{stamp} 10%\r{line}\n"),
}
ENCODED = {
    **{name: text.encode() for name, text in ENVELOPES.items()},
    **{name: ENVELOPES["crlf"].encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "cp1252")},
}


def summary(chunks):
    found = [m for results in parse_log(chunks).jobs for m in results.measurements]
    return [(m.model, m.metric, m.status or m.value, m.line) for m in found]


def test_the_examples_still_give_their_rows_when_joined():
    assert ("hf_Bert", "speedup", 1.2122) in CLEAN_ROWS
    assert len(CLEAN_ROWS) > 40


@pytest.mark.parametrize("name", ENCODED)
def test_an_envelope_changes_no_row(name):
    assert summary([ENCODED[name]]) == CLEAN


def test_bare_carriage_returns_end_lines():
    echo = f"{stamp(0)} \x1b[36;1mscript\x1b[0m\n"
    assert sorted(rows((echo + ENVELOPES["github"]).replace("\n", "\r")), key=str) == sorted(
        CLEAN_ROWS, key=str
    )


@given(st.sampled_from(list(ENCODED)), st.lists(st.integers(0, 9000), max_size=30), st.integers(50, 3000))
def test_chunk_and_block_boundaries_change_no_row(name, cuts, block_bytes):
    data = ENCODED[name]
    with patch.object(blocks, "BLOCK_BYTES", block_bytes):
        assert summary(data[a:b] for a, b in pairwise([0, *sorted(cuts), None])) == CLEAN


@given(st.lists(st.tuples(st.integers(0, len(LINES)), st.sampled_from(NOISE)), max_size=12), st.booleans())
def test_inserted_noise_changes_no_row(insertions, with_stamps):
    lines = LINES.copy()
    for place, noise in insertions:
        lines.insert(place, noise)
    text = "\n".join(lines)
    assert rows(stamped(text) if with_stamps else text) == CLEAN_ROWS


@given(st.randoms(use_true_random=True), st.sampled_from(["\x1b[0m", "\0", "\x1b_bk;t=1\x07"]))
def test_codes_anywhere_in_a_line_change_no_row(pick, code):
    cuts = [pick.randrange(len(line) + 1) for line in LINES]
    assert (
        rows(stamped("\n".join(f"{x[:n]}{code}{x[n:]}" for x, n in zip(LINES, cuts, strict=True))))
        == CLEAN_ROWS
    )


@given(st.randoms(use_true_random=True), st.integers(50, 3000))
def test_lines_that_gitlab_split_are_joined(pick, block_bytes):
    prefix = "2024-05-06T07:00:00.123456Z 01O"
    cuts = [pick.randrange(len(line) + 1) for line in LINES]
    text = "".join(f"{prefix} {x[:n]}\n{prefix}+{x[n:]}\n" for x, n in zip(LINES, cuts, strict=True))
    with patch.object(blocks, "BLOCK_BYTES", block_bytes):
        assert summary([text.encode()]) == [(*row, 2 * line - 1) for *row, line in CLEAN]


@given(st.binary(max_size=300))
def test_arbitrary_bytes_give_a_job(data):
    assert len(parse(data).jobs) == 1


@pytest.mark.slow
def test_damaged_logs_give_only_rows_that_can_be_stored():
    pick = random.Random(0)
    scraps = [
        b"",
        b"9" * 400,
        b"-",
        b'"',
        b"\\ud800",
        b"\xff",
        b"\r",
        b"\n",
        b",",
        b"0",
        b"e999",
        b"[",
        b"null",
        b" ",
    ]
    for _ in range(600):
        data = bytearray(pick.choice([TEXT.encode(), *ENCODED.values()]))
        for _ in range(40):
            place = pick.randrange(len(data))
            data[place : place + pick.randrange(4)] = pick.choice(scraps)
        for found in measurements(bytes(data)):
            assert (found.value is None) != (found.status is None)
            json.dumps([found.value, found.model, found.status], allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize("name", ["github", "gh", "buildkite", "gitlab", "utf-16"])
def test_a_row_takes_its_time_from_the_envelope(name):
    assert measurements(ENCODED[name])[0].time.replace(second=0, microsecond=0) == datetime(
        2024, 5, 6, 7, tzinfo=UTC
    )


def test_gh_output_gives_one_job_for_each_name():
    lines = [("one", "cuda eval  a"), ("two", "cuda eval  b"), ("one", "1.100x"), ("two", "^[[1m2.200x^[[0m")]
    jobs = parse("".join(f"{job}\tTest\t{stamp(1)} {line}\n" for job, line in lines)).jobs
    assert [(j.job.name, j.part, [(m.model, m.value) for m in j.measurements]) for j in jobs] == [
        ("one", "one", [("a", 1.1)]),
        ("two", "two", [("b", 2.2)]),
    ]


def test_an_overlong_line_is_skipped_and_named_in_bounded_memory():
    tracemalloc.start()
    parsed = parse_log(chain([b"cuda eval  m\n"], repeat(b"x" * (1 << 20), 200), [b"\n1.500x\n"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert parsed.warnings == ["line 2: skipped, since it is longer than the limit of 16 MiB"]
    assert [(m.value, m.line) for m in parsed.jobs[0].measurements] == [(1.5, 3)]
    assert peak < 100e6


def test_logs_joined_into_one_file_are_reported_once():
    log = stamped("Current runner version: '2.301.1'\nhf_Bert 1.2122")
    assert parse(log).warnings == []
    (warning,) = parse(log * 3).warnings
    assert warning.startswith("line 3: another job's log starts here")


def test_every_tools_sample_gives_the_same_rows_in_any_envelope_and_in_columns(samples, monkeypatch):
    def read(text):
        found = (m for job in parse_file([text.encode()], kind="log").jobs for m in job.measurements)
        return Counter((m.model, m.metric, m.params, m.status or m.value) for m in found)

    texts = {
        path: path.read_text(errors="replace").rstrip("\n") + "\n"
        for path in (samples / "formats").glob("*/*")
        if path.stat().st_size < 12_000
    }
    plain = {path: read(text) for path, text in texts.items()}
    monkeypatch.setattr("logscan.parsers.prefilter.CROWDED", 0)
    for path, text in texts.items():
        assert read("".join(f"{stamp(1)} {line}\n" for line in text.splitlines())) == plain[path], path
    monkeypatch.undo()
    for path, text in texts.items():
        for start in ("[2024-05-06T07:00:00Z] ", "\x1b_bk;t=1714978800000\x07\x1b[1m"):
            assert read("".join(f"{start}{line}\r\n" for line in text.splitlines())) == plain[path], path
