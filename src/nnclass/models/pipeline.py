"""A fitted model with all that it needs to go from a raw table to probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nnclass.data.design import Design
from nnclass.data.encoding.base import UnusualCells
from nnclass.data.encoding.encoder import TableEncoder
from nnclass.data.layout import Layout
from nnclass.data.reading.stream import Reading
from nnclass.data.stored import Node
from nnclass.data.table import Table
from nnclass.models.fitted import Model
from nnclass.models.registry import dump_model, load_model

_BLOCK_ROWS = 32_768


@dataclass
class Pipeline:
    layout: Layout
    encoder: TableEncoder
    model: Model

    @property
    def predictors(self) -> list[str]:
        return [column.name for column in self.encoder.columns]

    @property
    def sources(self) -> list[str]:
        """The columns that a table must have."""
        return list(dict.fromkeys(self.layout.sources(self.predictors)))

    @property
    def reading(self) -> Reading:
        """How to read new rows."""
        layout = self.layout
        verbatim = [*filter(None, [layout.id]), *self.encoder.categories]
        return Reading(
            layout.dialect, self.sources, verbatim, (), borrowed=True, numberings=layout.numberings
        )

    def log_probabilities(self, raw: Table, unusual: UnusualCells | None = None) -> np.ndarray:
        table = self.layout.predictors(raw, self.predictors)
        return self.apply(self.encoder.design(table, np.arange(raw.length), unusual))

    def apply(self, design: Design) -> np.ndarray:
        """A block of rows at a time, so that wide matrices and many members stay small."""
        log_p = np.empty((len(design), len(self.layout.classes)))
        for start in range(0, len(design), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            log_p[block] = self.model.log_probabilities(design.take(block).detached())
        return log_p

    def dump(self) -> Node:
        return {
            "layout": self.layout.dump(),
            "encoder": self.encoder.dump(),
            "model": dump_model(self.model),
        }

    @classmethod
    def load(cls, node: Node) -> Self:
        layout, encoder = Layout.load(node["layout"]), TableEncoder.load(node["encoder"])
        pipeline, variables = cls(layout, encoder, load_model(node["model"])), encoder.variables
        # One made-up row shows now, while the file can be named, whether the parts fit together.
        zeros = [np.zeros(1, float if each.levels is None else np.int32) for each in variables]
        hashes = {at: np.zeros(1, np.uint64) for at, each in enumerate(variables) if each.levels}
        design = Design(variables, zeros, np.arange(1), hashes=hashes)
        if not np.isfinite(pipeline.apply(design)).all():
            raise ValueError("the model gives no probabilities")
        return pipeline
