"""The training loop, whose jobs the threads of a team share out, and the optimisers' update.

A step has two rounds of jobs: gradients of chunks of rows, then updates of parts of the parameters.
The jobs are the same whatever the team's size. Each round has a ticket: 2 * step + 1 for the
gradients, and the next number for the update.

The plan's counters hold the current ticket, and then a status for each job.
"""

from typing import NamedTuple

from nnclass.engine.memory import (
    Pointer,
    atomic_load,
    atomic_max,
    atomic_store,
    compiled,
    doubles,
    floats,
    longs,
    network_at,
    rows_at,
    segment_at,
    smaller,
)
from nnclass.engine.passes import count_panels, pass_rows
from nnclass.engine.records import (
    ADAM,
    COUNTER_SPACING,
    DESCENT,
    DISMISSED,
    FLOAT_BYTES,
    GRADIENT_ONLY,
    LANES,
    NO_KNOT,
    NO_TICKET,
    Record,
)
from nnclass.engine.vectors import broadcast, load, sqrt, store

_LEADER = 0

# A job's status, all on one cache line: the last tickets under which it was claimed and finished,
# and for a chunk its summed loss.
_CLAIMED, _FINISHED, _LOSS = range(3)

# The stages of an update, as flags.
_AVERAGE_ROWS = 1  # From the chunks' sums to the mean gradient, with the l2 penalty.
_SMOOTH = 2  # Momentum, and Adam's scaling.
_MOVE = 4  # Change the parameters, and their running average.

_EPSILON = 1e-8
_TINY = 1e-20  # Keeps decaying moments out of the slow subnormal range.


class _Step(NamedTuple):
    """What all the segments share in one update. The gains correct the bias of running means."""

    row_count: int
    size: float
    velocity_gain: float
    variance_gain: float
    average_gain: float


@compiled
def take_steps(plan: Record, first_step: int, steps: int, thread: int, threads: int) -> None:
    """Take `steps` steps. Every thread of a team calls this, and thread 0 leads.

    The leader publishes a ticket for each round and any thread may claim any job, so nobody waits
    for a helper that has not started.
    """
    current_ticket = longs(plan.counters)
    ticket = 2 * first_step
    last_ticket = 2 * (first_step + steps)
    while True:
        if thread == _LEADER:
            ticket = ticket + 1 if ticket < last_ticket else DISMISSED
            # An update in one part is quicker done than handed out.
            if ticket == DISMISSED or not _is_update(ticket) or plan.parts > 1:
                atomic_store(current_ticket, ticket)
        else:
            ticket = _wait_for_ticket(current_ticket, ticket)
        if ticket == DISMISSED:
            return
        _take_part_in_round(plan, ticket, thread, threads)


@compiled
def _wait_for_ticket(current_ticket: Pointer, previous_ticket: int) -> int:
    while True:
        ticket = atomic_load(current_ticket)
        is_new = ticket != previous_ticket
        if is_new and ticket != NO_TICKET:
            return ticket


@compiled
def _is_update(ticket: int) -> bool:
    return ticket % 2 == 0


@compiled
def _take_part_in_round(plan: Record, ticket: int, thread: int, threads: int) -> None:
    """Do the jobs that this thread can claim. The leader then waits until all are finished."""
    step = (ticket - 1) // 2
    row_count = rows_at(plan.rows, 0).count
    batches = (row_count + plan.batch_rows - 1) // plan.batch_rows
    batch = step % batches
    first_row = batch * row_count // batches
    end_row = (batch + 1) * row_count // batches
    if _is_update(ticket):
        jobs = plan.parts
        first_status = (1 + plan.chunks) * COUNTER_SPACING
    else:
        jobs = plan.chunks
        first_status = COUNTER_SPACING
    statuses = longs(plan.counters) + first_status
    chunk_losses = doubles(plan.counters) + (COUNTER_SPACING + _LOSS)

    for turn in range(jobs):
        job = _nth_choice(turn, jobs, thread, threads)
        status = statuses + job * COUNTER_SPACING
        claim = status + _CLAIMED
        # Looking first spares a write to another core's cache line.
        if atomic_load(claim) >= ticket or atomic_max(claim, ticket) >= ticket:
            continue
        if _is_update(ticket):
            _update_part(plan, job, end_row - first_row, step)
        else:
            chunk_loss = _chunk_gradient(plan, job, first_row, end_row, step, thread)
            chunk_losses[job * COUNTER_SPACING] = chunk_loss
        atomic_store(status + _FINISHED, ticket)

    if thread != _LEADER:
        return
    for job in range(jobs):
        while atomic_load(statuses + (job * COUNTER_SPACING + _FINISHED)) != ticket:
            pass
    if not _is_update(ticket):
        loss = 0.0
        for chunk in range(plan.chunks):
            loss += chunk_losses[chunk * COUNTER_SPACING]
        doubles(plan.losses)[step - plan.first_step] = loss / (end_row - first_row)


@compiled
def _nth_choice(turn: int, jobs: int, thread: int, threads: int) -> int:
    """The job to try next: a thread's usual ones, whose data is in its cache, then the others'."""
    first_usual = thread * jobs // threads
    usual_count = (thread + 1) * jobs // threads - first_usual
    if turn < usual_count:
        return first_usual + turn
    # Going backwards meets the jobs that their usual threads would reach last.
    return (first_usual - 1 - (turn - usual_count)) % jobs


