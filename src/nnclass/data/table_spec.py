"""A table as a config's `dataset` describes it: which columns are read, and the role of each."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from nnclass.config.datasets import TableSpec
from nnclass.data import column_settings
from nnclass.data.dates import as_layout
from nnclass.data.encoders.base import Roles
from nnclass.data.io.stream import Reading
from nnclass.data.io.tables import Source, read_table
from nnclass.data.layout import Layout
from nnclass.data.notation import Dialect
from nnclass.data.spelling import tidy
from nnclass.data.table import Table
from nnclass.data.target import classes_in
from nnclass.errors import NNClassError, Problems, listed

_COLUMN_KEYS = "predictors", "drop", "keep", "categorical", "levels", "dates", "transform"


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

    def spelled(key: str, names: Iterable[str]) -> dict[str, str]:
        """Each name as the header spells it."""
        columns = {}
        for name in names:
            with problems.gathered():
                columns[name] = raw.name_of(name, f"`{key}` names")
        return columns

    special = {
        key: column for key, name in special.items() for column in spelled(key, [name]).values()
    }
    spellings = {key: spelled(key, getattr(spec, key) or []) for key in _COLUMN_KEYS}
    spellings["missing"] = spelled("missing", dialect.missing_by_column)
    named = {key: list(columns.values()) for key, columns in spellings.items()}
    taken = {
        key: column
        for key, column in special.items()
        if key not in may_predict and not (key == "split.time" and column in named["dates"])
    }
    unused = {*taken.values(), *named["drop"]}
    offered = dict.fromkeys(named["predictors"] if spec.predictors else raw.columns)
    predictors = [name for name in offered if name not in unused and name in raw.columns]
    column_settings.refuse_conflicts(named, taken, problems)
    column_settings.refuse_unlisted_dates(named, set(special.values()), problems)
    raw.notices.extend(column_settings.notices_on_unused(named, predictors, special))

    layouts = spec.dates if isinstance(spec.dates, dict) else dict.fromkeys(spec.dates, "")
    roles = Roles(
        predictors,
        named["categorical"] + named["levels"],
        named["keep"],
        {column: spec.transform[name] for name, column in spellings["transform"].items()},
        {column: as_layout(layouts[name]) for name, column in spellings["dates"].items()},
        levels={
            column: list(map(tidy, spec.levels[name]))
            for name, column in spellings["levels"].items()
        },
    )
    classes: list[str] = []
    with problems.gathered():
        classes = _classes(spec, raw)
    by_column = dict(dialect.missing_by_column)
    for name, column in raw.columns.items():
        if column.declared.missing and name != taken.get("id"):
            by_column[name] = [*by_column.get(name, []), *column.declared.missing]
    dialect = replace(dialect, missing_by_column=by_column)
    width = None if spec.header else sum(name.isdigit() for name in raw.header)
    layout = Layout(
        taken.get("target", spec.target), classes, taken.get("id"), dialect, width=width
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
