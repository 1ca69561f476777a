"""Three small Triton kernels: two bound by memory, and one by arithmetic."""

import torch
import triton
import triton.language as tl

BLOCK = 1024
STEPS = 400


@triton.jit
def _double(source, target, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, 2 * tl.load(source + at))


@triton.jit
def _softmax(source, target, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(source + at)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(target + at, weights / tl.sum(weights, 0))


@triton.jit
def _logistic_map(source, target, STEPS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + at)
    for _ in range(STEPS):
        x = 3.7 * x * (1 - x)
    tl.store(target + at, x)


def _launch(kernel, x, **constants):
    result = torch.empty_like(x)
    kernel[(x.numel() // BLOCK,)](x, result, BLOCK=BLOCK, **constants)
    return result


KERNELS = {
    "double": lambda x: _launch(_double, x),
    "softmax": lambda x: _launch(_softmax, x),
    "logistic_map": lambda x: _launch(_logistic_map, x, STEPS=STEPS),
}
