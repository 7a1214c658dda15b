"""Small two-class learners in NumPy, quick enough to be fitted to thousands of tables.

Each takes predictors, labels and (models, rows) training weights, in which a held-out row has 0.
It fits all the models at once, and returns each one's log-odds for every row.
"""

import numpy as np
from scipy.special import expit, logit

_STRENGTHS = np.geomspace(0.3, 3000, 9)
_NEWTON_STEPS = 4
_QUANTILES = np.arange(1, 8) / 8


def _rates(labels, weights):
    return (weights @ labels / weights.sum(axis=1))[:, None].clip(1e-3, 1 - 1e-3)


def ridge(x, labels, weights, strength=1e-3, offset=None):
    """Logistic regression. `x` and `strength` may have a first axis, with one for each model."""
    terms = np.concatenate([np.ones((*x.shape[:-1], 1)), x], axis=-1)
    penalty = np.reshape(strength, (-1, 1, 1)) * np.diag(np.arange(terms.shape[-1]) > 0)
    logits = logit(_rates(labels, weights)) if offset is None else offset
    coefficients = np.zeros((len(weights), terms.shape[-1], 1))
    for _ in range(_NEWTON_STEPS):
        risks = expit(logits)
        curvature = (terms.mT * (weights * risks * (1 - risks))[:, None]) @ terms + penalty
        slope = terms.mT @ (weights * (labels - risks))[..., None] - penalty @ coefficients
        step = np.linalg.solve(curvature + 1e-6 * np.eye(terms.shape[-1]), slope)
        step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 2)  # Against overshooting.
        coefficients += step
        logits = logits + (terms @ step)[..., 0]
    return logits


def tuned_ridge(x, labels, weights, offset=None):
    """Ridge, at the strength with the best marginal likelihood in a quadratic approximation."""
    risks = _rates(labels, weights) if offset is None else expit(offset)
    values, vectors = np.linalg.eigh((x.T * (weights * risks * (1 - risks))[:, None]) @ x)
    slopes = vectors.mT @ ((weights * (labels - risks)) @ x)[..., None]
    values = values[..., None]
    evidence = (slopes**2 / (values + _STRENGTHS) - np.log1p(values / _STRENGTHS)).sum(axis=1)
    return ridge(x, labels, weights, _STRENGTHS[evidence.argmax(axis=1)], offset)


def with_best_pair(x, labels, weights, offset, least_score=0):
    """Add to `offset` the product of two columns with the best score test, if it is so large."""
    first, second = np.triu_indices(x.shape[1], 1)
    products = x[:, first] * x[:, second]
    risks = expit(offset)
    slopes = (weights * (labels - risks)) @ products
    scores = slopes**2 / ((weights * risks * (1 - risks)) @ products**2)
    chosen = products.T[scores.argmax(axis=1)] * (scores.max(axis=1) > least_score)[:, None]
    return ridge(chosen[..., None], labels, weights, 4, offset)


def stumps(x, labels, weights, random, rounds=20, offset=None):
    """Boosted stumps, each grown on a random half of the rows."""
    sides = (x[..., None] > np.quantile(x, _QUANTILES, axis=0).T).reshape(len(x), -1)
    sides = sides - sides.mean(axis=0)
    rates = _rates(labels, weights)
    curvatures = rates * (1 - rates) * (weights @ sides**2) / 2 + 2
    logits = logit(rates) if offset is None else offset
    models = np.arange(len(weights))
    for _ in range(rounds):
        sampled = weights * (random.random(len(x)) < 0.5)
        slopes = (sampled * (labels - expit(logits))) @ sides
        best = (slopes**2 / curvatures).argmax(axis=1)
        logits = logits + 0.25 * (slopes / curvatures)[models, best, None] * sides.T[best]
    return logits


def neighbours(x, labels, weights):
    """The rate among nearby rows. A training row is its own nearest, so this overfits them."""
    squares = np.square(x).sum(axis=1)
    nearness = np.exp(4 * (2 * x @ x.T - squares - squares[:, None]) / x.shape[1])
    prior = 2 * _rates(labels, weights)
    return logit(((weights * labels) @ nearness + prior) / (weights @ nearness + 2))


def random_layer(x, labels, weights, random, units=10):
    """A hidden layer that stays as it was drawn, anew for each model, under a ridge."""
    inner = random.normal(size=(len(weights), x.shape[1], units)) / np.sqrt(x.shape[1])
    hidden = np.tanh(x @ inner + random.normal(size=(len(weights), 1, units)) / 2)
    return ridge(hidden, labels, weights, 2)
