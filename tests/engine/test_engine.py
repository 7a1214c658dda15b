from dataclasses import replace
from itertools import repeat

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nnclass.engine.network import Evaluator, Network, NetworkInputs, TableShape
from nnclass.engine.records import ACTIVATIONS, MASK_STARTS
from nnclass.engine.trainer import Settings, TablePlan, Trainer
from tests.engine import oracle

# Two curves of 5 and 3 knots, a text column of 4 levels, and 6 exact values.
TABLE = TableShape(rows=18, curves=2, slots=4)
SHARES = np.array([1, 0.8, 0.6, 0.3, 0.1, 1, 0.5, 0.2], np.float32)
RATES = np.linspace(0.5, 1.5, 8, dtype=np.float32)
PLAN = TablePlan((5, 3), SHARES, RATES, ((4, 0.5), (6, 2.0)), first_value_slot=3)


def problem(sizes, activation, count=83, table=False):
    random = np.random.default_rng(0)
    network = Network(sizes, activation, TABLE if table else None)
    for view in network.arrays().values():
        view[:] = random.uniform(-1, 1, view.shape) * min(1, 3 / view.shape[-1] ** 0.5)
    numbers = random.uniform(-0.5, 0.5, (count, sizes[0])).astype(np.float32)
    labels = random.integers(max(2, sizes[-1]), size=count).astype(np.float32)
    cells = random.integers([0, 5, 8, 11], [4, 7, 12, 18], (count, 4)).astype(np.int32)
    cells[cells[:, 3] == 11, 3] = -1
    lookups = (cells, random.random((count, 2), np.float32)) if table else (None, None)
    rows = NetworkInputs(numbers, *lookups, labels)
    weights = {name: view.astype(float) for name, view in network.arrays().items()}
    return (
        network,
        rows,
        weights,
        (numbers, labels, oracle.lookup_matrix(rows, 18) if table else None),
    )


