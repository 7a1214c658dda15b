"""The article's simulated data: each class is the output of its own random (3, 6, 5) network."""

import numpy as np

from nnclass.config.datasets import SimulatedSpec
from nnclass.data.columns import Column
from nnclass.data.table import Table

TARGET = "class"


def simulate(spec: SimulatedSpec) -> Table:
    """Training rows, then test rows. A class's network and rows do not depend on the others."""
    predictors: list[list[np.ndarray]] = [[], []]
    for label in range(spec.classes):
        shape, *draws = map(
            np.random.default_rng, np.random.SeedSequence([spec.seed, label]).spawn(3)
        )
        first = shape.uniform(-5, 5, (3, 6))
        second = shape.uniform(-5, 5, (6, 5))
        first_biases = shape.uniform(-1, 1, 6)
        second_biases = shape.uniform(-1, 1, 5)
        test_rows = len(range(label, spec.test_rows, spec.classes))
        for part, draw, rows in zip(
            predictors, draws, (spec.rows_per_class, test_rows), strict=True
        ):
            inputs = draw.uniform(-0.5, 0.5, (rows, 3))
            hidden = 1 / (1 + np.exp(-(inputs @ first + first_biases))) - 0.5
            part.append(np.column_stack([hidden @ second + second_biases, np.full(rows, label)]))
    # Shuffled by the seed, so that ids and labels show when two runs saw different draws.
    shuffler = np.random.default_rng(spec.seed)
    cells = np.vstack([shuffler.permutation(np.vstack(part)) for part in predictors])
    names = ["X1", "X2", "X3", "X4", "X5", TARGET]
    columns = {name: Column.of_numbers(name, cells[:, at].copy()) for at, name in enumerate(names)}
    return Table("simulated data", columns, len(cells))
