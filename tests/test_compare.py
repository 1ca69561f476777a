import re

import numpy as np
import pytest
from gate_runs import commit, decide, harness_log, noisy, series, store_history
from stored import write

from logscan import compare, import_files
from logscan.analysis.gates.comparison import ComparedSide, compare_sides
from logscan.core.errors import LogscanError


def verdicts(comparison):
    return {r.model: r.verdict for r in comparison.results}


def test_a_bisection_reads_as_an_improvement_from_its_file_and_by_its_commits(cli, samples):
    path = samples / "logs/excerpts/bisection_latency.json"
    from_file = cli("compare", path).stdout
    assert "1.2102 ms 1.0247 ms -15.3% improvement" in " ".join(from_file.split())
    assert "One run a side" in from_file and "2.5.0a0+git533395e" in from_file
    cli("import", path)
    assert cli("compare", "c4dd752d97", "533395e204", "--exit-code").stdout == from_file
    assert "1 suspect" in cli("compare", "533395e204", "c4dd752d97", "--exit-code").stdout


def test_two_logs_need_no_store_and_the_geomean_takes_shared_models_only(cli, store):
    harness_log({"a": 1.0, "b": 2.0, "c": 1.0, "gone": 50.0}, "old.log")
    harness_log({"a": 2.0, "b": 1.0, "c": 1.01, "added": 0.1})
    found = cli.json("compare", "old.log", "new.log")
    assert {r["model"]: r["verdict"] for r in found["results"]} == {
        "a": "improvement",
        "b": "regression",
        "c": "inconclusive",
    }
    assert {(r["noise"], r["interval_pct"]) for r in found["results"]} == {("unknown", None)}
    [mean] = found["geomeans"]
    assert (mean["n"], mean["change_pct"]) == (3, pytest.approx(100 * (1.01 ** (1 / 3) - 1)))
    assert {a["model"]: a["only_in"] for a in found["absent"]} == {"gone": "before", "added": "after"}
    assert cli("compare", "old.log", "new.log", "--format", "csv").stdout.count("\n") == 6
    assert not store.exists()


def test_a_label_named_unit_keeps_two_benchmarks_apart(cli):
    for unit, time in (("a", 100), ("b", 200)):
        write(f"{unit}.txt", "".join(f"BenchmarkX/unit={unit}-8  100  {time}{n} ns/op\n" for n in range(6)))
    found = cli.json("compare", "a.txt", "b.txt")
    assert not found["results"]
    assert sorted(one["only_in"] for one in found["absent"]) == ["after", "before"]


def test_history_supplies_the_noise_of_single_runs():
    store_history({"quiet": [*noisy(30, noise=0.002), 1.2, 1.17], "loud": [*noisy(30, noise=0.08), 1.2, 1.1]})
    found = compare("1030", commit(1031)[:7])
    assert verdicts(found) == {"quiet": "regression", "loud": "inconclusive"}
    assert {r.noise for r in found.results} == {"history"}


def test_time_ranges_include_both_ends_and_shrug_off_a_spike():
    store_history({"a": [0.3, *noisy(19), *noisy(20, level=1.14, seed=1)], "b": noisy(40)})
    found = compare("2024-01-01..2024-01-20", "2024-01-21..")
    assert (found.before.runs, found.after.runs) == (20, 20)
    assert verdicts(found) == {"a": "regression", "b": "inconclusive"}
    low, high = found.results[0].interval_pct
    assert -6 < low < -5 < high < -4


@pytest.mark.parametrize(("runs", "past"), [((1, 1), 30), ((1, 20), 0), ((3, 3), 0), ((12, 12), 0)])
@pytest.mark.slow
def test_equal_sides_rarely_get_a_verdict_and_intervals_cover_zero(runs, past):
    rng, alarms, covered = np.random.default_rng(0), [], []
    for _ in range(40):
        history, before, after = (
            [series(100 + rng.normal(size=n), model=str(model)) for model in range(5)] for n in (past, *runs)
        )
        results = compare_sides(ComparedSide.of("a", before), ComparedSide.of("b", after), history).results
        alarms.append(any(r.verdict != "inconclusive" for r in results))
        covered += [r.interval_pct[0] < 0 < r.interval_pct[1] for r in results]
    assert np.mean(alarms) <= 0.125 and 0.9 <= np.mean(covered) < 1


def test_latency_stands_beside_a_speedup(cli):
    header = "dev,name,batch_size,speedup,abs_latency,compilation_latency\n"
    write("old.csv", header + "cuda,a,16,2.0,10.0,30\n")
    write("new.csv", header + "cuda,a,16,1.5,10.1,45\n")
    results = {r.metric: r for r in compare("old.csv", "new.csv").results}
    assert results["speedup"].latency_ms == (10.0, 10.1)
    assert (results["compile_time_s"].verdict, results["compile_time_s"].change_pct) == ("suspect", 50)
    assert "10 -> 10.1" in cli("compare", "old.csv", "new.csv").stdout


def test_counters_that_differ_are_listed_without_a_verdict():
    write("old.txt", "Counter({'pattern_matcher_count': 10, 'batch_relu': 1, 'group_linear': 2})\n")
    write("new.txt", "Counter({'pattern_matcher_count': 25, 'batch_relu': 1, 'extern_calls': 3})\n")
    found = compare("old.txt", "new.txt")
    assert [(c.counter, c.before, c.after) for c in found.counters] == [
        ("pattern_matcher_count", 10, 25),
        ("extern_calls", 0, 3),
        ("group_linear", 2, 0),
    ]
    assert not found.finding and not found.absent


