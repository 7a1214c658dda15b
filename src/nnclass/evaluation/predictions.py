"""Log-probabilities beside the truth."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.data.rows import RowFields
from nnclass.data.spelling import joined
from nnclass.data.weights import Weights
from nnclass.models.loss import row_losses


def scored_labels(classes: list[str]) -> range:
    """Of two classes, only the second has scores of its own."""
    return range(len(classes) == 2, len(classes))


@dataclass(frozen=True)
class Predictions:
    """One entry per scored row. Under repeated folds, a row is scored once in each repeat."""

    classes: list[str]
    log_probabilities: np.ndarray
    rows: RowFields

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> Predictions:
        return Predictions(self.classes, self.log_probabilities[chosen], self.rows.take(chosen))

    @property
    def ids(self) -> pa.Array:
        return self.rows.ids

    @property
    def actual(self) -> np.ndarray:
        return self.rows.labels

    @property
    def weights(self) -> Weights:
        return self.rows.weights

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_probabilities)

    @cached_property
    def losses(self) -> np.ndarray:
        return row_losses(self.log_probabilities, self.actual)

    def logits(self, label: int) -> np.ndarray:
        """The log-odds of one class against the rest."""
        rest = np.delete(self.log_probabilities, label, axis=1)
        return self.log_probabilities[:, label] - np.logaddexp.reduce(rest, axis=1)

    @cached_property
    def units(self) -> np.ndarray | None:
        """Codes of the independent units, groups or repeated rows. None when entries are those."""
        if self.rows.groups is not None:
            return self.rows.group_codes
        if self.rows.repeat is not None and (repeats := int(self.rows.repeat.max())) > 1:
            return np.arange(len(self)) % (len(self) // repeats)
        return None

    @cached_property
    def fold_codes(self) -> np.ndarray | None:
        """Each entry's fold, numbered from 0 through all repeats."""
        repeat, fold = self.rows.repeat, self.rows.fold
        if fold is None or repeat is None:
            return None
        return np.unique(repeat * (fold.max() + 1) + fold, return_inverse=True)[1]

    @cached_property
    def id_order(self) -> np.ndarray:
        """An order that two runs on the same rows share."""
        keys = {"id": self.ids, "actual": pa.array(self.classes).take(self.actual)}
        return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()

    def fingerprint(self) -> str:
        """Equal for runs that were scored on the same ids with the same labels."""
        order = self.id_order
        labels = pa.array(self.classes).take(self.actual[order])
        lines = pc.binary_join_element_wise(self.ids.take(order), labels, "\t")
        return sha256(joined(lines, "\n")).hexdigest()[:16]

    def weights_fingerprint(self) -> str | None:
        if self.weights is None:
            return None
        return sha256(self.weights[self.id_order].astype("<f4").tobytes()).hexdigest()[:16]

    def fold_fingerprint(self) -> str | None:
        if self.fold_codes is None:
            return None
        return sha256(self.fold_codes[self.id_order].astype("<i8").tobytes()).hexdigest()[:16]
