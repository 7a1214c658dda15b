"""From a config's `dataset` to labelled rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from nnclass.config.datasets import CirrhosisSpec, DatasetSpec, SimulatedSpec, SplitSpec
from nnclass.data import extra_rows
from nnclass.data.builtin.datasets import open_cirrhosis, open_simulated
from nnclass.data.encoders.base import Roles
from nnclass.data.encoders.encoder import NoPredictorError, TableEncoder
from nnclass.data.encoders.kinds import decide_types, names_units
from nnclass.data.io.stream import Reading
from nnclass.data.io.tables import read_table
from nnclass.data.layout import Layout
from nnclass.data.rows import FIELD_SOURCES, RowFields
from nnclass.data.sample import Sample
from nnclass.data.table import Table
from nnclass.data.table_spec import open_table
from nnclass.data.target import read_labels, refuse_tiny_classes
from nnclass.errors import Problems, counted
from nnclass.notices import Kind, Notice


@dataclass
class Dataset:
    source: str  # What a result says that it was fitted on.
    layout: Layout
    roles: Roles
    sample: Sample
    test_sample: Sample | None = None  # When the test rows come from elsewhere.
    notices: list[Notice] = field(default_factory=list)
    extra: Sample | None = None
    is_simulated: bool = False
    ids_in_extra_table: pa.Array | None = None  # In `extra`, rows have names that no id can be.

    @property
    def raw(self) -> Table:
        return self.sample.raw

    def extra_ids(self) -> pa.Array:
        """Of the extra rows, as their own table has them."""
        assert self.extra is not None and self.ids_in_extra_table is not None
        return self.ids_in_extra_table.take(self.extra.positions - self.raw.length)


def load_dataset(
    spec: DatasetSpec,
    split: SplitSpec,
    field_columns: Mapping[str, str],
    frame: pd.DataFrame | None = None,
) -> Dataset:
    """`field_columns` names the column of each per-row field. `frame` stands in for a file."""
    keys = {FIELD_SOURCES[field_name].key: name for field_name, name in field_columns.items()}
    side_columns = keys | ({"split.column": split.column} if split.column else {})
    problems = Problems()
    if isinstance(spec, SimulatedSpec):
        (raw, layout, roles) = open_simulated(spec)
        name = f"simulated (seed {spec.seed})"
    else:
        source = spec.path if frame is None else frame
        name = source.name if isinstance(source, Path) else "a DataFrame"
        if isinstance(spec, CirrhosisSpec):
            raw, layout, roles = open_cirrhosis(spec, source, list(side_columns.values()))
            bundled = "Mayo Clinic cirrhosis patients (bundled)"
            name = bundled if source is None else f"cirrhosis from {name}"
        else:
            assert source is not None
            may_predict = {each.key for each in FIELD_SOURCES.values() if each.stays_a_predictor}
            raw, layout, roles = open_table(spec, source, side_columns, may_predict, problems)

    tables = [raw]
    samples = []
    notices = []
    if split.test_path:
        verbatim = [layout.target, layout.id or "", *side_columns.values(), *roles.categorical]
        used = layout.sources(roles.predictors)
        reading = Reading(layout.dialect, [layout.target], verbatim, used, borrowed=True)
        with problems.gathered():
            tables.append(read_table(split.test_path, reading))
    for table in tables if layout.classes else ():
        with problems.gathered():
            codes = raw.column(layout.target).declared.labels
            sample, left_out = label_rows(table, layout, roles, field_columns, codes)
            samples.append(sample)
            notices += table.notices + left_out
    if len(samples) == len(tables):
        with problems.gathered():
            refuse_tiny_classes(layout, raw, np.concatenate([each.labels for each in samples]))
    if problems.errors and not layout.coding:
        _check_predictors(samples[0] if samples else _unlabelled(raw), roles, problems)
    problems.raise_any()

    dataset = Dataset(name, layout, roles, samples[0], next(iter(samples[1:]), None), notices)
    dataset.is_simulated = isinstance(spec, SimulatedSpec)
    if isinstance(spec, SimulatedSpec) and not split.test_path:
        drawn_for_test = samples[0].positions >= spec.classes * spec.rows_per_class
        dataset.sample = samples[0].take(np.flatnonzero(~drawn_for_test))
        if not split.methods:
            dataset.test_sample = samples[0].take(np.flatnonzero(drawn_for_test))
    path = getattr(spec, "extra_train", None)
    if path:
        _add_extra_rows(dataset, path, field_columns)
    return dataset


def _add_extra_rows(dataset: Dataset, path: Path, field_columns: Mapping[str, str]) -> None:
    layout = dataset.layout
    roles = dataset.roles
    main = dataset.sample
    used = list(dict.fromkeys(layout.sources(roles.predictors)))
    texts = [name for name in used if main.raw.column(name).is_text]
    verbatim = [layout.target, layout.id or "", *field_columns.values(), *texts]
    table = read_table(
        path, Reading(layout.dialect, [layout.target], verbatim, used, borrowed=True)
    )
    # Only weights cannot be done without.
    fields = {
        field: name
        for field, name in field_columns.items()
        if table.has(name) or field == "sampling_weights"
    }
    extra, notices = label_rows(
        table, layout, roles, fields, main.raw.column(layout.target).declared.labels
    )
    both = extra_rows.stacked(main.predictors, extra.predictors, roles.predictors)
    dataset.notices += table.notices + notices
    scored = [each for each in (main, dataset.test_sample) if each is not None]
    for sample in scored:
        extra_rows.refuse_scored_units(extra.rows, sample.rows, table.source)
    if layout.id and table.has(layout.id):
        with_ids = [sample for sample in scored if sample.raw.has(layout.id)]
        extra, notices = extra_rows.without_scored_ids(extra, with_ids, roles.predictors)
        dataset.notices += notices
    if len(extra):
        rows = extra_rows.completed(extra.rows, main.rows)
        dataset.sample = replace(main, predictors=both)
        dataset.extra = Sample(main.raw, both, extra.positions + main.raw.length, rows)
        dataset.ids_in_extra_table = layout.ids(table)
    text = f"Added {counted(len(extra), 'row')} of {path.name} to every training part, unscored."
    dataset.notices.append(Notice.of(Kind.READ_AS, text, path.name))


def _unlabelled(raw: Table) -> Sample:
    rows = RowFields(np.zeros(raw.length, int), pa.nulls(raw.length, pa.string()))
    return Sample(raw, raw, np.arange(raw.length), rows)


def _check_predictors(sample: Sample, roles: Roles, problems: Problems) -> None:
    """The run has failed already, so this only saves the user from finding more on the next."""
    with problems.gathered(), suppress(NoPredictorError):
        TableEncoder.learn(sample, decide_types(sample, roles))


def repeated_id(table: Table, layout: Layout) -> str | None:
    """The id column, if it names people or other units that have several rows."""
    if layout.id is None or not table.has(layout.id):
        return None
    return layout.id if names_units(table.column(layout.id), np.arange(table.length)) else None


def label_rows(
    raw: Table,
    layout: Layout,
    roles: Roles,
    field_columns: Mapping[str, str],
    codes: dict[str, str],
) -> tuple[Sample, list[Notice]]:
    """`codes` are those behind the classes in the training file, if it had value labels."""
    labels, notices = read_labels(raw, layout, codes)
    positions = np.flatnonzero(labels >= 0)
    fields = {}
    problems = Problems()
    for field_name, name in field_columns.items():
        with problems.gathered():
            source = FIELD_SOURCES[field_name]
            column = raw.column(name, f"`{source.key}` names")
            fields[field_name] = source.read(
                raw, column, positions, roles.dates.get(column.name, "")
            )
    problems.raise_any()
    rows = RowFields(labels[positions], layout.ids(raw).take(positions), **fields)
    sample = Sample(raw, layout.predictors(raw, roles.predictors), positions, rows)
    if rows.sampling_weights is not None and (
        weightless := int((rows.sampling_weights == 0).sum())
    ):
        text = (
            f"Left out {counted(weightless, 'row')} of {Path(raw.source).name} with a weight of 0."
        )
        notices.append(Notice.of(Kind.ROWS_LEFT_OUT, text, f"weights of {raw.source}"))
        sample = sample.take(np.flatnonzero(rows.sampling_weights))
    return sample, notices
