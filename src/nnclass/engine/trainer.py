"""The buffers of one training run, and the calls that advance it."""

from dataclasses import dataclass, field

import numpy as np

from nnclass.engine import kernels
from nnclass.engine.addresses import FilledRecord
from nnclass.engine.network import Network, NetworkInputs, TableShape
from nnclass.engine.records import (
    COUNTER_SPACING,
    LANES,
    OPTIMIZERS,
    PLAN,
    SEGMENT,
    aligned_zeros,
    round_up,
)
from nnclass.engine.steps import DISMISSED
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
    level_counts: tuple[int, ...] = ()  # Of each column in the first group.

    def check(self, shape: TableShape) -> None:
        runs = [*self.knots, *(count for count, _ in self.groups)]
        if (
            sum(runs) != shape.rows
            or min(runs, default=0) < 0
            or len(self.knots) != shape.curves
            or not shape.curves <= self.first_value_slot <= shape.slots
        ):
            raise ValueError(f"the plan does not fit a lookup table of {shape}")


class Trainer:
    """Trains a network in place. Use it as a context manager, which releases its threads."""

    def __init__(
        self,
        network: Network,
        rows: NetworkInputs,
        settings: Settings,
        random: np.random.Generator,
        table: TablePlan | None = None,
        threads: int = 1,
    ) -> None:
        table = table or TablePlan()
        table.check(network.table_shape)
        size = len(network.parameters)
        batch_rows = min(settings.batch_size or len(rows), len(rows))
        if rows.labels is None or min(batch_rows, threads) < 1:
            raise ValueError("training needs labels, a row in each batch, and a thread")
        chunks = _count_chunks(network, batch_rows)
        parts = min(chunks, 1 + size // (2 * _SEGMENT_SIZE))
        threads = min(threads, chunks)
        self.batches = -(-len(rows) // batch_rows)
        self.steps_done = 0
        self.average = aligned_zeros(size) if settings.averaging else None
        self._random = random
        self._order = np.arange(len(rows), dtype=np.int32)
        lengths = network.lengths | {
            "chunks": chunks,
            "threads": threads,
            "counters": (1 + chunks + parts) * COUNTER_SPACING,
            "knots": sum(table.knots),
            "panels": -(-len(rows) // LANES),
            "one": 1,
            "segments": len(segments := _segments(network, table)),
            "steps": 0,
        }
        rows_record = network.rows_record(rows, self._order)
        if self.batches == 1:
            for name, packed in _in_panels(network, rows).items():
                rows_record.point(name, packed, lengths)
        self._masks = {
            "unit_masks": _masks(settings.dropout, lengths["unit_masks"], random),
            "value_masks": _masks(settings.value_dropout, lengths["value_masks"], random),
        }
        for name, masks in self._masks.items():
            rows_record.point(name, masks, lengths)
        rows_record.array["first_value_slot"] = table.first_value_slot
        rows_record.array["seed"] = random.integers(2**62)
        self._network_record = network.record()
        self._rows_record = rows_record
        self._gradients = aligned_zeros(chunks, size)
        self._counters = np.zeros(lengths["counters"], np.int64)
        self._plan = FilledRecord(
            PLAN,
            lengths,
            network=self._network_record.array,
            rows=rows_record.array,
            segments=segments,
            segment_count=len(segments),
            gradients=self._gradients,
            velocity=aligned_zeros(size),
            variance=aligned_zeros(size),
            scratch=aligned_zeros(threads, lengths["scratch"]),
            counters=self._counters,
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
        self._team = Team(threads)

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, *_: object) -> None:
        # Frees any helper whose leader was interrupted before it began.
        self._counters[0] = DISMISSED
        self._team.close()

    def advance(self, step_sizes: np.ndarray) -> np.ndarray:
        """Take one step per step size, and return each batch's mean loss before its step."""
        step_sizes = np.ascontiguousarray(step_sizes, np.float64)
        losses = np.empty(len(step_sizes))
        lengths = {"steps": len(losses)}
        self._plan.point("step_sizes", step_sizes, lengths)
        self._plan.point("losses", losses, lengths)
        self._plan.array["first_step"] = self.steps_done
        taken = 0
        while taken < len(losses):
            steps = len(losses) - taken
            if self.batches > 1:
                place = self.steps_done % self.batches
                steps = min(steps, self.batches - place)
                if place == 0:
                    self._random.shuffle(self._order)
            self._run(steps)
            taken += steps
        return losses

    def loss_and_gradient(self) -> tuple[float, np.ndarray]:
        """For `lbfgs`: the mean loss, and its gradient with that of the l2 penalty added."""
        loss = self.advance(np.zeros(1))[0]
        return loss, self._gradients[0]

    def _run(self, steps: int) -> None:
        self._counters[0] = 0
        first = self.steps_done
        self._team.run(lambda *seat: kernels.train(self._plan.address, first, steps, *seat), steps)
        self.steps_done += steps


def _count_chunks(network: Network, batch_rows: int) -> int:
    """Chunks big enough to repay a gradient buffer each. Thread count must play no part here."""
    size = len(network.parameters)
    work = batch_rows * network.work_per_row
    least_work = max(100_000, 30 * size, 1024 * (size - network.table_start))
    chunks = 1
    # Past two, each doubling needs far more work: it costs every fit and helps only many cores.
    while chunks < 32 and work >= 2 * least_work * chunks**2.5 and batch_rows > chunks * LANES:
        chunks *= 2
    return chunks


def _in_panels(network: Network, rows: NetworkInputs) -> dict[str, np.ndarray]:
    """All rows gathered once, for training whose every step takes them in the same order."""
    count, inputs = rows.numbers.shape
    padded = round_up(count, LANES)
    stride = network.layers[0]["input_stride"]
    panels = aligned_zeros(padded // LANES, stride)
    by_row = panels.reshape(padded // LANES, stride // LANES, LANES).transpose(0, 2, 1)
    whole, rest = divmod(count, LANES)
    by_row[:whole, :, :inputs] = rows.numbers[: count - rest].reshape(whole, LANES, inputs)
    by_row[whole:, :rest, :inputs] = rows.numbers[count - rest :]
    labels = np.full(padded, -1, np.float32)
    labels[:count] = rows.labels
    return {"panels": panels, "panel_labels": labels.reshape(-1, LANES)}


def _masks(dropout: float, size: int, random: np.random.Generator) -> np.ndarray | None:
    """A pool of dropout factors with mean 1, which each use reads from a different start."""
    if not dropout:
        return None
    kept = random.random(size, np.float32) >= dropout
    return (kept / kept.mean()).astype(np.float32)


def _segments(network: Network, table: TablePlan) -> np.ndarray:
    segments: list[tuple[int, int, int, bool, int, float]] = []

    def add_plain(start: int, end: int, penalised: bool, rate: float) -> None:
        for at in range(start, end, _SEGMENT_SIZE):
            segments.append((at, 1, min(_SEGMENT_SIZE, end - at), penalised, -1, rate))

    add_plain(0, network.bias_start, True, 1.0)
    add_plain(network.bias_start, network.table_start, False, 1.0)
    width = network.table_width
    row = 0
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
    return np.array(segments, SEGMENT.dtype)
