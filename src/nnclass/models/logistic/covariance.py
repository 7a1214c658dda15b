"""The covariance of estimated coefficients: the model's own, or a sandwich."""

from dataclasses import dataclass, replace

import numpy as np
lazy from statsmodels.stats.sandwich_covariance import S_crosssection

from nnclass.data.fields import RowFields
from nnclass.data.weights import means_by
from nnclass.models.logistic.estimation import Estimate
from nnclass.models.logistic.likelihood import Likelihood
from nnclass.models.logistic.small_samples import VarianceQuality, bias_and_degrees, unit_shares
from nnclass.models.logistic.solver import inverse

_ATTENUATION = 0.346

# Terms (rows, terms), and the units between which their products with residuals are independent.
type _Layer = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Covariance:
    of_tests: np.ndarray
    of_errors: np.ndarray  # It can be from one step earlier, as R's is.
    quality: VarianceQuality  # (terms, classes - 1), in the terms' own units
    remark: str = ""
    design_effects: float | None = None  # Their sum over the slopes, under weights or groups.


def covariance_of(
    found: Estimate,
    likelihood: Likelihood,
    rows: RowFields,
    to_own_units: np.ndarray,
    with_tests: bool = False,
) -> Covariance:
    """For weighted or grouped rows, as R's svyglm gives it."""
    bread = inverse((found.step_before or found.maximum.last_point).information)
    if rows.groups is None and rows.sites is None and likelihood.weights is None:
        of_tests = bread
        if with_tests and found.step_before and found.maximum.finite:
            of_tests = inverse(likelihood.at(found.maximum.coefficients).information)
        return Covariance(of_tests, bread, VarianceQuality.exact(found.coefficients.shape))

    residuals = _residuals(found, likelihood)
    risks = np.exp(likelihood.log_probabilities(found.coefficients)[1:])
    variances = risks * (1 - risks) * (1.0 if likelihood.weights is None else likelihood.weights)
    layers = _layers(likelihood.matrix, rows, variances.sum(axis=0))
    meat = np.zeros_like(bread)
    for terms, units in layers:
        scores = residuals[:, :, None] * terms[:, None, :]
        meat += covariance_of_sum(scores.reshape(len(terms), -1), units)
    if found.notice:
        # Where a term separates the classes, every residual that bears on it is near zero.
        squared = None if likelihood.weights is None else np.square(likelihood.weights)
        expected = replace(likelihood, weights=squared).at(found.coefficients).information
        meat = _at_least(meat, expected)
    sandwich = bread @ meat @ bread
    design_effects = None
    if rows.groups is not None or likelihood.weights is not None:
        is_slope = np.arange(len(bread)) % len(found.coefficients) > 0
        slopes = np.ix_(is_slope, is_slope)
        ratios = inverse(bread[slopes]) * sandwich[slopes] if is_slope.any() else 0
        design_effects = float(np.sum(ratios))
    if rows.sites is not None:
        sandwich += _from_attenuation(found.coefficients, residuals, variances, layers[-1][1])
    quality = _quality(likelihood, layers, variances, to_own_units)
    return Covariance(sandwich, sandwich, quality, _remark(rows), design_effects)


def covariance_of_sum(rows: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Of the sum of (rows, estimates), where groups are independent."""
    if groups is None:
        products = rows.T @ rows
        units = len(rows)
    else:
        distinct, codes = np.unique(groups, return_inverse=True)
        products = S_crosssection(rows, codes)
        units = len(distinct)
    total = rows.sum(axis=0)
    centred = products - np.outer(total, total) / units
    return centred * (units / (units - 1) if units > 1 else np.nan)


def _residuals(found: Estimate, likelihood: Likelihood) -> np.ndarray:
    residuals = likelihood.residuals(found.coefficients)
    if found.step_before is None:
        return residuals
    # R's working residuals, times the weights of the step before.
    before = likelihood.log_probabilities(found.step_before.coefficients).sum(axis=0)
    now = likelihood.log_probabilities(found.coefficients).sum(axis=0)
    return residuals * np.exp(np.maximum(before, -36) - np.maximum(now, -36))[:, None]


def _layers(matrix: np.ndarray, rows: RowFields, variances: np.ndarray) -> list[_Layer]:
    """A site's rows share its baseline risk, which moves only what differs between sites.

    So sites are the units of each term's site means, and rows or groups the units of the rest.
    """
    if rows.sites is None:
        return [(matrix, rows.group_codes)]
    sites = np.unique(rows.sites.indices.to_numpy(), return_inverse=True)[1]
    site_means = means_by(sites, matrix, variances).T[sites]
    return [(matrix - site_means, rows.group_codes), (site_means, sites)]


def _from_attenuation(
    coefficients: np.ndarray, residuals: np.ndarray, variances: np.ndarray, sites: np.ndarray | None
) -> np.ndarray:
    """The covariance that all coefficients share, as a few sites show their spread only roughly.

    A variance t between sites' baselines divides coefficients by the root of 1 + 0.346 t (Zeger,
    Liang and Albert, 1988), and g sites give t to within about 2 / sqrt(g) of itself.
    """
    assert sites is not None
    errors = []
    for own_residuals, own_variances in zip(residuals.T, variances, strict=True):
        information = np.bincount(sites, own_variances) + 1e-300
        excess = np.bincount(sites, own_residuals) ** 2 - np.bincount(sites, own_residuals**2)
        spread = _ATTENUATION * max(0, (excess / information).sum() / information.sum())
        errors.append(spread / (1 + spread) / np.sqrt(len(information)))
    shifts = (coefficients * errors).T.ravel()
    return np.outer(shifts, shifts)


def _at_least(meat: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """In every direction, the larger of two covariance matrices."""
    if not np.isfinite(meat).all():
        return meat
    root, whitening = _roots(floor)
    ratios, directions = np.linalg.eigh(whitening.T @ meat @ whitening)
    axes = root @ directions
    return axes * np.maximum(ratios, 1) @ axes.T


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R and S, such that RR' is this matrix and SS' its inverse."""
    spreads, axes = np.linalg.eigh(matrix)
    scales = np.sqrt(np.maximum(spreads, 1e-15 * spreads[-1]))
    return axes * scales, axes / scales


def _quality(
    likelihood: Likelihood, layers: list[_Layer], variances: np.ndarray, to_own_units: np.ndarray
) -> VarianceQuality:
    """Each class's coefficients are judged as those of a regression of it against the rest."""
    by_class = []
    for roots in np.sqrt(variances):
        scaled = likelihood.matrix * roots[:, None]
        whitening = _roots(scaled.T @ scaled)[1]
        orthonormal = scaled @ whitening
        to_estimates = whitening @ (to_own_units @ whitening).T
        to_estimates /= np.abs(to_estimates).max(axis=0)  # Only ratios matter, in any units.
        shares = [
            unit_shares(
                terms @ to_estimates * roots[:, None], orthonormal, roots, likelihood.weights, units
            )
            for terms, units in layers
        ]
        by_class.append(bias_and_degrees(shares))
    bias, degrees = np.transpose(by_class, (1, 2, 0))
    stated_degrees = len(shares[0].true) - len(to_own_units)
    return VarianceQuality(np.full(bias.shape, float(stated_degrees)), bias, degrees)


def _remark(rows: RowFields) -> str:
    kind = "sandwich" if rows.groups is None else "cluster-robust"
    remark = f", with {kind} standard errors"
    return remark if rows.sites is None else f"{remark} that allow for differences between sites"
