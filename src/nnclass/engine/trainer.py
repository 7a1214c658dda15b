"""The buffers of one training run, and the calls that advance it."""

import math
from dataclasses import dataclass, field

import numpy as np

from nnclass.engine.machine_code import run_kernel
from nnclass.engine.network import Network, NetworkInputs, TableShape
from nnclass.engine.records import (
    COUNTER_SPACING,
    DISMISSED,
    LANES,
    NO_KNOT,
    NO_LABEL,
    NO_TICKET,
    OPTIMIZERS,
    PLAN,
    SEGMENT,
    FilledRecord,
    Lengths,
    aligned_zeros,
    round_up,
)
from nnclass.engine.team import Team

VARIANCE_DECAY = 0.99  # Adam's second beta. Fits are short, so it must adapt quickly.
_SEGMENT_SIZE = 1024
_MOST_CHUNKS = 32
# The multiply-adds that repay a chunk: at least, for each parameter, and for each in the table.
_LEAST_CHUNK_WORK = 100_000
_CHUNK_WORK_PER_PARAMETER = 30
_CHUNK_WORK_PER_TABLE_PARAMETER = 1024


@dataclass(frozen=True)
class Settings:
    """How a network is trained. With no `batch_size`, every step takes all the rows."""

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
        """Raise unless this plan covers exactly a table of that shape."""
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
        self.batches = math.ceil(len(rows) / batch_rows)
        self.steps_done = 0
        self.average = aligned_zeros(size) if settings.averaging else None
        self._random = random
        self._order = np.arange(len(rows), dtype=np.int32)
        segments = _segments(network, table)
        lengths = network.lengths | {
            "chunks": chunks,
            "threads": threads,
            "counters": (1 + chunks + parts) * COUNTER_SPACING,
            "knots": sum(table.knots),
            "panels": math.ceil(len(rows) / LANES),
            "one": 1,
            "segments": len(segments),
            "steps": 0,
        }
        self._network_record = network.record()
        self._rows_record = network.rows_record(rows, self._order)
        if self.batches == 1:
            for name, panels in _in_panels(network, rows).items():
                self._rows_record.point(name, panels, lengths)
        self._set_up_dropout(settings, table, lengths)
        self._gradients = aligned_zeros(chunks, size)
        self._counters = np.zeros(lengths["counters"], np.int64)
        self._plan = FilledRecord(
            PLAN,
            lengths,
            network=self._network_record.array,
            rows=self._rows_record.array,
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

    def _set_up_dropout(self, settings: Settings, table: TablePlan, lengths: Lengths) -> None:
        self._masks = {
            "unit_masks": _masks(settings.dropout, lengths["unit_masks"], self._random),
            "value_masks": _masks(settings.value_dropout, lengths["value_masks"], self._random),
        }
        for name, masks in self._masks.items():
            self._rows_record.point(name, masks, lengths)
        self._rows_record.array["first_value_slot"] = table.first_value_slot
        self._rows_record.array["seed"] = self._random.integers(2**62)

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
                batch = self.steps_done % self.batches
                steps = min(steps, self.batches - batch)  # Stop at the end of the epoch.
                if batch == 0:
                    self._random.shuffle(self._order)
            self._run(steps)
            taken += steps
        return losses

    def loss_and_gradient(self) -> tuple[float, np.ndarray]:
        """Return the mean loss, and its gradient plus the l2 penalty's. Only for `lbfgs`."""
        loss = self.advance(np.zeros(1))[0]
        return loss, self._gradients[0]

    def _run(self, steps: int) -> None:
        first_step = self.steps_done

        def train(thread: int, threads: int) -> None:
            run_kernel("train", self._plan.address, first_step, steps, thread, threads)

        self._counters[0] = NO_TICKET
        self._team.run(train, steps)
        self.steps_done += steps


def _count_chunks(network: Network, batch_rows: int) -> int:
    """Into how many chunks to cut a batch, so that each repays its own gradient buffer.

    The number of threads must play no part here, or results would depend on it.
    """
    size = len(network.parameters)
    work = batch_rows * network.work_per_row
    least_work = max(
        _LEAST_CHUNK_WORK,
        _CHUNK_WORK_PER_PARAMETER * size,
        _CHUNK_WORK_PER_TABLE_PARAMETER * (size - network.table_start),
    )
    chunks = 1
    while chunks < _MOST_CHUNKS and batch_rows > chunks * LANES:
        # Past two, a doubling needs far more work: it costs every fit and helps only many cores.
        if work < 2 * least_work * chunks**2.5:
            break
        chunks *= 2
    return chunks


def _in_panels(network: Network, rows: NetworkInputs) -> dict[str, np.ndarray]:
    """Gather all rows into panels once, for training whose every step takes them in order."""
    count, inputs = rows.numbers.shape
    padded_count = round_up(count, LANES)
    stride = network.lengths["panel_stride"]
    panels = aligned_zeros(padded_count // LANES, stride)
    by_row = panels.reshape(padded_count // LANES, stride // LANES, LANES).transpose(0, 2, 1)
    full_panels, last_rows = divmod(count, LANES)
    in_full_panels = rows.numbers[: count - last_rows]
    by_row[:full_panels, :, :inputs] = in_full_panels.reshape(full_panels, LANES, inputs)
    by_row[full_panels:, :last_rows, :inputs] = rows.numbers[count - last_rows :]
    labels = np.full(padded_count, NO_LABEL, np.float32)
    labels[:count] = rows.labels
    return {"panels": panels, "panel_labels": labels.reshape(-1, LANES)}


def _masks(dropout: float, size: int, random: np.random.Generator) -> np.ndarray | None:
    """Draw a pool of dropout factors with mean 1, which each use reads from a different start."""
    if not dropout:
        return None
    survives = random.random(size, np.float32) >= dropout
    return (survives / survives.mean()).astype(np.float32)


def _segments(network: Network, table: TablePlan) -> np.ndarray:
    """Cut the parameters into SEGMENT records: one for each curve, and short runs of the rest."""
    segments: list[tuple[int, int, int, bool, int, float]] = []

    def add_runs(start: int, end: int, *, penalised: bool, rate: float = 1.0) -> None:
        for run_start in range(start, end, _SEGMENT_SIZE):
            length = min(_SEGMENT_SIZE, end - run_start)
            segments.append((run_start, 1, length, penalised, NO_KNOT, rate))

    add_runs(0, network.bias_start, penalised=True)
    add_runs(network.bias_start, network.table_start, penalised=False)
    width = network.table_width
    start = network.table_start
    first_knot = 0
    for knot_count in table.knots:
        segments.append((start, knot_count, width, True, first_knot, 1.0))
        start += knot_count * width
        first_knot += knot_count
    for row_count, rate in table.groups:
        end = start + row_count * width
        add_runs(start, end, penalised=True, rate=rate)
        start = end
    return np.array(segments, SEGMENT.dtype)
