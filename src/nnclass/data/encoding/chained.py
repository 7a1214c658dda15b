"""Multiple imputation of training rows, by chained equations with predictive mean matching."""

import numpy as np
from scipy.linalg import lapack
lazy from scipy.spatial import KDTree

from nnclass.data.design import Draws
from nnclass.data.sample import EncodedSample
from nnclass.data.splitting.ids import id_order
from nnclass.parallel import Workers

_MOST_IMPUTATIONS, _FEWEST_IMPUTATIONS = 20, 5
_IMPUTED_ROWS = 200_000  # Over all imputations. A long table's errors need fewer to be small.
_CYCLES, _DONORS, _MOST_DONORS = 5, 5, 20_000


def draw_blanks(
    sample: EncodedSample, random: np.random.Generator, workers: Workers, by_class: bool
) -> dict[int, Draws]:
    """Each draw is a value that another row has. The outcome and any weights help to choose it.

    `by_class`, each class has slopes of its own. An interaction of two predictors shows in just
    that way, and shared slopes would weaken it.
    """
    design = sample.design
    if not design.blanks:
        return {}
    count = np.clip(_IMPUTED_ROWS // len(sample), _FEWEST_IMPUTATIONS, _MOST_IMPUTATIONS)
    chains, table = random.spawn(count), _ImputedTable(sample, by_class)
    donors = list(workers.map(table.draw, chains))
    return {
        at: Draws(blank, design.arrays[at][np.array([each[at] for each in donors])])
        for at, blank in design.blanks.items()
    }


class _ImputedTable:
    """Standardised numbers and an indicator of every level, in an order that ids decide."""

    def __init__(self, sample: EncodedSample, by_class: bool) -> None:
        design = sample.design
        self._order = order = id_order(sample.rows.ids, sample.labels)
        self._labels = sample.labels[order] if by_class else None
        parts = [
            _standardised(values[order]) if variable.levels is None else _indicators(values[order])
            for variable, values in zip(design.variables, design.arrays, strict=True)
        ]
        parts += [_indicators(sample.labels[order]), np.ones((len(order), 1))]
        parts += [] if sample.weights is None else [_standardised(sample.weights[order])]
        ends = np.cumsum([0, *(part.shape[1] for part in parts)])
        self._matrix = np.hstack(parts)
        self._incomplete = {
            at: (
                slice(*ends[at : at + 2]),
                np.flatnonzero(blank[order]),
                np.flatnonzero(~blank[order]),
            )
            for at, blank in sorted(design.blanks.items())
        }

    def draw(self, random: np.random.Generator, _: Workers) -> dict[int, np.ndarray]:
        """For each variable, the sample's row that gives each blank its value."""
        matrix, donors = self._matrix.copy(), {}
        for _cycle in range(_CYCLES if len(self._incomplete) > 1 else 1):
            for at, (columns, blank, known) in self._incomplete.items():
                donors[at] = _match(matrix, columns, blank, known, self._labels, random)
                matrix[blank, columns] = matrix[donors[at], columns]
        return {
            at: self._order[donors[at]][np.argsort(self._order[blank])]
            for at, (_, blank, _) in self._incomplete.items()
        }


def _match(
    matrix: np.ndarray,
    columns: slice,
    blank: np.ndarray,
    known: np.ndarray,
    labels: np.ndarray | None,
    random: np.random.Generator,
) -> np.ndarray:
    """For each blank row, one of the nearest donors by predicted value.

    The donors are a bootstrap sample, so that draws differ as much as the data leave open.
    """
    donors = known[random.integers(len(known), size=min(len(known), _MOST_DONORS))]
    rows, blank_rows = matrix.take(donors, axis=0), matrix.take(blank, axis=0)
    shared = _slopes(rows, columns, 1e-5 * len(rows), 0.0)
    places = [rows @ shared, blank_rows @ shared]
    if labels is not None:
        for label in np.unique(labels[blank]):
            is_donor, is_blank = labels[donors] == label, labels[blank] == label
            # A small class keeps near the shared slopes, which count as a row for each term.
            slopes = _slopes(rows[is_donor], columns, len(shared), shared)
            places[0][is_donor] = rows[is_donor] @ slopes
            places[1][is_blank] = blank_rows[is_blank] @ slopes
    if shared.shape[1] == 2:  # Two levels' indicators say one thing.
        places = [each[:, 1:] for each in places]
    offered, wanted = (each + 1e-6 * random.random(each.shape) for each in places)  # Against ties.
    nearest = _nearest(offered, wanted, count := min(_DONORS, len(donors)))
    return donors[nearest[np.arange(len(blank)), random.integers(count, size=len(blank))]]


def _slopes(
    rows: np.ndarray, columns: slice, pull: float, towards: np.ndarray | float
) -> np.ndarray:
    """A ridge regression of these columns on all the others."""
    gram = rows.T @ rows
    targets = gram[:, columns].copy()
    gram[columns], gram[:, columns], targets[columns] = 0, 0, 0  # It cannot predict itself.
    return lapack.dposv(gram + pull * np.eye(len(gram)), targets + pull * towards)[1]


def _nearest(offered: np.ndarray, wanted: np.ndarray, count: int) -> np.ndarray:
    if offered.shape[1] > 1:
        return KDTree(offered, balanced_tree=False).query(wanted, list(range(1, count + 1)))[1]
    # On a line the nearest are a run, which moves on at each midpoint of values `count` apart.
    ordered = offered[order := offered[:, 0].argsort(), 0]
    starts = ((ordered[:-count] + ordered[count:]) / 2).searchsorted(wanted[:, 0])
    return order[starts[:, None] + np.arange(count)]


def _standardised(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / (values.std() or 1))[:, None]


def _indicators(codes: np.ndarray) -> np.ndarray:
    return (codes[:, None] == np.unique(codes)).astype(float)
