"""`nnclass predict`, from a stored model alone."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from nnclass.comparison.variants import VariedResult
from nnclass.data.encoders.base import UnusualCells
from nnclass.data.encoders.kinds import looks_like_id
from nnclass.data.encoders.remarks import notices_on_cells
from nnclass.data.io.frames import as_frame
from nnclass.data.io.tables import Source, read_parts
from nnclass.data.layout import Layout
from nnclass.data.table import Table
from nnclass.errors import NNClassError, quoted
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.notices import Kind, Notice, warn_of
from nnclass.store import csv_files
from nnclass.store.places import VariantsRecord
from nnclass.store.read import Result
from nnclass.store.write import replacing
lazy from nnclass.comparison.opening import of_variants
lazy from nnclass.config.loading import decision_from
lazy from nnclass.store.inputs import refuse_to_replace

_TOTALS = "total", "totals", "grand total", "sum"


def load(run: str | PathLike[str]) -> Result | VariedResult:
    """Read a results folder. Refitting it afterwards does not change what is returned."""
    record = VariantsRecord.read(place := Path(run))
    if record:
        fitted = (name for name in record.labels if name not in record.failures)
        results = {name: Result(place / name).held_in_memory() for name in fitted}
        return VariedResult(place, results, record.failures, of_variants(place, record, results))
    result = Result(Path(run)).held_in_memory()
    result.verify()
    return result


def predict(
    run: str | PathLike[str] | Result,
    table: str | PathLike[str] | pd.DataFrame,
    *,
    decision: dict[str, Any] | None = None,
) -> pd.DataFrame:
    """`id, predicted, p_<class>...` for each row of a DataFrame or file, in order.

    `decision` replaces the stored rule. Notices, such as of unseen levels, come as warnings.
    """
    result = run if isinstance(run, Result) else Result(Path(run))
    source = Path(table) if isinstance(table, str | PathLike) else as_frame(table)
    notices: list[Notice] = []
    parts = _predict_parts(result, source, _rule(result, decision), False, notices, {})
    frame = pa.concat_tables(pa.table(part) for part in parts).to_pandas()
    warn_of(notices)
    return frame if isinstance(source, Path) else frame.set_axis(source.index)


def write_predictions(
    run: Path,
    table: Path,
    out: Path | None,
    decision: str | None,
    kaggle: bool,
    dialect: dict[str, Any],
) -> list[Notice]:
    """Stream CSV to a file or to standard output, and return the notices."""
    result = Result(run)
    if out and out.exists():
        refuse_to_replace(out, table, run)
    notices: list[Notice] = []
    parts = _predict_parts(result, table, _rule(result, decision), kaggle, notices, dialect)
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as sink:
        for number, columns in enumerate(parts):
            sink.write(csv_files.from_columns(columns, header=number == 0))
    return notices


def _rule(result: Result, decision: str | dict[str, Any] | None) -> Rule:
    if decision is None:
        return result.rule
    classes = result.pipeline.layout.classes
    where = "--decision"
    return rule_for(decision_from(decision, where), classes, result.training_counts, where)


def _predict_parts(
    result: Result,
    source: Source,
    rule: Rule,
    kaggle: bool,
    notices: list[Notice],
    dialect: dict[str, Any],
) -> Iterator[dict[str, Any]]:
    """`notices` are filled in after the last part."""
    pipeline = result.pipeline
    unusual = UnusualCells.of_new_rows()
    layout = pipeline.layout
    reading = replace(
        pipeline.reading_as(dialect),
        also_verbatim=looks_like_id if kaggle and not layout.id else None,
    )
    for table in read_parts(source, reading):
        probabilities = np.exp(pipeline.log_probabilities(table, unusual, None))
        if kaggle:
            yield _submission(layout, table, probabilities)
        else:
            predicted = pa.array(layout.classes).take(rule.assign(probabilities))
            by_class = csv_files.probability_columns(layout.classes, probabilities)
            yield {"id": layout.ids(table), "predicted": predicted, **by_class}
    notices += table.notices + notices_on_cells(pipeline.encoder, unusual)
    lasts = (
        each.cell(table.length - 1)
        for each in table.columns.values()
        if table.length and each.is_text
    )
    if any(cell.lower() in _TOTALS for cell in lasts):
        text = "The last row may hold totals. It was predicted like any other."
        notices.append(Notice.of(Kind.READ_AS, text))
    if layout.id and isinstance(source, Path) and not table.has(layout.id):
        text = f"There is no column {quoted(layout.id)}, so each id is its row's number."
        notices.append(Notice.of(Kind.READ_AS, text))


def _submission(layout: Layout, table: Table, probabilities: np.ndarray) -> dict[str, Any]:
    id_name = layout.id or next(filter(looks_like_id, table.columns), None)
    if not (id_name):
        problem = "a submission needs an id column, and the model's config names none."
        raise NNClassError(problem, "Set `dataset.id`, and fit again.", table.source)
    names = [f"{layout.target}_{label}" for label in layout.labels or layout.classes]
    by_class = dict(zip(names, probabilities.T, strict=True))
    by_class = {layout.target: probabilities[:, 1]} if len(names) == 2 else by_class
    return {id_name: table.column(id_name, "a submission needs").as_written.strings(), **by_class}
