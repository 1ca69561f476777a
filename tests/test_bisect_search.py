"""The search's error rates and costs, on seeded synthetic noise."""

from statistics import fmean

import pytest
from simulated_history import SimulatedBench, search, step_at

either_design = pytest.mark.parametrize("interleaves", [False, True])


@either_design
def test_a_step_of_three_times_the_noise_is_found_among_64_commits(interleaves):
    right, builds = 0, []
    for seed in range(192):
        culprit = 1 + seed % 64
        bench = SimulatedBench(seed, step_at(culprit, 3 if seed % 2 else -3), interleaves=interleaves)
        right += search(bench) == ("found", [(culprit - 1, culprit)])
        builds.append(len(bench.built))
    assert right / 192 >= 0.97
    assert fmean(builds) < (8.3 if interleaves else 11.5)  # the ends and six halvings are 8


@either_design
def test_no_culprit_is_named_when_nothing_changed(interleaves):
    ended = [search(SimulatedBench(seed, lambda _: 0, interleaves=interleaves)) for seed in range(100)]
    assert not any(pairs for _, pairs in ended)
    assert sum(outcome == "no-change" for outcome, _ in ended) >= 90


@either_design
def test_a_drifting_machine_is_rarely_taken_for_a_culprit(interleaves):
    benches = [SimulatedBench(seed, lambda _: 0, interleaves=interleaves, drift=1) for seed in range(40)]
    assert sum(bool(search(bench)[1]) for bench in benches) <= 2


@either_design
def test_a_wrong_turn_is_undone(interleaves):
    class Misleading(SimulatedBench):
        def measure(self, batch, position):
            return super().measure(batch, 64 if (batch, position) == ("split 0 32 64", 32) else position)

    for seed in range(10):
        assert search(Misleading(seed, step_at(50, 4), interleaves=interleaves)) == ("found", [(49, 50)])


@either_design
def test_a_gradual_change_names_no_commit(interleaves):
    for seed in range(10):
        bench = SimulatedBench(seed, lambda position: position / 8, interleaves=interleaves)
        assert search(bench) == ("gradual", [])


@either_design
def test_two_steps_are_both_named(interleaves):
    bench = SimulatedBench(1, lambda p: step_at(9, 8)(p) + step_at(41, 8)(p), interleaves=interleaves)
    assert search(bench) == ("found", [(8, 9), (40, 41)])


def test_a_step_that_is_only_part_of_the_change_says_so():
    bench = SimulatedBench(1, lambda p: step_at(9, 20)(p) + p / 3, interleaves=True)
    assert search(bench) == ("partial", [(8, 9)])


def test_a_run_of_broken_builds_is_stepped_over():
    bench = SimulatedBench(1, step_at(52, 5), interleaves=True, broken=range(20, 45))
    assert search(bench) == ("found", [(51, 52)])
    assert len(bench.built) <= 10


def test_broken_builds_around_the_step_leave_the_narrowest_range():
    bench = SimulatedBench(1, step_at(31, 5), interleaves=True, broken=range(30, 34))
    assert search(bench) == ("range", [(29, 34)])
