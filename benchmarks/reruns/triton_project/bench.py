"""Prints Triton's own report for each kernel, at two sizes."""

import torch
from kernels import KERNELS
from triton.testing import Benchmark, do_bench, perf_report

REPORTS = [
    Benchmark(
        x_names=["size"],
        x_vals=[1 << 24, 1 << 26],
        line_arg="provider",
        line_vals=["triton"],
        line_names=["Triton"],
        ylabel="ms",
        plot_name=name,
        args={"name": name},
    )
    for name in KERNELS
]


@perf_report(REPORTS)
def measure(size, provider, name):
    x = torch.rand(size, device="cuda")
    return do_bench(lambda: KERNELS[name](x), return_mode="median")


measure.run(print_data=True)
