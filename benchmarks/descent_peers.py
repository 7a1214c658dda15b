"""Full-batch gradient descent on a (p, h, K) sigmoid network, as fast as each library allows.

Each takes float32 rows, labels, starting weights and a step size, and returns a function that
trains for some iterations from that start and returns the weights.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np


def one_hot(labels, outputs):
    """Indicators of shape (outputs, rows). A single output stands for the second class."""
    classes = np.array([1]) if outputs == 1 else np.arange(outputs)
    return (labels == classes[:, None]).astype(np.float32)


def numpy_descent(x, labels, start, step, threads=1, block=None, by_exp=False):
    """Features first and in place; optionally in blocks that stay in cache, on threads.

    NumPy's tanh is the faster route to a sigmoid on some processors, and its exp on others.
    """
    rows = len(x)
    hidden = len(start[1])
    outputs = len(start[3])
    block = min(block or rows, -(-rows // threads))
    with_ones = np.vstack([x.T, np.ones(rows, np.float32)])
    truth = one_hot(labels, outputs)
    blocks = [
        (with_ones[:, at : at + block].copy(), truth[:, at : at + block].copy())
        for at in range(0, rows, block)
    ]
    pool = ThreadPoolExecutor(threads)
    buffers = {}

    def gradient(thread, first, second, biases):
        sums = [0, 0, 0]
        for inputs, y in blocks[thread::threads]:
            key = thread, y.shape[1]
            if key not in buffers:
                buffers[key] = [
                    np.empty((n, key[1]), np.float32) for n in (hidden, hidden, outputs)
                ]
            t, back, z = buffers[key]
            if by_exp:
                np.exp(np.matmul(-2 * first, inputs, out=t), out=t)
                np.subtract(np.divide(2, np.add(t, 1, out=t), out=t), 1, out=t)
            else:
                np.tanh(np.matmul(first, inputs, out=t), out=t)
            np.matmul(second, t, out=z)
            z += biases
            if outputs == 1:
                np.tanh(np.multiply(z, 0.5, out=z), out=z)
                z *= 0.5
                z += 0.5
            else:
                z -= z.max(axis=0)
                np.exp(z, out=z)
                z /= z.sum(axis=0)
            z -= y
            (np.multiply if outputs == 1 else np.matmul)(second.T, z, out=back)
            outer = z @ t.T
            np.subtract(1, np.square(t, out=t), out=t)
            back *= t
            sums = [sums[0] + back @ inputs.T, sums[1] + outer, sums[2] + z.sum(axis=1)]
        return sums

    def train(iterations):
        first = np.column_stack(start[:2])
        second = start[2].copy()
        biases = start[3].copy()
        rate = step / rows / 2
        for _ in range(iterations):
            # sigmoid(a) = (1 + tanh(a / 2)) / 2, with the halves folded into the weights.
            folded = first / 2, second / 2, (biases + second.sum(axis=1) / 2)[:, None]
            others = [pool.submit(gradient, thread, *folded) for thread in range(1, threads)]
            for inner, outer, total in [gradient(0, *folded), *(each.result() for each in others)]:
                first -= rate * inner
                second -= rate * (outer + total[:, None])
                biases -= 2 * rate * total
        return first[:, :-1], first[:, -1], second, biases

    return train


def jax_descent(x, labels, start, step):
    import jax
    import jax.numpy as jnp

    outputs = len(start[3])
    data = jnp.asarray(x.T.copy()), jnp.asarray(one_hot(labels, outputs))

    @partial(jax.jit, static_argnums=3)
    def descend(weights, inputs, truth, iterations):
        def one_step(weights, _):
            w1, b1, w2, b2 = weights
            h = 0.5 + 0.5 * jnp.tanh(0.5 * (w1 @ inputs + b1[:, None]))
            z = w2 @ h + b2[:, None]
            delta = (jax.nn.sigmoid(z) if outputs == 1 else jax.nn.softmax(z, axis=0)) - truth
            back = (w2.T @ delta) * h * (1 - h)
            slopes = back @ inputs.T, back.sum(axis=1), delta @ h.T, delta.sum(axis=1)
            return [w - step / len(x) * g for w, g in zip(weights, slopes, strict=True)], None

        return jax.lax.scan(one_step, weights, length=iterations)[0]

    return lambda iterations: [np.asarray(w) for w in descend(list(start), *data, iterations)]


def torch_descent(x, labels, start, step):
    """Features first with gradients written out, which is faster here than autograd."""
    import torch

    inputs = torch.tensor(x.T.copy())
    truth = torch.tensor(one_hot(labels, len(start[3])))
    rate = -step / len(x)

    @torch.inference_mode()
    def train(iterations):
        w1, b1, w2, b2 = weights = [torch.tensor(each) for each in start]
        for _ in range(iterations):
            h = torch.addmm(b1[:, None], w1, inputs).sigmoid_()
            z = torch.addmm(b2[:, None], w2, h)
            delta = (z.sigmoid_() if len(z) == 1 else z.softmax(0)).sub_(truth)
            back = torch.ops.aten.sigmoid_backward(w2.T @ delta, h)
            for w, b, slope, source in (w2, b2, delta, h), (w1, b1, back, inputs):
                w.addmm_(slope, source.T, alpha=rate)
                b.add_(slope.sum(1), alpha=rate)
        return [each.numpy() for each in weights]

    return train


def started_mlp(x, labels, start, **settings):
    """scikit-learn's network, set to train on from these weights at each call."""
    from sklearn.neural_network import MLPClassifier

    def train(epochs):
        model = MLPClassifier([len(b) for b in start[1:-1:2]], alpha=0, warm_start=True, **settings)
        with warnings.catch_warnings(action="ignore"):
            firsts = np.unique(labels, return_index=True)[1]
            model.set_params(max_iter=1).fit(x[firsts], labels[firsts])
            model.coefs_ = [w.T.copy() for w in start[::2]]
            model.intercepts_ = [b.copy() for b in start[1::2]]
            model.set_params(max_iter=epochs, n_iter_no_change=epochs).fit(x, labels)
        pairs = zip(model.coefs_, model.intercepts_, strict=True)
        return [each for w, b in pairs for each in (w.T, b)]

    return train


def sklearn_descent(x, labels, start, step):
    plain = {"solver": "sgd", "momentum": 0, "shuffle": False, "batch_size": len(x)}
    return started_mlp(x, labels, start, activation="logistic", learning_rate_init=step, **plain)
