"""Folders written by release 0.1.0. Every later release must read them as they are."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import nnclass
from nnclass.report.run_figures import draw_run
from nnclass.report.run_page import run_page
from tests.helpers import ROOT, shares

STORED = ROOT / "tests" / "format1"


@pytest.mark.parametrize("kind", ["logistic", "network", "chain", "ensemble", "auto"])
def test_a_stored_folder_loads_predicts_compares_and_draws(project, kind):
    result = nnclass.load(shutil.copytree(STORED / kind, kind))
    assert result.metrics["format"] == 1
    project.run("predict", kind, STORED / "table.csv", "--out", "predicted.csv")
    expected = result.table("predictions").query("set == 'train'")
    found = pd.read_csv("predicted.csv").set_index("id").loc[expected["id"].astype(int)]
    np.testing.assert_allclose(shares(found), shares(expected), atol=1e-5)
    assert list(found["predicted"]) == list(expected["predicted"])
    compared = json.loads(project.run("compare", kind, kind, "--json").stdout)
    assert compared["runs"][1]["verdict"] == "no clear difference"
    assert "figures/ternary.png" in draw_run(result, None)
    assert f"{result.metrics['test']['cross_entropy']:.4f}".encode() in run_page(result)
