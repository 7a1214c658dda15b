"""A table as a config's `dataset` describes it: which columns are read, and the role of each."""

from collections.abc import Mapping
from dataclasses import replace

from nnclass.config.datasets import TableSpec
from nnclass.data.dates import as_layout
from nnclass.data.encoding.base import Roles
from nnclass.data.layout import Layout
from nnclass.data.notation import Dialect
from nnclass.data.reading.stream import Reading
from nnclass.data.reading.tables import Source, read_table
from nnclass.data.spelling import tidy
from nnclass.data.table import Table
from nnclass.data.target import classes_in
from nnclass.errors import NNClassError, Problems, listed, quoted


def open_table(
    spec: TableSpec,
    source: Source,
    side_columns: Mapping[str, str],
    may_predict: set[str],
    problems: Problems,
) -> tuple[Table, Layout, Roles]:
    """`side_columns` are by config key. Those of the keys in `may_predict` stay predictors."""
    dialect = _dialect(spec)
    special = {"target": spec.target, **({"id": spec.id} if spec.id else {}), **side_columns}
    # A dropped column may be listed as categorical too, and still is not read.
    levels = [
        name for name in (*spec.categorical, *spec.levels, *spec.dates) if name not in spec.drop
    ]
    reading = Reading(
        dialect, [spec.target], [*special.values(), *levels], spec.predictors, spec.drop
    )
    raw = read_table(source, reading)

    def named(key: str, *names: str) -> dict[str, str]:
        found = {}
        for name in names:
            with problems.gathered():
                found[name] = raw.name_of(name, f"`{key}` names")
        return found

    taken = {
        column: key
        for key, name in special.items()
        for column in named(key, name).values()
        if key not in may_predict and not (key == "split.time" and name in spec.dates)
    }
    offered = list(
        named("predictors", *spec.predictors).values() if spec.predictors else raw.columns
    )
    for name in set(taken).intersection(offered if spec.predictors else ()):
        problem = f"{quoted(name)} cannot be both the `{taken[name]}` and among the `predictors`."
        problems.errors.append(NNClassError(problem, "Remove it from `predictors`."))
    for name in named("missing", *dialect.missing_by_column).values():
        if taken.get(name) == "id":
            problem = f"`missing` names the id, {quoted(name)}, which is always copied as it is."
            problems.errors.append(NNClassError(problem, "Remove it from `missing`."))
    unused = {*taken, *named("drop", *spec.drop).values()}
    layouts = spec.dates if isinstance(spec.dates, dict) else dict.fromkeys(spec.dates, "")
    ordered = {
        found: list(map(tidy, spec.levels[name]))
        for name, found in named("levels", *spec.levels).items()
    }
    for name in set(ordered).intersection(taken):
        problem = f"`levels` names {quoted(name)}, which is the `{taken[name]}` and no predictor."
        problems.errors.append(NNClassError(problem, "Remove it from `levels`."))
    roles = Roles(
        [name for name in dict.fromkeys(offered) if name not in unused and name in raw.columns],
        [*named("categorical", *spec.categorical).values(), *ordered],
        list(named("keep", *spec.keep).values()),
        {
            found: spec.transform[name]
            for name, found in named("transform", *spec.transform).items()
        },
        {found: as_layout(layouts[name]) for name, found in named("dates", *layouts).items()},
        levels=ordered,
    )
    classes: list[str] = []
    with problems.gathered():
        classes = _classes(spec, raw)
    by_column = dict(dialect.missing_by_column)
    for name, column in raw.columns.items():
        if column.declared.missing and taken.get(name) != "id":
            by_column[name] = [*by_column.get(name, []), *column.declared.missing]
    dialect = replace(dialect, missing_by_column=by_column)
    name_for = {key: name for name, key in taken.items()}
    width = None if spec.header else sum(name.isdigit() for name in raw.header)
    layout = Layout(
        name_for.get("target", spec.target), classes, name_for.get("id"), dialect, width=width
    )
    return raw, layout, roles


def _dialect(spec: TableSpec) -> Dialect:
    by_column = spec.missing if isinstance(spec.missing, dict) else {}
    return Dialect(
        [] if by_column else list(map(tidy, spec.missing)),
        {name: list(map(tidy, marks)) for name, marks in by_column.items()},
        spec.decimal,
        spec.thousands,
        spec.encoding,
        spec.sheet,
        spec.header,
    )


def _classes(spec: TableSpec, raw: Table) -> list[str]:
    target = raw.column(spec.target, "`target` names")
    declared = [tidy(label) for label in spec.classes or []]
    if len(set(declared)) < len(declared):
        raise NNClassError(f"`classes` repeats a label: {listed(declared)}.", "List each once.")
    return declared or classes_in(raw, target)
