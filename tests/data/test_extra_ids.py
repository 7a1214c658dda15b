"""No held-out id comes back through `extra_train`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnclass.data.builtin.cirrhosis import BUNDLED
from tests.helpers import patients

TABLE = patients().assign(id=range(1, 241))
OTHERS = patients(seed=1).assign(id=range(1, 241))
NEARLY = TABLE.assign(dose=TABLE["dose"] + np.random.default_rng(0).normal(0, 0.003, 240))


def fit(project, extra, table=TABLE, **sections):
    extra.to_csv("extra.csv", index=False)
    return project.fit(table, dataset={"id": "id", "extra_train": "extra.csv"}, **sections)


def extra_rows(result):
    return result.table("rows").set_index("step")["rows"].get("Extra, for training only", 0)


@pytest.mark.parametrize(
    "sections",
    [{}, {"split": {"folds": 3}}, {"sweep": {"model.l2": [0, 1]}}, {"stability": 3}],
    ids=str,
)
def test_rows_of_the_same_people_are_left_out(project, sections):
    strangers = OTHERS[:50].assign(id=range(500, 550))
    expected = fit(project, strangers, **sections).metrics["test"]
    found = fit(project, pd.concat([NEARLY, strangers]), **sections).metrics["test"]
    assert "warning: Left out 240 rows of extra.csv" in project.last.stderr
    assert found["cross_entropy"] == pytest.approx(expected["cross_entropy"])


def test_so_are_those_of_a_test_file(project):
    NEARLY.to_csv("test.csv", index=False)
    table = OTHERS.assign(id=range(1001, 1241))
    assert extra_rows(fit(project, TABLE, table, split={"test_path": "test.csv"})) == 0


def test_and_those_that_share_only_their_outcome(project):
    assert extra_rows(fit(project, OTHERS.assign(outcome=TABLE["outcome"]))) == 0


def test_and_those_of_the_cirrhosis_kind(project):
    pd.read_csv(BUNDLED).to_csv("extra.csv", index=False)
    config = "dataset: {kind: cirrhosis, extra_train: extra.csv}\nmodel: {kind: logistic}"
    Path("liver.yaml").write_text(config)
    assert "warning: Left out 418 rows" in project.run("fit", "liver.yaml", "--no-plots").stderr


@pytest.mark.parametrize("order", ["id", "outcome", "age"])
def test_two_tables_that_both_number_from_1_are_both_used(project, order):
    table, extra = (each.sort_values(order).assign(id=range(1, 241)) for each in (TABLE, OTHERS))
    assert extra_rows(fit(project, extra, table)) == 240
    assert "shares 240 ids" in project.last.stderr and "warning" not in project.last.stderr


def test_but_for_a_few_copies_among_them(project):
    assert extra_rows(fit(project, pd.concat([NEARLY[:3], OTHERS[3:]]))) == 237


def test_a_group_of_the_test_file_is_refused(project):
    for name, first in ("test", 1000), ("extra", 2000):
        OTHERS.assign(id=range(first, first + 240), unit=["u", "v"] * 120).to_csv(
            f"{name}.csv", index=False
        )
    dataset = {"id": "id", "extra_train": "extra.csv"}
    split = {"test_path": "test.csv", "group": "unit"}
    table = TABLE.assign(unit=np.arange(240) // 4)
    assert "the group 'u'" in project.refusal(table, dataset=dataset, split=split)
