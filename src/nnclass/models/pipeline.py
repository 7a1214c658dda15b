"""A fitted model with all that it needs to go from a raw table to probabilities."""

from dataclasses import dataclass

import numpy as np

from nnclass.data.design import Design
from nnclass.data.encoder import Encoder, Surprises
from nnclass.data.layout import Layout
from nnclass.data.table import Table
from nnclass.models.task import Model

_BLOCK_ROWS = 32_768


@dataclass
class Pipeline:
    layout: Layout
    encoder: Encoder
    model: Model

    @property
    def predictors(self) -> list[str]:
        return [rule.name for rule in self.encoder.rules]

    @property
    def sources(self) -> list[str]:
        """The columns that a table must have."""
        return list(dict.fromkeys(self.layout.sources(self.predictors)))

    @property
    def verbatim(self) -> list[str]:
        """The columns whose spelling matters."""
        levelled = [rule.name for rule in self.encoder.rules if rule.levels is not None]
        return [self.layout.id or "", *levelled]

    def log_probabilities(self, raw: Table, surprises: Surprises | None = None) -> np.ndarray:
        table = self.layout.predictors(raw, self.predictors)
        return self.apply(self.encoder.transform(table, np.arange(raw.length), surprises))

    def apply(self, design: Design) -> np.ndarray:
        """A block of rows at a time, so that wide matrices and many members stay small."""
        log_p = np.empty((len(design), len(self.layout.classes)))
        for start in range(0, len(design), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            log_p[block] = self.model.log_probabilities(design.take(block).detached())
        return log_p
