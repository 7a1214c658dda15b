"""From a config's `dataset` to labelled rows."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from nnclass import limits
from nnclass.config.datasets import CirrhosisSpec, SimulatedSpec, TableSpec
from nnclass.config.schema import Config
from nnclass.data import cirrhosis, simulated
from nnclass.data.columns import MISSING_MARKS, Column, Dialect, sort_labels, tidy
from nnclass.data.encoder import Roles
from nnclass.data.kinds import refuse_case_twins
from nnclass.data.layout import Layout
from nnclass.data.reading import read_table
from nnclass.data.table import Table, match_name
from nnclass.errors import NNClassError, counted, listed, quoted, suggestion


@dataclass(frozen=True)
class Sample:
    """Labelled rows of a table. The other arrays have one entry for each of `rows`."""

    raw: Table
    table: Table  # The predictors: `raw` itself, unless the dataset has a coding.
    rows: np.ndarray
    labels: np.ndarray
    ids: pa.Array
    groups: pa.Array | None = None
    subgroups: pa.Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: np.ndarray) -> "Sample":
        parts = {name: part for name, part in vars(self).items() if name not in ("raw", "table")}
        taken = {name: part.take(chosen) for name, part in parts.items() if part is not None}
        return replace(self, **taken)

    @property
    def group_codes(self) -> np.ndarray | None:
        return None if self.groups is None else self.groups.dictionary_encode().indices.to_numpy()


@dataclass
class Dataset:
    source: str  # What a result says that it was fitted on.
    layout: Layout
    roles: Roles
    raw: Table
    sample: Sample
    test_sample: Sample | None = None  # When the test rows come from elsewhere.
    notices: list[str] = field(default_factory=list)


def load_dataset(config: Config) -> Dataset:
    spec, split = config.dataset, config.split
    side_columns = [name for name in (split.column, split.group, config.subgroup) if name]
    if isinstance(spec, SimulatedSpec):
        raw, source = simulated.simulate(spec), f"simulated (seed {spec.seed})"
        layout = Layout(simulated.TARGET, [str(label) for label in range(spec.classes)])
        roles = Roles([name for name in raw.columns if name != layout.target])
    elif isinstance(spec, CirrhosisSpec):
        raw, layout, roles = _read_cirrhosis(spec, side_columns)
        source = "Mayo Clinic cirrhosis patients (bundled)"
        source = f"cirrhosis from {spec.path.name}" if spec.path else source
    else:
        raw, layout, roles = _read_own_table(spec, config, side_columns)
        source = spec.path.name

    notices: list[str] = []
    sample = label_rows(raw, layout, roles, config.split.group, config.subgroup, notices)
    dataset = Dataset(source, layout, roles, raw, sample, None, notices)
    if split.test_path:
        verbatim = [layout.target, layout.id or "", *side_columns, *roles.categorical]
        test = read_table(split.test_path, layout.dialect, [layout.target], verbatim)
        dataset.test_sample = label_rows(test, layout, roles, split.group, config.subgroup, notices)
    elif isinstance(spec, SimulatedSpec):
        drawn_for_test = sample.rows >= spec.classes * spec.rows_per_class
        dataset.sample = sample.take(np.flatnonzero(~drawn_for_test))
        if not split.methods:
            dataset.test_sample = sample.take(np.flatnonzero(drawn_for_test))
    refuse_tiny_classes(layout, raw, [dataset.sample, dataset.test_sample])
    return dataset


def _read_cirrhosis(spec: CirrhosisSpec, side_columns: list[str]) -> tuple[Table, Layout, Roles]:
    if spec.path and not spec.path.exists():
        raise NNClassError("there is no such file.", cirrhosis.WHERE_TO_GET, spec.path)
    path, dialect = spec.path or cirrhosis.BUNDLED, Dialect()
    raw = read_table(path, dialect, [cirrhosis.TARGET], ["id", cirrhosis.TARGET, *side_columns])
    known = [*cirrhosis.SOURCE_OF, *cirrhosis.SOURCE_OF.values()]
    dropped = set()
    for name in spec.drop:
        if not (found := match_name(name, known)):
            problem = f"`drop` names {quoted(name)}, which is not a cirrhosis predictor."
            raise NNClassError(problem, suggestion(name, cirrhosis.SOURCE_OF))
        dropped.add(found[0])
    predictors = [
        name for name, column in cirrhosis.SOURCE_OF.items() if not {name, column} & dropped
    ]
    layout = Layout(
        cirrhosis.TARGET,
        list(cirrhosis.CLASSES.values()),
        id="id" if raw.has("id") else None,
        labels=list(cirrhosis.CLASSES),
        coding="cirrhosis",
    )
    return raw, layout, Roles(predictors, transforms=dict.fromkeys(cirrhosis.LOGGED, "log10"))


def _read_own_table(
    spec: TableSpec, config: Config, side_columns: list[str]
) -> tuple[Table, Layout, Roles]:
    declared = [tidy(label) for label in spec.classes or []]
    missing = [*MISSING_MARKS, *map(tidy, spec.missing)]
    dialect = Dialect(missing, spec.decimal, spec.thousands, spec.encoding, spec.sheet)
    verbatim = [spec.target, spec.id or "", *side_columns, *spec.categorical]
    raw = read_table(spec.path, dialect, [spec.target], verbatim)

    def named(key: str, *names: str | None) -> list[str]:
        return [raw.column(name, f"`{key}` names").name for name in names if name]

    target, ids = raw.column(spec.target, "`target` names"), named("id", spec.id)
    unused = [target.name, *ids, *named("drop", *spec.drop)]
    unused += named("split", config.split.column, config.split.group)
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


def classes_in(table: Table, target: Column) -> list[str]:
    spellings, counts = target.counts(np.arange(table.length))
    where = f"{table.source}, column {quoted(target.name)}"
    numbers = target.numbers[~np.isnan(target.numbers)]
    if np.isfinite(numbers).all() and len(counts) > 10 and np.median(counts) < 3:
        raise NNClassError(
            f"the target looks continuous: {len(counts):,} numbers in {table.length:,} rows.",
            "nnclass predicts classes. Choose another `target`, or cut this one into bands.",
            where,
        )
    remedy = "Is this the right `target`? A continuous one must be cut into bands."
    limits.enforce(len(counts), limits.CLASSES, "classes", remedy, where)
    classes = sort_labels(spellings.to_pylist())
    refuse_case_twins(table, target.name, classes, "them under `classes:`")
    return classes


def label_rows(
    raw: Table,
    layout: Layout,
    roles: Roles,
    group: str | None,
    subgroup: str | None,
    notices: list[str],
) -> Sample:
    target, known = raw.column(layout.target, "`target` names"), layout.labels or layout.classes
    labels = target.keeping(known).positions_in(known, np.arange(raw.length))
    if len(strange := np.flatnonzero(labels == -2)):
        raise NNClassError(
            f"the label {quoted(target.cell(strange[0]))} is not among the classes to train on, "
            f"{listed(known)}.",
            "Correct it, add it to the training rows and `classes:`, or list it under `missing:`.",
            raw.where(target.name, strange[0]),
        )
    rows = np.flatnonzero(labels >= 0)
    if blank := raw.length - len(rows):
        file = Path(raw.source).name
        notice = f"Left out {counted(blank, 'row')} of {file} with no {quoted(target.name)}"
        if len(
            marks := target.keeping(layout.dialect.missing).counts(np.flatnonzero(labels < 0))[0]
        ):
            notice += f": {listed(marks)} counts as missing, unless `classes:` lists it"
        notices.append(f"{notice}.")
    groups, subgroups = (
        raw.column(name, f"`{key}` names").strings().take(rows) if name else None
        for key, name in (("group", group), ("subgroup", subgroup))
    )
    if group and groups is not None and (first := groups.index("").as_py()) >= 0:
        where = raw.where(group, rows[first])
        raise NNClassError("this row has no group.", "Fill in every row's group.", where)
    table = layout.predictors(raw, roles.predictors)
    return Sample(raw, table, rows, labels[rows], layout.ids(raw).take(rows), groups, subgroups)


def refuse_tiny_classes(layout: Layout, raw: Table, samples: list[Sample | None]) -> None:
    labels = np.concatenate([sample.labels for sample in samples if sample is not None])
    counts = np.bincount(labels, minlength=len(layout.classes))
    where = f"{raw.source}, column {quoted(layout.target)}"
    if (counts > 0).sum() < 2:
        found = (
            f"only one class, {quoted(layout.classes[labels[0]])}" if len(labels) else "no label"
        )
        raise NNClassError(f"the target has {found}.", "A model needs two or more classes.", where)
    if counts.min() < 2:
        rarest = layout.classes[counts.argmin()]
        raise NNClassError(
            f"the class {quoted(rarest)} has {counted(counts.min(), 'row')}.",
            "A class needs at least 2 rows. Merge it with another, or list its label under "
            "`missing:` to leave it out. A row of units or totals should be deleted.",
            where,
        )
