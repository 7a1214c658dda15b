"""One optimiser step, a segment of the parameters at a time while it is in cache."""

from typing import Any

from nnclass.engine.compiler import compiled
from nnclass.engine.memory import Pointer, floats, network_at, segment_at
from nnclass.engine.records import ADAM, DESCENT, GRADIENT_ONLY, LANES, Record
from nnclass.engine.vectors import broadcast, load, sqrt, store

_EPSILON = 1e-8
_TINY = 1e-20  # Keeps decaying moments out of the slow subnormal range.


_AVERAGE_ROWS = 1
_SMOOTH = 2
_MOVE = 4  # The stages of an update.


@compiled
def take_step(plan: Record, part: int, rows: int, step: int, step_size: float) -> None:
    """Apply the chunks' summed gradients over `rows` rows to one part. Steps count from 0."""
    network = network_at(plan.network, 0)
    done = step + 1.0
    gains = (
        (1 - plan.momentum) / (1 - plan.momentum**done),
        (1 - plan.variance_decay) / (1 - plan.variance_decay**done),
        (1 - plan.averaging) / (1 - plan.averaging**done),
    )
    smooth = _SMOOTH * (plan.optimizer != DESCENT)
    for index in range(plan.segment_count):
        segment = segment_at(plan.segments, index)
        if not part * network.size <= segment.start * plan.parts < (part + 1) * network.size:
            continue
        stages = (
            _AVERAGE_ROWS if plan.optimizer == GRADIENT_ONLY else _AVERAGE_ROWS + smooth + _MOVE
        )
        if segment.first_knot >= 0 and stages & _MOVE:
            change = floats(plan.gradients) + segment.start
            _update(plan, segment, _AVERAGE_ROWS, rows, step_size, gains)
            _to_rises(segment, change, floats(plan.knot_shares) + segment.first_knot)
            _update(plan, segment, smooth, rows, step_size, gains)
            _to_heights(segment, change, plan)
            stages = _MOVE
        _update(plan, segment, stages, rows, step_size, gains)


@compiled
def _update(
    plan: Record, segment: Record, stages: int, rows: int, step_size: float, gains: Any
) -> None:
    """In one loop, the waits for memory overlap those for roots and quotients."""
    network = network_at(plan.network, 0)
    start = segment.start
    parameters = floats(network.parameters) + start
    change = floats(plan.gradients) + start
    velocity = floats(plan.velocity) + start
    variance = floats(plan.variance) + start
    chunks = plan.chunks
    spacing = network.size
    adam = plan.optimizer == ADAM
    averages = plan.average
    per_row = broadcast(1.0 / rows)
    l2 = broadcast(plan.l2 * segment.penalised)
    momentum = broadcast(plan.momentum)
    decay = broadcast(plan.variance_decay)
    rate = broadcast(step_size * segment.rate)
    kept = broadcast(1.0 - step_size * plan.weight_decay * segment.penalised)
    for at in range(0, segment.rows * segment.width, LANES):
        direction = load(change + at)
        value = load(parameters + at)
        if stages & _AVERAGE_ROWS:
            for chunk in range(1, chunks):  # A fixed order, whichever thread did each chunk.
                direction = direction + load(change + (chunk * spacing + at))
            direction = direction * per_row + value * l2
        if stages & _SMOOTH:
            gradient = direction
            direction = load(velocity + at) * momentum + gradient + _TINY - _TINY
            store(velocity + at, direction)
            if adam:
                squares = load(variance + at) * decay + (gradient * gradient + _TINY)
                store(variance + at, squares)
                direction = direction * gains[0] / (sqrt(squares * gains[1]) + _EPSILON)
        if stages & _MOVE == 0:
            store(change + at, direction)
            continue
        moved = value * kept - direction * rate
        store(parameters + at, moved)
        if averages:
            average = floats(averages) + (start + at)
            store(average, load(average) + (moved - load(average)) * gains[2])


# A curve is stored as its height at each knot, which is what a lookup needs. It is optimised as the
# rise from each knot to the next, on centred inputs, so that neighbouring knots move together:
#     height[k] = sum over b of rise[b] * ((k >= b) - share[b])
# where share[b] is the share of training rows past knot b.


@compiled
def _to_rises(segment: Record, gradient: Pointer, shares: Pointer) -> None:
    knots = segment.rows
    width = segment.width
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
    knots = segment.rows
    width = segment.width
    shares = floats(plan.knot_shares) + segment.first_knot
    rates = floats(plan.knot_rates) + segment.first_knot
    for unit in range(0, width, LANES):
        height = centre = broadcast(0.0)
        for knot in range(knots):
            cell = change + (knot * width + unit)
            rise = load(cell) * rates[knot]
            height = height + rise
            centre = centre + rise * shares[knot]
            store(cell, height)
        for knot in range(knots):
            cell = change + (knot * width + unit)
            store(cell, load(cell) - centre)
