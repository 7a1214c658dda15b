"""Log-probabilities beside the truth."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Predictions:
    """One entry per scored row. Under repeated folds, a row is scored once in each repeat."""

    classes: list[str]
    ids: pa.Array
    actual: np.ndarray
    log_probabilities: np.ndarray
    repeat: np.ndarray | None = None
    fold: np.ndarray | None = None
    groups: pa.Array | None = None
    subgroups: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.actual)

    def take(self, chosen: np.ndarray) -> "Predictions":
        names = ("ids", "actual", "log_probabilities", "repeat", "fold", "groups", "subgroups")
        present = {name: part for name in names if (part := getattr(self, name)) is not None}
        taken = {
            name: part[chosen] if isinstance(part, np.ndarray) else part.take(chosen)
            for name, part in present.items()
        }
        return replace(self, **taken)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_probabilities)

    @cached_property
    def losses(self) -> np.ndarray:
        return -self.log_probabilities[np.arange(len(self)), self.actual]

    def logits(self, label: int) -> np.ndarray:
        """The log-odds of one class against the rest."""
        rest = np.delete(self.log_probabilities, label, axis=1)
        return self.log_probabilities[:, label] - np.logaddexp.reduce(rest, axis=1)

    @cached_property
    def units(self) -> np.ndarray | None:
        """Codes of the independent units, groups or repeated rows. None when entries are those."""
        if self.groups is not None:
            return self.groups.dictionary_encode().indices.to_numpy()
        if self.repeat is not None and (repeats := int(self.repeat.max())) > 1:
            return np.arange(len(self)) % (len(self) // repeats)
        return None

    @cached_property
    def fold_codes(self) -> np.ndarray | None:
        """Each entry's fold, numbered from 0 through all repeats."""
        if self.fold is None or self.repeat is None:
            return None
        return np.unique(self.repeat * (self.fold.max() + 1) + self.fold, return_inverse=True)[1]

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
        return sha256("\n".join(lines.to_pylist()).encode()).hexdigest()[:16]

    def fold_fingerprint(self) -> str | None:
        if self.fold_codes is None:
            return None
        return sha256(self.fold_codes[self.id_order].astype("<i8").tobytes()).hexdigest()[:16]

    def training_shares(self, training_counts: np.ndarray) -> np.ndarray:
        """For each entry, the class frequencies in the rows that its model was trained on."""
        counts = np.broadcast_to(training_counts, self.log_probabilities.shape)
        if (codes := self.fold_codes) is not None:
            held_out = np.zeros((codes.max() + 1, len(self.classes)))
            np.add.at(held_out, (codes, self.actual), 1)
            counts = counts - held_out[codes]
        return counts / counts.sum(axis=1, keepdims=True)
