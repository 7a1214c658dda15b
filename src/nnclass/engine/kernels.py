"""The two compiled functions that Python calls."""

from numba import from_dtype, types

from nnclass.engine import records
from nnclass.engine.compiler import compiled, entry_point
from nnclass.engine.memory import counters, doubles, floats, observe, publish, raise_to
from nnclass.engine.passes import sweep_rows
from nnclass.engine.records import COUNTER_SPACING, LANES, Record
from nnclass.engine.update import take_step
from nnclass.engine.vectors import broadcast, store

_NETWORK, _LAYERS, _ROWS, _NOISE, _SEGMENTS, _PLAN = (
    from_dtype(kind)[::1]
    for kind in (
        records.NETWORK,
        records.LAYER,
        records.ROWS,
        records.NOISE,
        records.SEGMENT,
        records.PLAN,
    )
)
DISMISSED = -1


@entry_point(_NETWORK, _LAYERS, _ROWS, _NOISE, types.int64, types.int64)
def evaluate(
    network: Record, layers: Record, rows: Record, noise: Record, scratch: int, logits: int
) -> float:
    """The summed loss of the rows, and their logits if an address is given for them."""
    zero = len(rows) - 1  # A literal 0 would compile a second copy of the passes.
    return sweep_rows(
        network[0], layers, rows[0], noise[0], zero, rows[0].count, zero, scratch, zero, logits
    )


@entry_point(_NETWORK, _LAYERS, _ROWS, _NOISE, _SEGMENTS, _PLAN, *[types.int64] * 4)
def train(
    networks: Record,
    layers: Record,
    row_sets: Record,
    noises: Record,
    segments: Record,
    plans: Record,
    first_step: int,
    steps: int,
    thread: int,
    threads: int,
) -> None:
    """Take `steps` steps. Every thread of a team calls this; thread 0 leads.

    A step's rows are cut into the same chunks whatever the team's size, each with its own gradient.
    The leader publishes a ticket per step, and any thread may claim any chunk for that ticket, so
    the leader never waits for a helper that has not started.
    """
    network, rows, plan = networks[0], row_sets[0], plans[0]
    board, chunks = counters(plan.counters), plan.chunks
    scratch = plan.scratch + 4 * thread * network.scratch_size
    batches = (rows.count + plan.batch_rows - 1) // plan.batch_rows
    ticket = first_step
    while True:
        if thread == 0:
            ticket = ticket + 1 if ticket < first_step + steps else DISMISSED
            publish(board, ticket)
        else:
            seen = ticket
            while ticket == seen or ticket == 0:
                ticket = observe(board)
        if ticket == DISMISSED:
            return
        step = ticket - 1
        first = step % batches * rows.count // batches
        last = (step % batches + 1) * rows.count // batches
        panels = (last - first + LANES - 1) // LANES

        for turn in range(chunks):
            chunk = _nth_choice(turn, chunks, thread, threads)
            claim = board + (chunk + 1) * COUNTER_SPACING
            if observe(claim) >= ticket or raise_to(claim, ticket) >= ticket:
                continue
            gradient = plan.gradients + 4 * chunk * network.size
            for at in range(0, network.size, LANES):
                store(floats(gradient) + at, broadcast(0.0))
            start = first + chunk * panels // chunks * LANES
            end = first + (chunk + 1) * panels // chunks * LANES
            end = end if end < last else last
            no_logits = thread - thread
            doubles(plan.chunk_losses)[chunk * COUNTER_SPACING] = sweep_rows(
                network, layers, rows, noises[0], start, end, step, scratch, gradient, no_logits
            )
            publish(claim + 1, ticket)

        if thread == 0:
            loss = 0.0
            for chunk in range(chunks):
                while observe(board + ((chunk + 1) * COUNTER_SPACING + 1)) != ticket:
                    pass
                loss += doubles(plan.chunk_losses)[chunk * COUNTER_SPACING]
            doubles(plan.losses)[step - first_step] = loss / (last - first)
            step_size = doubles(plan.step_sizes)[step - first_step]
            take_step(network, segments, plan, last - first, step, step_size)


@compiled
def _nth_choice(turn: int, chunks: int, thread: int, threads: int) -> int:
    """A thread's own chunks first, which are in its cache, then the others' from the far end."""
    start = thread * chunks // threads
    own = (thread + 1) * chunks // threads - start
    return start + turn if turn < own else (start - 1 - (turn - own)) % chunks
