"""Which variables show any sign of mattering, and which numbers act as codes."""

import numpy as np
from scipy.special import chdtrc, xlogy

from nnclass.data.sample import EncodedSample
from nnclass.models.network.cuts import best_cuts

_BINS = 5
_MOST_ROWS = 20_000
_BLOCK_CELLS = 500_000
_FALSE_DISCOVERIES = 0.05
_FEWEST_CODES = 20


def p_values(sample: EncodedSample) -> np.ndarray:
    """Of each variable alone: the better of a test of trend and one over bins or levels."""
    sample = sample.take(np.arange(0, len(sample), 1 + len(sample) // _MOST_ROWS))
    design = sample.design
    (present, labels) = np.unique(sample.labels, return_inverse=True)
    count = len(design.variables)
    step = max(1, _BLOCK_CELLS // len(sample))
    found = np.ones(count)
    degrees = len(present) - 1
    indicators = np.eye(len(present))[labels]
    for block in (range(start, min(start + step, count)) for start in range(0, count, step)):
        ranks = np.array([design.ranks(at) for at in block])
        bins = ((ranks + 0.5) * _BINS).astype(int)
        for place, at in enumerate(block):
            if design.variables[at].levels is not None:
                bins[place] = design.values(at)
                ranks[place] = 0
        width = bins.max() + 1
        cells = (np.arange(len(block))[:, None] * width + bins) * len(present) + labels
        tallies = np.bincount(cells.ravel(), minlength=len(block) * width * len(present))
        tables = tallies.reshape(len(block), width, -1)
        filled = tables.any(axis=2).sum(axis=1)
        by_bins = chdtrc(np.maximum(filled - 1, 1) * degrees, _deviance(tables).clip(0))
        ranks -= ranks.mean(axis=1, keepdims=True)
        trend = ((ranks @ indicators) ** 2 / indicators.sum(axis=0)).sum(axis=1)
        by_trend = chdtrc(degrees, trend / (ranks.var(axis=1) + 1e-12))
        found[block] = np.minimum(1, 2 * np.minimum(by_bins, by_trend))
    return found


def discoveries(p: np.ndarray) -> np.ndarray:
    """By Benjamini and Hochberg's rule."""
    ordered = np.sort(p)
    passing = ordered[ordered <= _FALSE_DISCOVERIES * np.arange(1, len(p) + 1) / len(p)]
    return p <= passing.max(initial=-1)


def acts_as_codes(sample: EncodedSample, variable: int) -> bool:
    """Whether a number's exact values tell more of the class than any curve through them."""
    values, places = sample.design.distinct(variable)
    if not _FEWEST_CODES < len(values) < len(sample) / 4:
        return False
    classes = sample.labels.max() + 1
    tallies = np.bincount(places * classes + sample.labels, minlength=len(values) * classes)
    counts = tallies.reshape(-1, classes)
    counts = counts[counts.any(axis=1)]
    even = np.linspace(0, len(counts), 12, endpoint=False).astype(int)
    starts = np.union1d(even, np.array(list(best_cuts(counts, 4)), int))
    pieces = np.add.reduceat(counts, starts)
    sizes = counts.sum(axis=1, keepdims=True)
    rates = (pieces / pieces.sum(axis=1, keepdims=True)).repeat(
        np.diff(starts, append=len(counts)), 0
    )
    # The leave-one-out likelihood of each value's own rates, shrunk to its piece's.
    gains = [
        xlogy(
            counts, (counts - 1 + prior * rates).clip(1e-9) / (sizes - 1 + prior) / rates.clip(1e-9)
        ).sum()
        for prior in (10, 50)
    ]
    return bool(max(gains) > 3)


def _deviance(tables: np.ndarray) -> np.ndarray:
    """Of (variables, bins, classes) counts, against independence."""

    def spread(counts: np.ndarray) -> np.ndarray:
        return xlogy(counts, counts).reshape(len(tables), -1).sum(axis=1)

    margins = spread(tables.sum(axis=1)) + spread(tables.sum(axis=2))
    return 2 * (spread(tables) - margins + spread(tables.sum(axis=(1, 2))))
