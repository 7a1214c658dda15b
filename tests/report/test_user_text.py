"""Labels and column names stay text, everywhere."""

import csv
import io
import json
import re
from pathlib import Path

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

import nnclass
from nnclass.data.columns import Column
from nnclass.data.spelling import NUMBER, tidy
from nnclass.store import csv_files
from tests.helpers import LOGISTIC, NETWORK, contents, patients

TEXT = st.text("=+-@'\", 1.0aé\u0301\t", max_size=6)


def test_awkward_labels_and_names(project):
    labels = ["<b>x</b>", "=1+1", "../[red]$5-$9"]
    table = patients(classes=labels).rename(columns={"age": "@<i>age", "dose": "_$x^$\x1b[2J"})
    table["site"] = table["site"].replace({"Oslo": "-cmd|' /C calc'", "Leeds": "利兹"})
    stages = [{"class": labels[1], "model": LOGISTIC}, {"class": labels[0], "model": NETWORK}]
    options = {"model": {"kind": "chain", "stages": stages}, "explain": True, "subgroup": "site"}
    result = project.fit(table, plots=True, **options)
    assert result.classes == sorted(labels)
    assert all(label in project.last.stdout for label in labels)
    assert "\x1b" not in project.run("check", "run.yaml").output
    assert set(Path().iterdir()) == {Path("results"), Path("run.csv"), Path("run.yaml")}

    project.run("predict", result.folder, "run.csv", "--out", "results/predicted.csv")
    outcome = project.run(
        "compare", result.folder, result.folder / "predictions.csv", "--json", "--out", "results/c"
    )
    assert json.loads(outcome.stdout)["runs"][1]["verdict"] == "no clear difference"
    assert (
        set(nnclass.predict(result, table)["predicted"])
        == set(result.table("predictions")["actual"])
        == set(labels)
    )
    for name, content in contents("results").items():
        if name.endswith(".html"):
            assert not re.search(rb"<[bi]>|<script|https?:", content)
        if name.endswith(".csv"):
            cells = [cell for row in csv.reader(io.StringIO(content.decode())) for cell in row]
            assert not [
                cell for cell in cells if cell[:1] in tuple("=+-@") and not re.match(NUMBER, cell)
            ]


@given(st.lists(TEXT, min_size=1, max_size=5))
def test_both_csv_writers_round_trip(cells):
    cells = [cell for cell in map(tidy, cells) if cell == tidy(cell)]
    by_column = csv_files.from_columns(
        {"n": range(len(cells)), "x": pa.array(cells, pa.string())}, header=False
    )
    for written in by_column, csv_files.from_rows(list(enumerate(cells))):
        assert [tidy(row[1]) for row in csv.reader(io.StringIO(written.decode()))] == cells


@given(st.lists(TEXT, min_size=1, max_size=5))
def test_names_and_cells_are_tidied_alike(cells):
    column = Column("x", pa.array(cells))
    assert column.strings().to_pylist() == [tidy(cell) for cell in cells]
