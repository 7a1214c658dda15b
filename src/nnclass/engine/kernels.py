"""The two compiled functions that Python calls."""

from numba import from_dtype, types

from nnclass.engine import records
from nnclass.engine.compiler import compiled, entry_point
from nnclass.engine.memory import counters, doubles, floats, observe, publish, raise_to
from nnclass.engine.passes import pass_rows
from nnclass.engine.records import COUNTER_SPACING, LANES, Record
from nnclass.engine.update import take_step
from nnclass.engine.vectors import broadcast, store

_NETWORK, _LAYERS, _ROWS, _NOISE, _SEGMENTS, _PLAN = (
    from_dtype(layout.dtype)[::1]
    for layout in (
        records.NETWORK,
        records.LAYER,
        records.ROWS,
        records.NOISE,
        records.SEGMENT,
        records.PLAN,
    )
)
DISMISSED = -1
_DONE, _LOSS = 1, 2  # Beside a job's claim, so that one cache line carries all three.


@entry_point(_NETWORK, _LAYERS, _ROWS, _NOISE, types.int64, types.int64)
def evaluate(
    network: Record, layers: Record, rows: Record, noise: Record, scratch: int, logits: int
) -> float:
    """The summed loss of the rows, and their logits if an address is given for them."""
    zero = len(rows) - 1  # A literal 0 would compile a second copy of the passes.
    return pass_rows(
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

    A step has two rounds of jobs: gradients of chunks of rows, then updates of parts of the
    parameters. The jobs are the same whatever the team's size. The leader publishes a ticket for
    each round and any thread may claim any job, so nobody waits for a helper that has not started.
    """
    network, rows, plan = networks[0], row_sets[0], plans[0]
    board = counters(plan.counters)
    scratch = plan.scratch + 4 * thread * network.scratch_size
    batches = (rows.count + plan.batch_rows - 1) // plan.batch_rows
    ticket = 2 * first_step
    while True:
        if thread == 0:
            ticket = ticket + 1 if ticket < 2 * (first_step + steps) else DISMISSED
            if ticket & 1 or plan.parts > 1:  # A small update is quicker done than handed out.
                publish(board, ticket)
        else:
            seen = ticket
            while ticket == seen or ticket == 0:
                ticket = observe(board)
        if ticket == DISMISSED:
            return
        step, updating = (ticket - 1) // 2, ticket & 1 == 0
        first = step % batches * rows.count // batches
        last = (step % batches + 1) * rows.count // batches
        panels = (last - first + LANES - 1) // LANES
        jobs = plan.parts if updating else plan.chunks
        claims = board + COUNTER_SPACING * (1 + plan.chunks * updating)

        for turn in range(jobs):
            job = _nth_choice(turn, jobs, thread, threads)
            claim = claims + job * COUNTER_SPACING
            if observe(claim) >= ticket or raise_to(claim, ticket) >= ticket:
                continue
            if updating:
                step_size = doubles(plan.step_sizes)[step - plan.first_step]
                take_step(network, segments, plan, job, last - first, step, step_size)
            else:
                gradient = plan.gradients + 4 * job * network.size
                for at in range(0, network.size, LANES):
                    store(floats(gradient) + at, broadcast(0.0))
                start = first + job * panels // jobs * LANES
                end = first + (job + 1) * panels // jobs * LANES
                end, no_logits = end if end < last else last, thread - thread
                doubles(plan.counters)[(1 + job) * COUNTER_SPACING + _LOSS] = pass_rows(
                    network, layers, rows, noises[0], start, end, step, scratch, gradient, no_logits
                )
            publish(claim + _DONE, ticket)

        if thread == 0:
            loss = 0.0
            for job in range(jobs):
                while observe(claims + (job * COUNTER_SPACING + _DONE)) != ticket:
                    pass
                loss += doubles(plan.counters)[(1 + job) * COUNTER_SPACING + _LOSS]
            if not updating:
                doubles(plan.losses)[step - plan.first_step] = loss / (last - first)


@compiled
def _nth_choice(turn: int, jobs: int, thread: int, threads: int) -> int:
    """A thread's own jobs first, whose data is in its cache, then the others' from the far end."""
    start = thread * jobs // threads
    own = (thread + 1) * jobs // threads - start
    return start + turn if turn < own else (start - 1 - (turn - own)) % jobs
