"""Each predictor as a whole: its joint tests, and its odds ratios where no coefficient is one."""

from collections import defaultdict

import numpy as np

from nnclass.data.design import Design
from nnclass.data.encoders.number import untransformed
from nnclass.data.weights import Weights, among, quantiles
from nnclass.models.fitted import Records
from nnclass.models.logistic.inference import Inference
from nnclass.models.logistic.model import model_matrix
from nnclass.models.logistic.terms import Terms

_MOST_PREDICTORS = 50
_MOST_SETTINGS = 6
_POINTS = 40


def joint_tests(inference: Inference, terms: Terms, design: Design) -> Records:
    """Wald tests, as `anova.rms` gives them."""
    tested: dict[str, dict[str, list[int]]] = defaultdict(
        lambda: {"overall": [], "non-linear": [], "interaction": []}
    )
    for at in np.flatnonzero(inference.is_kept).tolist():
        column = terms.columns[at]
        for name in dict.fromkeys(design.variables[each].column for each in column.variables):
            bent = any(design.variables[each].column == name for each in column.bent_in)
            belongs = True, bent, len(column.variables) > 1
            for members, is_member in zip(tested[name].values(), belongs, strict=True):
                members += [at] * is_member
    return [
        {"predictor": name, "test": test} | inference.wald_test(columns)
        for name, own in tested.items()
        for test, columns in own.items()
        if columns
    ]


class Effects:
    """Odds ratios of splined and interacting predictors, with the others at typical values."""

    def __init__(
        self, inference: Inference, terms: Terms, design: Design, weights: Weights
    ) -> None:
        self._inference = inference
        self._terms = terms
        self._design = design
        self._weights = weights
        self._typical = [0 if each.levels else each.fill for each in design.variables]

    def records(self, classes: list[str]) -> tuple[Records, Records]:
        """Those of contrasts.csv, and of curves.csv."""
        contrasts: Records = []
        curves: Records = []
        for variable in sorted(self._terms.curved)[:_MOST_PREDICTORS]:
            steps = self._steps(variable)
            is_continuous = self._is_continuous(variable)
            for setting in self._settings(variable):
                ends = steps[-1:] if is_continuous else steps[1:]
                contrasts += self._odds_ratios(variable, steps[0], ends, setting, classes)
                if is_continuous:
                    low, median, high = self._quantiles(variable, [0.01, 0.5, 0.99])
                    grid = np.union1d(np.linspace(low, high, _POINTS), [median])
                    curves += self._odds_ratios(variable, median, grid, setting, classes)
        return contrasts, curves

    def _is_continuous(self, variable: int) -> bool:
        is_number = self._design.variables[variable].levels is None
        return is_number and len(self._design.distinct(variable)[0]) > 2

    def _quantiles(self, variable: int, levels: list[float]) -> np.ndarray:
        known = self._design.observed(variable)
        known |= not known.any()
        return quantiles(self._design.values(variable)[known], levels, among(self._weights, known))

    def _steps(self, variable: int) -> np.ndarray:
        """A variable's levels, or its quartiles; further out where those are one value."""
        if not self._is_continuous(variable):
            return np.unique(self._design.values(variable))
        for edge in 0.25, 0.05, 0:
            steps = self._quantiles(variable, [edge, 0.5, 1 - edge])
            if np.ptp(steps):
                break
        return np.unique(steps)

    def _settings(self, variable: int) -> list[dict[int, float]]:
        """Of the variables that it interacts with: each in turn, with the rest held still."""
        pairs = (each.variables for each in self._terms.columns if variable in each.variables)
        steps = {at: self._steps(at) for pair in pairs for at in pair if at != variable}
        still = {
            at: own[len(own) // 2 if self._is_continuous(at) else 0] for at, own in steps.items()
        }
        varied = (
            still | {at: value} for at, own in steps.items() for value in own[:_MOST_SETTINGS]
        )
        return list({tuple(each.values()): each for each in varied}.values()) or [{}]

    def _odds_ratios(
        self,
        variable: int,
        start: float,
        ends: np.ndarray,
        setting: dict[int, float],
        classes: list[str],
    ) -> Records:
        variables = self._design.variables
        count = len(ends) + 1
        values = [setting.get(at, typical) for at, typical in enumerate(self._typical)]
        arrays = list(np.array(values, float)[:, None].repeat(count, axis=1))
        arrays[variable] = np.append(start, ends)
        points = Design(variables, arrays, np.arange(count))
        matrix = model_matrix(points, self._terms.knots, self._terms.products)
        given = ", ".join(f"{variables[at].name}={self._shown(at, setting[at])}" for at in setting)
        records = []
        for place, label in enumerate(classes):
            log_ratios, note = self._inference.contrast(matrix[1:] - matrix[0], place)
            with np.errstate(over="ignore"):
                ratios = np.exp(log_ratios)
            records += [
                {
                    "class": label,
                    "predictor": variables[variable].name,
                    "from": self._shown(variable, start),
                    "to": self._shown(variable, end),
                    "given": given,
                    **dict(
                        zip(("odds_ratio", "odds_ratio_low", "odds_ratio_high"), own, strict=True)
                    ),
                    "note": note,
                }
                for end, own in zip(ends, ratios.T.tolist(), strict=True)
            ]
        return records

    def _shown(self, at: int, value: float) -> str:
        variable = self._design.variables[at]
        if variable.levels:
            return variable.levels[int(value)]
        return f"{untransformed(value, variable.transform):.6g}"
