"""From probabilities to assigned classes. Every rule is a matrix of costs."""

from dataclasses import dataclass

import numpy as np

from nnclass.data.spelling import tidy
from nnclass.errors import NNClassError, quoted, suggestion
from nnclass.evaluation.score_types import StoredRule
lazy from nnclass.config.schema import DecisionSpec


@dataclass(frozen=True)
class Rule:
    """Assigns the class of least expected cost; the first, in a tie."""

    description: str
    costs: np.ndarray  # [true, assigned]

    @property
    def takes_the_largest(self) -> bool:
        """Whether every error costs the same, so that the most probable class is assigned."""
        return bool((self.costs == 1 - np.eye(len(self.costs))).all())

    def assign(self, probabilities: np.ndarray) -> np.ndarray:
        # Savings on each row's worst case: with equal costs these are the probabilities, exactly.
        """The label that is assigned to each row of probabilities (rows, classes)."""
        return (probabilities @ (self.costs.max(axis=1, keepdims=True) - self.costs)).argmax(axis=1)

    def region(self, label: int) -> np.ndarray:
        """The polygon (corners, 3) of probabilities that a rule of three classes gives to one."""
        corners = np.eye(3)
        for rival in set(range(3)) - {label}:
            margins = corners @ (self.costs[:, rival] - self.costs[:, label])
            if rival < label and not margins.any():  # The rival wins every tie.
                return corners[:0]
            corners = _clip_polygon(corners, margins)
        return corners

    def as_json(self) -> StoredRule:
        return {"description": self.description, "costs": self.costs.tolist()}

    @classmethod
    def from_json(cls, stored: StoredRule) -> Rule:
        return cls(stored["description"], np.array(stored["costs"], float))


def _clip_polygon(corners: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The part of a polygon where a linear margin, given at each corner, is not negative."""
    clipped = []
    for here in range(len(corners)):
        before = margins[here - 1]
        after = margins[here]
        if before * after < 0:
            along = before / (before - after)
            clipped.append(corners[here - 1] + along * (corners[here] - corners[here - 1]))
        if after >= 0:
            clipped.append(corners[here])
    return np.reshape(clipped, (-1, 3))


def rule_for(
    spec: DecisionSpec | None, classes: list[str], training_counts: np.ndarray, where: str = ""
) -> Rule:
    """The rule that a config's `decision` states. Without one, the most probable class wins."""

    def label_of(name: str) -> int:
        if tidy(name) not in classes:
            problem = f"`decision` names {quoted(name)}, which is not a class."
            raise NNClassError(problem, suggestion(name, classes), where)
        return classes.index(tidy(name))

    costs = 1 - np.eye(len(classes))
    if spec is None:
        return Rule("largest probability", costs)
    if spec.threshold is not None:
        if len(classes) != 2:
            problem = f"a threshold needs two classes, and there are {len(classes)}."
            raise NNClassError(problem, "Use `weights` or `costs`.", where)
        costs *= [[spec.threshold], [1 - spec.threshold]]
        return Rule(f"{classes[1]} above {spec.threshold:g}", costs)
    if spec.weights == "balanced":
        costs *= training_counts.max() / training_counts[:, None]
        return Rule("weights that balance the training classes", costs)
    if spec.weights is not None:
        for name, weight in spec.weights.items():
            costs[label_of(name)] *= weight
        weights = ", ".join(f"{name} {weight:g}" for name, weight in spec.weights.items())
        return Rule(f"weights: {weights}", costs)
    for true, row in (spec.costs or {}).items():
        for assigned, cost in row.items():
            costs[label_of(true), label_of(assigned)] = cost
    return Rule("least expected cost", costs)
