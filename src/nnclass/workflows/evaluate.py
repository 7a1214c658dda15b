"""`nnclass evaluate`: a stored model's scores on new labelled rows."""

import json
import os
import time
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import yaml
lazy import pandas as pd

from nnclass.config.loading import decision_from
from nnclass.data.dataset import label_rows
from nnclass.data.encoding.base import Roles, UnusualCells
from nnclass.data.encoding.remarks import notices_on_cells
from nnclass.data.reading.frames import as_frame
from nnclass.data.reading.tables import Source, read_table
from nnclass.data.sample import Sample
from nnclass.errors import NNClassError, counted, listed, quoted
from nnclass.evaluation import scores
from nnclass.evaluation.characteristics import characteristic_records
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.shift import change_records, predictor_records, shift_records
from nnclass.host import isolated_from_host
from nnclass.models.fitted import RecordKind, Records
from nnclass.notices import Kind, Notice
from nnclass.report.equation import equation_file
from nnclass.report.html import pages_above
from nnclass.results import csv_files, folder, model_files, prediction_files
from nnclass.results import format as names
from nnclass.results.format import Facts, FitRecord
from nnclass.results.result import Result, is_run
from nnclass.workflows import scoring
from nnclass.workflows.cache import hash_file
from nnclass.workflows.finishing import Stamp, finished, notice_fields, versions
from nnclass.workflows.recalibration import recalibrated

_UPDATES = "intercept", "slope"


def evaluate(
    run: str | PathLike[str] | Result,
    table: str | PathLike[str] | pd.DataFrame,
    *,
    out: str | PathLike[str] = "results",
    name: str | None = None,
    recalibrate: str | None = None,
    plots: bool = True,
    **dialect: Any,
) -> Result:
    """Score a run's model on labelled rows, into `out/name`.

    With `recalibrate`, "intercept" or "slope", the folder holds the updated model, and its scores
    are cross-validated. `dialect` is as for `study`.
    """
    started, stored = time.perf_counter(), run if isinstance(run, Result) else Result(Path(run))
    if recalibrate not in (None, *_UPDATES):
        raise NNClassError(
            f"cannot recalibrate {quoted(recalibrate)}.", f"Choose from {listed(_UPDATES)}."
        )
    if not all(map(stored.has, (names.RUN, names.METRICS, names.PREDICTIONS_NPZ))):
        remedy = "Give the whole results folder: new rows are set beside its own."
        raise NNClassError("this is only a part of a run.", remedy, stored.folder)
    stored.verify()
    source = Path(table) if isinstance(table, str | PathLike) else as_frame(table)
    with isolated_from_host():
        sample, notices = _read(stored, source, dialect)
        content = hash_file(source) if isinstance(source, Path) else sample.raw.content_hash()
        stem = source.name.partition(".")[0] if isinstance(source, Path) else (content or "")[:10]
        default = "-".join(filter(None, [stored.name, "on", stem, recalibrate]))
        destination = _destination(Path(out), name or default)

        pipeline, unusual = stored.pipeline, UnusualCells.of_new_rows()
        classes, encoded = pipeline.layout.classes, pipeline.encoder.encode(sample, unusual)
        now = Predictions(classes, pipeline.apply(encoded.design, None), sample.rows)
        trained_on, told = _trained_on(stored, sample, content)
        notices += told + notices_on_cells(pipeline.encoder, unusual)
        known = stored.table("predictors") if stored.has(names.records_file("predictors")) else None
        records: dict[RecordKind, Records] = {
            "shift": shift_records(known, encoded),
            "characteristics": characteristic_records(pipeline, [sample]),
        }
        sets, counts = {"train": stored.train, "test": now}, stored.training_counts[None]
        if known is not None:
            records["predictors"] = known.to_dict("records")
        if recalibrate:
            updated, sets, counts = recalibrated(pipeline.model, now, recalibrate == "slope")
            pipeline = replace(pipeline, model=updated)
            records["predictors"] = predictor_records(encoded)
            records["recalibration"] = [
                {"class": label, "intercept": intercept, "slope": updated.slope}
                for label, intercept in zip(
                    classes[1:], updated.intercepts[1:].tolist(), strict=True
                )
            ]

        fit = _describe(stored, source, content, recalibrate, trained_on, notices)
        files = model_files.from_pipeline(pipeline) | equation_file(pipeline)
        files[names.PREDICTIONS_NPZ] = prediction_files.to_npz(sets, counts)
        files[names.CONFIG] = _config_text(stored, source, destination)
        decision = stored.config.get("decision")
        files |= scoring.score(
            files, fit, decision and decision_from(decision, "decision"), "decision"
        )
        latest = json.loads(files[names.METRICS])["test"]
        columns = {
            "then": stored.metrics["test"],
            "now": _as_it_is(stored, now) if recalibrate else latest,
        }
        records["changes"] = change_records(
            columns | ({"updated": latest} if recalibrate else {}), classes
        )
        files |= {
            names.records_file(kind): csv_files.from_records(own) for kind, own in records.items()
        }
        stamp = Stamp({"fit": "", "decision": ""}, True, started, time.perf_counter() - started)
        files = finished(
            files, fit, stamp, destination, plots, None, pages_above(destination, False, False)
        )
    folder.publish(destination, files)
    return Result(destination, files)


