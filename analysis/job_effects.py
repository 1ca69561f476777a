"""On shared runners, whole jobs are fast or slow together. This estimates that part of each value.

Residuals are logarithms of ratios to a series' level, positive on the worse side.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..core.frames import Stretch, positions_in, stacked

# The median of fewer series would follow any one of them.
MIN_SERIES = 5
# A series' sensitivity to the common factor starts at 1, with the weight of this many runs.
_PRIOR_RUNS = 10
_MOST_SENSITIVE = 2
_SIMILAR_JOBS = 5
_FOLDS = 4
# In deviations: no single result decides which jobs are alike, and no spike is expected to recur in full.
_CLIP_FOR_DISTANCE = 2
_CLIP_FOR_PREDICTION = 3


def job_numbers(frames: Sequence[pl.DataFrame | Stretch]) -> np.ndarray:
    """A small number for each point's job. Rows of a table without job ids are tied by their time."""
    job_ids, times = stacked(list(map(Stretch.of, frames)), "job_id", "time")["job_id", "time"]
    hashes = times.hash().zip_with(job_ids.str.starts_with("row-") & times.is_not_null(), job_ids.hash())
    return positions_in(hashes.unique().sort(), hashes).to_numpy().astype(np.int64)


def common_factors(residuals: np.ndarray, jobs: np.ndarray, size: int) -> np.ndarray:
    """The median residual of each of the jobs 0 to size - 1, or 0 where it has too few series."""
    known = pl.DataFrame({"job": jobs.ravel(), "residual": residuals.ravel()}).drop_nans()
    of_jobs = known.group_by("job").agg(pl.median("residual"), pl.len()).filter(pl.col("len") >= MIN_SERIES)
    return np.bincount(of_jobs["job"], of_jobs["residual"], size).astype(float)


def sensitivities(residuals: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """How strongly each row follows its jobs' common factors: a slope that one outlying job does not set."""
    known = ~np.isnan(residuals)
    n, moved = known.sum(axis=-1), (np.abs(factors) * known).sum(axis=-1)
    slope = np.nansum(residuals * np.sign(factors), axis=-1) / np.maximum(moved, 1e-12)
    found: np.ndarray = (slope.clip(0, _MOST_SENSITIVE) * n + _PRIOR_RUNS) / (n + _PRIOR_RUNS)
    return found


def from_similar_jobs(scores: np.ndarray, earlier: int) -> np.ndarray:
    """Predicts each score from the earlier jobs that are most like its job (nearest neighbours).

    A runner pool often mixes a few kinds of machine, each fast at different things, which no single factor
    captures. `scores` has a row for each series and a column for each job, in deviations, with 0 for a gap.
    The first `earlier` columns are the history. Likeness is judged on other series than those predicted,
    so that a regression does not pick the jobs that would excuse it.
    """
    scores = scores.clip(-_CLIP_FOR_PREDICTION, _CLIP_FOR_PREDICTION)
    predicted = np.zeros_like(scores)
    if len(scores) < 2 * _FOLDS or earlier < 3 * _SIMILAR_JOBS:
        return predicted
    for fold in range(_FOLDS):
        held_out = np.arange(len(scores)) % _FOLDS == fold
        others = scores[~held_out].clip(-_CLIP_FOR_DISTANCE, _CLIP_FOR_DISTANCE)
        products = others.T @ others[:, :earlier]
        distances = products.diagonal() - 2 * products
        np.fill_diagonal(distances, np.inf)
        nearest = distances.argsort(axis=1, kind="stable")[:, :_SIMILAR_JOBS]
        predicted[held_out] = scores[held_out][:, nearest].mean(axis=2)
    # Each series uses the prediction only as far as it held in the past: a ridge regression.
    past = predicted[:, :earlier]
    weights = (scores[:, :earlier] * past).sum(axis=1) / ((past * past).sum(axis=1) + 3)
    weighted: np.ndarray = predicted * weights.clip(0, 1.5)[:, None]
    return weighted
