"""Made-up tables, and pairs of equally good ways of fitting them, whose verdicts are counted."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import logit

from benchmarks.cheap_learners import (
    neighbours,
    random_layer,
    ridge,
    stumps,
    tuned_ridge,
    with_best_pair,
)
from nnclass import NNClassifier
from nnclass.data.fields import SITE, RowFields
from nnclass.data.splitters import FieldSplitter, TimeSplitter, random_splitter
from nnclass.evaluation.predictions import Predictions

CLASSES = ["no", "yes"]
USEFUL = 6  # The first columns, which are equally useful. Any others are noise.
_TIMES = 200


def on_halves(learner, **settings):
    """The same learner on the even columns and on the odd ones."""

    def rivals(x, labels, weights, random):
        own = {"random": random} if learner is stumps else {}
        return [learner(x[:, at::2], labels, weights, **settings, **own) for at in (0, 1)]

    return rivals


def by_seed(learner):
    return lambda x, labels, weights, random: [learner(x, labels, weights, random) for _ in "ab"]


def a_noise_column_each(x, labels, weights, random):
    return [ridge(np.delete(x, at, axis=1), labels, weights) for at in (-1, -2)]


def one_more_noise_column(x, labels, weights, random):
    return [ridge(x[:, :-1], labels, weights), ridge(x, labels, weights)]


def a_slight_penalty(x, labels, weights, random):
    return [ridge(x, labels, weights, strength) for strength in (4, 5)]


def a_chosen_pair_each(x, labels, weights, random):
    straight = ridge(x, labels, weights)
    return [with_best_pair(x[:, at::2], labels, weights, straight) for at in (0, 1)]


def against_ridge(learner):
    """Tuned ridge, and a learner that gains where the truth is not straight and pays for that."""

    def rivals(x, labels, weights, random):
        straight = tuned_ridge(x, labels, weights)
        return [straight, learner(x, labels, weights, straight, random)]

    return rivals


def chosen_pair(x, labels, weights, straight, random):
    return with_best_pair(x, labels, weights, straight, least_score=8)


def known_pair(x, labels, weights, straight, random):
    return ridge(x[:, :1] * x[:, 1:2], labels, weights, 2, straight)


def boosted(x, labels, weights, straight, random):
    return stumps(x, labels, weights, random, offset=straight)


def four_rivals(x, labels, weights, random):
    """Tuned ridge and, like a study's, four models that add to it."""
    straight = tuned_ridge(x, labels, weights)
    curves = tuned_ridge(np.square(x) - 1, labels, weights, straight)
    added = [
        each(x, labels, weights, straight, random) for each in (known_pair, chosen_pair, boosted)
    ]
    return [straight, *added, curves]


def five_alike(x, labels, weights, random):
    """Each has its own useful column, so any two differences have a correlation of a half."""
    return [ridge(x[:, [at]], labels, weights) for at in range(5)]


def four_near_copies(x, labels, weights, random):
    """Each has its own noise column. The first has half the useful ones, and the rest the other."""
    halves = [[0, 1, 2]] + [[3, 4, 5]] * 4
    return [ridge(x[:, [*half, USEFUL + at]], labels, weights) for at, half in enumerate(halves)]


def real_model(kind):
    """nnclass's own model on the even columns, the odd ones, and the even ones by other seeds."""

    def fitted(x, labels, is_train, random):
        model = NNClassifier({"kind": kind}, random_state=int(random.integers(2**31)), n_jobs=1)
        return logit(model.fit(x[is_train], labels[is_train]).predict_proba(x)[:, 1])

    def rivals(x, labels, weights, random):
        return [
            np.array([fitted(x[:, at::2], labels, each > 0, random) for each in weights])
            for at in (0, 1, 0)
        ]

    return rivals


def interaction(strength):
    return lambda x: strength * x[:, 0] * x[:, 1]


def threshold(strength):
    return lambda x: strength * (np.abs(x[:, 0]) > 0.7)


_LOGISTIC = on_halves(ridge)


