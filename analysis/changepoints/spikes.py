"""Sets isolated outliers aside, since in a short series one of them can outweigh a plain step."""

import numpy as np

from ..levels import as_shares, jitter

# A spike lies this many usual moves outside the levels on its two sides.
FAR = 4
# More spikes than this are ordinary noise, which ranks and trimmed means allow for.
MOST_SPIKES = 5
# So are repeated visits, in over this share of runs, to a level that it holds elsewhere: it has two modes.
MOST_VISITS = 0.05


def without_spikes(values: np.ndarray) -> np.ndarray:
    """The values, with each spike of one or two points moved to the nearer of the levels beside it."""
    smooth = smoothed(values)
    shares, smooth_shares = as_shares(np.stack([values, smooth]))
    reach = FAR * jitter(shares)
    spikes = (np.abs(shares - smooth_shares) > reach).nonzero()[0]
    if not 0 < len(spikes) <= MOST_SPIKES:
        return values
    visits = np.abs(shares[spikes, None] - smooth_shares).min(axis=1) < reach / 2
    if visits.sum() > max(MOST_VISITS * len(values), 1):
        spikes = spikes[~visits]
    values = values.copy()
    values[spikes] = smooth[spikes]
    return values


def smoothed(values: np.ndarray) -> np.ndarray:
    """Along the last axis, each value held between the levels on its two sides."""
    # A level is the median of three points; at the ends of the series, of five.
    inner = _middle(values[..., 1:-3], values[..., 2:-2], values[..., 3:-1])
    first, last = (np.sort(end)[..., [2] * 4] for end in (values[..., :5], values[..., -5:]))
    levels = np.concatenate([first, inner, last], axis=-1)
    return _middle(levels[..., :-4], values, levels[..., 4:])


def _middle(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    middle: np.ndarray = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle
