"""A fitted network."""

from dataclasses import dataclass

import numpy as np

from nnclass.data.design import Design
from nnclass.engine.network import Network, Rows
from nnclass.models.embedding import Embedding
from nnclass.models.inputs import Inputs
from nnclass.models.task import from_logits


@dataclass
class NetworkModel:
    hidden: list[int]
    outputs: int
    activation: str
    inputs: Inputs
    embedding: Embedding | None
    weights: dict[str, np.ndarray]

    @property
    def sizes(self) -> tuple[int, ...]:
        return len(self.inputs.terms), *self.hidden, self.outputs

    def blank(self) -> Network:
        return Network(
            self.sizes, self.activation, self.embedding.shape if self.embedding else None
        )

    def rows(self, design: Design, labels: np.ndarray | None = None) -> Rows:
        cells, fractions = self.embedding.look_up(design) if self.embedding else (None, None)
        targets = None if labels is None else labels.astype(np.float32)
        return Rows(self.inputs.matrix(design), cells, fractions, targets)

    def log_probabilities(self, design: Design) -> np.ndarray:
        network = self.blank()
        for name, view in network.arrays().items():
            view[:] = self.weights[name].reshape(view.shape)
        return from_logits(network.logits(self.rows(design)))