@dataclass(frozen=True)
class Case:
    rivals: Callable = _LOGISTIC
    rows: int = 400
    columns: int = USEFUL
    effect: float = 0.5  # Of each useful column, on the log-odds.
    intercept: float = -0.5
    scheme: str = "folds"  # Or holdout, sites, latest or periods.
    folds: int = 10
    repeats: int = 1
    groups: int = 0
    is_weighted: bool = False
    spread: float = 0  # Of the coefficients, between groups, sites or times.
    memory: float = 0  # The share of its departure that one time passes to the next.
    extra: Callable | None = None  # What the columns add to the log-odds, beyond straight lines.

    def draw(self, random):
        """A table's predictors, and its labels, weights, groups, sites or times."""
        parts = {"sites": self.folds, "latest": _TIMES, "periods": _TIMES}.get(self.scheme)
        parts = parts or self.groups or 1
        shares = random.dirichlet(np.full(parts, 4))
        part = np.sort(
            np.append(np.arange(parts), random.choice(parts, self.rows - parts, p=shares))
        )
        departures = random.normal(size=(parts, USEFUL + 1)) * self.spread
        for at in range(1, parts if parts == _TIMES else 0):
            fresh = np.sqrt(1 - self.memory**2) * departures[at]
            departures[at] = self.memory * departures[at - 1] + fresh
        x = random.normal(size=(self.rows, self.columns))
        logits = self.intercept + departures[part, USEFUL]
        if self.groups:  # A group's rows share half of their predictors' variance, and some luck.
            x = (x + random.normal(size=(parts, self.columns))[part]) / np.sqrt(2)
            logits += random.normal(size=parts)[part]
        logits += (x[:, :USEFUL] * (self.effect + departures[part, :USEFUL])).sum(axis=1)
        if self.extra:
            logits += self.extra(x)
        labels = (logits + random.logistic(size=self.rows) > 0).astype(int)
        ids = pa.array(np.arange(self.rows))
        return x, RowFields.of(labels=labels, ids=ids, **self._fields(part, random))

    def _fields(self, part, random):
        fields = {}
        if self.is_weighted:
            fields["sampling_weights"] = random.lognormal(size=self.rows)
        if self.scheme in ("latest", "periods"):
            fields["times"] = part
        elif self.scheme == "sites" or self.groups:
            name = "groups" if self.groups else "sites"
            fields[name] = pa.array(part).cast(pa.string()).dictionary_encode()
        return fields

    def partitions(self, rows, random):
        splitter = random_splitter(bool(self.groups))
        if self.scheme == "sites":
            splitter = FieldSplitter(SITE)
        elif rows.times is not None:
            splitter = TimeSplitter()
        if self.scheme in ("holdout", "latest"):
            return [splitter.hold_out(rows, self.rows // 4, random)]
        repeats = [splitter.folds(rows, self.folds, random) for _ in range(self.repeats)]
        return [partition for repeat in repeats for partition in repeat]

    def held_out(self, random):
        """Draw a table, and return each rival's held-out predictions as a run would store them."""
        x, rows = self.draw(random)
        partitions = self.partitions(rows, random)
        is_train = np.zeros((len(partitions) + 1, self.rows))
        is_train[0] = 1  # The final model.
        for model, partition in enumerate(partitions, 1):
            is_train[model, partition.train] = 1
        all_logits = self.rivals(x, rows.labels, is_train * rows.outcome.row_weights, random)

        positions = np.concatenate([partition.test for partition in partitions])
        models = np.repeat(np.arange(len(partitions)), [len(each.test) for each in partitions])
        order = np.lexsort((positions, models // self.folds))
        positions = positions[order]
        models = models[order]
        scored = rows.take(positions)
        if len(partitions) > 1:
            scored = replace(scored, repeat=models // self.folds + 1, fold=models % self.folds + 1)
        return [
            _predictions(logits[models + 1, positions], scored).beside(
                _predictions(logits[0], rows)
            )
            for logits in all_logits
        ]


def _predictions(logits, rows):
    return Predictions(CLASSES, -np.logaddexp(0, np.column_stack([logits, -logits])), rows)


_HOLDOUT = Case(scheme="holdout")
_ON_NOISE = Case(on_halves(ridge, strength=300), rows=200, columns=20, effect=0)
_TIMID = Case(on_halves(ridge, strength=300))
_NESTED = Case(one_more_noise_column, columns=7)
_NEIGHBOURS = Case(on_halves(neighbours), rows=200)
RANDOM_SPLITS = {
    "Halves, holdout": _HOLDOUT,
    "Halves, holdout, 2,000 rows": replace(_HOLDOUT, rows=2000),
    "Halves, holdout, 100 groups": replace(_HOLDOUT, groups=100),
    "Halves": Case(),
    "Halves, 100 rows": Case(rows=100),
    "Halves, 2,000 rows": Case(rows=2000),
    "Halves, 5 folds": Case(folds=5),
    "Halves, 5 folds, 3 repeats": Case(folds=5, repeats=3),
    "Halves, 5% events": Case(intercept=-3.5),
    "Halves, weights": Case(is_weighted=True),
    "Halves, 100 groups": Case(groups=100),
    "Halves, 12 groups": Case(groups=12, spread=0.3),
    "A noise column each": Case(a_noise_column_each, columns=8),
    "One more noise column": _NESTED,
    "One more noise column, 5 folds, 3 repeats": replace(_NESTED, folds=5, repeats=3),
    "A slightly larger penalty": Case(a_slight_penalty),
    "Another seed, random layer": Case(by_seed(random_layer)),
    "Another seed, boosted stumps": Case(by_seed(stumps)),
    "A chosen pair each": Case(a_chosen_pair_each),
    "Boosted stumps, 200 rows": Case(on_halves(stumps), rows=200),
    "Neighbours, 200 rows": _NEIGHBOURS,
    "Neighbours, 200 rows, 3 folds": replace(_NEIGHBOURS, folds=3),
    "Tuned ridges, weak effects": Case(on_halves(tuned_ridge), effect=0.15),
    "Tuned ridges, 20 columns, 5 folds": Case(
        on_halves(tuned_ridge), columns=20, effect=0.25, folds=5
    ),
    "Ridges, too strong": Case(on_halves(ridge, strength=30)),
    "Ridges, far too strong": _TIMID,
    "Ridges, far too strong, 3 folds": replace(_TIMID, folds=3),
    "Tuned ridges, 60 rows of 40 columns": Case(on_halves(tuned_ridge), rows=60, columns=40),
    "Ridges on noise": _ON_NOISE,
    "Ridges on noise, 2 folds": replace(_ON_NOISE, folds=2),
    "Ridges on noise, 5 folds, 3 repeats": replace(_ON_NOISE, folds=5, repeats=3),
    "Ridges on noise, 5% events": replace(_ON_NOISE, rows=400, intercept=-3),
    "Ridges on noise, weights": replace(_ON_NOISE, is_weighted=True),
    "Ridges on noise, 40 groups": replace(_ON_NOISE, groups=40),
    # At these strengths, what the second model gains on average is what it pays.
    "Break-even, a chosen pair": Case(against_ridge(chosen_pair), extra=interaction(0.28)),
    "Break-even, boosted stumps": Case(against_ridge(boosted), extra=threshold(0.55)),
}
SCHEMES = {
    "`time`": Case(scheme="latest"),
    "`time`, 5 folds": Case(scheme="periods", folds=5),
    "`leave_out`, 8 sites": Case(scheme="sites", folds=8),
    "`leave_out`, 4 sites": Case(scheme="sites", folds=4),
}
SITES_AND_TIMES = {
    "Alike, 400 rows": {},
    "Alike, 2,000": {"rows": 2000},
    "Unlike, 400 rows": {"spread": 0.3, "memory": 0.5},
    "Unlike, 2,000": {"spread": 0.3, "memory": 0.5, "rows": 2000},
    "Ridges on noise": {"rivals": _ON_NOISE.rivals, "columns": 20, "effect": 0},
    "Ridges, far too strong": {"rivals": _TIMID.rivals},
    "Slow drift": {"spread": 0.3, "memory": 0.9, "rows": 2000},
}
FAMILIES = {
    "Five alike": Case(five_alike),
    "Four near copies": Case(four_near_copies, columns=11),
    "Four near copies, 50 groups": Case(four_near_copies, columns=11, groups=50),
    "Four near copies, 8 sites": Case(four_near_copies, columns=11, scheme="sites", folds=8),
}
