"""The article's coding of the cirrhosis columns, for Kaggle's, UCI's and the bundled file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnclass.data.columns import Column
from nnclass.data.encoders.refusals import not_a_number
from nnclass.data.table import Table
from nnclass.errors import NNClassError, listed, quoted

BUNDLED = Path(__file__).with_name("mayo-pbc.csv")
TARGET = "Status"
CLASSES = {"C": "censored", "CL": "transplant", "D": "died"}
WHERE_TO_GET = (
    "Download train.csv from https://www.kaggle.com/competitions/playground-series-s3e26/data "
    "and save it at this path.\nTo use the bundled Mayo Clinic patients instead, remove `path`."
)

_YEARS = {"N_Years": "N_Days", "Age": "Age"}
_STAGES = ["1", "2", "3", "4"]
# Predictor: its column, the value coded 1, and all values.
_INDICATORS = {
    "Sex": ("Sex", "M", ["F", "M"]),
    "Drug": ("Drug", "D-penicillamine", ["Placebo", "D-penicillamine"]),
    **{name: (name, "Y", ["N", "Y"]) for name in ("Ascites", "Hepatomegaly", "Spiders")},
    "Edema": ("Edema", "Y", ["N", "S", "Y"]),
    **{f"Stage{stage}": ("Stage", stage, _STAGES) for stage in _STAGES[:3]},
}
LOGGED = [
    "Bilirubin",
    "Cholesterol",
    "Albumin",
    "Copper",
    "SGOT",
    "Alk_Phos",
    "Tryglicerides",
    "Platelets",
    "Prothrombin",
]
SOURCE_OF = {
    **_YEARS,
    **{name: column for name, (column, _, _) in _INDICATORS.items()},
    **{name: name for name in LOGGED},
}


def recode(table: Table, predictors: Sequence[str]) -> Table:
    """A table of just these predictors. The encoder takes the logarithms."""
    columns = {}
    for name in predictors:
        column = table.column(SOURCE_OF[name], "the cirrhosis coding needs")
        if name in _INDICATORS:
            _, one, levels = _INDICATORS[name]
            codes = column.positions_in(levels, np.arange(table.length))
            wrong = np.flatnonzero(codes == -2)
            if len(wrong):
                problem = f"{quoted(column.cell(wrong[0]))} is not a value of this column."
                where = table.where(column.name, wrong[0])
                raise NNClassError(problem, f"Use {listed(levels)} or a blank.", where)
            numbers = np.where(codes < 0, np.nan, codes == levels.index(one))
        else:
            numbers = column.numbers / (365.25 if name in _YEARS else 1)
            wrong = np.flatnonzero(np.isinf(numbers))
            if len(wrong):
                raise not_a_number(table, column, wrong[0])
        columns[name] = Column.of_numbers(name, numbers)
    return Table(table.source, columns, table.length, table.first_row)
