"""A fitted network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from nnclass.data.design import Term, Variable, terms_of
from nnclass.data.sample import EncodedSample
from nnclass.data.stored import Node
from nnclass.engine.features import Feature, Features, NetworkStack
from nnclass.engine.network import Network, NetworkInputs
from nnclass.models.loss import normalised
from nnclass.models.network.embedding import Embedding
from nnclass.models.network.inputs import Inputs
from nnclass.models.stacking import Placed, Stack, Stackable


@dataclass
class NetworkModel(Stackable):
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

    def features(self, terms: list[Term]) -> list[Feature]:
        return self.inputs.features(terms) + (self.embedding.features() if self.embedding else [])

    def rows(self, sample: EncodedSample) -> NetworkInputs:
        design = sample.design
        weights = sample.weights
        features = Features(self.features(design.terms), self.blank(), len(design.variables))
        rows = features.blank_rows(len(design))
        for part, block in design.blocks():
            features.read(block.matrix, rows, part)
        weights = None if weights is None else weights.astype(np.float32)
        return replace(rows, labels=sample.labels.astype(np.float32), weights=weights)

    @staticmethod
    def stack(placed: Sequence[Placed], variables: list[Variable]) -> Stack:
        members = []
        for model, chosen in placed:
            network = model.blank()
            places = chosen.tolist()
            for name, view in network.arrays().items():
                view[:] = model.weights[name].reshape(view.shape)
            own = model.features(terms_of([variables[at] for at in places]))
            members.append((network, [Feature(f.kind, places[f.variable], *f[2:]) for f in own]))
        networks = NetworkStack(members, len(variables))
        return lambda design: normalised(networks.logits(design.matrix))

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
