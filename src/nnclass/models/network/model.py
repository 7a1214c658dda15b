"""A fitted network."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.rows import RowFields
from nnclass.data.stored import Node
from nnclass.engine.network import Network, Rows
from nnclass.models.loss import from_logits
from nnclass.models.network.embedding import Embedding
from nnclass.models.network.inputs import Inputs


@dataclass
class NetworkModel:
    kind: ClassVar[str] = "network"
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

    def rows(self, design: Design, known: RowFields | None = None) -> Rows:
        cells, fractions = self.embedding.look_up(design) if self.embedding else (None, None)
        labels, weights = (
            None if each is None else each.astype(np.float32)
            for each in ((None, None) if known is None else (known.labels, known.weights))
        )
        return Rows(self.inputs.matrix(design), cells, fractions, labels, weights)

    def log_probabilities(self, design: Design) -> np.ndarray:
        network = self.blank()
        for name, view in network.arrays().items():
            view[:] = self.weights[name].reshape(view.shape)
        return from_logits(network.logits(self.rows(design)))

    def dump(self) -> Node:
        return {
            "hidden": self.hidden,
            "outputs": self.outputs,
            "activation": self.activation,
            "inputs": self.inputs.dump(),
            "embedding": self.embedding.dump() if self.embedding else None,
            "weights": self.weights,
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        inputs = Inputs.load(node["inputs"])
        embedding = Embedding.load(node["embedding"]) if node["embedding"] else None
        return cls(
            node["hidden"], node["outputs"], node["activation"], inputs, embedding, node["weights"]
        )