def test_sides_with_other_settings_pair_up_and_name_them():
    old = harness_log({"a": 1.2}, "old.log", "--training --float16")
    [result] = compare(old, harness_log({"a": 1.5}, flags="--training --amp")).results
    assert (result.verdict, result.variant_change) == ("switched", "float16 -> amp")
    slower = compare("new.log", old)
    assert (slower.finding, slower.results[0].verdict) == (False, "switched")


def repeated(name, level, noise, n=5, seed=0):
    write(
        "logscan.toml",
        "[patterns.took]\nregex = '(?P<model>\\w+) took (?P<value>\\S+)'\ndirection = 'lower'\nunit = 'ms'",
    )
    values = level * np.random.default_rng([seed, int(level)]).normal(1, noise, n)
    return write(name, "".join(f"load took {value:.4f}\n" for value in values))


def test_samples_settle_a_shift_within_two_runs_and_say_what_they_cannot(cli):
    for seed in range(5):
        found = compare(repeated("a.log", 100, 0.005, seed=seed), repeated("b.log", 104.5, 0.005, seed=seed))
        assert [(r.verdict, r.noise) for r in found.results] == [("regression", "samples")]
    assert "nothing of the noise between jobs" in " ".join(cli("compare", "a.log", "b.log").stdout.split())
    assert verdicts(compare(repeated("a.log", 100, 0.2), repeated("b.log", 108, 0.2))) == {
        "load": "inconclusive"
    }
    assert not compare(repeated("a.log", 100, 0.001, 99), repeated("b.log", 101, 0.001, 99)).finding


def test_history_outweighs_samples():
    levels = np.random.default_rng(0).normal(100, 10, 20)
    import_files(repeated(f"{n}.log", level, 0.005) for n, level in enumerate(levels))
    (result,) = compare(repeated("a.log", 100, 0.005), repeated("b.log", 105, 0.005)).results
    assert (result.verdict, result.noise) == ("inconclusive", "history") and "samples differ" in result.note


def test_sides_in_different_units_are_compared_and_shown_in_a_fitting_one(cli):
    header = "time,model,metric,value,unit\n"
    write("a.csv", header + "2024-01-01,sort,cost,0.0009,ms\n2024-01-01,scan,cost,2,s\n")
    write("b.csv", header + "2024-01-02,sort,cost,1.35,us\n2024-01-02,scan,cost,3000,ms\n")
    found = compare("a.csv", "b.csv")
    assert [round(r.change_pct) for r in (*found.results, *found.geomeans)] == [50, 50, 50]
    assert re.search(r"900 ns +1,?350 ns", cli("compare", "a.csv", "b.csv").stdout)


def test_no_interval_of_a_positive_metric_passes_minus_100_percent():
    before, after = ([series(np.array(values), model="m")] for values in ([1.0, 90.0], [0.1, 9.0]))
    (result,) = compare_sides(ComparedSide.of("a", before), ComparedSide.of("b", after), []).results
    assert -100 < result.interval_pct[0] < result.change_pct < result.interval_pct[1]


def test_series_paired_across_settings_stay_out_of_the_others_geomean():
    header = "time,model,batch_size,latency_ms\n"
    write("a.csv", header + "2024-01-01,m,1,10\n2024-01-01,m,2,20\n2024-01-01,m,4,40\n")
    write("b.csv", header + "2024-01-02,m,1,11\n2024-01-02,m,2,22\n2024-01-02,m,64,640\n")
    assert [(mean.n, round(mean.change_pct)) for mean in compare("a.csv", "b.csv").geomeans] == [(2, 10)]


def test_statuses_are_compared():
    statuses = {"broke": ["pass", "fail_accuracy"], "mended": ["OOM", "pass"], "steady": ["pass", "pass"]}
    store_history(statuses, metric="accuracy")
    assert verdicts(compare("1000", "1001")) == {"broke": "failing", "mended": "fixed", "steady": "same"}


def test_decisions_are_honoured():
    store_history({"a": noisy(10) + noisy(10, level=1.0), "b": noisy(20)})
    assert compare("1005", "1015").finding
    decide("accepted", commit=commit(1010))
    assert verdicts(compare("1005", "1015"))["a"] == "accepted"
    decide("muted", model="a")
    found = compare("1005", "1015")
    assert not found.finding and found.geomeans[0].n == 1
    decide("excluded", job=1003)
    assert compare("..2024-01-10", "2024-01-11..").before.runs == 9


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (["1000", "abcdef12"], "no file, stored job or stored commit"),
        (["1000", "2030-01-01.."], "has no results"),
        (["1000", "2024-02-01..2024-01-01"], "ends before it starts"),
        (["1000", "soon..later"], "as a time"),
        (["1000"], "Name both sides"),
        (["history.csv"], "Name both sides"),
    ],
)
def test_a_side_that_cannot_be_read_is_explained(sides, message):
    store_history({"a": noisy(3)})
    with pytest.raises(LogscanError, match=message):
        compare(*sides)


def test_a_prefix_of_several_commits_is_refused():
    store_history({"a": [1.0]}, commit="abcd1111")
    store_history({"a": [1.0]}, first=1, commit="abcd2222")
    with pytest.raises(LogscanError, match="several commits"):
        compare("abcd", "abcd2")


def test_a_check_that_comes_and_goes_has_not_begun_to_fail():
    flaky = ["pass", "pass", "pass", "fail_accuracy"] * 6
    store_history({"flaky": flaky, "steady": ["pass"] * 23 + ["fail_accuracy"]}, metric="accuracy")
    found = {r.model: r.verdict for r in compare(1022, 1023).results}
    assert found == {"flaky": "flaky", "steady": "failing"}
