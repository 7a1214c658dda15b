"""One optimiser step, a segment of the parameters at a time while it is in cache."""

from nnclass.engine.compiler import compiled
from nnclass.engine.memory import Pointer, floats, network_at, segment_at
from nnclass.engine.records import ADAM, DESCENT, GRADIENT_ONLY, LANES, Record
from nnclass.engine.vectors import broadcast, load, sqrt, store

_EPSILON = 1e-8
_TINY = 1e-20  # Keeps decaying moments out of the slow subnormal range.


@compiled
def take_step(
    plan: Record,
    part: int,
    rows: int,
    step: int,
    step_size: float,
) -> None:
    """Apply the chunks' summed gradients over `rows` rows to one part. Steps count from 0."""
    network, done = network_at(plan.network, 0), step + 1.0
    momentum_bias, variance_bias = 1 - plan.momentum**done, 1 - plan.variance_decay**done
    newest_weight = (1 - plan.averaging) / (1 - plan.averaging**done)
    for index in range(plan.segment_count):
        segment = segment_at(plan.segments, index)
        if not part * network.size <= segment.start * plan.parts < (part + 1) * network.size:
            continue
        size = segment.rows * segment.width
        parameters = floats(network.parameters) + segment.start
        change = floats(plan.gradients) + segment.start

        per_row, l2 = broadcast(1.0 / rows), broadcast(plan.l2 * segment.penalised)
        chunks, spacing = plan.chunks, network.size
        for at in range(0, size, LANES):
            gradient = load(change + at)
            for chunk in range(1, chunks):  # A fixed order, whichever thread did each chunk.
                gradient = gradient + load(change + (chunk * spacing + at))
            store(change + at, gradient * per_row + load(parameters + at) * l2)
        if plan.optimizer == GRADIENT_ONLY:
            continue

        if segment.first_knot >= 0:
            _to_rises(segment, change, floats(plan.knot_shares) + segment.first_knot)
        if plan.optimizer != DESCENT:
            _smooth(plan, segment.start, size, momentum_bias, variance_bias)
        if segment.first_knot >= 0:
            _to_heights(segment, change, plan)

        rate = broadcast(step_size * segment.rate)
        kept = broadcast(1.0 - step_size * plan.weight_decay * segment.penalised)
        for at in range(0, size, LANES):
            store(parameters + at, load(parameters + at) * kept - load(change + at) * rate)
        if plan.average:
            average, newest = floats(plan.average) + segment.start, broadcast(newest_weight)
            for at in range(0, size, LANES):
                before = load(average + at)
                store(average + at, before + (load(parameters + at) - before) * newest)


@compiled
def _smooth(
    plan: Record, start: int, size: int, momentum_bias: float, variance_bias: float
) -> None:
    """Replace a gradient by the momentum or Adam direction."""
    change, velocity = floats(plan.gradients) + start, floats(plan.velocity) + start
    variance = floats(plan.variance) + start
    momentum, decay = broadcast(plan.momentum), broadcast(plan.variance_decay)
    gain = broadcast((1 - plan.momentum) / momentum_bias)
    spread_gain = broadcast((1 - plan.variance_decay) / variance_bias)
    adam = plan.optimizer == ADAM
    for at in range(0, size, LANES):
        gradient = load(change + at)
        direction = load(velocity + at) * momentum + gradient + _TINY - _TINY
        store(velocity + at, direction)
        if adam:
            squares = load(variance + at) * decay + (gradient * gradient + _TINY)
            store(variance + at, squares)
            direction = direction * gain / (sqrt(squares * spread_gain) + _EPSILON)
        store(change + at, direction)


# A curve is stored as its height at each knot, which is what a lookup needs. It is optimised as the
# rise from each knot to the next, on centred inputs, so that neighbouring knots move together:
#     height[k] = sum over b of rise[b] * ((k >= b) - share[b])
# where share[b] is the share of training rows past knot b.


@compiled
def _to_rises(segment: Record, gradient: Pointer, shares: Pointer) -> None:
    knots, width = segment.rows, segment.width
    for unit in range(0, width, LANES):
        above = broadcast(0.0)
        for knot in range(knots - 1, -1, -1):
            cell = gradient + (knot * width + unit)
            above = above + load(cell)
            store(cell, above)
        for knot in range(knots):
            cell = gradient + (knot * width + unit)
            store(cell, load(cell) - above * shares[knot])


@compiled
def _to_heights(segment: Record, change: Pointer, plan: Record) -> None:
    knots, width = segment.rows, segment.width
    shares = floats(plan.knot_shares) + segment.first_knot
    rates = floats(plan.knot_rates) + segment.first_knot
    for unit in range(0, width, LANES):
        height = centre = broadcast(0.0)
        for knot in range(knots):
            cell = change + (knot * width + unit)
            rise = load(cell) * rates[knot]
            height, centre = height + rise, centre + rise * shares[knot]
            store(cell, height)
        for knot in range(knots):
            cell = change + (knot * width + unit)
            store(cell, load(cell) - centre)