def engine_gradient(network, rows, **settings):
    plan = PLAN if network.table_shape.rows else None
    with Trainer(
        network, rows, Settings("lbfgs", **settings), np.random.default_rng(0), plan
    ) as trainer:
        loss, gradient = trainer.loss_and_gradient()
    return loss, network.arrays(gradient), trainer


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("hidden", [(), (5,), (4, 3), (3, 4, 2)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_matches_finite_differences(activation, hidden, outputs, table):
    network, rows, weights, batch = problem((3, *hidden, outputs), activation, table=table)
    _, gradient, _ = engine_gradient(network, rows)
    for name, values in weights.items():
        for place in np.ndindex(values.shape):
            ends = []
            for nudge in 1e-7, -2e-7:
                values[place] += nudge
                ends.append(oracle.loss_and_gradient(weights, activation, *batch)[0])
            values[place] += 1e-7
            assert gradient[name][place] == pytest.approx((ends[0] - ends[1]) / 2e-7, abs=1e-6)


@example([100, 64, 10], 700, "tanh", False)
@example([31, 65, 24, 3], 33, "silu", True)
@given(
    st.lists(st.integers(1, 70), min_size=2, max_size=4),
    st.integers(1, 1500),
    st.sampled_from(["tanh", "silu"]),
    st.booleans(),
)
def test_any_shape_matches_the_oracle(sizes, count, activation, table):
    network, rows, weights, batch = problem(tuple(sizes), activation, count, table)
    loss, gradient, _ = engine_gradient(network, rows)
    expected_loss, expected = oracle.loss_and_gradient(weights, activation, *batch)
    assert loss == pytest.approx(expected_loss, rel=1e-5, abs=1e-6)
    for name in expected:
        np.testing.assert_allclose(gradient[name], expected[name], atol=3e-5)


@pytest.mark.parametrize("sizes", [(20, 8, 3), (5, 3, 1)])
def test_a_thousand_iterations_follow_float64(sizes):
    network, rows, weights, batch = problem(sizes, "centred_sigmoid", 2000)
    steps = np.full(1000, 0.1)
    with Trainer(network, rows, Settings(), np.random.default_rng(0), threads=2) as trainer:
        losses = trainer.advance(steps)
    expected, _, _ = oracle.train(weights, "centred_sigmoid", repeat(batch), steps, Settings())
    np.testing.assert_allclose(losses, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("batch_size", [None, 24])
@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adam"])
def test_optimisers_penalties_averaging_and_curve_updates_follow_the_oracle(optimizer, batch_size):
    network, rows, weights, whole = problem((3, 6, 3), "silu", 96, table=True)
    settings = Settings(
        optimizer, batch_size, l2=0.01, weight_decay=0.1, momentum=0.8, averaging=0.9
    )
    steps, orders = np.linspace(0.03, 0.01, 40), []

    class Recorder(np.random.Generator):
        def shuffle(self, order):
            super().shuffle(order)
            orders.extend(np.split(order.copy(), 4))

    with Trainer(network, rows, settings, Recorder(np.random.PCG64(0)), PLAN) as trainer:
        losses = trainer.advance(steps)
    batches = [[part[order] for part in whole] for order in orders] or repeat(whole)
    to_table = np.eye(18)
    for knots in slice(0, 5), slice(5, 8):
        to_table[knots, knots] = np.tri(knots.stop - knots.start) - SHARES[knots]
    rises = to_table, np.concatenate([RATES, [0.5] * 4, [2.0] * 6])
    expected, final, average = oracle.train(weights, "silu", batches, steps, settings, rises)
    np.testing.assert_allclose(losses, expected, atol=2e-5)
    for name in final:
        np.testing.assert_allclose(network.arrays()[name], final[name], atol=1e-4)
        np.testing.assert_allclose(network.arrays(trainer.average)[name], average[name], atol=1e-4)


def window(pool, key, length):
    mixed = key * 0x9E3779B97F4A7C15 % 2**64
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return pool[(mixed >> 40) % MASK_STARTS :][:length]


def test_dropout_of_units_and_of_exact_values_follows_the_oracle():
    network, rows, weights, (x, labels, lookups) = problem((3, 5, 4, 3), "tanh", 32, table=True)
    loss, gradient, trainer = engine_gradient(network, rows, dropout=0.3, value_dropout=0.5)
    units, values = trainer._masks.values()
    assert (units == 0).mean() == pytest.approx(0.3, abs=0.02)
    assert units.mean() == pytest.approx(1)
    seed = int(trainer._rows_record.array["seed"][0])
    masks = [
        window(units, seed + (layer << 32), 32 * width).reshape(-1, 32).T
        for layer, width in enumerate((5, 4))
    ]
    lookups[:, 12:] *= np.array([window(values, seed + (63 << 32) + at, 4)[3:] for at in range(32)])
    expected_loss, expected = oracle.loss_and_gradient(weights, "tanh", x, labels, lookups, masks)
    assert loss == pytest.approx(expected_loss, abs=1e-6)
    for name in expected:
        np.testing.assert_allclose(gradient[name], expected[name], atol=1e-6)


@pytest.mark.parametrize("settings", [Settings(), Settings("adam", 1024, dropout=0.2)])
def test_thread_count_changes_no_bit(settings):
    finals = []
    for threads in 1, 2, 3:
        network, rows, _, _ = problem((20, 16, 3), "tanh", 6000)
        with Trainer(network, rows, settings, np.random.default_rng(0), threads=threads) as trainer:
            assert trainer._plan.array["chunks"] > 1
            for _ in range(8):
                trainer.advance(np.full(25, 0.01))
        finals.append(network.parameters.tobytes())
    assert len(set(finals)) == 1


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_nan_reaches_the_loss(activation, outputs):
    network, rows, _, _ = problem((3, 4, outputs), activation)
    network.arrays()["weights0"][0, 0] = np.nan
    assert np.isnan(engine_gradient(network, rows)[0])


def test_the_loss_is_not_clipped():
    network, rows, weights, batch = problem((3, 3), "tanh")
    network.parameters *= 1000
    expected, _ = oracle.loss_and_gradient(
        {k: 1000 * v for k, v in weights.items()}, "tanh", *batch
    )
    assert expected > 100
    assert engine_gradient(network, rows)[0] == pytest.approx(expected, rel=1e-5)


def with_last(array, value, *column):
    array = array.copy()
    array[(-1, *column)] = value
    return array


@pytest.mark.parametrize("use", [Network.logits, Evaluator, engine_gradient])
@pytest.mark.parametrize(
    ("name", "spoil", "fault"),
    [
        ("numbers", lambda array: array.astype(float), "hold float32, not float64"),
        ("numbers", lambda array: array.astype(">f4"), "hold float32"),
        ("numbers", np.asfortranarray, "C order"),
        ("numbers", lambda array: array[::-1], "C order"),
        ("numbers", lambda array: array[:, :2].copy(), "shape"),
        ("numbers", lambda array: array[..., None], "shape"),
        ("cells", lambda array: array.astype(np.int64), "hold int32"),
        ("cells", lambda array: None, "be an array"),
        ("cells", lambda array: with_last(array, 18, 3), "within the lookup table"),
        ("cells", lambda array: with_last(array, -2, 3), "within the lookup table"),
        ("cells", lambda array: with_last(array, 17, 1), "within the lookup table"),
        ("cells", lambda array: with_last(array, -1, 0), "within the lookup table"),
        ("fractions", lambda array: array[1:], "shape"),
        ("labels", lambda array: array[1:], "shape"),
        ("labels", lambda array: array.astype(int), "hold float32"),
        ("labels", lambda array: with_last(array, 3), "from 0 to 2"),
        ("labels", lambda array: with_last(array, -1), "from 0 to 2"),
        ("labels", lambda array: with_last(array, 0.5), "whole numbers"),
        ("labels", lambda array: with_last(array, np.nan), "whole numbers"),
    ],
)
def test_rows_that_compiled_code_would_misread_are_refused(use, name, spoil, fault):
    network, rows, _, _ = problem((3, 4, 3), "tanh", table=True)
    with pytest.raises(ValueError, match=f"{name} must .*{fault}"):
        use(network, replace(rows, **{name: spoil(getattr(rows, name))}))


def test_other_parameters_and_room_for_logits_are_checked():
    network, rows, _, _ = problem((3, 4, 3), "tanh")
    evaluator, parameters = Evaluator(network, rows), network.parameters
    for wrong in parameters.astype(float), parameters[:-1]:
        with pytest.raises(ValueError, match="parameters must"):
            evaluator.loss(wrong)
    read_only = np.zeros((83, 3), np.float32)
    read_only.flags.writeable = False
    for wrong in np.zeros((82, 3), np.float32), read_only:
        with pytest.raises(ValueError, match="logits must"):
            evaluator.run(parameters, wrong)


def test_a_loss_and_training_need_labels():
    network, rows, _, _ = problem((3, 4, 3), "tanh")
    with pytest.raises(ValueError, match="needs labels"):
        Evaluator(network, NetworkInputs(rows.numbers)).loss(network.parameters)
    with pytest.raises(ValueError, match="needs labels"):
        engine_gradient(network, NetworkInputs(rows.numbers))


@pytest.mark.parametrize(
    "change",
    [
        {"groups": ((4, 0.5), (7, 2.0))},
        {"groups": ((11, 0.5), (-1, 2.0))},
        {"knots": (8,)},
        {"first_value_slot": -1},
        {"knot_shares": SHARES[1:]},
        {"knot_rates": RATES.astype(float)},
    ],
)
def test_a_plan_that_does_not_fit_the_table_is_refused(change):
    network, rows, _, _ = problem((3, 4, 3), "tanh", table=True)
    with pytest.raises(ValueError, match=r"does not fit|knot_\w+ must"):
        Trainer(network, rows, Settings(), np.random.default_rng(0), replace(PLAN, **change))


@pytest.mark.parametrize(
    ("sizes", "table"), [((3, 0, 2), ()), ((3,), ()), ((3, 2), (0, 0, 1)), ((3, 2), (9, 2, 1))]
)
def test_an_impossible_network_is_refused(sizes, table):
    with pytest.raises(ValueError, match=r"no (network|lookup table) has"):
        Network(sizes, "tanh", TableShape(*table))
