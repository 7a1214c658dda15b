"""The buffers of one training run, and the calls that advance it."""

from dataclasses import dataclass, field

import numpy as np

from nnclass.engine import kernels
from nnclass.engine.network import Network, Rows
from nnclass.engine.records import (
    COUNTER_SPACING,
    LANES,
    MASK_STARTS,
    NOISE,
    OPTIMIZERS,
    PLAN,
    SEGMENT,
    aligned_zeros,
    filled,
    round_up,
)
from nnclass.engine.team import Team

VARIANCE_DECAY = 0.99  # Adam's second beta. Fits are short, so it must adapt quickly.
_SEGMENT_SIZE = 1024


@dataclass(frozen=True)
class Settings:
    optimizer: str = "gd"
    batch_size: int | None = None
    l2: float = 0.0
    weight_decay: float = 0.0
    momentum: float = 0.9
    averaging: float = 0.0
    dropout: float = 0.0
    value_dropout: float = 0.0


@dataclass(frozen=True)
class TablePlan:
    """How the lookup table is trained. Curves' knots come first in it, and exact values last."""

    knots: tuple[int, ...] = ()  # The number in each curve.
    knot_shares: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    knot_rates: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    groups: tuple[tuple[int, float], ...] = ()  # After the knots: runs of rows, each with its rate.
    first_value_slot: int = 0


class Trainer:
    """Trains a network in place. Use it as a context manager, which releases its threads."""

    def __init__(
        self,
        network: Network,
        rows: Rows,
        settings: Settings,
        random: np.random.Generator,
        table: TablePlan | None = None,
        threads: int = 1,
    ) -> None:
        table = table or TablePlan()
        size = len(network.parameters)
        batch_rows = min(settings.batch_size or len(rows), len(rows))
        chunks = _count_chunks(network, batch_rows)
        parts = min(chunks, 1 + size // (2 * _SEGMENT_SIZE))
        threads = min(threads, chunks)
        self.batches = -(-len(rows) // batch_rows)
        self.steps_done = 0
        self.average = aligned_zeros(size) if settings.averaging else None
        self._network, self._rows, self._table, self._random = network, rows, table, random
        self._team = Team(threads)
        self._order = np.arange(len(rows), dtype=np.int32)
        self._packed = _in_panels(network, rows) if self.batches == 1 else {}
        self._masks = {
            "unit_masks": _masks(settings.dropout, max(network.sizes[1:]) * LANES, random),
            "value_masks": _masks(settings.value_dropout, network.table_shape.slots, random),
        }
        self._buffers = {
            "gradients": aligned_zeros(chunks * size),
            "velocity": aligned_zeros(size),
            "variance": aligned_zeros(size),
            "scratch": aligned_zeros(threads * network.scratch_size),
            "counters": np.zeros((1 + chunks + parts) * COUNTER_SPACING, np.int64),
        }
        self._plan = filled(
            PLAN,
            **self._buffers,
            average=self.average,
            knot_shares=table.knot_shares,
            knot_rates=table.knot_rates,
            optimizer=OPTIMIZERS.index(settings.optimizer),
            batch_rows=batch_rows,
            chunks=chunks,
            parts=parts,
            l2=settings.l2,
            weight_decay=settings.weight_decay,
            momentum=settings.momentum,
            variance_decay=VARIANCE_DECAY,
            averaging=settings.averaging,
        )
        noise = filled(
            NOISE,
            **self._masks,
            first_value_slot=table.first_value_slot,
            seed=random.integers(2**62),
        )
        self._records = (
            network.record,
            network.layers,
            rows.record(self._order, **self._packed),
            noise,
            _segments(network, table),
            self._plan,
        )

    def __enter__(self) -> "Trainer":
        return self

    def __exit__(self, *_: object) -> None:
        # Frees any helper whose leader was interrupted before it began.
        self._buffers["counters"][0] = kernels.DISMISSED
        self._team.close()

    def advance(self, step_sizes: np.ndarray) -> np.ndarray:
        """Take one step per step size, and return each batch's mean loss before its step."""
        step_sizes = np.ascontiguousarray(step_sizes, np.float64)
        losses = np.empty(len(step_sizes))
        taken = 0
        while taken < len(losses):
            steps = len(losses) - taken
            if self.batches > 1:
                place = self.steps_done % self.batches
                steps = min(steps, self.batches - place)
                if place == 0:
                    self._random.shuffle(self._order)
            self._plan["step_sizes"] = step_sizes.ctypes.data + 8 * taken
            self._plan["losses"] = losses.ctypes.data + 8 * taken
            self._run(steps)
            taken += steps
        return losses

    def loss_and_gradient(self) -> tuple[float, np.ndarray]:
        """For `lbfgs`: the mean loss, and its gradient with that of the l2 penalty added."""
        loss = self.advance(np.zeros(1))[0]
        return loss, self._buffers["gradients"][: len(self._network.parameters)]

    def _run(self, steps: int) -> None:
        self._buffers["counters"][0] = 0
        first = self.steps_done
        self._team.run(lambda *seat: kernels.train(*self._records, first, steps, *seat), steps)
        self.steps_done += steps


def _count_chunks(network: Network, batch_rows: int) -> int:
    """Chunks big enough to repay a gradient buffer each. Thread count must play no part here."""
    size, work = len(network.parameters), batch_rows * network.work_per_row
    least_work = max(100_000, 30 * size, 1024 * (size - network.table_start))
    chunks = 1
    # Past two, each doubling needs far more work: it costs every fit and helps only many cores.
    while chunks < 32 and work >= 2 * least_work * chunks**2.5 and batch_rows > chunks * LANES:
        chunks *= 2
    return chunks


def _in_panels(network: Network, rows: Rows) -> dict[str, np.ndarray]:
    """All rows gathered once, for training whose every step takes them in the same order."""
    count, inputs = rows.numbers.shape
    padded, stride = round_up(count, LANES), network.layers[0]["input_stride"]
    panels = aligned_zeros(padded // LANES * stride)
    by_row = panels.reshape(padded // LANES, stride // LANES, LANES).transpose(0, 2, 1)
    whole, rest = divmod(count, LANES)
    by_row[:whole, :, :inputs] = rows.numbers[: count - rest].reshape(whole, LANES, inputs)
    by_row[whole:, :rest, :inputs] = rows.numbers[count - rest :]
    labels = np.full(padded, -1, np.float32)
    labels[:count] = rows.labels
    return {"panels": panels, "labels": labels}


def _masks(dropout: float, longest: int, random: np.random.Generator) -> np.ndarray | None:
    """A pool of dropout factors with mean 1, which each use reads from a different start."""
    if not dropout:
        return None
    kept = random.random(MASK_STARTS + longest, np.float32) >= dropout
    return (kept / kept.mean()).astype(np.float32)


def _segments(network: Network, table: TablePlan) -> np.ndarray:
    segments: list[tuple[int, int, int, bool, int, float]] = []

    def add_plain(start: int, end: int, penalised: bool, rate: float) -> None:
        for at in range(start, end, _SEGMENT_SIZE):
            segments.append((at, 1, min(_SEGMENT_SIZE, end - at), penalised, -1, rate))

    add_plain(0, network.bias_start, True, 1.0)
    add_plain(network.bias_start, network.table_start, False, 1.0)
    width, row = network.table_width, 0
    for knots in table.knots:
        segments.append((network.table_start + row * width, knots, width, True, row, 1.0))
        row += knots
    for count, rate in table.groups:
        add_plain(
            network.table_start + row * width,
            network.table_start + (row + count) * width,
            True,
            rate,
        )
        row += count
    return np.array(segments, SEGMENT)
