"""What `auto` learns about the variables within one fold, before it fits that fold's members."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nnclass.config.models import TreesSpec
from nnclass.data.sample import EncodedSample
from nnclass.models.ensemble import screening
from nnclass.models.ensemble.level_statistics import (
    LevelStatistics,
    learn_statistics,
)
from nnclass.models.registry import fit_model
from nnclass.models.request import FitRequest
from nnclass.parallel import Workers
from nnclass.progress import Progress

# `statistics` stand in for wide columns of levels. `codes` adds those of numbers that act as codes,
# and the wide columns themselves. `levels` has no statistics, and `encoded` is not screened either.
type Sight = Literal["statistics", "levels", "codes", "encoded"]
_CROSS_FITS = 10
_USELESS_VARIABLES_TO_SCREEN = 30
_FEWEST_KEPT = 2
_MOST_KEPT = 300
_MOST_SCOUTED = 1000
_SCOUT = TreesSpec(step_size=0.2, patience=6, iterations=100)


@dataclass(frozen=True)
class PreparedFold:
    statistics: list[LevelStatistics]
    train: EncodedSample
    validation: EncodedSample
    chosen: dict[Sight, list[int]]

    def request_for(self, sight: Sight, request: FitRequest) -> FitRequest:
        train, validation = (
            replace(each, design=each.design.select(self.chosen[sight]))
            for each in (self.train, self.validation)
        )
        return replace(request, train=train, validation=validation)


def prepare_fold(task: tuple[FitRequest, bool], workers: Workers) -> PreparedFold:
    """The flag says whether trees may help to find the variables that matter."""
    request, with_trees = task
    train = request.train
    validation = request.validation
    assert validation is not None
    design = train.design
    encoded = list(range(len(train.design.variables)))
    wide = list(design.hashes)
    statistics = []
    numbers = (at for at in encoded if design.variables[at].levels is None)
    codes = [at for at in numbers if screening.acts_as_codes(train, at)]
    if wide or codes:
        partitions = request.splitter.folds(train.rows, _CROSS_FITS, request.random())
        for variable in wide + codes:
            learned, cross_fitted = learn_statistics(design, train.labels, variable, partitions)
            statistics.append(learned)
            values = learned.of(design)
            values[:, design.rows] = cross_fitted
            design = design.extended(learned.variables(design.variables), list(values))
        train = replace(train, design=design)
        validation = replace(validation, design=replace(design, rows=validation.design.rows))

    of_levels = len(encoded) + sum(len(each.values) for each in statistics[: len(wide)])
    plain = [at for at in range(of_levels) if at not in wide]
    fold = PreparedFold(statistics, train, validation, {"statistics": plain})
    useful = [
        plain[at] for at in _worth_keeping(fold.request_for("statistics", request), with_trees)
    ]
    used = {design.variables[at].column for at in useful}
    more = [
        at
        for at in (*wide, *range(of_levels, len(design.variables)))
        if design.variables[at].column in used
    ]
    return replace(
        fold,
        chosen={
            "statistics": useful,
            "levels": [at for at in useful + more if at < len(encoded)],
            "codes": useful + more,
            "encoded": encoded,
        },
    )


def _worth_keeping(request: FitRequest, with_trees: bool) -> np.ndarray:
    """All variables, unless many show no sign of mattering."""
    count = len(request.train.design.variables)
    if count < _USELESS_VARIABLES_TO_SCREEN or request.sizes_only:
        return np.arange(min(count, _MOST_KEPT))
    p = screening.p_values(request.train)
    kept = screening.discoveries(p)
    ranked = np.argsort(p, kind="stable")
    if (~kept).sum() < max(_USELESS_VARIABLES_TO_SCREEN, count / 2) and count <= _MOST_KEPT:
        return np.arange(count)
    kept[ranked[:_FEWEST_KEPT]] = True
    kept[ranked[_MOST_KEPT:]] = False
    if with_trees:  # They find what matters only beside other variables.
        scouted = np.sort(ranked[: min(_MOST_SCOUTED, len(request.train))])
        fold = PreparedFold(
            [], request.train, request.validation or request.train, {"encoded": scouted.tolist()}
        )
        gains = fit_model(
            _SCOUT, replace(fold.request_for("encoded", request), progress=Progress.start())
        ).gains
        assert gains is not None
        others = gains[~kept[scouted]]
        if len(others):
            kept[scouted[gains > 2 * np.quantile(others, 0.99)]] = True
    return np.flatnonzero(kept)
