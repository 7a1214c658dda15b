from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnclass
from nnclass.data.fields import RowFields
from nnclass.data.outcome import Outcome
from nnclass.data.splitters import GroupSplitter, RowSplitter
from tests.helpers import NETWORK, patients, shares

TABLE = patients()
GROUPED = TABLE.assign(patient=[f"p{row // 4}" for row in range(240)])
SIZES = st.lists(st.integers(2, 40), min_size=2, max_size=5)


def rows_of(labels, groups=None):
    groups = None if groups is None else pa.array(groups).dictionary_encode()
    return RowFields(Outcome(labels), pa.nulls(len(labels)), groups)


def held_out(result):
    return result.table("predictions").query("set == 'test'")


@given(SIZES, st.integers(2, 6), st.integers(0, 99))
def test_folds_hold_out_each_row_once_and_keep_every_class(sizes, folds, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    partitions = RowSplitter().folds(rows_of(labels), folds, np.random.default_rng(seed))
    assert sorted(np.concatenate([held for _, held in partitions])) == list(range(len(labels)))
    counts = np.array([np.bincount(labels[kept], minlength=len(sizes)) for kept, _ in partitions])
    assert counts.min() > 0
    assert np.ptp(counts, axis=0).max() <= 1


@given(SIZES, st.floats(0.1, 0.5), st.integers(0, 99))
def test_a_holdout_has_its_size_and_is_stratified(sizes, share, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    count = max(1, int(share * len(labels)))
    kept, held = RowSplitter().hold_out(rows_of(labels), count, np.random.default_rng(seed))
    assert (len(held), len(set(kept) | set(held))) == (count, len(labels))
    assert (
        np.abs(
            np.bincount(labels[held], minlength=len(sizes))
            - np.multiply(sizes, count / len(labels))
        ).max()
        < 1
    )


@given(st.integers(8, 60), st.integers(0, 99))
def test_groups_never_straddle(count, seed):
    random = np.random.default_rng(seed)
    labels, groups = random.integers(3, size=200), random.integers(count, size=200)
    splitter, rows = GroupSplitter(), rows_of(labels, groups)
    for kept, held in splitter.hold_out(rows, 50, random), *splitter.folds(rows, 4, random):
        assert not set(groups[kept]) & set(groups[held])
        assert 20 <= len(held) <= 90


def test_the_split_has_its_own_seed(project):
    ids = [
        list(held_out(project.fit(seed=seed, split=split))["id"])
        for seed, split in ((1, {}), (2, {}), (1, {"seed": 5}))
    ]
    assert ids[0] == ids[1] != ids[2]
    assert len(ids[0]) == 60


def test_train_size_and_train_ids(project):
    assert project.fit(split={"train_size": 101}).metrics["train"]["rows"] == 101
    codes = [f"{row:05}" for row in range(240)]
    Path("ids.txt").write_text("\r\n".join(codes[:200]))
    options = {"dataset": {"id": "code"}, "split": {"train_ids": "ids.txt"}}
    assert list(held_out(project.fit(TABLE.assign(code=codes), **options))["id"]) == codes[200:]
    assert "'00000'" in project.refusal(TABLE.assign(code=codes)[1:], "short", **options)


def test_test_path_equals_a_split_column(project):
    TABLE[180:].iloc[:, ::-1].to_csv("later.csv", index=False)
    apart = project.fit(TABLE[:180], "apart", split={"test_path": "later.csv"})
    together = project.fit(
        TABLE.assign(side=["Train"] * 180 + ["test"] * 60), split={"column": "side"}
    )
    np.testing.assert_array_equal(apart.test.probabilities, together.test.probabilities)


def test_bad_split_columns(project):
    sides = ["train"] * 180 + ["test"] * 60
    options = {"split": {"column": "side"}}
    assert "data row 240: 'valid'" in project.refusal(
        TABLE.assign(side=[*sides[:-1], "valid"]), **options
    )
    unseen = TABLE.assign(side=sides, outcome=[*TABLE["outcome"][:-2], "maybe", "maybe"])
    assert "'maybe', and no training row" in project.refusal(unseen, **options)
    straddling = GROUPED.assign(side=[*sides[1:], "test"])
    assert "'p44' has both" in project.refusal(
        straddling, split={"column": "side", "group": "patient"}
    )


def test_test_rows_of_one_class_give_nulls_with_reasons(project):
    sides = np.where((TABLE["outcome"] == "no") & (TABLE.index < 60), "test", "train")
    scores = project.fit(TABLE.assign(side=sides), split={"column": "side"}, plots=True).metrics[
        "test"
    ]
    assert "one class, 'no'" in project.last.stderr
    assert scores["per_class"]["yes"]["auc"] is None
    assert scores["per_class"]["yes"]["undefined"]["auc"] == "no row is in this class"


def test_each_fold_is_what_a_fit_without_its_rows_gives(project):
    table = GROUPED.assign(dose=GROUPED["dose"].mask(GROUPED.index % 9 == 0))
    result = project.fit(table, "folds", split={"folds": 3, "repeats": 2, "group": "patient"})
    rows = held_out(result)
    assert len(rows) == result.metrics["test"]["rows"] == 480
    assert rows.groupby(["repeat", "group"])["fold"].nunique().max() == 1
    own = rows.query("repeat == 2 and fold == 3")
    sides = np.where(table["patient"].isin(own["group"]), "test", "train")
    alone = project.fit(table.assign(side=sides), split={"column": "side", "group": "patient"})
    np.testing.assert_allclose(shares(own), alone.test.probabilities)
    assert result.metrics["folds"][-1]["cross_entropy"] == pytest.approx(alone.test.losses.mean())
    np.testing.assert_allclose(shares(nnclass.predict(result, table)), result.train.probabilities)


def test_a_sweep_refits_its_winner(project):
    sweep = {
        "model.l2": [3, 0.001],
        "model.hidden": [[2], [3]],
        "model.step_size": [0.3, 1e7],
        "folds": 3,
    }
    result = project.fit(model=NETWORK, sweep=sweep, plots=True, name="swept")
    table = result.table("sweep")
    assert list(table["rank"]) == list(range(1, 9))
    assert table["cross_entropy"][:4].is_monotonic_increasing
    assert table["error"][4:].str.contains("diverged").all()
    assert result.has("figures/sweep.png")
    best = {"l2": 0.001, "step_size": 0.3, "hidden": [int(table["model.hidden"][0][1])]}
    assert project.fit(model=NETWORK | best).read("predictions.csv") == result.read(
        "predictions.csv"
    )


def test_a_sweep_can_be_sampled(project):
    grid = {"model.l2": list(np.linspace(0, 1, 50).tolist()), "scaling": ["robust", "minmax"]}
    assert project.fit(sweep=grid | {"sample": 4}).table("sweep")["point"].nunique() == 4


def test_a_sweep_gains_nothing_from_shuffled_labels(project):
    gaps, sweep = [], {"model.hidden": [[1], [4], [12]], "model.l2": [0, 0.003, 0.1], "folds": 3}
    for seed in range(6):
        table = patients(120, seed=seed).assign(outcome=patients(120, seed=99 - seed)["outcome"])
        metrics = project.fit(table, model=NETWORK, sweep=sweep, split={"folds": 4}).metrics
        assert len(metrics["sweep"]["fold_winners"]) == 4
        gaps.append(metrics["test"]["cross_entropy"] - metrics["test"]["baseline_cross_entropy"])
    assert np.mean(gaps) > -0.003


def test_the_stored_config_of_a_sweep_leaves_each_point_its_own_defaults(project):
    sweep = {"model.optimizer": ["gd", "adam", "lbfgs"], "folds": 2}
    first = project.fit(model={"kind": "network", "iterations": 30}, sweep=sweep)
    again = nnclass.fit(first.folder / "config.yaml", plots=False)
    assert again.read("sweep.csv") == first.read("sweep.csv")


def test_auto_trains_on_one_site_to_test_on_another(project):
    result = project.fit(
        TABLE.assign(centre=np.arange(240) > 150), split={"group": "centre"}, model={"kind": "auto"}
    )
    assert result.metrics["test"]["rows"] == 89
