import os

import pytest


def test_slowed(benchmark):
    benchmark.pedantic(sum, [range(20_000 * int(os.environ["SLOWDOWN"]))], rounds=10, warmup_rounds=2)


@pytest.mark.parametrize("size", [64, 4096])
def test_sized(benchmark, size):
    benchmark.pedantic(sum, [range(size)], rounds=10, warmup_rounds=2)
