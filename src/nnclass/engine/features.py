"""What each of a network's inputs is made of, and many networks run from the same values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnclass.engine.machine_code import run_kernel
from nnclass.engine.network import Allocator, Network, NetworkInputs
from nnclass.engine.records import (
    CACHE_LINE_FLOATS,
    CURVE,
    EXACT,
    FEATURE,
    FEATURES,
    FLOAT_BYTES,
    LEVEL,
    ROWS,
    SCORED,
    STACK,
    TILE_ROWS,
    VALUES,
    Buffer,
    FilledRecord,
)

NO_KNOTS = np.zeros(0)
_LOGITS = Buffer(np.float32, ("networks", "rows", "outputs"), written=True)
_FEWEST_KNOTS = {SCORED: 2, CURVE: 2, EXACT: 1}
_LOOKUP_KINDS = (CURVE, LEVEL, EXACT)
_ROWS_RECORD_FLOATS = ROWS.dtype.itemsize // FLOAT_BYTES


class Feature(NamedTuple):
    """How one variable becomes a dense input, or a cell of the lookup table.

    The kinds are in records.py. A dense input ends as (value - shift) * gain.
    """

    kind: int
    variable: int
    knots: np.ndarray = NO_KNOTS  # Rising. For SCORED, above their scores.
    level: int = 0  # The one that is indicated, or for LEVEL how many there are.
    centre: float = 0.0
    spread: float = 1.0
    shift: float = 0.0
    gain: float = 1.0


class Features:
    """All the features of a network: its dense inputs, then its curves, then its other slots."""

    def __init__(self, features: Sequence[Feature], network: Network, variables: int) -> None:
        if not _fit_network(features, network, variables):
            raise ValueError("these features do not fit the network")
        knots = np.concatenate([NO_KNOTS, *(feature.knots.ravel() for feature in features)])
        self._lengths = network.lengths | {"variables": variables, "panels": 0}
        self.record = FilledRecord(
            FEATURES,
            {"features": len(features), "knots": len(knots)},
            items=_feature_records(features),
            knots=knots,
            inputs=network.sizes[0],
            slots=network.table_shape.slots,
            curves=network.table_shape.curves,
        )

    def blank_rows(self, count: int) -> NetworkInputs:
        """Return room for `count` rows, for `read` to fill."""
        return NetworkInputs(
            numbers=np.empty((count, self._lengths["inputs"]), np.float32),
            cells=np.empty((count, self._lengths["slots"]), np.int32),
            fractions=np.empty((count, self._lengths["curves"]), np.float32),
        )

    def read(self, values: np.ndarray, into: NetworkInputs, part: slice) -> None:
        """Fill the rows `part` of `into` from their `values`, float64 (variables, rows)."""
        count = values.shape[1]
        lengths = self._lengths | {"rows": count}
        arrays = {name: array[part] for name, array in vars(into).items() if array is not None}
        unused_order = np.empty(count, np.int32)
        rows = FilledRecord(ROWS, lengths, **arrays, order=unused_order, count=count)
        values_address = VALUES.address("values", values, lengths)
        run_kernel("read", self.record.address, values_address, rows.address)


def _count_knots_or_levels(feature: Feature) -> int:
    return feature.level if feature.kind == LEVEL else feature.knots.shape[-1]


def _feature_records(features: Sequence[Feature]) -> np.ndarray:
    records = []
    table_row = 0
    first_knot = 0
    for feature in features:
        count = _count_knots_or_levels(feature)
        if feature.kind in _LOOKUP_KINDS:
            first = table_row
            table_row += count
        else:
            first = feature.level
        scaling = (feature.centre, feature.spread, feature.shift, feature.gain)
        records.append((feature.kind, feature.variable, first, first_knot, count, *scaling))
        first_knot += feature.knots.size
    return np.array(records, FEATURE.dtype)


def _fit_network(features: Sequence[Feature], network: Network, variables: int) -> bool:
    """Whether reading these features would fill the network's inputs, and stay within bounds."""
    table = network.table_shape
    inputs = features[: network.sizes[0]]
    slots = features[network.sizes[0] :]
    return (
        len(features) == network.sizes[0] + table.slots
        and all(feature.kind < CURVE for feature in inputs)
        and all(feature.kind == CURVE for feature in slots[: table.curves])
        and all(feature.kind in (LEVEL, EXACT) for feature in slots[table.curves :])
        and sum(map(_count_knots_or_levels, slots)) == table.rows
        and all(0 <= feature.variable < variables for feature in features)
        and all(map(_is_well_formed, features))
    )


def _is_well_formed(feature: Feature) -> bool:
    if feature.kind == LEVEL and feature.level <= 0:
        return False
    leading_shape = (2,) if feature.kind == SCORED else ()
    if feature.knots.shape[:-1] != leading_shape:
        return False
    return feature.knots.shape[-1] >= _FEWEST_KNOTS.get(feature.kind, 0)


class NetworkStack:
    """Networks with the same outputs, which one call runs. Threads may share it."""

    def __init__(
        self, members: Sequence[tuple[Network, Sequence[Feature]]], variables: int
    ) -> None:
        networks = [network for network, _ in members]
        (outputs,) = {network.sizes[-1] for network in networks}
        # The stack copies these records, but it is they that keep the buffers alive.
        self._network_records = [network.record() for network in networks]
        self._feature_records = [
            Features(features, network, variables).record for network, features in members
        ]
        self._lengths = {"networks": len(members), "outputs": outputs, "variables": variables}

        def longest(axis: str) -> int:
            return max(network.lengths[axis] for network in networks)

        workspace = Allocator()
        workspace.take(_ROWS_RECORD_FLOATS)
        self._stack = FilledRecord(
            STACK,
            self._lengths | {"tile": TILE_ROWS},
            networks=np.concatenate([record.array for record in self._network_records]),
            features=np.concatenate([record.array for record in self._feature_records]),
            order=np.arange(TILE_ROWS, dtype=np.int32),
            count=len(members),
            outputs=outputs,
            numbers=workspace.take(TILE_ROWS * longest("inputs")),
            cells=workspace.take(TILE_ROWS * longest("slots")),
            fractions=workspace.take(TILE_ROWS * longest("curves")),
            # With room to start on a cache line.
            scratch=workspace.take(longest("scratch") + CACHE_LINE_FLOATS),
        )
        self._workspace_size = workspace.used

    def logits(self, values: np.ndarray) -> np.ndarray:
        """Return float32 logits (networks, outputs, rows) for float64 values (variables, rows)."""
        count = values.shape[1]
        lengths = self._lengths | {"rows": count}
        logits = np.empty((lengths["networks"], count, lengths["outputs"]), np.float32)
        workspace = np.empty(self._workspace_size, np.float32)
        workspace[:_ROWS_RECORD_FLOATS] = 0
        run_kernel(
            "predict",
            self._stack.address,
            VALUES.address("values", values, lengths),
            count,
            workspace.ctypes.data,
            _LOGITS.address("logits", logits, lengths),
        )
        return logits.transpose(0, 2, 1)
