"""Times two products with torch.utils.benchmark. With an argument, `product` does its work three times."""

import sys

import torch
from torch.utils import benchmark

times = 3 if sys.argv[1:] else 1
results = []
for size in (64, 128):
    names = {"x": torch.ones(size, size), "times": times}
    for description, statement in (("product", "for _ in range(times): x @ x"), ("sum", "x + x")):
        timer = benchmark.Timer(
            statement, globals=names, label="square", sub_label=f"[{size}, {size}]", description=description
        )
        results.append(timer.blocked_autorange(min_run_time=1))
        print(results[-1])
print(benchmark.Timer("y = x * 2\ny.sum()", setup="x = torch.ones(9)").timeit(1000))
benchmark.Compare(results).print()