def _read(stored: Result, source: Source, dialect: dict[str, Any]) -> tuple[Sample, list[Notice]]:
    pipeline, config = stored.pipeline, stored.config
    layout, reading = pipeline.layout, pipeline.reading_as(dialect)
    named = {
        "groups": config["split"].get("group"),
        "subgroups": config.get("subgroup"),
        "sampling_weights": config["dataset"].get("weight"),
        "sites": config["split"].get("leave_out"),
    }
    named = {field: column for field, column in named.items() if column}
    table = read_table(
        source,
        replace(
            reading,
            expected=[*reading.expected, layout.target],
            verbatim=[*reading.verbatim, layout.target, *named.values()],
        ),
    )
    present = {field: column for field, column in named.items() if table.has(column)}
    sample, notices = label_rows(table, layout, Roles(pipeline.predictors), present, {})
    if not len(sample):
        raise NNClassError(
            "no row has a label.", "`predict` is for rows without one.", table.source
        )
    for field in ("groups", "sampling_weights", "subgroups"):
        if field in named and field not in present:
            lacking = field.replace("_", " ")
            text = f"There is no column {quoted(named[field])}, so the scores have no {lacking}."
            notices.append(Notice.of(Kind.READ_AS if field == "subgroups" else Kind.DRIFT, text))
    return sample, table.notices + notices


def _destination(root: Path, name: str) -> Path:
    destination = folder.folder_named(root, name)
    folder.check_destination(destination, names.ALWAYS_WRITTEN)
    holds_a_fit = is_run(destination) and "evaluated" not in Result(destination).metrics
    if holds_a_fit or (destination / names.VARIANTS).exists():
        raise NNClassError(
            "this folder holds a fitted model.", "Choose another --name.", destination
        )
    return destination


def _trained_on(stored: Result, sample: Sample, content: str | None) -> tuple[int, list[Notice]]:
    """Rows are known by their ids, or by their numbers in the very same file."""
    has_ids = bool(stored.pipeline.layout.id) and sample.raw.has(stored.pipeline.layout.id or "")
    if not has_ids and content not in map(stored.run["data_hashes"].get, ("dataset.path", "data")):
        return 0, []
    ids = sample.rows.ids
    seen = ids.filter(pc.is_in(ids, stored.train.ids))
    text = (
        f"The model was trained on {len(seen):,} of these {counted(len(ids), 'row')}, which "
        f"flatters it: {'ids' if has_ids else 'rows'} {listed(seen[:8].to_pylist())}"
        f"{' and more' if len(seen) > 8 else ''}."
    )
    return len(seen), [Notice.of(Kind.TRAINED_ON, text)] * bool(len(seen))


def _as_it_is(stored: Result, now: Predictions) -> Any:
    counts, rule = stored.training_counts, stored.rule
    baseline = np.broadcast_to(np.log(counts / counts.sum()), now.probabilities.shape)
    return scores.full_scores(now, rule.assign(now.probabilities), rule, baseline, now.sampling)


def _describe(
    stored: Result,
    source: Source,
    content: str | None,
    update: str | None,
    trained_on: int,
    notices: list[Notice],
) -> FitRecord:
    model = stored.metrics["model"].copy()
    model["description"] += (
        f", with its {'intercept and slope' if update == 'slope' else update} updated"
        if update
        else ""
    )
    facts: Facts = {
        "dataset": source.name if isinstance(source, Path) else "a DataFrame",
        "classes": stored.classes,
        "model": model,
        "evaluated": {
            "run": stored.name,
            "predictions_hash": stored.metrics.get("predictions_hash"),
            "recalibration": update,
            "rows_trained_on": trained_on,
        },
    }
    texts, details = notice_fields(notices)
    return {
        "versions": versions(),
        "data_hashes": stored.run["data_hashes"] | {"split.test_path": content},
        "notices": texts,
        "notice_details": details,
        "columns": stored.run["columns"],
        "stage_order": stored.run["stage_order"],
        "term_roles": [],
        "facts": facts,
    }


def _config_text(stored: Result, source: Source, destination: Path) -> bytes:
    """The run's own, with the new rows as its test rows."""

    def from_there(path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), destination.resolve())).as_posix()

    dataset = dict(stored.config["dataset"])
    dataset |= {
        key: from_there(stored.folder / dataset[key])
        for key in ("path", "extra_train")
        if key in dataset
    }
    split = {key: value for key, value in stored.config["split"].items() if key == "group"}
    split |= {"test_path": from_there(source)} if isinstance(source, Path) else {}
    tree = stored.config | {"dataset": dataset, "split": split}
    text = yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)
    heading = "# A stored model was scored on new rows. Fitting this would train another."
    return f"{heading}\n{text}".encode()
