"""From a config's `dataset` to labelled rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nnclass.config.datasets import CirrhosisSpec, DatasetSpec, SimulatedSpec, SplitSpec, TableSpec
from nnclass.data.builtin.datasets import open_cirrhosis, open_simulated
from nnclass.data.columns import MISSING_MARKS, Dialect, tidy
from nnclass.data.encoding.base import Roles
from nnclass.data.layout import Layout
from nnclass.data.reading.tables import Source, read_table
from nnclass.data.rows import FIELD_SOURCES, RowFields
from nnclass.data.sample import Sample
from nnclass.data.table import Table
from nnclass.data.target import classes_in, read_labels, refuse_tiny_classes
from nnclass.errors import NNClassError, listed
from nnclass.notices import Notice

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Dataset:
    source: str  # What a result says that it was fitted on.
    layout: Layout
    roles: Roles
    sample: Sample
    test_sample: Sample | None = None  # When the test rows come from elsewhere.
    notices: list[Notice] = field(default_factory=list)

    @property
    def raw(self) -> Table:
        return self.sample.raw


def load_dataset(
    spec: DatasetSpec,
    split: SplitSpec,
    field_columns: Mapping[str, str],
    frame: "pd.DataFrame | None" = None,
) -> Dataset:
    """`field_columns` names the column of each per-row field. `frame` stands in for a file."""
    side_columns = [name for name in (split.column, *field_columns.values()) if name]
    if isinstance(spec, SimulatedSpec):
        (raw, layout, roles), name = open_simulated(spec), f"simulated (seed {spec.seed})"
    else:
        source = spec.path if frame is None else frame
        name = source.name if isinstance(source, Path) else "a DataFrame"
        if isinstance(spec, CirrhosisSpec):
            raw, layout, roles = open_cirrhosis(spec, source, side_columns)
            bundled = "Mayo Clinic cirrhosis patients (bundled)"
            name = bundled if source is None else f"cirrhosis from {name}"
        else:
            assert source is not None
            raw, layout, roles = _open_table(spec, source, split.column, field_columns)

    sample, notices = _label_rows(raw, layout, roles, field_columns)
    dataset = Dataset(name, layout, roles, sample, None, notices)
    if split.test_path:
        verbatim = [layout.target, layout.id or "", *side_columns, *roles.categorical]
        test = read_table(split.test_path, layout.dialect, [layout.target], verbatim)
        dataset.test_sample, notices = _label_rows(test, layout, roles, field_columns)
        dataset.notices += notices
    elif isinstance(spec, SimulatedSpec):
        drawn_for_test = sample.positions >= spec.classes * spec.rows_per_class
        dataset.sample = sample.take(np.flatnonzero(~drawn_for_test))
        if not split.methods:
            dataset.test_sample = sample.take(np.flatnonzero(drawn_for_test))
    labels = [each.labels for each in (dataset.sample, dataset.test_sample) if each is not None]
    refuse_tiny_classes(layout, raw, np.concatenate(labels))
    return dataset


def _open_table(
    spec: TableSpec, source: Source, split_column: str | None, field_columns: Mapping[str, str]
) -> tuple[Table, Layout, Roles]:
    declared = [tidy(label) for label in spec.classes or []]
    missing = [*MISSING_MARKS, *map(tidy, spec.missing)]
    dialect = Dialect(missing, spec.decimal, spec.thousands, spec.encoding, spec.sheet)
    verbatim = [spec.target, spec.id or "", split_column or "", *field_columns.values()]
    raw = read_table(source, dialect, [spec.target], [*verbatim, *spec.categorical])

    def named(key: str, *names: str | None) -> list[str]:
        return [raw.column(name, f"`{key}` names").name for name in names if name]

    target, ids = raw.column(spec.target, "`target` names"), named("id", spec.id)
    unused = [target.name, *ids, *named("drop", *spec.drop), *named("split.column", split_column)]
    for field_name, column in field_columns.items():
        if not FIELD_SOURCES[field_name].stays_a_predictor:
            unused += named(FIELD_SOURCES[field_name].key, column)
    roles = Roles(
        [name for name in raw.columns if name not in unused],
        named("categorical", *spec.categorical),
        named("keep", *spec.keep),
        dict(zip(named("transform", *spec.transform), spec.transform.values(), strict=True)),
    )
    if len(set(declared)) < len(declared):
        raise NNClassError(f"`classes` repeats a label: {listed(declared)}.", "List each once.")
    classes = declared or classes_in(raw, target)
    return raw, Layout(target.name, classes, next(iter(ids), None), dialect), roles


def _label_rows(
    raw: Table, layout: Layout, roles: Roles, field_columns: Mapping[str, str]
) -> tuple[Sample, list[Notice]]:
    labels, notices = read_labels(raw, layout)
    positions, fields = np.flatnonzero(labels >= 0), {}
    for field_name, column in field_columns.items():
        source = FIELD_SOURCES[field_name]
        fields[field_name] = source.read(
            raw, raw.column(column, f"`{source.key}` names"), positions
        )
    rows = RowFields(labels[positions], layout.ids(raw).take(positions), **fields)
    return Sample(raw, layout.predictors(raw, roles.predictors), positions, rows), notices
