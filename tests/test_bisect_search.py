"""The error rates and costs of the search and of the suite's A/B test, on seeded synthetic noise."""

from statistics import fmean

import numpy as np
import pytest
from simulated_history import SHARED, History, Machine, compare, step_at


@pytest.mark.parametrize(
    ("noise", "size", "whole_suite", "most_runs"),
    [
        ({"noise": 0.003}, 0.06, False, 20),
        ({}, -0.06, False, 40),
        (SHARED, 0.1, False, 40),
        (SHARED, 0.1, True, 40),
    ],
)
def test_a_step_among_64_commits_is_found_in_few_runs(noise, size, whole_suite, most_runs):
    runs = []
    for culprit in range(1, 65, 7):
        machine = Machine(culprit, **noise)
        history = History(machine, step_at(culprit, size), whole_suite=whole_suite)
        assert history.search()[1] == [(culprit - 1, culprit)]
        runs.append(machine.runs)
    assert fmean(runs) <= most_runs


@pytest.mark.parametrize("noise", [{}, SHARED | {"benchmarks": 1}])
def test_no_culprit_is_named_when_nothing_changed(noise):
    ended = [History(Machine(seed, **noise), lambda _: 0).search() for seed in range(30)]
    assert not any(pairs for _, pairs in ended)
    assert sum(outcome == "no-change" for outcome, _ in ended) >= 27


def test_a_wrong_turn_is_undone():
    class Misleading(History):
        def run(self, positions):
            return super().run(
                [64] if positions == [32] and 32 not in self.visits and len(self.visits) < 9 else positions
            )

    for seed in range(5):
        assert Misleading(Machine(seed, 0.005), step_at(50, 0.08)).search() == ("found", [(49, 50)])


def test_a_gradual_change_names_no_commit():
    for seed in range(3):
        assert History(Machine(seed), lambda position: position / 400).search() == ("gradual", [])


def test_two_steps_are_both_named():
    history = History(Machine(1), lambda p: step_at(9, 0.16)(p) + step_at(41, 0.16)(p))
    assert history.search() == ("found", [(8, 9), (40, 41)])


def test_a_step_that_is_only_part_of_the_change_says_so():
    assert History(Machine(1), lambda p: step_at(9, 0.4)(p) + p / 150).search() == ("partial", [(8, 9)])


def test_a_run_of_broken_builds_is_stepped_over():
    history = History(Machine(1), step_at(52, 0.1), broken=range(20, 45))
    assert history.search() == ("found", [(51, 52)])
    assert len(set(history.visits)) <= 14


def test_broken_builds_around_the_step_leave_the_narrowest_range():
    assert History(Machine(1), step_at(31, 0.1), broken=range(30, 34)).search() == ("range", [(29, 34)])


@pytest.mark.parametrize("noise", [SHARED, SHARED | {"uneven": 0.7, "tails": 3}, SHARED | {"benchmarks": 2}])
def test_two_equal_sides_rarely_give_a_regression(noise):
    assert sum(bool(compare(Machine(seed, **noise), 0)) for seed in range(40)) <= 1


def test_a_slower_benchmark_is_named_and_its_neighbours_are_not():
    named = [compare(Machine(seed, **SHARED), 0.05 * (np.arange(20) == 3)) - {20} for seed in range(20)]
    assert named.count({3}) >= 18 and all(some <= {3} for some in named)


def test_a_benchmark_that_stays_put_is_no_regression_when_the_others_get_faster():
    assert not any(compare(Machine(seed, **SHARED), -0.1 * (np.arange(20) > 0)) for seed in range(10))
