"""Finding the curves, steps and pairs that earn their place.

Each round screens the candidates on the residuals, fits the likeliest beside the present terms,
and keeps those whose Bayes factor outweighs the number of candidates that there were.
"""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from nnclass.models.additive.posterior import Posterior, Rows
from nnclass.models.additive.terms import Basis, Kind, Predictor, Term, pair
from nnclass.progress import Progress

# Evidence is a log Bayes factor.
_SCREENED_VARIANCES = np.array([0.003, 0.03, 0.3])  # The priors under which a candidate is tried.
_FITS_IN_A_ROUND = 3

_CURVE_ROUNDS = 2
_MOST_NEW_CURVES = 30
_CLEAR_CURVE = 1.5  # The evidence by which a curve counts as real, in judging the others.
_LEAST_FOR_A_CURVE = -0.5  # So a curve stays unless the rows speak against it.
_MOST_FOR_A_CURVE = 2.0
_ROWS_FOR_MORE_WAVES = 1500

_MOST_NEW_STEPS = 10
_STEP_SCREEN = 2.0  # The evidence for which a step is tried.
_STEP_MARGIN = 1.0  # What it needs beyond the log of the number of places where it could be.
_DISTINCT_STEPS = 20  # Along one variable. Any more are nearly the same as a neighbour.
_LEFT_BY_A_CURVE = 0.3  # About the share of a step that a smooth curve cannot follow.

_PAIR_ROUNDS = 4
_NEW_PAIRS = 12  # In the first round. Each later one may try so many more.
# What a pair needs beyond the odds against it. The first decides whether any is named at all.
_FIRST_PAIR_MARGIN = 1.5
_LATER_PAIR_MARGIN = -1.0
_LEAST_FOR_A_PAIR = 3.0  # However few the candidates are.
_PAIR_SCREEN = 0.2  # The share of the evidence that it needs, for which a pair is tried.
_MOST_TRIES = 2
_MOST_PAIRED_VARIABLES = 80
_MOST_PAIR_COLUMNS = 600
_SCREENED_FUNCTIONS = 3  # Of a number.
_SCREENED_LEVELS = 5
_NEGLIGIBLE_ROW = 0.02  # Of the mean row's information.

type PairKey = tuple[int, int]  # Two variables, in the table's order.


def pair_key(one: int, other: int) -> PairKey:
    return min(one, other), max(one, other)


