import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnclass
from nnclass.data.fields import RowFields
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.discrimination import net_benefit
from nnclass.evaluation.predictions import Predictions
from nnclass.report.ternary import ternary_figure
from tests.helpers import NETWORK, patients, shares


@pytest.mark.parametrize(
    ("classes", "decision", "assign"),
    [
        ("ab", {"threshold": 0.2}, lambda p: p[:, 1] > 0.2),
        ("abc", {"weights": {"b": 8}}, lambda p: (p * [1, 8, 1]).argmax(axis=1)),
        (
            "abc",
            {"costs": {"c": {"a": 9}}},
            lambda p: (p @ [[0, 1, 1], [1, 0, 1], [9, 1, 0]]).argmin(axis=1),
        ),
    ],
)
def test_a_rule_changes_assignments_alone_with_no_refit(
    project, monkeypatch, classes, decision, assign
):
    table = patients(classes=classes)
    before = project.fit(table, model=NETWORK).table("predictions")
    on_request = nnclass.predict("results/run", table, decision=decision)
    monkeypatch.setattr("nnclass.run.train.fit_model", None)
    result = project.fit(table, model=NETWORK, decision=decision)
    after = result.table("predictions")
    np.testing.assert_array_equal(shares(after), shares(before))
    assert not after["predicted"].equals(before["predicted"])
    stored = pd.read_csv(io.StringIO(project.run("predict", result.folder, "run.csv").stdout))
    for frame in after, stored, on_request:
        assert list(frame["predicted"]) == [classes[int(label)] for label in assign(shares(frame))]
    scores = result.metrics["test"]
    assert scores["expected_cost"] == pytest.approx(
        (result.rule.costs * scores["confusion"]).sum() / 60
    )


@given(st.lists(st.integers(0, 9), min_size=9, max_size=9))
def test_the_ternary_plots_regions_are_the_rules(costs):
    rule = Rule("", np.reshape(costs, (3, 3)).astype(float))
    points = np.random.default_rng(0).dirichlet([1, 1, 1], 300)
    predictions = Predictions(
        list("abc"), np.log(points), RowFields.of(labels=np.zeros(300, int), ids=pa.nulls(300))
    )
    figure = ternary_figure([("", predictions, rule)])
    figure.draw_without_rendering()
    (axes,) = figure.axes
    dots = next(line for line in axes.lines if line.get_marker() == "o")
    pixels = dots.get_transform().transform(dots.get_xydata())
    # The first class is on the left, the second on the right and the third on top.
    assert [
        points[at].argmax()
        for at in (pixels[:, 0].argmin(), pixels[:, 0].argmax(), pixels[:, 1].argmax())
    ] == [0, 1, 2]
    drawn = np.full(300, -1)
    for patch in axes.patches:
        inside = patch.get_path().contains_points(pixels, patch.get_transform())
        assert (drawn[inside] == -1).all()
        drawn[inside] = patch.get_gid()
    np.testing.assert_array_equal(drawn, rule.assign(points))


def test_net_benefit():
    probabilities = np.array([0.9, 0.6, 0.4, 0.3, 0.1])
    positive = np.array([1, 0, 1, 0, 0], bool)
    assert net_benefit(probabilities, positive, np.array([0.2, 0.5])) == pytest.approx(
        [(2 - 2 / 4) / 5, 0]
    )


def test_subgroups(project):
    table = patients()
    result = project.fit(table, subgroup="site", plots=True)
    sites = table["site"].to_numpy()[result.test.ids.cast(pa.int64()).to_numpy() - 1]
    assert list(result.metrics["test"]["subgroups"]) == ["Genève", "Leeds", "Oslo"]
    for site, scores in result.metrics["test"]["subgroups"].items():
        assert scores["cross_entropy"] == pytest.approx(result.test.losses[sites == site].mean())


@pytest.mark.parametrize("split", [{}, {"folds": 3}])
def test_explanations_find_the_columns_that_matter(project, split):
    table = patients(800).assign(noise=np.random.default_rng(1).normal(size=800))
    result = project.fit(
        table, explain=True, dataset={"transform": {"dose": "log"}}, split=split, plots=True
    )
    importance = result.table("importance").set_index("column")
    effects = result.table("effects")
    assert importance.index[0] == "age"
    assert abs(importance["increase"]["noise"]) < 0.01 < importance["low"]["dose"]
    dose = effects.query("column == 'dose'")
    assert dose["p_yes"].is_monotonic_increasing
    assert set(dose["value"]) <= set(table["dose"])
    assert effects.query("column == 'site'").set_index("level")["p_yes"].idxmax() == "Oslo"
    assert all(
        result.has(f"figures/{name}.png") for name in ("importance", "effects", "odds_ratios")
    )
