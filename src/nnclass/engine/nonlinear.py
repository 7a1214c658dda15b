"""Hidden activations, dropout and the cross-entropy, each with its derivative."""

import numpy as np

from nnclass.engine.compiler import compiled
from nnclass.engine.memory import Pointer
from nnclass.engine.records import CENTRED_SIGMOID, LANES, MASK_STARTS, RELU, SILU, TANH, Record
from nnclass.engine.vectors import (
    broadcast,
    exp,
    load,
    log,
    sigmoid,
    store,
    total,
    where_equal,
    where_less,
)


@compiled
def activate(kind: int, layer: Record, scratch: Pointer, panels: int) -> None:
    """Replace a layer's sums by their activations, and leave the slopes in its deltas."""
    values = scratch + layer.values
    slopes = scratch + layer.deltas
    width = layer.outputs * LANES
    stride = layer.output_stride
    shift = broadcast(0.5 if kind == CENTRED_SIGMOID else 0.0)
    for panel in range(panels):
        for at in range(panel * stride, panel * stride + width, LANES):
            z = load(values + at)
            if kind == RELU:
                value = where_less(z, 0.0, 0.0, z)
                slope = where_less(0.0, z, 1.0, 0.0)
            elif kind == TANH:
                value = 2.0 * sigmoid(z + z) - 1.0
                slope = 1.0 - value * value
            else:
                s = sigmoid(z)
                if kind == SILU:
                    value = z * s
                    slope = s + value - value * s
                else:
                    value = s - shift
                    slope = s - s * s
            store(values + at, value)
            store(slopes + at, slope)


@compiled
def mask_start(key: int) -> int:
    """Where to start reading a pool of random masks: a hash, so that threads keep no state."""
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed >> np.uint64(40)) & (MASK_STARTS - 1)  # type: ignore[return-value]


@compiled
def drop_units(layer: Record, scratch: Pointer, panels: int, masks: Pointer, key: int) -> None:
    width = layer.outputs * LANES
    for panel in range(panels):
        mask = masks + mask_start(key + panel * LANES)
        values = scratch + (layer.values + panel * layer.output_stride)
        slopes = scratch + (layer.deltas + panel * layer.output_stride)
        for at in range(0, width, LANES):
            keep = load(mask + at)
            store(values + at, load(values + at) * keep)
            store(slopes + at, load(slopes + at) * keep)


@compiled
def cross_entropy(
    layer: Record, scratch: Pointer, labels: Pointer, weights: Pointer, weighted: int, panels: int
) -> float:
    """The summed loss of a tile. Leaves probability minus truth in the output layer's deltas.

    One output is the logit of the second class. A label of -1 marks a row that only fills a panel.
    """
    width = layer.outputs
    # loss = (largest logit - own logit) - log(largest probability). The latter is at least 1 / K,
    # so a tile's few panels can multiply theirs and take one logarithm.
    gaps = broadcast(0.0)
    peaks = broadcast(1.0)
    for panel in range(panels):
        logits = scratch + (layer.values + panel * layer.output_stride)
        deltas = scratch + (layer.deltas + panel * layer.output_stride)
        label = load(labels + panel * LANES)
        if width == 1:
            sign = where_less(label, 0.0, 0.0, 1.0 - 2.0 * label)
            against = load(logits) * sign
            wrong = sigmoid(against)
            store(deltas, wrong * sign)
            gap = where_less(against, 0.0, 0.0, against)
            likelier = where_less(wrong, 0.5, 1.0 - wrong, wrong)
            peak = where_less(label, 0.0, 1.0, likelier)
        else:
            top = own = load(logits)
            for k in range(1, width):
                z = load(logits + k * LANES)
                top = where_less(top, z, z, top)
                own = where_equal(label, k, z, own)
            mass = broadcast(0.0)
            for k in range(width):
                odds = exp(load(logits + k * LANES) - top)
                store(deltas + k * LANES, odds)
                mass = mass + odds
            scale = where_less(label, 0.0, 0.0, 1.0 / mass)
            for k in range(width):
                truth = where_equal(label, k, 1.0, 0.0)
                store(deltas + k * LANES, load(deltas + k * LANES) * scale - truth)
            gap = where_less(label, 0.0, 0.0, top - own)
            peak = where_less(label, 0.0, 1.0, scale)
        if weighted:
            weight = load(weights + panel * LANES)
            gaps = gaps + weight * (gap - log(peak))
            for k in range(width):
                store(deltas + k * LANES, load(deltas + k * LANES) * weight)
        else:
            gaps = gaps + gap
            peaks = peaks * peak
    return total(gaps - log(peaks))
