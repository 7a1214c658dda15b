"""Reading labelled rows for a stored model, as its own run read its table."""

from dataclasses import dataclass, replace
from typing import Any

from nnclass import limits
from nnclass.data.dataset import label_rows, repeated_id
from nnclass.data.encoders.base import Roles
from nnclass.data.io.tables import Source, read_table
from nnclass.data.rows import FIELD_SOURCES
from nnclass.data.sample import Sample
from nnclass.data.splitting.complete_cases import complete_new_rows
from nnclass.errors import NNClassError, quoted
from nnclass.notices import Kind, Notice
from nnclass.store.read import Result

# The per-row fields that new rows can have, and the option that names the column of each.
FIELD_OPTIONS = {"groups": "group", "sampling_weights": "weight", "subgroups": "subgroup"}


@dataclass(frozen=True)
class NewRows:
    sample: Sample
    sought: dict[str, str]  # The column of each per-row field, whether the table has it or not.
    notices: list[Notice]

    @property
    def used(self) -> dict[str, str]:
        present = self.sample.rows.present()
        return {field: column for field, column in self.sought.items() if field in present}


def read_new_rows(
    stored: Result, source: Source, dialect: dict[str, Any], columns: dict[str, str]
) -> NewRows:
    """`columns` are those that the caller named, by per-row field."""
    pipeline = stored.pipeline
    layout = pipeline.layout
    reading = pipeline.reading_as(dialect)
    sought = _columns_of(stored) | columns
    table = read_table(
        source,
        replace(
            reading,
            expected=[*reading.expected, layout.target],
            verbatim=[*reading.verbatim, layout.target, *sought.values()],
        ),
    )
    for field, named in columns.items():
        option = f"--{FIELD_OPTIONS[field]}"
        if table.name_of(named, f"{option} names") == table.name_of(layout.target):
            raise NNClassError(f"{option} cannot be the target.", "Name another column.")
    present = {field: column for field, column in sought.items() if table.has(column)}
    if "groups" not in present and (column := repeated_id(table, layout)):
        sought = sought | {"groups": column}
        present["groups"] = column
    sample, notices = label_rows(table, layout, Roles(pipeline.predictors), present, {})
    if not len(sample):
        raise NNClassError(
            "no row has a label.", "`predict` is for rows without one.", table.source
        )
    if stored.config["dataset"].get("impute") == "complete":
        sample, left_out = complete_new_rows(pipeline.encoder, sample)
        notices += left_out
    if sample.rows.subgroups is not None:
        count = len(sample.rows.subgroups.unique())
        where = table.where(present["subgroups"])
        limits.enforce(
            count, limits.SUBGROUPS, "subgroups", "Choose a column of categories.", where
        )
    for field, option in FIELD_OPTIONS.items():
        if field in sought and field not in present:
            text = (
                f"There is no column {quoted(sought[field])}, so the scores have no "
                f"{field.replace('_', ' ')}. --{option} can name another."
            )
            notices.append(Notice.of(Kind.READ_AS if field == "subgroups" else Kind.DRIFT, text))
    if "sites" in sought and "sites" not in present:
        text = (
            f"There is no column {quoted(sought['sites'])}, so the AUC and calibration slope are "
            "over all these rows. In development they were within sites."
        )
        notices.append(Notice.of(Kind.READ_AS, text))
    return NewRows(sample, sought, table.notices + notices)


def _columns_of(stored: Result) -> dict[str, str]:
    """The run's own column for each per-row field that new rows can have."""
    evaluated = stored.metrics.get("evaluated")
    if (evaluated) and "columns" in evaluated:
        return evaluated["columns"]
    columns = {}
    for field in *FIELD_OPTIONS, "sites":
        section, key = section_of(stored.config, FIELD_SOURCES[field].key)
        if section.get(key):
            columns[field] = section[key]
    return columns


def section_of(config: dict[str, Any], dotted_key: str) -> tuple[dict[str, Any], str]:
    """The mapping that holds a key, and the key's name there."""
    section, _, key = dotted_key.rpartition(".")
    return config[section] if section else config, key
