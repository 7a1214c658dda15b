"""The training loop, whose jobs the threads of a team share out."""

from nnclass.engine.compiler import compiled
from nnclass.engine.memory import (
    counters,
    doubles,
    floats,
    network_at,
    observe,
    publish,
    raise_to,
    rows_at,
)
from nnclass.engine.passes import pass_rows
from nnclass.engine.records import COUNTER_SPACING, LANES, Record
from nnclass.engine.update import take_step
from nnclass.engine.vectors import broadcast, store

DISMISSED = -1
_DONE = 1
_LOSS = 2  # Beside a job's claim, so that one cache line carries all three.


@compiled
def take_steps(plan: Record, first_step: int, steps: int, thread: int, threads: int) -> None:
    """Take `steps` steps. Every thread of a team calls this; thread 0 leads.

    A step has two rounds of jobs: gradients of chunks of rows, then updates of parts of the
    parameters. The jobs are the same whatever the team's size. The leader publishes a ticket for
    each round and any thread may claim any job, so nobody waits for a helper that has not started.
    """
    network = network_at(plan.network, 0)
    rows = rows_at(plan.rows, 0)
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
        step = (ticket - 1) // 2
        updating = ticket & 1 == 0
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
                take_step(plan, job, last - first, step, step_size)
            else:
                gradient = plan.gradients + 4 * job * network.size
                for at in range(0, network.size, LANES):
                    store(floats(gradient) + at, broadcast(0.0))
                start = first + job * panels // jobs * LANES
                end = first + (job + 1) * panels // jobs * LANES
                end = end if end < last else last
                doubles(plan.counters)[(1 + job) * COUNTER_SPACING + _LOSS] = pass_rows(
                    network, rows, start, end, step, scratch, gradient, 0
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
