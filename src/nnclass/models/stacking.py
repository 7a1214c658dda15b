"""Running an ensemble's models together, so that a few rows do not pay for each model in turn."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnclass.data.design import Design, Variable

type Stack = Callable[[Design], np.ndarray]  # Gives log-probabilities as (models, classes, rows).


class Placed(NamedTuple):
    model: Any
    chosen: np.ndarray  # Where each of its variables is in the design.


class Stackable:
    """A kind of model that predicts as a stack of one or more."""

    outputs_within = 0  # For each row, of the models that it is made of.

    @property
    def stack_key(self) -> Hashable:
        """Models of one kind share a stack if this is equal."""
        return ()

    @staticmethod
    def stack(placed: Sequence[Placed], variables: list[Variable]) -> Stack:
        raise NotImplementedError

    def log_probabilities(self, design: Design) -> np.ndarray:
        if "_stack" not in vars(self):
            alone = Placed(self, np.arange(len(design.variables)))
            self._stack = self.stack([alone], design.variables)
        blocks = [self._stack(block)[0] for _, block in design.blocks(self.outputs_within)]
        return (blocks[0] if len(blocks) == 1 else np.hstack(blocks)).T

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_stack"}


def stacked(placed: Sequence[Placed], variables: list[Variable]) -> Stack:
    """Of models of any kinds, in their order."""
    groups = defaultdict(list)
    for at, (model, _) in enumerate(placed):
        key = getattr(model, "stack_key", None)
        groups[None if key is None else (model.stack, key)].append(at)
    stacks = [
        (key[0] if key else _one_by_one)([placed[at] for at in places], variables)
        for key, places in groups.items()
    ]
    if len(stacks) == 1:
        return stacks[0]
    order = np.argsort(np.concatenate(list(groups.values())))
    return lambda design: np.concatenate([stack(design) for stack in stacks]).take(order, axis=0)


def _one_by_one(placed: Sequence[Placed], _: list[Variable]) -> Stack:
    return lambda design: np.array(
        [model.log_probabilities(design.select(chosen.tolist())).T for model, chosen in placed]
    )
