"""The view of a profile: the kernels that differ most between two sides, or that take longest on one."""

import re
from collections.abc import Iterator, Sequence

from ..rerun.pytorch.profiles import Kernel, Profile
from .view import Block, Cell, Facts, Paragraph, Table
from .wording import amount, count, number

_ROWS = 6  # of each kind
_NAME_WIDTH = 64


def profile_blocks(profile: Profile) -> Iterator[Block]:
    kernels, noun = profile.kernels, "kernel" if profile.device == "cuda" else "operator"
    what = f"Profile of one {profile.step} step."
    total = amount(sum(k.ms for k in kernels), "ms", 4)
    if kernels[0].baseline_ms is None:
        shown = kernels[: 2 * _ROWS]
        yield Paragraph(f"{what} The {noun}s that take longest:")
        yield Table(
            [noun, "calls", "time"], [[_short(k.name), number(k.calls), amount(k.ms, "ms", 3)] for k in shown]
        )
    else:
        counted = [k for k in kernels if k.count_differs]
        shown = [*counted[:_ROWS], *kernels[len(counted) :][:_ROWS]]
        order = (
            f"{count(len(counted), noun)} changed in number of calls" if counted else "No call count changed"
        )
        yield Paragraph(f"{what} {order}. Times are from one process a side, so they are noisy.")
        yield Table([noun, "calls", "time", "change"], list(map(_changed, shown)))
        total = f"{amount(sum(k.baseline_ms or 0 for k in kernels), 'ms', 4)} to {total}"
    yield Facts([(f"all {noun}s", total + _rest(kernels, shown)), ("trace", profile.trace)])


def _changed(kernel: Kernel) -> list[Cell]:
    change = kernel.ms - (kernel.baseline_ms or 0)
    calls = f"{number(kernel.baseline_calls)} to " * kernel.count_differs + number(kernel.calls)
    return [
        _short(kernel.name),
        calls,
        amount(kernel.ms, "ms", 3),
        "+-"[change < 0] + amount(abs(change), "ms", 3),
    ]


def _rest(kernels: Sequence[Kernel], shown: Sequence[Kernel]) -> str:
    return f" (--format json lists all {len(kernels)})" if len(kernels) > len(shown) else ""


def _short(name: str) -> str:
    """A C++ kernel's name without its namespaces and parameter list, which can run to 1,000 characters."""
    if name.startswith("void "):
        name = re.sub(r"^void |(?:\w+|\(anonymous namespace\))::", "", name).partition("(")[0]
    half = _NAME_WIDTH // 2
    return name if len(name) <= _NAME_WIDTH else f"{name[: half - 1]}…{name[-half:]}"
