"""Trees of synthetic nightly folders, read with and without a layout."""

import logging

import pytest

import logscan
from logscan.core.errors import LogscanError

BLOCK = """============ Serving Benchmark Result ============
Successful requests:                     100
Output token throughput (tok/s):         {:.2f}
==================================================
"""


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGSCAN_STORE", str(tmp_path / "store"))
    for gpu, level in (("h100", 1000), ("h200", 2000)):
        for day in range(1, 21):
            image, slower = ("1.4", 1) if day < 15 else ("1.5", 0.8)
            night = tmp_path / "nightly" / gpu / f"engine-{image}-202603{day:02}"
            night.mkdir(parents=True)
            for run in (1, 2):
                (night / f"client_run{run}.log").write_text(BLOCK.format(level * slower + day % 3 + run))
            (night / "host.log").write_text(f"Hostname: node-{image}\n")
    return tmp_path / "nightly"


LAYOUT = "{gpu}/engine-{image}-{time}/"


def test_a_folder_is_one_job_with_the_context_of_its_path_and_its_files(tree):
    (tree.parent / "logscan.toml").write_text(
        f'[import]\nlayout = "{LAYOUT}"\n[context]\nhost = "Hostname"\n'
    )
    collected = logscan.import_files(tree)
    assert (collected.jobs, collected.measurements, collected.gaps) == (40, 160, [])
    assert logscan.import_files(tree).new_jobs == 0
    changes = logscan.changes(metric="output_throughput")
    assert [
        (c.machine, c.time.day, round(c.change_pct)) for c in sorted(changes, key=lambda c: c.machine)
    ] == [
        ("gpu=h100", 15, -20),
        ("gpu=h200", 15, -20),
    ]
    assert {(d.field, d.after) for d in changes[0].differences} == {("image", "1.5"), ("host", "node-1.5")}
    checked = logscan.check(tree / "h200" / "engine-1.5-20260315", metric="output_throughput")
    assert [(r.verdict, r.values) for r in checked] == [("regression", (1601.5,))]


def test_folders_at_different_levels_are_named_with_a_layout_that_parts_them(tree, caplog):
    with caplog.at_level(logging.WARNING):
        logscan.import_files(tree)
    assert "h100 and h200" in caplog.text and "--layout '{param.folder}/*'" in caplog.text
    assert logscan.open().jobs()["time"].null_count() == 0
    logscan.import_files(tree, layout="{param.folder}/*")
    assert logscan.list(metric="output_throughput")["n"].to_list() == [40, 40]


@pytest.mark.parametrize(
    ("layout", "message"),
    [("{time}/", "does not match"), ("{gpu/", "cannot read the layout"), ("{a}/{a}/", "each name once")],
)
def test_a_layout_that_is_wrong_is_refused(tree, layout, message):
    with pytest.raises(LogscanError, match=message):
        logscan.import_files(tree, layout=layout)


def test_a_table_takes_its_model_and_context_from_the_path_and_flags(tree):
    (tree / "bert_2026-03-02.csv").write_text("batch_size,latency_ms\n8,12.5\n")
    flags = {"layout": "{model}_{time}", "context": {"gpu": "a10", "image": "x"}}
    logscan.import_files(tree / "bert_2026-03-02.csv", **flags)
    (row,) = logscan.open().measurements().to_dicts()
    assert (row["model"], row["time"].day, row["gpu"], row["context"]) == ("bert", 2, "a10", {"image": "x"})


def test_the_week_names_the_regression_and_no_local_path(tree, cli):
    store = tree.parent / "store"
    logscan.import_files(tree, layout=LAYOUT)
    week = cli("stats", "--since", "2026-03-14", "--store", store, "--format", "markdown").stdout
    assert "2026-03-14 to 2026-03-20" in week and "1 new regression" in week and "gpu=h200" in week
    assert "image 1.4 → 1.5" in week and str(tree.parent) not in week
    assert "engine-1.5-20260315/" in cli("changes", "--store", store).stdout


def test_a_folder_that_is_used_again_is_not_pooled_with_its_last_run(tree):
    log = tree.parent / "latest" / "h100" / "client.log"
    log.parent.mkdir(parents=True)
    log.write_text(BLOCK.format(1000))
    for _ in range(2):
        assert not logscan.import_files("latest", layout="{gpu}/").gaps
    log.write_text(BLOCK.format(500))
    (gap,) = logscan.import_files("latest", layout="{gpu}/").gaps
    assert "pass --time" in gap.reason
    logscan.import_files("latest", layout="{gpu}/", time="2026-03-02")
    rows = logscan.open().measurements(metric="output_throughput")
    assert (sorted(rows["value"]), rows["job_id"].n_unique()) == ([500, 1000], 2)
