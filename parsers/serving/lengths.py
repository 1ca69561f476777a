"""The params `input_len` and `output_len`: what was asked for, or else what a run's totals show."""

import math
from collections.abc import Mapping
from typing import Any

from .arguments import Arguments

LENGTHS = ("input_len", "output_len")

Sizes = tuple[float, ...]  # input and output tokens; 0 where unknown

_SPECIAL_TOKENS = 2  # that a tokenizer adds, and that vLLM leaves room for
_TOKENIZER_DRIFT = 0.005
_NEARLY_ALL = 0.9  # of its limit, which a mean reaches when few answers end early


def asked_lengths(arguments: Arguments) -> dict[str, str]:
    """Each data set has its own flags, and ignores the rest."""
    dataset = arguments.get("dataset_name", "random")
    own = "random" if dataset.startswith("random") or dataset == "image" else dataset
    own = "gsp" if dataset == "generated-shared-prefix" else own
    is_made_up = own in ("random", "sonnet")
    names = {
        "input_len": ["input_len"] * is_made_up + [f"{own}_{n}_len" for n in ("input", "question", "suffix")],
        "output_len": ["output_len", f"{own}_output_len"],
        "prefix_len": [f"{own}_prefix_len", f"{own}_system_prompt_len"] * (own != "sonnet"),
    }
    found = {param: next(filter(None, map(arguments.get, flags)), "0") for param, flags in names.items()}
    return {param: length for param, length in found.items() if length != "0"}


def mean_lengths(fields: Mapping[str, Any]) -> Sizes:
    done = int(fields.get("completed") or 0)
    totals = (float(fields.get(f"total_{side}_tokens") or 0) for side in ("input", "output"))
    return tuple(total / done if done else 0 for total in totals)


def shown_lengths(means: Sizes) -> dict[str, str]:
    """For output that states none, as vLLM's JSON: one round length for every request, else a rough one."""
    inputs, outputs = means
    fixed_input = _round_from(inputs, _SPECIAL_TOKENS)
    fixed_output = _round_from(outputs, 0)
    if fixed_output and inputs and not fixed_input:
        # Made-up prompts lose or gain a few tokens on their way through the tokenizer.
        fixed_input = _round_near(inputs, _SPECIAL_TOKENS + int(inputs * _TOKENIZER_DRIFT))
    elif fixed_input and outputs and not fixed_output:
        # Made-up prompts come with one limit, and people pick both lengths from one family of numbers.
        limit = _next_power_of_two(outputs) if fixed_input % 32 == 0 else _next_decimal(outputs)
        fixed_output = limit if outputs >= _NEARLY_ALL * limit else None
    found = zip(LENGTHS, (fixed_input, fixed_output), means, strict=True)
    return {param: str(fixed or roughly(mean)) for param, fixed, mean in found if mean}


def roughly(length: float) -> str:
    """The nearest power of two: coarse, so that another draw of the same prompts has the same name."""
    return f"~{2 ** max(round(math.log2(length)), 0)}"


def _round_from(mean: float, slack: int) -> int | None:
    if not (mean and float(mean).is_integer()):
        return None
    return next(filter(_is_round, range(int(mean), int(mean) + slack + 1)), None)


def _round_near(mean: float, slack: int) -> int | None:
    near = range(max(int(mean) - slack, 1), int(mean) + slack + 2)
    return min(filter(_is_round, near), key=lambda length: abs(length - mean), default=None)


def _is_round(length: int) -> bool:
    is_decimal = length % 50 == 0 and len(str(length).rstrip("0")) <= 2
    return is_decimal or length % 128 == 0 or length in (1, 10, 16, 32, 64)


def _next_power_of_two(length: float) -> int:
    return 1 << (math.ceil(length) - 1).bit_length()


def _next_decimal(length: float) -> int:
    step: int = 10 ** (len(str(int(length))) - 1)
    return next(n * step for n in (1, 2, 5, 10) if n * step >= length)
