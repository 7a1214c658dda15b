"""The Python API offers what the commands do, and shows it to editors and notebooks."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import nnclass
from nnclass import api
from nnclass.cli import main
from tests.helpers import LOGISTIC, ROOT, patients

TABLE = patients()
CONFIG = {"dataset": {"target": "outcome"}, "model": LOGISTIC}
FUNCTIONS = [name for name in nnclass.__all__ if inspect.isfunction(vars(api).get(name))]
# These choose only what is printed.
OF_THE_TERMINAL = {"quiet", "as_json", "markdown"}


@pytest.mark.parametrize("command", main.commands)
def test_each_option_of_a_command_is_an_argument_of_its_function(command):
    options = {
        each.name for each in main.commands[command].params if isinstance(each, click.Option)
    }
    wanted = {name.removeprefix("no_") for name in options - OF_THE_TERMINAL}
    assert wanted <= set(inspect.signature(getattr(nnclass, command)).parameters)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_typed_and_documented_and_hides_no_argument(name):
    function = getattr(nnclass, name)
    signature = inspect.signature(function)
    assert signature.return_annotation is not signature.empty
    for parameter in signature.parameters.values():
        assert parameter.annotation is not parameter.empty
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert parameter.name in function.__doc__ or "parameters are as for" in function.__doc__
    assert f"| `{name}(" in (ROOT / "docs/python.md").read_text()


def test_importing_it_shows_every_name_and_loads_no_large_library():
    program = (
        "import sys, nnclass; assert set(nnclass.__all__) <= set(dir(nnclass)); "
        "print({'numpy', 'pandas', 'pydantic', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_study_of_a_dataframe_is_that_of_its_file(project):
    table = patients(120).assign(reading=[*np.arange(117) / 7, "<0.5", "high", "1.2.3"])
    table.to_csv("table.csv", index=False)
    quick = {"plots": False, "overrides": {"split.folds": 2}}
    with pytest.warns(UserWarning, match="Dropped 'reading'"):
        of_frame = nnclass.study(table, "outcome", **quick)
    assert not Path("configs").exists()
    assert of_frame.folder.name.startswith("study-")
    with pytest.warns(UserWarning, match="Dropped 'reading'"):
        of_file = nnclass.study("table.csv", "outcome", **quick)
    assert of_frame.comparison.answer == of_file.comparison.answer != []
    pd.testing.assert_frame_equal(of_frame.comparison.summary(), of_file.comparison.summary())
    assert of_frame.comparison.answer[0] in of_frame._repr_html_()


def test_a_dataframe_that_needs_a_setting_says_where_to_give_it(project):
    with pytest.raises(nnclass.NNClassError, match=r"letter case(.|\n)*`nnclass.fit`"):
        nnclass.study(TABLE.assign(site=["oslo", *TABLE["site"][1:]]), "outcome")
    assert not list(Path().iterdir())


def test_dataframes_stand_in_for_the_test_and_extra_tables(project):
    tables = {"data": TABLE, "test_data": patients(60, seed=1), "extra_data": patients(50, seed=2)}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    of_files = project.fit(
        "data.csv", dataset={"extra_train": "extra_data.csv"}, split={"test_path": "test_data.csv"}
    )
    of_frames = nnclass.fit(CONFIG, **tables, plots=False)
    np.testing.assert_array_equal(of_frames.test.probabilities, of_files.test.probabilities)
    assert of_frames.read("rows.csv") == of_files.read("rows.csv")
    assert nnclass.check(CONFIG, **tables).columns == of_frames.run["columns"]

    for name in "test_data", "extra_data":  # Other rows make another folder.
        changed = tables | {name: patients(60, seed=3)}
        assert nnclass.fit(CONFIG, **changed, plots=False).folder != of_frames.folder
    with pytest.raises(nnclass.NNClassError, match=r"\(a DataFrame\)"):
        nnclass.fit(of_frames.folder / "config.yaml", data=TABLE)
    with pytest.raises(nnclass.NNClassError, match="test_path and folds each make a split"):
        nnclass.fit(CONFIG | {"split": {"folds": 3}}, **tables)


def test_predictions_in_a_dataframe_are_compared_as_a_file_is(project):
    result = project.fit()
    rival = result.table("predictions").assign(p_no=0.98, p_yes=0.02)
    rival.to_csv("rival.csv", index=False)
    comparison = nnclass.compare([result, rival])
    printed = json.loads(project.run("compare", result.folder, "rival.csv", "--json").stdout)
    assert comparison.as_json()["runs"][1] == printed["runs"][1] | {"name": "DataFrame 2"}
    assert list(comparison.summary()["verdict"]) == ["baseline", "worse"]
    markdown = project.run("compare", result.folder, "rival.csv", "--markdown").stdout
    assert nnclass.as_markdown(nnclass.compare([result, "rival.csv"])) == markdown


def test_predict_writes_the_commands_file_and_spares_its_inputs(project):
    result = project.fit(TABLE.assign(id=range(1000, 1240)), dataset={"id": "id"})
    new = patients(9, seed=1).assign(id=range(9))
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    project.run("predict", result.folder, "new.csv", "--decimal", ",", "--kaggle", "--out", "a.csv")
    assert nnclass.predict(result, "new.csv", decimal=",", kaggle=True, out="b.csv") is None
    assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()
    submission = nnclass.predict(result, new, kaggle=True)
    np.testing.assert_allclose(submission["outcome"], pd.read_csv("a.csv")["outcome"])
    with pytest.raises(nnclass.NNClassError, match="was made from"):
        nnclass.predict(result, new, out="run.csv")


def test_init_and_check_do_what_the_commands_do(project):
    TABLE.to_csv("table.csv", index=False)
    (path,) = nnclass.init("table.csv", "outcome")
    written = path.read_text()
    path.unlink()
    project.run("init", "table.csv", "--target", "outcome")
    assert path.read_text() == written
    checked = nnclass.check(path, overrides={"model.kind": "logistic"})
    assert checked.model in project.run("check", path, "--set", "model.kind=logistic").stdout
    assert checked.columns["age"] == "number"
    assert not Path("results").exists()
    assert Path("configs/cirrhosis-study.yaml") in nnclass.init()
    assert nnclass.init() == []
    with pytest.raises(nnclass.NNClassError, match="a table's file"):
        nnclass.init(TABLE, "outcome")


def test_a_notebook_shows_the_scores_and_warnings_with_users_text_as_text(project):
    marked = "<script>$x$</script>"
    table = TABLE.replace({"outcome": {"yes": marked}})
    table[marked] = table["outcome"] == marked
    config = CONFIG | {"dataset": {"target": "outcome", "classes": ["no", marked]}}
    result = nnclass.fit(config, data=table, plots=False)
    summary = result.summary().set_index("score")
    test = result.metrics["test"]
    assert summary.loc["brier", ["value", "low", "high"]].tolist() == [
        test["brier"],
        *test["brier_interval"],
    ]
    assert summary.loc["auc", ["class", "value"]].tolist() == [marked, 1]
    assert f"{test['cross_entropy']:.4f}" in result._repr_html_()
    for shown in result, nnclass.compare([result, result]), nnclass.check(config, data=table):
        page = shown._repr_html_()
        assert "alone gives the target" in page
        assert "&lt;script&gt;" in page and "<script>" not in page
