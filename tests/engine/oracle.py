"""The network and its optimisers in plain float64 NumPy, to check the engine against."""

import numpy as np
from scipy.special import expit, log_softmax

ACTIVATIONS = {
    "sigmoid": (expit, lambda z: expit(z) * expit(-z)),
    "centred_sigmoid": (lambda z: expit(z) - 0.5, lambda z: expit(z) * expit(-z)),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "relu": (lambda z: z.clip(0), lambda z: 1.0 * (z > 0)),
    "silu": (lambda z: z * expit(z), lambda z: expit(z) * (1 + z * expit(-z))),
}


def lookup_matrix(rows, table_rows):
    """The table lookup as the dense matrix that it stands for."""
    matrix, every = np.zeros((len(rows), table_rows)), np.arange(len(rows))
    for slot, cells in enumerate(rows.cells.T):
        if slot < rows.fractions.shape[1]:
            matrix[every, cells] += 1 - rows.fractions[:, slot]
            matrix[every, cells + 1] += rows.fractions[:, slot]
        else:
            matrix[every, cells] += cells >= 0
    return matrix


def loss_and_gradient(weights, activation, x, labels, lookups=None, masks=None):
    function, slope = ACTIVATIONS[activation]
    depth = sum(name.startswith("weights") for name in weights)
    masks = masks or [1.0] * depth
    values, sums = [x.astype(float)], []
    for layer in range(depth):
        sums.append(values[-1] @ weights[f"weights{layer}"].T + weights[f"biases{layer}"])
        if layer == 0 and lookups is not None:
            sums[0] += lookups @ weights["table"]
        values.append(function(sums[-1]) * (masks[layer] if layer < depth - 1 else 1))
    outputs = sums[-1].shape[1]
    log_p = log_softmax(np.hstack([0 * sums[-1], sums[-1]]) if outputs == 1 else sums[-1], axis=1)
    truth = np.eye(log_p.shape[1])[labels.astype(int)]
    delta, gradient = (np.exp(log_p) - truth)[:, -outputs:] / len(x), {}
    for layer in reversed(range(depth)):
        gradient[f"weights{layer}"] = delta.T @ values[layer]
        gradient[f"biases{layer}"] = delta.sum(axis=0)
        if layer:
            delta = delta @ weights[f"weights{layer}"] * slope(sums[layer - 1]) * masks[layer - 1]
    if lookups is not None:
        gradient["table"] = lookups.T @ delta
    return -(truth * log_p).sum() / len(x), gradient


def train(weights, activation, batches, step_sizes, settings, rises=None):
    """Losses before each step, the final weights, and their moving average.

    `batches` yields (x, labels, lookups). `rises` is the matrix from what the optimiser sees to
    the table, and the rate of each of its columns.
    """
    weights, losses, history = dict(weights), [], []
    velocity, variance = dict.fromkeys(weights, 0.0), dict.fromkeys(weights, 0.0)
    for step, (batch, step_size) in enumerate(zip(batches, step_sizes, strict=False), 1):
        loss, gradient = loss_and_gradient(weights, activation, *batch)
        losses.append(loss)
        for name, value in weights.items():
            penalised = not name.startswith("biases")
            move = gradient[name] + settings.l2 * penalised * value
            move = rises[0].T @ move if name == "table" else move
            if settings.optimizer == "momentum":
                move = velocity[name] = settings.momentum * velocity[name] + move
            elif settings.optimizer == "adam":
                velocity[name] = settings.momentum * velocity[name] + (1 - settings.momentum) * move
                variance[name] = 0.99 * variance[name] + 0.01 * move**2
                spread = np.sqrt(variance[name] / (1 - 0.99**step)) + 1e-8
                move = velocity[name] / (1 - settings.momentum**step) / spread
            move = (rises[0] * rises[1]) @ move if name == "table" else move
            weights[name] = value - step_size * (move + settings.weight_decay * penalised * value)
        history.append(dict(weights))
    ages = settings.averaging ** np.arange(len(history))[::-1]
    average = {name: np.average([w[name] for w in history], 0, ages) for name in weights}
    return losses, weights, average
