"""`nnclass predict`, from a stored model alone."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from nnclass.data.encoding.base import UnusualCells
from nnclass.data.encoding.kinds import looks_like_id
from nnclass.data.reading.frames import as_frame
from nnclass.data.reading.tables import Source, read_parts
from nnclass.errors import NNClassError
from nnclass.evaluation.decisions import Rule, rule_for
from nnclass.notices import Notice
from nnclass.results import csv_files
from nnclass.results.folder import replacing
from nnclass.results.format import RUN
from nnclass.results.result import Result

if TYPE_CHECKING:
    import pandas as pd


def load(run: str | PathLike[str]) -> Result:
    """Read a results folder. Refitting it afterwards does not change what is returned."""
    result = Result(Path(run)).held_in_memory()
    result.verify()
    return result


def predict(
    run: str | PathLike[str] | Result,
    table: "str | PathLike[str] | pd.DataFrame",
    *,
    decision: dict[str, Any] | None = None,
) -> "pd.DataFrame":
    """`id, predicted, p_<class>...` for each row of a DataFrame or file, in order.

    `decision` replaces the stored rule. Notices, such as of unseen levels, come as warnings.
    """
    result = run if isinstance(run, Result) else Result(Path(run))
    source = Path(table) if isinstance(table, str | PathLike) else as_frame(table)
    unusual = UnusualCells()
    parts = _predict_parts(result, source, _rule(result, decision), False, unusual, {})
    frame = pa.concat_tables(pa.table(part) for part in parts).to_pandas()
    for notice in result.pipeline.encoder.explain(unusual):
        warnings.warn(str(notice), stacklevel=2)
    return frame if isinstance(source, Path) else frame.set_axis(source.index)


def write_predictions(
    run: Path,
    table: Path,
    out: Path | None,
    decision: str | None,
    kaggle: bool,
    dialect: dict[str, str],
) -> list[Notice]:
    """Stream CSV to a file or to standard output, and return the notices."""
    result = Result(run)
    if out and out.exists():
        _refuse_to_replace(out, table, result)
    unusual = UnusualCells()
    parts = _predict_parts(result, table, _rule(result, decision), kaggle, unusual, dialect)
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as sink:
        for number, columns in enumerate(parts):
            sink.write(csv_files.from_columns(columns, header=number == 0))
    return result.pipeline.encoder.explain(unusual)


def _refuse_to_replace(out: Path, table: Path, result: Result) -> None:
    precious = {table: "the table itself"}
    with suppress(NNClassError):  # A model can be moved without the rest of its folder.
        precious |= {
            result.folder / name: "a file of the run" for name in (*result.run["files"], RUN)
        }
        paths = result.config["dataset"].get("path"), result.config["split"].get("test_path")
        precious |= {result.folder / path: "the run's data" for path in paths if path}
    for path, what in precious.items():
        if path.exists() and out.samefile(path):
            raise NNClassError(f"--out would replace {what}.", "Choose another name.", out)


def _rule(result: Result, decision: str | dict[str, Any] | None) -> Rule:
    if decision is None:
        return result.rule
    from nnclass.config.loading import decision_from

    classes, where = result.pipeline.layout.classes, "--decision"
    return rule_for(decision_from(decision, where), classes, result.training_counts, where)


def _predict_parts(
    result: Result,
    source: Source,
    rule: Rule,
    kaggle: bool,
    unusual: UnusualCells,
    dialect: dict[str, Any],
) -> Iterator[dict[str, Any]]:
    pipeline = result.pipeline
    layout = pipeline.layout
    spelling = replace(layout.dialect, **dialect)
    for table in read_parts(source, spelling, pipeline.sources, pipeline.verbatim):
        probabilities = np.exp(pipeline.log_probabilities(table, unusual))
        if not kaggle:
            predicted = pa.array(layout.classes).take(rule.assign(probabilities))
            by_class = csv_files.probability_columns(layout.classes, probabilities)
            yield {"id": layout.ids(table), "predicted": predicted, **by_class}
            continue
        if not (id_name := layout.id or next(filter(looks_like_id, table.columns), None)):
            problem = "a submission needs an id column, and the model's config names none."
            raise NNClassError(problem, "Set `dataset.id`, and fit again.", table.source)
        names = [f"{layout.target}_{label}" for label in layout.labels or layout.classes]
        by_class = dict(zip(names, probabilities.T, strict=True))
        by_class = {layout.target: probabilities[:, 1]} if len(names) == 2 else by_class
        yield {id_name: table.column(id_name, "a submission needs").strings(), **by_class}
