"""A result is one run's, whatever else is fitted beside it or after it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnclass
from tests.helpers import LOGISTIC, NETWORK, patients, shares

TABLE = {"kind": "table", "path": "run.csv", "target": "outcome"}


def test_unnamed_fits_stay_apart(project):
    project.config()
    first, second, again = (
        nnclass.fit({"dataset": TABLE, "model": model}, plots=False)
        for model in (LOGISTIC, NETWORK, LOGISTIC)
    )
    assert first.folder == again.folder != second.folder
    assert first.metrics["model"]["description"] == "logistic"
    assert nnclass.compare([first, second]).entries[1].difference != 0


def test_a_result_outlives_a_refit_of_its_folder(project):
    project.config()
    fitted = nnclass.fit("run.yaml", plots=False)
    loaded, expected = nnclass.load("results/run"), pd.read_csv("results/run/predictions.csv")
    later = nnclass.fit("run.yaml", overrides={"model": NETWORK}, plots=False)
    for result in fitted, loaded:
        assert np.array_equal(shares(result.table("predictions")), shares(expected))
        assert result.config["model"]["kind"] == "logistic"
        assert nnclass.compare([result, later]).entries[1].difference != 0


@pytest.mark.parametrize("name", ["model/arrays.npz", "model/decision.json"])
def test_a_model_with_another_runs_file_is_refused(project, name):
    project.fit(name="other", model=NETWORK, seed=2)
    project.fit(model=NETWORK)
    shutil.copy(Path("results/other", name), Path("results/run", name))
    message = project.run("predict", "results/run", "run.csv", status=2).stderr
    assert "another run's" in message and name in message


@pytest.mark.parametrize("name", ["metrics.json", "predictions.npz", "predictions.csv"])
def test_a_folder_with_another_runs_file_is_not_compared(project, name):
    project.fit(name="other", model=NETWORK, seed=2)
    project.fit(model=NETWORK)
    shutil.copy(Path("results/other", name), Path("results/run", name))
    assert (
        "another run's" in project.run("compare", "results/other", "results/run", status=2).stderr
    )


def test_a_dataframe_takes_the_place_of_a_file(project):
    from_file = project.fit(split={"folds": 3})
    config = {"dataset": {"target": "outcome"}, "model": LOGISTIC, "split": {"folds": 3}}
    from_frame = nnclass.fit(config, data=patients(), plots=False)
    assert from_frame.read("predictions.csv") == from_file.read("predictions.csv")
    assert nnclass.fit(config, data=patients(seed=1), plots=False).folder != from_frame.folder
    with pytest.raises(nnclass.NNClassError, match="path"):
        nnclass.fit({"dataset": {"kind": "table", "target": "outcome"}})
