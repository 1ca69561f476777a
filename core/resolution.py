"""What "the same number, rounded" means. A resolution is the size of a number's last printed digit."""

# Two values agree if they lie within this share of the coarser resolution: half, and a little for floats.
ROUNDING = 0.501


def last_digit(number: str) -> float:
    """The resolution of a number as printed: 0.01 for "1.20", and 10 for "1.23e3"."""
    digits, _, exponent = number.lower().partition("e")
    return float(f"1e{min(int(exponent or 0), 300) - len(digits.partition('.')[2])}")


def agree(value: float, other: float, *resolutions: float) -> bool:
    return abs(value - other) <= ROUNDING * max(resolutions)
