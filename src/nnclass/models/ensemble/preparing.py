"""The variables of one fold of `auto`: with statistics of levels, and without those of noise."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import chdtrc, xlogy

from nnclass.config.models import TreesSpec
from nnclass.data.design import Design
from nnclass.data.sample import EncodedSample
from nnclass.models.ensemble.level_statistics import LevelStatistics, fit_statistics
from nnclass.models.network.embedding import best_cuts, tally_by_class
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.progress import Progress

# The variables that a member is given. In `statistics`, those stand in for columns of many levels.
# `codes` adds the statistics of numbers that act as codes, and the columns of many levels
# themselves. `levels` has no statistics, and `encoded` is not screened either.
type View = Literal["statistics", "levels", "codes", "encoded"]

_CROSS_FITS = 10
_FEWEST_CODES = 20
_LEAST_GAIN_AS_CODES = 3  # In log-likelihood.

_USELESS_VARIABLES_TO_SCREEN = 30
_FEWEST_KEPT = 2
_MOST_KEPT = 300
_MOST_SCOUTED = 1000
_SCOUT = TreesSpec(step_size=0.2, patience=6, iterations=100)
_BINS = 5
_MOST_TESTED_ROWS = 20_000
_BLOCK_CELLS = 500_000
_FALSE_DISCOVERIES = 0.05


@dataclass(frozen=True)
class PreparedFold:
    """A fold's rows, with the statistics after the encoded variables, and each view's variables."""

    statistics: list[LevelStatistics]
    train: EncodedSample
    validation: EncodedSample
    views: dict[View, list[int]]

    def request_for(self, view: View, request: FitRequest) -> FitRequest:
        """Return the request on this fold's rows, with only that view's variables."""
        on_fold = replace(request, train=self.train, validation=self.validation)
        return _with_variables(on_fold, self.views[view])


def screened_fold(request: FitRequest, with_trees: bool) -> PreparedFold:
    """Prepare the request's rows. With `with_trees`, trees help to find what matters."""
    fold = _with_statistics(request)
    return _keeping(fold, _worth_keeping(fold.request_for("statistics", request), with_trees))


def unscreened_fold(request: FitRequest) -> PreparedFold:
    """Prepare the request's rows with no training, and keep as many variables as screening may."""
    fold = _with_statistics(request)
    return _keeping(fold, np.arange(min(len(fold.views["statistics"]), _MOST_KEPT)))


def _with_statistics(request: FitRequest) -> PreparedFold:
    """Return the fold with every variable that each view can have."""
    train = request.train
    validation = request.validation
    assert validation is not None
    design = train.design
    encoded = list(range(len(design.variables)))
    many_levels = list(design.hashes)
    numbers = [at for at in encoded if design.variables[at].levels is None]
    codes = [at for at in numbers if _acts_as_codes(train, at)]
    statistics = []
    if many_levels or codes:
        partitions = request.splitter.folds(train.rows, _CROSS_FITS, request.random())
        for variable in many_levels + codes:
            statistic, cross_fitted = fit_statistics(design, train.labels, variable, partitions)
            statistics.append(statistic)
            values = statistic.of(design)
            values[:, design.rows] = cross_fitted
            design = design.extended(statistic.variables(design.variables), list(values))
        train = replace(train, design=design)
        validation = replace(validation, design=replace(design, rows=validation.design.rows))

    first_of_codes = len(encoded) + sum(len(each.values) for each in statistics[: len(many_levels)])
    with_stand_ins = [at for at in range(first_of_codes) if at not in many_levels]
    with_codes = [*with_stand_ins, *many_levels, *range(first_of_codes, len(design.variables))]
    views: dict[View, list[int]] = {
        "statistics": with_stand_ins,
        "levels": [at for at in with_codes if at < len(encoded)],
        "codes": with_codes,
        "encoded": encoded,
    }
    return PreparedFold(statistics, train, validation, views)


def _keeping(fold: PreparedFold, kept: np.ndarray) -> PreparedFold:
    """Narrow the views to these places in `statistics`, and to what else their columns give."""
    variables = fold.train.design.variables
    screened = fold.views["statistics"]
    useful = [screened[at] for at in kept]
    useful_columns = {variables[at].column for at in useful}
    unscreened = fold.views["codes"][len(screened) :]
    with_codes = useful + [at for at in unscreened if variables[at].column in useful_columns]
    encoded = fold.views["encoded"]
    views: dict[View, list[int]] = {
        "statistics": useful,
        "levels": [at for at in with_codes if at < len(encoded)],
        "codes": with_codes,
        "encoded": encoded,
    }
    return replace(fold, views=views)


def _with_variables(request: FitRequest, variables: list[int]) -> FitRequest:
    def narrowed(sample: EncodedSample) -> EncodedSample:
        return replace(sample, design=sample.design.select(variables))

    assert request.validation is not None
    return replace(request, train=narrowed(request.train), validation=narrowed(request.validation))


