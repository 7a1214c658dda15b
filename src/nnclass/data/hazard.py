"""The hazard of being censored: Kaplan and Meier's estimate, and Cox's regression."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnclass.data.outcome import Outcome
from nnclass.data.weights import relative

_MOST_NEWTON_STEPS = 15
_NO_GAIN = 1e-3  # A Newton decrement.
_PRIOR_PRECISION = 0.25  # Keeps a coefficient finite where a term's rows are all censored.
_LARGEST_LOG_RATIO = 15


@dataclass(frozen=True)
class RiskSets:
    """Who could have been censored, at each time before the horizon at which someone was.

    Where an event and a censoring are tied, the event comes first.
    """

    times: np.ndarray
    exposures: np.ndarray  # At how many of the first `times` each row was at risk.
    is_censored: np.ndarray
    weights: np.ndarray  # Sampling weights, with a mean of 1.
    strata: np.ndarray  # Codes from 0. Each has a baseline hazard of its own.

    @classmethod
    def of(cls, outcome: Outcome, most_times: int | None = None) -> Self:
        """With `most_times`, each censoring is put off to the next of about so many times."""
        assert outcome.durations is not None
        is_censored = outcome.is_censored
        times = np.unique(outcome.durations[is_censored])
        if most_times and len(times) > most_times:
            times = times[np.linspace(0, len(times) - 1, most_times).astype(int)]
        weights = relative(outcome.sampling_weights)
        return cls(
            times=times,
            exposures=np.searchsorted(times, outcome.durations) + is_censored,
            is_censored=is_censored,
            weights=np.ones(len(outcome)) if weights is None else weights,
            strata=np.zeros(len(outcome), int),
        )

    def within(self, strata: np.ndarray) -> Self:
        return replace(self, strata=strata)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """The weighted sums of rows by their last time at risk, as (strata, times)."""
        width = len(self.times) + 1
        cells = (self.strata.max() + 1) * width
        sums = np.bincount(self.strata * width + self.exposures, self.weights * values, cells)
        return sums.reshape(-1, width)[:, 1:]

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """The weighted sums over the rows at risk, as (strata, times)."""
        return self._sums(values)[:, ::-1].cumsum(axis=1)[:, ::-1]

    def _hazards(self, ratios: np.ndarray) -> np.ndarray:
        """Breslow's baseline hazard at each time, given each row's hazard ratio."""
        return self._sums(self.is_censored) / np.maximum(self._at_risk(ratios), 1e-300)

    def expected(self, ratios: np.ndarray) -> np.ndarray:
        """Each row's cumulative hazard while it was followed."""
        return ratios * _cumulative(self._hazards(ratios))[self.strata, self.exposures]

    def log_survival(self, ratios: np.ndarray) -> np.ndarray:
        """The log of the baseline chance of being uncensored, as (strata, 1 + times).

        Where all ratios are equal, that is Kaplan and Meier's product.
        """
        shares = self._hazards(np.ones(len(ratios))).clip(1e-300, 1 - 1e-12)
        return _cumulative(self._hazards(ratios) * np.log1p(-shares) / shares)

    def cox(self, terms: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The coefficients of (terms, rows), by Breslow's partial likelihood."""
        coefficients = start
        roots = np.sqrt(self._sums(self.is_censored))
        for _ in range(_MOST_NEWTON_STEPS):
            ratios = hazard_ratios(coefficients, terms)
            expected = self.weights * self.expected(ratios)
            gradient = terms @ (self.weights * self.is_censored - expected)
            gradient -= _PRIOR_PRECISION * coefficients
            scale = roots / np.maximum(self._at_risk(ratios), 1e-300)
            means = np.array([(self._at_risk(ratios * term) * scale).ravel() for term in terms])
            information = (terms * expected) @ terms.T - means @ means.T
            step = np.linalg.solve(information + _PRIOR_PRECISION * np.eye(len(terms)), gradient)
            coefficients = coefficients + step / max(1, np.abs(step).max())
            if step @ gradient < _NO_GAIN:
                break
        return coefficients


def hazard_ratios(coefficients: np.ndarray, terms: np.ndarray) -> np.ndarray:
    return np.exp((coefficients @ terms).clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))


def _cumulative(by_time: np.ndarray) -> np.ndarray:
    """Running sums along each stratum, from a first column of zeros."""
    return np.hstack([np.zeros((len(by_time), 1)), by_time.cumsum(axis=1)])
