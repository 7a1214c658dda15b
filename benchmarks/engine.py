"""The engine beside its peers, from the same starting weights, with final losses compared."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import pairwise, product

import numba
import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks import adam_peers, descent_peers
from benchmarks.common import CORES, header, is_installed, row, seconds, side_by_side, sized, skips
from nnclass.data.outcome import Outcome
from nnclass.engine.network import Network, NetworkInputs
from nnclass.engine.records import LANES
from nnclass.engine.trainer import Settings, Trainer
from nnclass.engine.vectors import broadcast, total
from nnclass.models.loss import cross_entropy, from_logits

# Layer sizes, rows, and iterations enough that set-up is a small part of the time.
CASES = [
    ((20, 8, 3), 5000, 3000),
    ((5, 3, 1), 1000, 10000),
    ((20, 4, 1), 3317, 4000),
    ((100, 64, 10), 20000, 100),
    ((20, 8, 3), 500_000, 100),
]
TINY_CASES = [((5, 3, 3), 100, 50), ((5, 3, 1), 100, 50)]


def _problem(sizes, rows):
    """Rows, labels, and starting weights and biases for layers of these sizes."""
    random = np.random.default_rng(0)
    classes = max(2, sizes[-1])
    x = random.uniform(-0.5, 0.5, (rows, sizes[0])).astype(np.float32)
    logits = 3 * x @ random.normal(size=(sizes[0], classes))
    start = [
        (random.uniform(-1, 1, shape) * min(1, 4 / inputs**0.5)).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
        for shape in ((outputs, inputs), outputs)
    ]
    return x, (logits + random.gumbel(size=logits.shape)).argmax(axis=1), start


def _nnclass(x, labels, start, step, activation, settings):
    """As for the peers, laying out the rows is not timed."""
    network = Network((x.shape[1], *map(len, start[1::2])), activation)
    rows = NetworkInputs(x, labels=labels.astype(np.float32))
    random = np.random.default_rng(0)
    stateless = Trainer(network, rows, settings, random, threads=CORES)

    def train(epochs):
        for view, values in zip(network.arrays().values(), start, strict=True):
            view[:] = values
        trainer = stateless
        if settings.optimizer != "gd":
            trainer = Trainer(network, rows, settings, random, threads=CORES)
        for share in np.array_split(np.arange(epochs * trainer.batches), 20):
            trainer.advance(np.full(len(share), step))
        return list(network.arrays().values())

    return train


def _loss(weights, x, labels, activation):
    x = x.astype(np.float64)
    for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = activation(x @ w.T + b)
    return cross_entropy(from_logits(x @ weights[-2].T + weights[-1]), Outcome(labels))


def _on_threads(train, threads):
    torch = import_module("torch") if is_installed("torch") else None

    def limited(iterations):
        if torch:
            torch.set_num_threads(threads)
        with threadpool_limits(threads, "blas"):
            return train(iterations)

    return limited


def _fastest(variants, iterations):
    for train in variants:
        train(1)
    return min(
        variants, key=lambda train: min(seconds(partial(train, iterations)) for _ in range(2))
    )


def _race(trainers, iterations, loss):
    """Seconds per iteration, and the loss that each reaches."""
    weights = {}
    works = {
        name: lambda name=name, train=train: weights.update({name: train(iterations)})
        for name, train in trainers.items()
    }
    times = side_by_side(works, rounds=3)
    per_iteration = {name: time / iterations for name, time in times.items()}
    return per_iteration, [loss(each) for each in weights.values()]


def _lead(times):
    """The fastest peer's time over nnclass's."""
    return min(time for name, time in times.items() if name != "nnclass") / times["nnclass"]


def _without_skipped(names):
    modules = {"JAX": "jax", "PyTorch": "torch"}
    skipped = [name for name, module in modules.items() if skips(name, is_installed(module))]
    return [name for name in names if name not in skipped]


@numba.njit(nogil=True)
def _multiply_adds(count, x):
    a, b, c, scale = broadcast(x), broadcast(x + 1), broadcast(x + 2), broadcast(x)
    for _ in range(count):
        a, b, c = a * scale + scale, b * scale + scale, c * scale + scale
    return total(a + b + c)


@numba.njit(nogil=True)
def _twice_as_many(count, x):
    """Wide registers need more sums in flight, and have room for them."""
    a, b, c, scale = broadcast(x), broadcast(x + 1), broadcast(x + 2), broadcast(x)
    d, e, f = a + 3, b + 3, c + 3
    for _ in range(count // 2):
        a, b, c = a * scale + scale, b * scale + scale, c * scale + scale
        d, e, f = d * scale + scale, e * scale + scale, f * scale + scale
    return total(a + b + c + d + e + f)


def _peak_rate():
    """float32 multiply-adds a second over all cores, with nothing but registers in play."""
    count = sized(50_000_000, 100)
    with ThreadPoolExecutor(CORES) as pool:
        times = [
            seconds(lambda loop=loop: list(pool.map(loop, [count] * CORES, [0.5] * CORES)))
            for loop in [_multiply_adds, _twice_as_many] * 4
        ]
    return CORES * count * 3 * LANES / min(times)


def _descent_trainers(problem, names, trial_iterations):
    """Each of the named libraries in its fastest form, which a short trial finds."""
    numpy_descent = partial(descent_peers.numpy_descent, *problem)
    forms = list(product((2048, 16384, None), (False, True)))  # Rows in a block, and `by_exp`.
    thread_counts = {1, CORES}
    variants = {
        "NumPy": [_on_threads(numpy_descent(1, *form), n) for form in forms for n in thread_counts],
        "NumPy on threads": [_on_threads(numpy_descent(CORES, *form), 1) for form in forms],
    }
    peers = {"PyTorch": descent_peers.torch_descent, "scikit-learn": descent_peers.sklearn_descent}
    for name, peer in peers.items():
        if name in names:
            variants[name] = [_on_threads(peer(*problem), n) for n in thread_counts]
    trainers = {name: _fastest(each, trial_iterations) for name, each in variants.items()}
    trainers["nnclass"] = _nnclass(*problem, "sigmoid", Settings())
    if "JAX" in names:
        trainers["JAX"] = descent_peers.jax_descent(*problem)
    return trainers


def full_batch():
    """Plain gradient descent on sigmoid networks with one hidden layer."""
    names = _without_skipped(
        ["nnclass", "NumPy", "NumPy on threads", "JAX", "PyTorch", "scikit-learn"]
    )
    peak_rate = _peak_rate()
    print(
        f"Microseconds per iteration. Peak: {peak_rate / 1e9:.0f} billion multiply-adds a second.\n"
    )
    header("Network", "Rows", *names, "Lead", "Share of peak", "Spread of final losses")
    for sizes, rows, iterations in sized(CASES, TINY_CASES):
        x, labels, start = _problem(sizes, rows)
        trainers = _descent_trainers((x, labels, start, 0.1), names, iterations // 50)
        loss = partial(_loss, x=x, labels=labels, activation=expit)
        times, losses = _race(trainers, iterations, loss)
        inputs, hidden, outputs = sizes
        multiply_adds = rows * (2 * inputs * hidden + 3 * hidden * outputs)
        share = multiply_adds / times["nnclass"] / peak_rate
        cells = (f"{times[name] * 1e6:,.1f}" for name in names)
        row(
            sizes,
            f"{rows:,}",
            *cells,
            f"{_lead(times):.2f}x",
            f"{share:.0%}",
            f"{np.ptp(losses):.0e}",
        )


def minibatch():
    """Adam on a ReLU network with two hidden layers, at several batch sizes."""
    names = _without_skipped(["nnclass", "JAX", "PyTorch", "scikit-learn"])
    sizes = 20, 128, 128, 3
    rows = sized(20480, 64)
    print(f"Milliseconds per epoch of a {sizes} ReLU network on {rows:,} rows.\n")
    header("Batch", *names, "Lead", "Final losses")
    peers = {"PyTorch": adam_peers.torch_adam, "scikit-learn": adam_peers.sklearn_adam}
    for batch in sized([32, 64, 128, 256, 512, 1024], [32]):
        x, labels, start = _problem(sizes, rows)
        problem = x, labels, start, 0.001
        trainers = {"nnclass": _nnclass(*problem, "relu", Settings("adam", batch))}
        if "JAX" in names:
            trainers["JAX"] = adam_peers.jax_adam(*problem, batch)
        for name, peer in peers.items():
            if name in names:
                variants = [_on_threads(peer(*problem, batch), n) for n in {1, CORES}]
                trainers[name] = _fastest(variants, 1)
        loss = partial(_loss, x=x, labels=labels, activation=lambda z: z.clip(0))
        times, losses = _race(trainers, 20, loss)
        cells = (f"{times[name] * 1e3:.1f}" for name in names)
        row(batch, *cells, f"{_lead(times):.2f}x", f"{min(losses):.3f} to {max(losses):.3f}")
