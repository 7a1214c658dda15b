"""What Python calls. The calls share one entry point, so that the passes are compiled once."""

from numba import types

from nnclass.engine.compiler import compiled, entry_point
from nnclass.engine.memory import features_at, network_at, plan_at, rows_at, stack_at
from nnclass.engine.passes import pass_rows
from nnclass.engine.reading import read_features
from nnclass.engine.records import TILE_ROWS, Record
from nnclass.engine.steps import take_steps

_EVALUATE, _TRAIN, _READ, _PREDICT = range(4)


@entry_point(*[types.int64] * 6)
def _enter(task: int, record: int, a: int, b: int, c: int, d: int) -> float:
    if task == _EVALUATE:
        rows = rows_at(a, 0)
        return pass_rows(network_at(record, 0), rows, 0, rows.count, 0, b, 0, c)
    if task == _TRAIN:
        take_steps(plan_at(record, 0), a, b, c, d)
    elif task == _READ:
        read_features(features_at(record, 0), a, c, rows_at(b, 0))
    else:
        _predict(stack_at(record, 0), a, b, c, d)
    return 0.0


@compiled
def _predict(stack: Record, values: int, count: int, workspace: int, logits: int) -> None:
    """The workspace starts with a zeroed record of rows, for the tile in hand."""
    rows = rows_at(workspace, 0)
    rows.numbers = workspace + 4 * stack.numbers
    rows.fractions = workspace + 4 * stack.fractions
    rows.cells = workspace + 4 * stack.cells
    rows.order = stack.order
    scratch = (workspace + 4 * stack.scratch + 63) & -64
    for member in range(stack.count):
        network = network_at(stack.networks, member)
        features = features_at(stack.features, member)
        for start in range(0, count, TILE_ROWS):
            rows.count = TILE_ROWS if start + TILE_ROWS < count else count - start
            read_features(features, values + 8 * start, count, rows)
            own = logits + 4 * (member * count + start) * stack.outputs
            pass_rows(network, rows, 0, rows.count, 0, scratch, 0, own)


def evaluate(network: int, rows: int, scratch: int, logits: int) -> float:
    """The summed loss of the rows, and their logits if an address is given for them."""
    return _enter(_EVALUATE, network, rows, scratch, logits, 0)


def train(plan: int, first_step: int, steps: int, thread: int, threads: int) -> None:
    _enter(_TRAIN, plan, first_step, steps, thread, threads)


def read(features: int, values: int, rows: int, count: int) -> None:
    _enter(_READ, features, values, rows, count, 0)


def predict(stack: int, values: int, count: int, workspace: int, logits: int) -> None:
    _enter(_PREDICT, stack, values, count, workspace, logits)
