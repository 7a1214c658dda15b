"""The rows that two runs both held out, where they did not hold out the same ones."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnclass.evaluation.predictions import Predictions

_LEAST_SHARE = 0.1
_LEAST_SHARE_IN_THE_SAME_FOLD = 0.8


def shared_rows(first: Predictions, second: Predictions) -> tuple[Predictions, Predictions] | None:
    """In one order. None if they are too few, cannot be told apart, or were folded otherwise."""
    keys = _keys(first), _keys(second)
    if any(len(own.unique()) < len(own) for own in keys):
        return None
    places = pc.index_in(*keys).fill_null(-1).to_numpy()
    both = np.flatnonzero(places >= 0)
    if len(both) < max(2, _LEAST_SHARE * min(len(first), len(second))):
        return None
    first, second = first.take(both), second.take(places[both])
    if first.rows.fold is None or second.rows.fold is None:
        return first, second
    alike = np.mean(first.rows.fold == second.rows.fold) >= _LEAST_SHARE_IN_THE_SAME_FOLD
    return (first, second) if alike else None


def _keys(predictions: Predictions) -> pa.Array:
    repeat = predictions.rows.repeat
    repeats = pa.array(np.ones(len(predictions), int) if repeat is None else repeat).cast(
        pa.string()
    )
    labels = pa.array(predictions.classes).take(predictions.actual)
    return pc.binary_join_element_wise(predictions.ids, labels, repeats, "\t")