class Search:
    """Grows a posterior from straight lines."""

    def __init__(self, rows: Rows, predictors: list[Predictor], progress: Progress) -> None:
        self._design = rows.design
        self._predictors = {each.variable: each for each in predictors}
        self._progress = progress
        self._tries: Counter[PairKey] = Counter()
        self.posterior = Posterior(rows)
        main_effects = [each.main_effect(len(predictors)) for each in predictors]
        self.posterior.add(main_effects, _FITS_IN_A_ROUND + 1)

    def add_curves(self) -> None:
        for _ in range(_CURVE_ROUNDS):
            if not self._try(self._likely_curves() + self._likely_steps()):
                return

    def add_stated_pairs(self, keys: list[PairKey]) -> None:
        """These stay whatever their evidence, unless a variable is constant in these rows."""
        terms = [self._pair(key) for key in keys if self._predictors.keys() >= set(key)]
        self.posterior.add([term for term in terms if len(term)], _FITS_IN_A_ROUND)

    def add_pairs(self, most: int | None) -> None:
        """Add the pairs that earn their place, but no more than `most`."""
        screen = _PairScreen(self._bases_to_pair(), self._predictors)
        for number in range(_PAIR_ROUNDS):
            present = self._terms(Kind.PAIR)
            # The more pairs have proved real, the likelier is one more.
            evidence = _log_odds_against(len(present), screen.candidates)
            evidence += _LATER_PAIR_MARGIN if present else _FIRST_PAIR_MARGIN
            evidence = max(evidence, _LEAST_FOR_A_PAIR)
            terms = self._likely_pairs(screen, evidence, _NEW_PAIRS * (1 + number))
            if not terms:
                break
            for term in present + terms:
                term.least_evidence = evidence
            if number == 1:  # The first pairs may have hidden some.
                terms += self._likely_curves() + self._likely_steps()
            if not self._try(terms):
                break
        if most is not None:
            self._keep_largest_pairs(most)

    def _try(self, terms: list[Term]) -> bool:
        """Fit with these terms too. Returns whether any of them earned its place."""
        self._progress.reach(0.5)
        if not terms:
            return False
        self.posterior.add(terms, _FITS_IN_A_ROUND)
        self.posterior.prune()
        return not set(terms).isdisjoint(self.posterior.terms)

    def _terms(self, kind: Kind) -> list[Term]:
        return [term for term in self.posterior.terms if term.kind == kind]

    # Curves and steps.

    @cached_property
    def _curves(self) -> dict[int, Term]:
        waves = 10 if len(self._design) > _ROWS_FOR_MORE_WAVES else 6
        return {at: each.curve(waves) for at, each in self._predictors.items() if each.can_curve}

    def _likely_curves(self) -> list[Term]:
        residuals = self.posterior.residuals
        information = self.posterior.row_information
        weights = information.sum(axis=0)
        present = set(self._terms(Kind.CURVE))
        evidence_of = {}
        for variable, curve in self._curves.items():
            if curve in present:
                continue
            values = self._design.values(variable)
            columns = _beyond_a_line(curve.columns(self._design), values, weights)
            evidence = _log_bayes_factors(
                residuals @ columns.T, information @ np.square(columns).T, _SCREENED_VARIANCES
            )
            by_variance = evidence.sum(axis=(1, 2))
            curve.variance = _SCREENED_VARIANCES[by_variance.argmax()]
            evidence_of[curve] = by_variance.max()
        # Where many columns are clearly curved, a curve in one more is no surprise.
        clear = len(present) + sum(evidence > _CLEAR_CURVE for evidence in evidence_of.values())
        needed = _log_odds_against(clear, len(self._curves))
        needed = float(np.clip(needed, _LEAST_FOR_A_CURVE, _MOST_FOR_A_CURVE))
        for variable, curve in self._curves.items():
            # A few rows in a long tail would decide a straight line, so it gets no preference.
            has_long_tail = self._predictors[variable].has_long_tail
            curve.least_evidence = _LEAST_FOR_A_CURVE if has_long_tail else needed
        likely = {
            curve: evidence
            for curve, evidence in evidence_of.items()
            if evidence > (curve.least_evidence or 0) / 2
        }
        return _strongest(likely, -math.inf, _MOST_NEW_CURVES)

    def _likely_steps(self) -> list[Term]:
        """For each variable, the place where the residuals on its two sides differ most."""
        residuals = self.posterior.residuals
        information = self.posterior.row_information
        curved = {term.variables[0] for term in self._terms(Kind.CURVE)}
        present = {
            (*term.variables, term.bases[0].axis.knots[0]) for term in self._terms(Kind.STEP)
        }
        evidence_of = {}
        for variable in self._curves:
            predictor = self._predictors[variable]
            places = np.searchsorted(predictor.values, self._design.values(variable))
            scores = _running_sums(places, residuals, predictor.distinct)
            weights = _running_sums(places, information, predictor.distinct)
            shares = weights[:, :-1] / weights[:, -1:]
            contrasts = scores[:, :-1] - scores[:, -1:] * shares
            variances = weights[:, :-1] * (1 - shares)
            if variable in curved:
                variances *= _LEFT_BY_A_CURVE
            evidence = _log_bayes_factors(contrasts, variances, np.ones(1)).sum(axis=(0, 1))
            after = int(evidence.argmax())
            if (variable, predictor.values[after]) not in present:
                evidence_of[variable, after] = evidence[after]
        steps = []
        for variable, after in _strongest(evidence_of, _STEP_SCREEN, _MOST_NEW_STEPS):
            predictor = self._predictors[variable]
            step = predictor.step(after)
            step.least_evidence = _STEP_MARGIN + math.log(min(predictor.distinct, _DISTINCT_STEPS))
            steps.append(step)
        return steps

    # Pairs.

    @cached_property
    def _waves_in_pairs(self) -> int:
        return int(np.clip(0.7 * len(self._design) ** 0.25, 3, 7))

    def _bases_to_pair(self) -> dict[int, np.ndarray]:
        """The first functions of each variable that may be in a pair, as (functions, rows).

        Of very many variables, these are the ones with the largest effects alone.
        """
        variables = list(self._predictors)
        if len(variables) > _MOST_PAIRED_VARIABLES:
            sizes: Counter[int] = Counter()
            for term, size in zip(
                self.posterior.terms, self.posterior.sizes_of_terms(), strict=True
            ):
                sizes.update(dict.fromkeys(term.variables, size))
            variables = [at for at, _ in sizes.most_common(_MOST_PAIRED_VARIABLES)]
        columns = {}
        for variable in variables:
            count = (
                _SCREENED_LEVELS if self._predictors[variable].is_category else _SCREENED_FUNCTIONS
            )
            basis = self._basis(variable).take(slice(count))
            if len(basis.table):
                columns[variable] = basis.at(self._design)
        return columns

    def _basis(self, variable: int) -> Basis:
        return self._predictors[variable].basis_for_pairs(self._waves_in_pairs)

    def _pair(self, key: PairKey) -> Term:
        has_category = any(self._predictors[variable].is_category for variable in key)
        first, second = map(self._basis, key)
        term = pair(first, second, None if has_category else self._waves_in_pairs)
        # The commonest interaction is a plain product, which would take several waves.
        one = self._predictors[key[0]].line_for_pairs(first.axis)
        other = self._predictors[key[1]].line_for_pairs(second.axis)
        if one is not None and other is not None:
            term.bases = term.bases[0].with_function(one), term.bases[1].with_function(other)
        return term

    def _likely_pairs(self, screen: _PairScreen, needed: float, most: int) -> list[Term]:
        present = self._terms(Kind.PAIR)
        keys = {term.variables for term in present}
        room = _MOST_PAIR_COLUMNS - sum(map(len, present))
        least = max(0.5, _PAIR_SCREEN * needed)
        pairs_of: Counter[int] = Counter()
        terms: list[Term] = []
        for key, variance in screen.ranked(self.posterior, least):
            if len(terms) >= most or room <= 0:
                break
            # One strong pair makes many others with either of its variables look likely.
            is_crowded = max(pairs_of[variable] for variable in key) >= most / 3
            if key in keys or is_crowded or self._tries[key] >= _MOST_TRIES:
                continue
            self._tries[key] += 1
            pairs_of.update(key)
            term = self._pair(key)
            term.variance = variance
            terms.append(term)
            room -= len(term)
        return terms

    def _keep_largest_pairs(self, most: int) -> None:
        sizes = dict(zip(self.posterior.terms, self.posterior.sizes_of_terms(), strict=True))
        pairs = sorted(self._terms(Kind.PAIR), key=sizes.__getitem__, reverse=True)
        for rank, term in enumerate(pairs):
            term.least_evidence = None if rank < most else math.inf
        self.posterior.prune()


