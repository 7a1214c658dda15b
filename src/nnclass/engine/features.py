"""What each of a network's inputs is made of, and many networks run from the same values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnclass.engine import kernels
from nnclass.engine.addresses import Buffer, FilledRecord
from nnclass.engine.network import Allocator, Network, NetworkInputs
from nnclass.engine.records import (
    CURVE,
    EXACT,
    FEATURE,
    FEATURES,
    LEVEL,
    ROWS,
    SCORED,
    STACK,
    TILE_ROWS,
    VALUES,
)

NO_KNOTS = np.zeros(0)
_LOGITS = Buffer(np.float32, ("networks", "rows", "outputs"), written=True)
_FEWEST_KNOTS = {SCORED: 2, CURVE: 2, EXACT: 1}


class Feature(NamedTuple):
    kind: int
    variable: int
    knots: np.ndarray = NO_KNOTS  # Rising. For SCORED, above their scores.
    level: int = 0  # The one that is indicated, or for LEVEL how many there are.
    centre: float = 0.0
    spread: float = 1.0
    shift: float = 0.0
    gain: float = 1.0


class Features:
    """Dense inputs first, then the slots of the lookup table, curves leading."""

    def __init__(self, features: Sequence[Feature], network: Network, variables: int) -> None:
        items = []
        table_rows = 0
        knots = 0
        for each in features:
            count = each.level if each.kind == LEVEL else each.knots.shape[-1]
            first = table_rows if each.kind >= CURVE else each.level
            items.append((each.kind, each.variable, first, knots, count, *each[-4:]))
            table_rows = table_rows + count * (each.kind >= CURVE)
            knots = knots + each.knots.size
        table = network.table_shape
        inputs = network.sizes[0]
        kinds = [f.kind for f in features]
        if not (
            [min(max(kind, SCORED), LEVEL) for kind in kinds]
            == [SCORED] * inputs + [CURVE] * table.curves + [LEVEL] * (table.slots - table.curves)
            and table_rows == table.rows
            and all(0 <= each.variable < variables and _is_whole(each) for each in features)
        ):
            raise ValueError("these features do not fit the network")
        self._lengths = network.lengths | {"variables": variables, "panels": 0}
        self.record = FilledRecord(
            FEATURES,
            {"features": len(items), "knots": knots},
            items=np.array(items, FEATURE.dtype),
            knots=np.concatenate([NO_KNOTS, *(each.knots.ravel() for each in features)]),
            inputs=inputs,
            slots=table.slots,
            curves=table.curves,
        )

    def blank_rows(self, count: int) -> NetworkInputs:
        numbers, cells, fractions = (
            np.empty((count, self._lengths[axis]), kind)
            for axis, kind in (("inputs", np.float32), ("slots", np.int32), ("curves", np.float32))
        )
        return NetworkInputs(numbers, cells, fractions)

    def read(self, values: np.ndarray, into: NetworkInputs, part: slice) -> None:
        """`values` are (variables, rows), of that part of the rows."""
        count = values.shape[1]
        lengths = self._lengths | {"rows": count}
        parts = {name: a[part] for name, a in vars(into).items() if a is not None}
        rows = FilledRecord(ROWS, lengths, **parts, order=np.empty(count, np.int32), count=count)
        kernels.read(
            self.record.address, VALUES.address("values", values, lengths), rows.address, count
        )


def _is_whole(feature: Feature) -> bool:
    knots = feature.knots
    kind = feature.kind
    return (
        knots.shape[:-1] == ((2,) if kind == SCORED else ())
        and knots.shape[-1] >= _FEWEST_KNOTS.get(kind, 0)
        and (kind != LEVEL or feature.level > 0)
    )


class NetworkStack:
    """Networks with the same outputs, which one call runs. Threads may share it."""

    def __init__(
        self, members: Sequence[tuple[Network, Sequence[Feature]]], variables: int
    ) -> None:
        networks = [network for network, _ in members]
        (outputs,) = {network.sizes[-1] for network in networks}
        self._records = [
            [network.record() for network in networks],
            [Features(own, network, variables).record for network, own in members],
        ]
        self._lengths = {"networks": len(members), "outputs": outputs, "variables": variables}
        room = {key: max(each.lengths[key] for each in networks) for key in networks[0].lengths}
        workspace = Allocator()
        workspace.take(ROWS.dtype.itemsize // 4)
        self._stack = FilledRecord(
            STACK,
            self._lengths | {"tile": TILE_ROWS},
            networks=np.concatenate([each.array for each in self._records[0]]),
            features=np.concatenate([each.array for each in self._records[1]]),
            order=np.arange(TILE_ROWS, dtype=np.int32),
            count=len(members),
            outputs=outputs,
            numbers=workspace.take(TILE_ROWS * room["inputs"]),
            cells=workspace.take(TILE_ROWS * room["slots"]),
            fractions=workspace.take(TILE_ROWS * room["curves"]),
            scratch=workspace.take(room["scratch"] + 16),  # With room to start on a cache line.
        )
        self._workspace_size = workspace.used

    def logits(self, values: np.ndarray) -> np.ndarray:
        """From (variables, rows) to (networks, outputs, rows)."""
        lengths = self._lengths | {"rows": (count := values.shape[1])}
        logits = np.empty((lengths["networks"], count, lengths["outputs"]), np.float32)
        workspace = np.empty(self._workspace_size, np.float32)
        workspace[: ROWS.dtype.itemsize // 4] = 0
        kernels.predict(
            self._stack.address,
            VALUES.address("values", values, lengths),
            count,
            workspace.ctypes.data,
            _LOGITS.address("logits", logits, lengths),
        )
        return logits.transpose(0, 2, 1)
