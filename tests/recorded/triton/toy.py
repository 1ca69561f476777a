"""Times a Triton kernel with perf_report on a GPU. With an argument, the kernel is launched three times."""

import sys

import torch
import triton
import triton.language as tl
from triton.testing import Benchmark, do_bench, perf_report

LAUNCHES = 3 if sys.argv[1:] else 1
LINES = {"line_arg": "provider", "line_vals": ["kernel", "torch"], "line_names": ["Kernel", "Torch eager"]}
SIZES = [2**18, 2**22, 2**26]


@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, 2 * tl.load(source + at, mask=at < count), mask=at < count)


def milliseconds(count, provider, dtype="float32"):
    source = torch.ones(count, device="cuda", dtype=getattr(torch, dtype))
    target = torch.empty_like(source)

    def launch():
        for _ in range(LAUNCHES):
            double[(triton.cdiv(count, 1024),)](source, target, count, BLOCK=1024)

    return do_bench(launch if provider == "kernel" else lambda: torch.mul(source, 2, out=target))


@perf_report(Benchmark(["count"], SIZES, **LINES, plot_name="double-rate", args={}, ylabel="GB/s"))
def rate(count, provider):
    return 8e-6 * count / milliseconds(count, provider)


CASES = [(1024, 4096, "float16"), (1024, 4096, "float32"), (8192, 4096, "float32")]


@perf_report(
    Benchmark(["rows", "cols", "dtype"], CASES, **LINES, plot_name="double", args={}, ylabel="Time (us)")
)
def by_shape(rows, cols, dtype, provider):
    return 1000 * milliseconds(rows * cols, provider, dtype)


@perf_report(Benchmark(["count"], SIZES, **LINES, plot_name="double-ms", args={}))
def unlabelled(count, provider):
    return milliseconds(count, provider)


rate.run(print_data=True)
by_shape.run(print_data=True)
unlabelled.run(print_data=True, diff_col=True)
