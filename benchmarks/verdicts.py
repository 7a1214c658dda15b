"""How often `compare` names a winner, between equally good models and where there is one."""

import math
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy.special import stdtr

from benchmarks import verdict_cases as cases
from benchmarks.common import CORES, header, row, sized
from benchmarks.verdict_cases import Case
from nnclass.evaluation import paired
from nnclass.evaluation.intervals import StandardError
from nnclass.evaluation.luck import Luck

METHODS = "nnclass", "No final model", "Folds' scores only", "Rows alone", "Nadeau-Bengio"
WIDENINGS = "max-t", "Bonferroni", "Holm", "Not widened"


def _by_method(first, second):
    """The difference in loss by each of `METHODS`, or None where one gives no interval."""
    gap = paired.in_loss(first, second)
    folds = first.fold_codes
    if folds is None:
        return [gap, None, None, None, None]
    differences = second.losses - first.losses
    sizes = np.bincount(folds, first.outcome.row_weights)
    means = np.bincount(folds, differences * first.outcome.row_weights) / sizes
    count = len(means) // first.repeats
    corrected = math.sqrt(means.var(ddof=1) * (1 / len(means) + 1 / (count - 1)))
    return [
        gap,
        paired.in_loss(first, replace(second, final=None)),
        None if first.outcome.is_weighted else paired.over_folds(means, sizes, count),
        paired.between(first, differences, Luck(0, "")),
        replace(gap, error=StandardError(corrected, len(means) - 1)),
    ]


def _names_a_winner(gap):
    return math.nan if gap is None else gap.verdict != "no clear difference"


def winner_rates(case, tables):
    """The share of tables with a winner: a row for each rival, and a column for each method."""
    random = np.random.default_rng(0)
    winners = []
    for _ in range(tables):
        first, *others = case.held_out(random)
        winners.append([list(map(_names_a_winner, _by_method(first, each))) for each in others])
    return np.mean(winners, axis=0)


def _for_each(measure, chosen, tables):
    return Parallel(CORES, return_as="generator")(delayed(measure)(case, tables) for case in chosen)


def _percentages(rates):
    return ["" if math.isnan(rate) else f"{rate:.1%}" for rate in rates]


def random_splits():
    """False winners under holdouts and random folds, by each method on the same fits."""
    tables = sized(2000, 1)
    print(f"How often a winner is named between equally good models, in {tables:,} tables.\n")
    header("Models", *METHODS)
    measured = _for_each(winner_rates, cases.RANDOM_SPLITS.values(), tables)
    for name, (rates,) in zip(cases.RANDOM_SPLITS, measured, strict=True):
        row(name, *_percentages(rates))


def schemes():
    """False winners under splits by time and by site."""
    tables = sized(2000, 1)
    print(f"In {tables:,} tables. In brackets, with no allowance for luck or drift.\n")
    header("Split", *cases.SITES_AND_TIMES)
    for name, scheme in cases.SCHEMES.items():
        chosen = [replace(scheme, **settings) for settings in cases.SITES_AND_TIMES.values()]
        if scheme.scheme == "sites":
            chosen.pop()  # Sites do not drift.
        cells = []
        for (rates,) in _for_each(winner_rates, chosen, tables):
            ours, _, _, plain, _ = _percentages(rates)
            cells.append(f"{ours} ({plain})" if plain else ours)
        row(name, *cells, *[""] * (len(cases.SITES_AND_TIMES) - len(cells)))


def real_models():
    """False winners between nnclass's own trees, and between its networks."""
    tables = sized(100, 1)
    print(f"In {tables:,} tables of 200 rows, with 5 folds.\n")
    header("Models", *METHODS)
    kinds = "trees", "network"
    chosen = [Case(cases.real_model(kind), rows=200, folds=5, effect=0.3) for kind in kinds]
    for kind, rates in zip(kinds, _for_each(winner_rates, chosen, tables), strict=True):
        row(f"`{kind}`, halves", *_percentages(rates[0]))
        row(f"`{kind}`, another seed", *_percentages(rates[1]))


def _holm(gaps):
    """The gaps, each at the level at which Holm's steps test it. They give no true intervals."""
    p_values = [
        2 * stdtr(gap.error.degrees, -abs(gap.estimate) / (gap.error.value or math.inf))
        for gap in gaps
    ]
    left = len(gaps)
    for p_value in sorted(p_values)[:-1]:
        if p_value >= 0.05 / left:
            break
        left -= 1
    return [replace(gap, comparisons=left) for gap in gaps]


def family_verdicts(case, tables):
    """Verdicts by (table, method, rival): `WIDENINGS`, and then the other `METHODS` by max-t.

    Nadeau and Bengio's has Bonferroni's correction for three, as in release 0.2.0's study.
    """
    random = np.random.default_rng(0)
    verdicts = []
    for _ in range(tables):
        first, *others = case.held_out(random)
        by_rival = [_by_method(first, each) for each in others]
        ours, no_final, _, rows_alone, corrected = zip(*by_rival, strict=True)
        widened = paired.together(ours)
        comparisons = widened[0].comparisons
        families = [
            widened,
            [replace(gap, comparisons=len(ours)) for gap in ours],
            _holm(ours),
            ours,
            [replace(gap, comparisons=comparisons) for gap in no_final],
            [replace(gap, comparisons=comparisons) for gap in rows_alone],
            [replace(gap, comparisons=3) for gap in corrected],
        ]
        verdicts.append([[gap.verdict for gap in family] for family in families])
    return np.array(verdicts)


def power():
    """Four models against one baseline: false winners, and how often a real gain is found."""
    tables = sized(1000, 1)
    print(f"Any winner among equally good models, in {tables:,} tables.\n")
    header("Models", *WIDENINGS)
    measured = _for_each(family_verdicts, cases.FAMILIES.values(), tables)
    for name, verdicts in zip(cases.FAMILIES, measured, strict=True):
        rates = (verdicts != "no clear difference").any(axis=2).mean(axis=0)
        row(name, *_percentages(rates[: len(WIDENINGS)]))

    tables = sized(400, 1)
    print(f"\nSome model is said to beat a tuned ridge, in {tables:,} tables.\n")
    header("Truth", "Rows", "Folds", *WIDENINGS, "No final model", "Rows alone", "As in 0.2.0")
    straight = Case(cases.four_rivals)
    with_a_pair = replace(straight, extra=cases.interaction(0.7))
    chosen = [straight, replace(straight, rows=100)]
    chosen += [replace(with_a_pair, rows=rows) for rows in (200, 400, 800)]
    chosen += [replace(with_a_pair, folds=5, repeats=repeats) for repeats in (1, 2)]
    for case, verdicts in zip(chosen, _for_each(family_verdicts, chosen, tables), strict=True):
        rates = (verdicts == "better").any(axis=2).mean(axis=0)
        folds = f"{case.folds} x {case.repeats}" if case.repeats > 1 else case.folds
        row("A pair" if case.extra else "Straight", case.rows, folds, *_percentages(rates))
