"""The target column: its classes, and each row's label."""

from pathlib import Path

import numpy as np

from nnclass import limits
from nnclass.data.columns import UNKNOWN, Column
from nnclass.data.encoding.refusals import refuse_case_twins
from nnclass.data.layout import Layout
from nnclass.data.spelling import loosely
from nnclass.data.table import Table
from nnclass.errors import ColumnError, counted, listed, quoted
from nnclass.notices import Kind, Notice


def classes_in(table: Table, target: Column) -> list[str]:
    # A file's own categories, such as the region NA, are what they say.
    target = target.literal if target.declared.levels or target.declared.labels else target
    spellings, counts = target.counts(np.arange(table.length))
    where = table.where(target.name)
    if target.declared.unusable:
        raise ColumnError(f"{target.declared.unusable}.", "Choose another `target`.", where)
    numbers = target.numbers[~np.isnan(target.numbers)]
    if np.isfinite(numbers).all() and len(counts) > 10 and np.median(counts) < 3:
        raise ColumnError(
            f"the target looks continuous: {len(counts):,} numbers in {table.length:,} rows.",
            "nnclass predicts classes. Choose another `target`, or cut this one into bands.",
            where,
        )
    remedy = "Is this the right `target`? A continuous one must be cut into bands."
    limits.enforce(len(counts), limits.CLASSES, "classes", remedy, where)
    classes = target.in_order(spellings.to_pylist())
    if len(classes) > 2 and set(truths := loosely(spellings).to_pylist()) == {"0", "1"}:
        # True and 1 are one class, under its commonest spelling.
        names = {truths[place]: spellings[place].as_py() for place in np.argsort(counts)}
        return [names["0"], names["1"]]
    refuse_case_twins(table, target.name, classes, "them under `classes:`")
    return classes


def read_labels(
    raw: Table, layout: Layout, codes: dict[str, str]
) -> tuple[np.ndarray, list[Notice]]:
    """Each row's class, or -1 where it has none. `codes` are the training file's, if any."""
    target, known = raw.column(layout.target, "`target` names"), layout.labels or layout.classes
    labels = target.positions_in(
        known, np.arange(raw.length), {c: label for c, label in codes.items() if label in known}
    )
    if len(strange := np.flatnonzero(labels == UNKNOWN)):
        raise ColumnError(
            f"the label {quoted(target.cell(strange[0]))} is not among the classes to train on, "
            f"{listed(known)}.",
            "Correct it, add it to the training rows and `classes:`, or list it under `missing:`.",
            raw.where(target.name, strange[0]),
        )
    if not len(blank := np.flatnonzero(labels < 0)):
        return labels, []
    file = Path(raw.source).name
    text = f"Left out {counted(len(blank), 'row')} of {file} with no {quoted(target.name)}"
    if len(marks := target.as_written.counts(blank)[0]):
        text += f": {listed(marks)} counts as missing, unless `classes:` lists it"
    return labels, [Notice.of(Kind.ROWS_LEFT_OUT, f"{text}.", file)]


def refuse_tiny_classes(layout: Layout, raw: Table, labels: np.ndarray) -> None:
    counts = np.bincount(labels, minlength=len(layout.classes))
    where = raw.where(layout.target)
    if (counts > 0).sum() < 2:
        found = (
            f"only one class, {quoted(layout.classes[labels[0]])}" if len(labels) else "no label"
        )
        raise ColumnError(f"the target has {found}.", "A model needs two or more classes.", where)
    if counts.min() < 2:
        rarest = layout.classes[counts.argmin()]
        raise ColumnError(
            f"the class {quoted(rarest)} has {counted(int(counts.min()), 'row')}.",
            "A class needs at least 2 rows. Merge it with another, or list its label under "
            "`missing:` to leave it out. A row of units or totals should be deleted.",
            where,
        )