class _PairScreen:
    """The evidence for every pair at once, from the products of its variables' first functions."""

    def __init__(self, columns: dict[int, np.ndarray], predictors: dict[int, Predictor]) -> None:
        self._variables = list(columns)
        self._columns = list(columns.values())
        sources = np.array([predictors[variable].column for variable in columns])
        # A number and the indicator of its own blanks are no pair.
        self._is_candidate = np.triu(sources[:, None] != sources)
        self.candidates = int(self._is_candidate.sum())

    def ranked(self, posterior: Posterior, least: float) -> list[tuple[PairKey, float]]:
        """The pairs with at least this log Bayes factor, best first, each with its variance."""
        if not self.candidates:
            return []
        matrix = np.vstack(self._columns)
        evidence = np.zeros((len(_SCREENED_VARIANCES), len(matrix), len(matrix)))
        for residuals, weights in zip(posterior.residuals, posterior.row_information, strict=True):
            rows = np.flatnonzero(np.abs(residuals) + weights > _NEGLIGIBLE_ROW * weights.mean())
            weights = weights[rows]
            columns = matrix.take(rows, axis=1)
            columns -= (columns @ weights / weights.sum())[:, None]
            squares = np.square(columns) * np.sqrt(weights)
            scores = (columns * residuals[rows]) @ columns.T
            evidence += _log_bayes_factors(scores, squares @ squares.T, _SCREENED_VARIANCES)
        starts = np.cumsum([0, *map(len, self._columns[:-1])])
        evidence = np.add.reduceat(np.add.reduceat(evidence, starts, axis=1), starts, axis=2)
        best = evidence.max(axis=0)
        variances = _SCREENED_VARIANCES[evidence.argmax(axis=0)]
        places = np.argwhere(self._is_candidate & (best >= least)).tolist()
        places.sort(key=lambda place: -best[*place])
        return [
            (pair_key(self._variables[i], self._variables[j]), variances[i, j]) for i, j in places
        ]


def _log_odds_against(real: int, candidates: int) -> float:
    """The log-odds against one more of some candidates being real, by Laplace's rule."""
    return math.log((candidates - real + 1) / (real + 1))


def _log_bayes_factors(
    scores: np.ndarray, information: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """For each column by itself, under each prior variance, from its score and information.

    The result has one more axis than those, in front.
    """
    variances = variances.reshape(-1, *[1] * scores.ndim).astype(scores.dtype)
    fit = np.square(scores) * variances / (1 + variances * information)
    return (fit - np.log1p(variances * information)) / 2


def _beyond_a_line(columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The columns' residuals on a straight line in `values`, which the model has already."""
    line = np.array([np.ones(len(values)), (values - values.mean()) / values.std()], "f4")
    weighted = line * weights
    gram = weighted @ line.T + 1e-3 * np.eye(2, dtype="f4")
    return columns - np.linalg.solve(gram, weighted @ columns.T).T @ line


def _running_sums(places: np.ndarray, by_output: np.ndarray, count: int) -> np.ndarray:
    """For each output, the sum over the rows up to each place."""
    return np.array([np.bincount(places, values, count) for values in by_output]).cumsum(axis=1)


def _strongest[Key](evidence_of: dict[Key, float], least: float, most: int) -> list[Key]:
    likely = [key for key, evidence in evidence_of.items() if evidence > least]
    return sorted(likely, key=evidence_of.__getitem__, reverse=True)[:most]