def _acts_as_codes(sample: EncodedSample, variable: int) -> bool:
    """Whether a number's exact values tell more of the class than any curve through them."""
    values, _ = sample.design.distinct(variable)
    if not _FEWEST_CODES < len(values) < len(sample) / 4:
        return False
    _, counts = tally_by_class(sample, variable, classes=sample.labels.max() + 1)
    even_starts = np.linspace(0, len(counts), 12, endpoint=False).astype(int)
    starts = np.union1d(even_starts, np.array(list(best_cuts(counts, 4)), int))
    by_piece = np.add.reduceat(counts, starts)
    piece_rates = by_piece / by_piece.sum(axis=1, keepdims=True)
    rates = piece_rates.repeat(np.diff(starts, append=len(counts)), axis=0)
    sizes = counts.sum(axis=1, keepdims=True)

    def gain(prior_rows: int) -> float:
        """The leave-one-out gain from each value's own rates, shrunk to its piece's."""
        shrunk = (counts - 1 + prior_rows * rates).clip(1e-9) / (sizes - 1 + prior_rows)
        return xlogy(counts, shrunk / rates.clip(1e-9)).sum()

    return bool(max(gain(10), gain(50)) > _LEAST_GAIN_AS_CODES)


# Screening.


def _worth_keeping(request: FitRequest, with_trees: bool) -> np.ndarray:
    """Return the places of all the variables, unless many show no sign of mattering."""
    count = len(request.train.design.variables)
    if count < _USELESS_VARIABLES_TO_SCREEN:
        return np.arange(count)
    p_values = _p_values(request.train)
    is_kept = _discoveries(p_values)
    useless = np.count_nonzero(~is_kept)
    if useless < max(_USELESS_VARIABLES_TO_SCREEN, count / 2) and count <= _MOST_KEPT:
        return np.arange(count)
    ranked = np.argsort(p_values, kind="stable")
    is_kept[ranked[:_FEWEST_KEPT]] = True
    is_kept[ranked[_MOST_KEPT:]] = False
    if with_trees:  # They find what matters only beside other variables.
        scouted = np.sort(ranked[: min(_MOST_SCOUTED, len(request.train))])
        scouting = replace(_with_variables(request, scouted.tolist()), progress=Progress.start())
        gains = fit_model(_SCOUT, scouting).gains
        assert gains is not None
        gains_of_rest = gains[~is_kept[scouted]]
        if len(gains_of_rest):
            is_kept[scouted[gains > 2 * np.quantile(gains_of_rest, 0.99)]] = True
    return np.flatnonzero(is_kept)


def _p_values(sample: EncodedSample) -> np.ndarray:
    """Test each variable alone, by the better of a test of trend and one over bins or levels."""
    sample = sample.take(np.arange(0, len(sample), 1 + len(sample) // _MOST_TESTED_ROWS))
    _, labels = np.unique(sample.labels, return_inverse=True)
    variables = range(len(sample.design.variables))
    step = max(1, _BLOCK_CELLS // len(sample))
    blocks = [variables[start : start + step] for start in variables[::step]]
    return np.concatenate([_p_values_of(block, sample.design, labels) for block in blocks])


def _p_values_of(variables: range, design: Design, labels: np.ndarray) -> np.ndarray:
    """`labels` must have a row of every class up to their last."""
    classes = labels.max() + 1
    ranks = np.array([design.ranks(at) for at in variables])
    bins = ((ranks + 0.5) * _BINS).astype(int)
    for place, at in enumerate(variables):
        if design.variables[at].levels is not None:
            bins[place] = design.values(at)
            ranks[place] = 0  # Levels have no trend.

    width = bins.max() + 1
    cells = (np.arange(len(variables))[:, None] * width + bins) * classes + labels
    tallies = np.bincount(cells.ravel(), minlength=len(variables) * width * classes)
    tables = tallies.reshape(len(variables), width, classes)
    filled_bins = tables.any(axis=2).sum(axis=1)
    by_bins = chdtrc(np.maximum(filled_bins - 1, 1) * (classes - 1), _deviance(tables).clip(0))

    indicators = np.eye(classes)[labels]
    ranks -= ranks.mean(axis=1, keepdims=True)
    trend = ((ranks @ indicators) ** 2 / indicators.sum(axis=0)).sum(axis=1)
    by_trend = chdtrc(classes - 1, trend / (ranks.var(axis=1) + 1e-12))
    return np.minimum(1, 2 * np.minimum(by_bins, by_trend))


def _deviance(tables: np.ndarray) -> np.ndarray:
    """Return each variable's deviance from independence, from (variables, bins, classes) counts."""

    def n_log_n(counts: np.ndarray) -> np.ndarray:
        return xlogy(counts, counts).reshape(len(tables), -1).sum(axis=1)

    margins = n_log_n(tables.sum(axis=1)) + n_log_n(tables.sum(axis=2))
    return 2 * (n_log_n(tables) - margins + n_log_n(tables.sum(axis=(1, 2))))


def _discoveries(p_values: np.ndarray) -> np.ndarray:
    """Whether each passes Benjamini and Hochberg's rule."""
    ordered = np.sort(p_values)
    bounds = _FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1) / len(ordered)
    return p_values <= ordered[ordered <= bounds].max(initial=-1)
