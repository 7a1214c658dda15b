"""What `auto` adds to its members: selection, many levels, a tuned ridge, and no leak."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

import nnclass
from nnclass.data.encoders.date import _parts_of
from tests.helpers import LOGISTIC, contents, patients, shares

AUTO = {"kind": "auto"}
SIDES = {"column": "side"}


def halves(table):
    return table.assign(side=np.resize(["train", "test"], len(table)))


def noise(rows, columns):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(rows, columns)).round(3)).add_prefix(
        "n"
    )


def test_members_are_reported_and_trees_can_be_left_out(project, monkeypatch):
    members = project.fit(model=AUTO, explain=True).table("members").set_index("part")
    assert {"trees", "wide", "logistic"} <= set(members.index)
    assert members["out_of_fold_loss"].between(0.3, 0.69).all() and members["weight"].sum() > 0.7
    assert nnclass.load("results/run").table("importance")["column"][0] in ("age", "dose")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert len(nnclass.predict("results/run", "run.csv")) == 240
    without = project.fit(patients().join(noise(240, 60)), model=AUTO | {"trees": False})
    assert not without.table("members")["model"].str.contains("trees").any()


@pytest.mark.parametrize("trees", [True, False])
def test_columns_of_noise_cost_little(project, trees):
    table, model = halves(patients(2400)), AUTO | {"trees": trees}
    plain = project.fit(table, model=model, split=SIDES).test.losses.mean()
    noisy = project.fit(table.join(noise(2400, 200)), model=model, split=SIDES)
    assert noisy.test.losses.mean() < 1.05 * plain


def test_nothing_is_learned_from_shuffled_labels_or_near_unique_levels(project):
    random = np.random.default_rng(0)
    table = noise(3000, 60).assign(
        outcome=random.integers(2, size=3000),
        code=[f"c{x}" for x in random.integers(700, size=3000)],
    )
    test = project.fit(halves(table), model=AUTO, split=SIDES).metrics["test"]
    assert test["cross_entropy"] < 1.01 * test["baseline_cross_entropy"]


def test_thousands_of_rare_levels_are_used_and_never_named(project):
    random = np.random.default_rng(0)
    shops = np.arange(16_000) // 16 + 1000 * (np.arange(16_000) % 16 == 0)
    outcome = 2 * random.normal(size=2000)[shops] + random.logistic(size=len(shops)) > 0
    table = halves(
        pd.DataFrame(
            {
                "shop": [f"Zx{each}q" for each in shops],
                "x": random.normal(size=len(shops)),
                "outcome": outcome,
            }
        )
    )
    result = project.fit(table, model=AUTO, split=SIDES, plots=True)
    assert result.test.losses.mean() < 0.56
    assert not [
        name
        for name, content in contents(result.folder).items()
        if b"Zx1" in content and not name.endswith((".png", ".npz", ".html"))
    ]
    lone, unseen = shares(
        nnclass.predict(result, pd.DataFrame({"shop": ["Zx1003q", "Zx9999q"], "x": 0}))
    )
    np.testing.assert_allclose(lone, unseen)  # One row's level leaves no trace.
    np.testing.assert_allclose(
        shares(nnclass.predict(result, table[1::2])), result.test.probabilities, atol=1e-6
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("rows", "columns"), [(150, 20), (100, 400)])
def test_it_is_as_good_as_a_tuned_ridge_on_small_and_wide_tables(rows, columns):
    x = noise(rows + 3000, columns)
    y = x.sum(axis=1) * 4 / columns**0.5 + np.random.default_rng(0).logistic(size=len(x)) > 0
    scaled = StandardScaler().fit(x[:rows]).transform(x)
    tuned = LogisticRegressionCV(Cs=20, scoring="neg_log_loss").fit(scaled[:rows], y[:rows])
    own = nnclass.NNClassifier().fit(x[:rows], y[:rows]).predict_proba(x[rows:])
    assert log_loss(y[rows:], own) < 1.05 * log_loss(y[rows:], tuned.predict_proba(scaled[rows:]))


def test_copies_share_out_a_long_table_and_keep_every_class(project, monkeypatch):
    monkeypatch.setattr("nnclass.models.bagging._ROWS_FOR_WHOLE_COPIES", 300)
    sizes = []
    for rows in 400, 500, 1000, 4000:
        table = patients(rows).assign(outcome=lambda t: t["outcome"].mask(t.index < 4, "rare"))
        sizes.append(
            project.fit(table, model={"kind": "trees"}).metrics["model"]["parts"][0]["rows"]
        )
    assert sizes == sorted(sizes) and sizes[-1] < 1200


DAYS = pd.date_range("2021-01-04 06:00", periods=900, freq="31h")
DATED = pd.DataFrame(
    {
        "seen": DAYS,
        "outcome": 3 * (DAYS.day_of_week >= 5) + np.random.default_rng(0).logistic(size=900) > 1.5,
    }
)


def test_calendar_parts_agree_with_pandas():
    parts = _parts_of(DAYS.to_numpy().astype("datetime64[s]"))
    for name, expected in {
        "month": DAYS.month - 1,
        "day": DAYS.day,
        "weekday": DAYS.day_of_week,
        "hour": DAYS.hour,
    }.items():
        assert list(parts[name]) == list(expected)
    np.testing.assert_allclose(parts["year"], DAYS.year + DAYS.day_of_year / 365.25, atol=0.006)


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y, %H:%M"]
)
def test_dates_mean_the_same_however_they_are_written(project, layout):
    DATED.to_parquet("typed.parquet")
    typed = project.fit("typed.parquet", "typed", {"dates": ["seen"]})
    written = project.fit(DATED.assign(seen=DAYS.strftime(layout)), dataset={"dates": ["seen"]})
    assert written.read("coefficients.csv") == typed.read("coefficients.csv")
    assert typed.table("coefficients").set_index("term")["estimate"]["seen:weekday=Sat"] > 2
    assert nnclass.predict(typed, "run.csv").equals(nnclass.predict(written, "typed.parquet"))


@pytest.mark.parametrize("model", [LOGISTIC, {"kind": "network"}, {"kind": "trees"}, AUTO])
def test_every_model_takes_dates_with_blanks(project, model):
    table = DATED.assign(seen=DATED["seen"].mask(DATED.index < 20))
    result = project.fit(table, dataset={"dates": "seen"}, model=model, explain=True, plots=True)
    assert result.test.losses.mean() < 0.56


def test_ambiguous_and_impossible_dates_are_refused(project):
    table = patients().assign(seen=np.resize(["01/02/2024", "03/04/2024", "05/06/2023"], 240))
    assert '{seen: "%d/%m/%Y"}' in project.refusal(table, dataset={"dates": ["seen"]})
    assert "seen:month=Feb" in list(
        project.fit(table, "a", {"dates": {"seen": "%d/%m/%Y"}}).table("coefficients")["term"]
    )
    table["seen"] = ["2024-02-30", *DAYS[:239].strftime("%Y-%m-%d")]
    assert "data row 1: '2024-02-30' is not a date" in project.refusal(
        table, dataset={"dates": ["seen"]}
    )


def test_init_suggests_dates_and_tells_the_time_of_a_row_from_a_birthday(project):
    patients().assign(
        seen=DAYS[:240], born=np.random.default_rng(0).permutation(DAYS[:240])
    ).to_csv("t.csv", index=False)
    said = project.run("init", "t.csv", "--target", "outcome").stderr
    assert "'seen' seems to say when each row arose" in said and "'born' holds dates" in said
