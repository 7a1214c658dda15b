"""A finite population with known risks, tables drawn from it, and a model's true scores on it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri, softmax

PEOPLE = 2000
KNOTS = [-1.0, 0.0, 1.0]
CLASSES = ["a", "b", "c"]
CORRELATION = 0.15  # Between the luck of two rows in one group or site.
# On the log-odds of the second class. The third has their negatives, and every other term is 0.
EFFECTS = {"(Intercept)": -0.9, "x": 0.8, "s": -0.3, "s'": 0.9, "b": -0.6, "x:b": 0.5}


def spline_term(values):
    """Harrell's restricted cubic spline term on KNOTS."""
    first, middle, last = (np.maximum(values - knot, 0) ** 3 for knot in KNOTS)
    return (first - 2 * middle + last) / 4


def log_odds(x, s, b):
    terms = {"(Intercept)": 1, "x": x, "s": s, "s'": spline_term(s), "b": b, "x:b": x * b}
    return sum(EFFECTS[name] * values for name, values in terms.items())


@dataclass(frozen=True)
class Population:
    """`rows` has every person once for each class, since blanks and weights follow the class."""

    rows: pd.DataFrame
    risks: np.ndarray  # (people, classes)

    @property
    def labels(self):
        return np.arange(len(self.rows)) // PEOPLE

    def chances(self, luck=None, arm=None):
        """The chance of drawing each row, from everyone or at a site of this luck and arm."""
        risks = self.risks
        if luck is not None:
            edges = ndtri(risks.cumsum(axis=1).clip(0, 1 - 1e-16))
            below = ndtr((edges - CORRELATION**0.5 * luck) / (1 - CORRELATION) ** 0.5)
            risks = np.diff(below, axis=1, prepend=0)
        chances = risks.T.ravel() * (1 if arm is None else self.rows["arm"].to_numpy() == arm)
        return chances / chances.sum()


@cache
def population(classes, has_rare_column):
    """`z`, `colour`, `arm` and `rare` have no effect. `z` goes with `x`, and `arm` with a group."""
    random = np.random.default_rng(0)
    half = PEOPLE // 2
    z, s, noise = np.tile(random.normal(size=(3, half)), 2)
    people = pd.DataFrame({"x": 0.6 * z + 0.8 * noise, "z": z, "s": s})
    people["b"] = np.tile(random.integers(2, size=half), 2)
    people["colour"] = random.choice(["blue", "green", "red"], PEOPLE)
    people["arm"] = np.arange(PEOPLE) // half
    if has_rare_column:
        people["rare"] = (random.permutation(PEOPLE) < PEOPLE / 100).astype(int)
    logits = log_odds(people["x"], people["s"], people["b"]).to_numpy()
    risks = softmax(np.outer(logits, [0, 1, -1][:classes]), axis=1)

    rows = pd.concat([people.assign(y=name) for name in CLASSES[:classes]], ignore_index=True)
    return Population(rows, risks)


def with_blanks(rows, random):
    """Whether a cell is blank depends on other columns and on the outcome."""
    is_event = rows["y"] == "b"
    chances = {
        "x": expit(0.7 * rows["z"] - is_event - 0.3),
        "s": 0.1 + 0.15 * is_event,
        "colour": 0.15,
    }
    blanks = {name: random.random(len(rows)) < chance for name, chance in chances.items()}
    return rows.assign(**{name: rows[name].mask(blank) for name, blank in blanks.items()})


def draw_table(people, random, rows, groups=0, is_weighted=False):
    """The table, and each group's luck. Groups differ in size, and half of them are in each arm.

    The luck leaves each person's risk over all groups as it is, so the coefficients stay true.
    """
    drawn = 4 * rows if is_weighted else rows
    person = random.integers(PEOPLE, size=drawn)
    chance = random.normal(size=drawn)
    luck = random.normal(size=groups)
    extras = {}
    if groups:
        group = random.choice(groups, drawn, p=random.dirichlet(np.full(groups, 6)))
        person = person % (PEOPLE // 2) + group % 2 * (PEOPLE // 2)
        chance = CORRELATION**0.5 * luck[group] + (1 - CORRELATION) ** 0.5 * chance
        extras["unit"] = group
    labels = (ndtr(chance)[:, None] > people.risks[person].cumsum(axis=1)[:, :-1]).sum(axis=1)
    table = people.rows.iloc[labels * PEOPLE + person].assign(**extras)
    if is_weighted:
        # Events and high values of `s` are oversampled, and the rest is chance: a twelvefold range.
        keeping = (0.2 + 0.2 * (labels == 1)) * (1 + (table["s"].to_numpy() > 0))
        keeping *= random.choice([1 / 3, 1], drawn, p=[0.3, 0.7])
        table = table.assign(w=1 / keeping)[random.random(drawn) < keeping][:rows]
    return table.reset_index(drop=True), luck


def true_scores(parts, labels):
    """The second class's scores on the population, by name.

    Each part is one model's probabilities, and each row's chance.
    The chances of all the parts sum to 1. AUC and slope are within parts.
    """
    probabilities, chances = (np.concatenate(each) for each in zip(*parts, strict=True))
    every = np.tile(labels, len(parts))
    is_event = every == 1
    called = probabilities.argmax(axis=1)
    errors = probabilities - np.eye(probabilities.shape[1])[every]
    losses = -np.log(probabilities[np.arange(len(every)), every])
    logits = np.log(probabilities[:, 1]) - np.log(np.delete(probabilities, 1, 1).sum(axis=1))

    def share(hits, among):
        return chances @ (hits & among) / max(chances @ among, 1e-300)

    areas, sizes = zip(*(_area(p[:, 1], labels == 1, chance) for p, chance in parts), strict=True)
    indicators = np.eye(len(parts)).repeat(len(labels), axis=0)
    slope = regress(np.column_stack([logits, indicators]), 0, is_event, chances)[0]
    ones = np.ones((len(every), 1))
    scores = {
        "cross_entropy": chances @ losses,
        "misclassification": chances @ (called != every),
        "expected_cost": chances @ (called != every),
        "brier": chances @ np.square(errors).sum(axis=1) / (2 if errors.shape[1] == 2 else 1),
        "auc": np.average(areas, weights=sizes),
        "calibration_intercept": regress(ones, logits, is_event, chances)[0],
        "calibration_slope": slope,
        "calibration_line_intercept": regress(ones, slope * logits, is_event, chances)[0],
        "sensitivity": share(called == 1, is_event),
        "specificity": share(called != 1, ~is_event),
        "ppv": share(is_event, called == 1),
        "npv": share(~is_event, called != 1),
        "observed_expected": chances @ is_event / (chances @ probabilities[:, 1]),
    }
    return scores


def _area(risks, is_event, chances):
    """The area under one part's ROC curve, and the part's weight in a mean of areas."""
    order = np.argsort(risks)
    starts = np.flatnonzero(np.diff(risks[order], prepend=-1))
    events = np.add.reduceat((chances * is_event)[order], starts)
    others = np.add.reduceat((chances * ~is_event)[order], starts)
    pairs = events.sum() * others.sum()
    return events @ (others.cumsum() - others / 2) / pairs, pairs / chances.sum()


def regress(matrix, offset, is_event, chances):
    """Weighted logistic regression, written apart from the product's."""
    coefficients = np.zeros(matrix.shape[1])
    for _ in range(50):
        risks = expit(matrix @ coefficients + offset)
        information = matrix.T * (chances * risks * (1 - risks)) @ matrix
        step = np.linalg.solve(information, chances * (is_event - risks) @ matrix)
        coefficients += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-3:
            break
    return coefficients