@compiled
def _chunk_gradient(
    plan: Record, chunk: int, first_row: int, end_row: int, step: int, thread: int
) -> float:
    """Write the summed gradient of one chunk of a batch, and return its summed loss."""
    network = network_at(plan.network, 0)
    scratch = plan.scratch + FLOAT_BYTES * thread * network.scratch_size
    gradient = plan.gradients + FLOAT_BYTES * chunk * network.size
    for offset in range(0, network.size, LANES):
        store(floats(gradient) + offset, broadcast(0.0))
    panels = count_panels(end_row - first_row)
    start = first_row + chunk * panels // plan.chunks * LANES
    end = smaller(first_row + (chunk + 1) * panels // plan.chunks * LANES, end_row)
    return pass_rows(network, rows_at(plan.rows, 0), start, end, step, scratch, gradient, 0)


@compiled
def _update_part(plan: Record, part: int, row_count: int, step_index: int) -> None:
    """Apply the chunks' gradients to one part of the parameters, a segment at a time."""
    size = network_at(plan.network, 0).size
    steps_taken = step_index + 1.0
    step = _Step(
        row_count,
        doubles(plan.step_sizes)[step_index - plan.first_step],
        (1 - plan.momentum) / (1 - plan.momentum**steps_taken),
        (1 - plan.variance_decay) / (1 - plan.variance_decay**steps_taken),
        (1 - plan.averaging) / (1 - plan.averaging**steps_taken),
    )
    smoothing = 0 if plan.optimizer == DESCENT else _SMOOTH
    for index in range(plan.segment_count):
        segment = segment_at(plan.segments, index)
        is_in_part = part * size <= segment.start * plan.parts < (part + 1) * size
        if not is_in_part:
            continue
        if plan.optimizer == GRADIENT_ONLY:
            _update_segment(plan, segment, _AVERAGE_ROWS, step)
        elif segment.first_knot == NO_KNOT:
            _update_segment(plan, segment, _AVERAGE_ROWS | smoothing | _MOVE, step)
        else:
            _update_segment(plan, segment, _AVERAGE_ROWS, step)
            _to_rises(plan, segment)
            _update_segment(plan, segment, smoothing, step)
            _to_knot_values(plan, segment)
            _update_segment(plan, segment, _MOVE, step)


@compiled
def _update_segment(plan: Record, segment: Record, stages: int, step: _Step) -> None:
    """Run some stages of the update. Without _MOVE, the result is left in the first gradient.

    They share one loop, so that the waits for memory overlap those for roots and quotients.
    """
    network = network_at(plan.network, 0)
    start = segment.start
    parameters = floats(network.parameters) + start
    change = floats(plan.gradients) + start
    velocity = floats(plan.velocity) + start
    variance = floats(plan.variance) + start
    averages = floats(plan.average) + start
    chunks = plan.chunks
    chunk_stride = network.size
    is_adam = plan.optimizer == ADAM
    is_averaged = plan.average != 0
    per_row = broadcast(1.0 / step.row_count)
    l2 = broadcast(plan.l2 * segment.penalised)
    momentum = broadcast(plan.momentum)
    variance_decay = broadcast(plan.variance_decay)
    rate = broadcast(step.size * segment.rate)
    shrinkage = broadcast(1.0 - step.size * plan.weight_decay * segment.penalised)
    for offset in range(0, segment.rows * segment.width, LANES):
        direction = load(change + offset)
        value = load(parameters + offset)
        if stages & _AVERAGE_ROWS:
            for chunk in range(1, chunks):  # A fixed order, whichever thread did each chunk.
                direction = direction + load(change + (chunk * chunk_stride + offset))
            direction = direction * per_row + value * l2
        if stages & _SMOOTH:
            gradient = direction
            direction = load(velocity + offset) * momentum + gradient + _TINY - _TINY
            store(velocity + offset, direction)
            if is_adam:
                squares = load(variance + offset) * variance_decay + (gradient * gradient + _TINY)
                store(variance + offset, squares)
                scale = sqrt(squares * step.variance_gain) + _EPSILON
                direction = direction * step.velocity_gain / scale
        if stages & _MOVE:
            moved = value * shrinkage - direction * rate
            store(parameters + offset, moved)
            if is_averaged:
                average = load(averages + offset)
                store(averages + offset, average + (moved - average) * step.average_gain)
        else:
            store(change + offset, direction)


# A curve is stored as its value at each knot, which is what a lookup needs. It is optimised as the
# rise from each knot to the next, on centred inputs, so that neighbouring knots move together:
#     value[k] = sum over b of rise[b] * ((k >= b) - share[b])
# where share[b] is the share of training rows past knot b.


@compiled
def _to_rises(plan: Record, segment: Record) -> None:
    """Turn the gradient of a curve's knot values into that of its rises, in place."""
    gradient = floats(plan.gradients) + segment.start
    shares = floats(plan.knot_shares) + segment.first_knot
    knots = segment.rows
    width = segment.width
    for unit in range(0, width, LANES):
        sum_above = broadcast(0.0)
        for knot in range(knots - 1, -1, -1):
            cell = gradient + (knot * width + unit)
            sum_above = sum_above + load(cell)
            store(cell, sum_above)
        for knot in range(knots):
            cell = gradient + (knot * width + unit)
            store(cell, load(cell) - sum_above * shares[knot])


@compiled
def _to_knot_values(plan: Record, segment: Record) -> None:
    """Turn a change in a curve's rises into the change in its knot values, in place."""
    change = floats(plan.gradients) + segment.start
    shares = floats(plan.knot_shares) + segment.first_knot
    rates = floats(plan.knot_rates) + segment.first_knot
    knots = segment.rows
    width = segment.width
    for unit in range(0, width, LANES):
        value = broadcast(0.0)
        centre = broadcast(0.0)
        for knot in range(knots):
            cell = change + (knot * width + unit)
            rise = load(cell) * rates[knot]
            value = value + rise
            centre = centre + rise * shares[knot]
            store(cell, value)
        for knot in range(knots):
            cell = change + (knot * width + unit)
            store(cell, load(cell) - centre)
