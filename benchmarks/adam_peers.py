"""Minibatch Adam on a ReLU network, with the same calling form as descent_peers."""

import numpy as np

from benchmarks.descent_peers import started_mlp
from nnclass.engine.trainer import VARIANCE_DECAY


def jax_adam(x, labels, start, step, batch):
    import jax
    import jax.numpy as jnp

    def loss(weights, inputs, y):
        for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            inputs = jax.nn.relu(inputs @ w + b)
        log_p = jax.nn.log_softmax(inputs @ weights[-2] + weights[-1])
        return -(log_p * y).sum() / batch

    @jax.jit
    def epoch(state, inputs, truth, order):
        def one_step(state, rows):
            weights, m, v, t = state
            g = jax.grad(loss)(weights, inputs[rows], truth[rows])
            m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
            v = jax.tree.map(lambda v, g: VARIANCE_DECAY * v + (1 - VARIANCE_DECAY) * g * g, v, g)
            rate = step * jnp.sqrt(1 - VARIANCE_DECAY**t) / (1 - 0.9**t)
            weights = jax.tree.map(
                lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), weights, m, v
            )
            return (weights, m, v, t + 1), None

        return jax.lax.scan(one_step, state, order.reshape(-1, batch))[0]

    data = jnp.asarray(x), jax.nn.one_hot(labels, len(start[-1]))

    def train(epochs):
        weights = [jnp.asarray(each.T) for each in start]
        random = np.random.default_rng(0)
        zeros = jax.tree.map(jnp.zeros_like, weights)
        state = weights, zeros, zeros, jnp.float32(1)
        for _ in range(epochs):
            state = epoch(state, *data, random.permutation(len(x)))
        return [np.asarray(each).T for each in state[0]]

    return train


def torch_adam(x, labels, start, step, batch):
    import torch
    from torch.nn import functional

    inputs = torch.tensor(x)
    targets = torch.tensor(labels)

    def train(epochs):
        weights = [torch.tensor(each, requires_grad=True) for each in start]
        optimizer = torch.optim.Adam(weights, step, (0.9, VARIANCE_DECAY), fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(x))
            for h, y in zip(inputs[order].split(batch), targets[order].split(batch), strict=True):
                for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
                    h = functional.linear(h, w, b).relu_()
                optimizer.zero_grad()
                functional.cross_entropy(functional.linear(h, *weights[-2:]), y).backward()
                optimizer.step()
        return [each.detach().numpy() for each in weights]

    return train


def sklearn_adam(x, labels, start, step, batch):
    settings = {"learning_rate_init": step, "batch_size": batch, "beta_2": VARIANCE_DECAY}
    return started_mlp(x, labels, start, **settings)
