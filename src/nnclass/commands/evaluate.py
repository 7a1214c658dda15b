"""`nnclass evaluate`: a stored model's scores on new labelled rows."""

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import yaml
lazy import pandas as pd

from nnclass.commands.evaluation_folders import Subject, choose_folder
from nnclass.commands.study import DIALECT_KEYS
from nnclass.comparison.variants import VariedResult
from nnclass.config.datasets import PATH_KEYS
from nnclass.config.loading import decision_from
from nnclass.data.encoders.base import UnusualCells
from nnclass.data.encoders.remarks import notices_on_cells
from nnclass.data.io.frames import as_frame
from nnclass.data.rows import FIELD_SOURCES
from nnclass.data.sample import Sample
from nnclass.errors import NNClassError, counted, listed, quoted, suggestion
from nnclass.evaluation import scores
from nnclass.evaluation.characteristics import characteristic_records
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.shift import change_records, predictor_records, shift_records
from nnclass.host import isolated_from_host
from nnclass.models.fitted import RecordKind, Records
from nnclass.notices import Kind, Notice
from nnclass.parallel import Workers
from nnclass.report.html import pages_above
from nnclass.run import scoring
from nnclass.run.cautions import few_groups
from nnclass.run.finishing import (
    Stamp,
    check_stored_model,
    finished,
    notice_fields,
    stored_inputs,
    versions,
)
from nnclass.run.new_rows import FIELD_OPTIONS, NewRows, read_new_rows, section_of
from nnclass.run.recalibration import recalibrated
from nnclass.store import csv_files, model_files, prediction_files, write
from nnclass.store import format as names
from nnclass.store.format import Evaluated, Facts, Files, FitRecord, repeats_of
from nnclass.store.inputs import Inputs, hash_file, inputs_of, with_catalogs
from nnclass.store.places import VariantsRecord
from nnclass.store.read import Result
from nnclass.store.training_rows import TrainingRows, row_prints
lazy from nnclass.run.many import publish_variants

_UPDATES = "intercept", "slope"


def evaluate(
    run: str | PathLike[str] | Result | VariedResult,
    table: str | PathLike[str] | pd.DataFrame,
    *,
    out: str | PathLike[str] = "results",
    name: str | None = None,
    recalibrate: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    subgroup: str | None = None,
    jobs: int | None = None,
    plots: bool = True,
    **dialect: Any,
) -> Result | VariedResult:
    """Score a run's model, or each variant's, on labelled rows, into `out/name`.

    With `recalibrate`, "intercept" or "slope", the folder holds the updated model, and its scores
    are cross-validated. `weight`, `group` and `subgroup` name columns of the new rows, in place of
    those in the run's config. `dialect` is as for `study`.
    """
    if recalibrate not in (None, *_UPDATES):
        raise NNClassError(
            f"cannot recalibrate {quoted(recalibrate)}.", f"Choose from {listed(_UPDATES)}."
        )
    for key in dialect.keys() - set(DIALECT_KEYS):
        raise NNClassError(f"`evaluate` has no option {key!r}.", suggestion(key, DIALECT_KEYS))
    given = {"groups": group, "sampling_weights": weight, "subgroups": subgroup}
    columns = {field: column for field, column in given.items() if column is not None}
    source = Path(table) if isinstance(table, str | PathLike) else as_frame(table)
    workers = Workers.local(jobs)

    place = run.folder if isinstance(run, Result | VariedResult) else Path(run)
    record = None if isinstance(run, Result) else VariantsRecord.read(place)
    runs = _open_runs(run, place, record)
    with isolated_from_host():
        first = next(iter(runs.values()))
        # Variants may read a table differently, but one reading is enough to know it again.
        rows = read_new_rows(first, source, dialect, columns)
    subject = Subject(
        place,
        runs,
        source if isinstance(source, Path) else None,
        hash_file(source) if isinstance(source, Path) else rows.sample.raw.content_hash(),
        dialect.get("sheet"),
        recalibrate,
    )
    destination, remarks = choose_folder(subject, Path(out), name)
    for variant, stored in runs.items():
        write.check_destination(
            destination / variant, names.ALWAYS_WRITTEN, _inputs(stored, subject)
        )

    # Every variant is scored before any is written, so a table that one refuses changes nothing.
    made = {}
    for variant, stored in runs.items():
        with isolated_from_host():
            own = rows if stored is first else read_new_rows(stored, source, dialect, columns)
            own = replace(own, notices=remarks + own.notices)
            made[variant] = _score(stored, own, subject, destination / variant, workers, plots)
    results = {}
    for variant, files in made.items():
        write.publish(destination / variant, files, _inputs(runs[variant], subject))
        results[variant] = Result(destination / variant, files)
    if record is None:
        return results[""]
    formats = first.config.get("figures", ["png"]) if plots else []
    return publish_variants(destination, record, results, formats)


def _open_runs(
    run: str | PathLike[str] | Result | VariedResult, place: Path, record: VariantsRecord | None
) -> dict[str, Result]:
    """By variant, without those that could not be fitted. A single run's variant is ""."""
    if isinstance(run, VariedResult):
        runs = dict(run)
    elif record:
        runs = {name: Result(place / name) for name in record.labels if name not in record.failures}
    else:
        runs = {"": run if isinstance(run, Result) else Result(place)}
    if not runs:
        raise NNClassError("no variant here could be fitted.", "Fit its config again.", place)
    for stored in runs.values():
        if not all(map(stored.has, (names.RUN, names.METRICS, names.PREDICTIONS_NPZ))):
            remedy = "Give the whole results folder: new rows are set beside its own."
            raise NNClassError("this is only a part of a run.", remedy, stored.folder)
        stored.verify()
    return runs


def _inputs(stored: Result, subject: Subject) -> Inputs:
    inputs = inputs_of(stored)
    if subject.table:
        table, *catalogs = with_catalogs([subject.table.resolve()])
        inputs |= {table: subject.table_hash} | {path: hash_file(path) for path in catalogs}
    return inputs


def _score(
    stored: Result,
    rows: NewRows,
    subject: Subject,
    destination: Path,
    workers: Workers,
    plots: bool,
) -> Files:
    """The files of one evaluation's folder."""
    started = time.perf_counter()
    sample = rows.sample
    pipeline = stored.pipeline
    classes = pipeline.layout.classes
    unusual = UnusualCells.of_new_rows()
    encoded = pipeline.encoder.encode(sample, unusual)
    now = Predictions(classes, pipeline.apply(encoded.design, workers), sample.rows)
    training_rows = TrainingRows.of_run(stored)
    is_trained_on = training_rows.among(encoded, now)
    if stored.run["format"] < 3 and _is_extra_train(stored, subject):
        is_trained_on[:] = True  # Earlier formats did not record those rows.
    notices = rows.notices + _on_trained_rows(stored, sample, is_trained_on)
    notices += notices_on_cells(pipeline.encoder, unusual) + few_groups(sample.rows)

    known = stored.table("predictors") if stored.has(names.records_file("predictors")) else None
    records: dict[RecordKind, Records] = {
        "shift": shift_records(known, encoded),
        "characteristics": characteristic_records(pipeline, [sample]),
    }
    if known is not None:
        records["predictors"] = known.to_dict("records")
    sets = {"train": stored.train, "test": now}
    counts = stored.training_counts[None]
    expected = now
    if subject.recalibration:
        updated, sets, counts = recalibrated(pipeline.model, now, subject.recalibration == "slope")
        pipeline = replace(pipeline, model=updated)
        expected = sets["train"]
        training_rows = replace(
            training_rows,
            prints=np.append(training_rows.prints, row_prints(encoded, sample.rows.ids)),
            log_probabilities=updated.updated(training_rows.log_probabilities),
        )
        records["predictors"] = predictor_records(encoded)
        records["recalibration"] = [
            {"class": label, "intercept": intercept, "slope": updated.slope}
            for label, intercept in zip(classes[1:], updated.intercepts[1:].tolist(), strict=True)
        ]

    evaluated: Evaluated = {
        "run": _full_name(stored),
        "predictions_hash": stored.metrics.get("predictions_hash"),
        "recalibration": subject.recalibration,
        "rows_trained_on": int(is_trained_on.sum()),
        "folder": write.relative_path(destination, stored.folder),
        "model_hash": stored.model_hash,
        "sheet": subject.sheet,
        "columns": rows.sought,
    }
    fit = _describe(stored, subject, evaluated, notices)
    files = model_files.from_pipeline(pipeline) | model_files.equation_file(pipeline)
    check_stored_model(files, sample, expected.log_probabilities)
    files[names.PREDICTIONS_NPZ] = prediction_files.to_npz(sets, counts)
    files[names.TRAINING_ROWS] = training_rows.to_npz()
    files[names.CONFIG] = _config_text(stored, subject.table, rows.used, destination)
    decision = stored.config.get("decision")
    files |= scoring.score(files, fit, decision and decision_from(decision, "decision"), "decision")
    latest = json.loads(files[names.METRICS])["test"]
    changes = {"then": _in_development(stored), "now": latest}
    if subject.recalibration:
        changes |= {"now": _as_it_is(stored, now), "updated": latest}
    records["changes"] = change_records(changes, classes)
    files |= {
        names.records_file(kind): csv_files.from_records(own) for kind, own in records.items()
    }
    inputs = stored_inputs(_inputs(stored, subject), destination)
    stamp = Stamp({"fit": "", "decision": ""}, True, started, time.perf_counter() - started, inputs)
    above = pages_above(destination, is_variant="" not in subject.runs, in_batch=False)
    return finished(files, fit, stamp, destination, plots, None, above)


def _full_name(stored: Result) -> str:
    parent = stored.folder.absolute().parent
    return f"{parent.name}/{stored.name}" if (parent / names.VARIANTS).exists() else stored.name


def _is_extra_train(stored: Result, subject: Subject) -> bool:
    return subject.table_hash == stored.run["data_hashes"].get("dataset.extra_train", "")


def _on_trained_rows(stored: Result, sample: Sample, is_trained_on: np.ndarray) -> list[Notice]:
    if not is_trained_on.any():
        return []
    id_column = stored.pipeline.layout.id
    called = "ids" if id_column and sample.raw.has(id_column) else "rows"
    seen = sample.rows.ids.filter(is_trained_on)
    more = " and more" if len(seen) > 8 else ""
    text = (
        f"The model was trained on {len(seen):,} of these {counted(len(sample), 'row')}, which "
        f"flatters it: {called} {listed(seen[:8].to_pylist())}{more}."
    )
    return [Notice.of(Kind.TRAINED_ON, text)]


def _in_development(stored: Result) -> Any:
    """The run's held-out scores, measured as those of the new rows are."""
    found = stored.metrics["test"]
    if stored.ranks_across_folds:
        found = _as_it_is(stored, stored.test.beside(stored.train))
    return found | {"rows": found["rows"] // repeats_of(stored.metrics)}


def _as_it_is(stored: Result, now: Predictions) -> Any:
    counts = stored.training_counts
    rule = stored.rule
    baseline = np.broadcast_to(np.log(counts / counts.sum()), now.probabilities.shape)
    return scores.full_scores(now, rule.assign(now.probabilities), rule, baseline, now.sampling)


def _describe(
    stored: Result, subject: Subject, evaluated: Evaluated, notices: list[Notice]
) -> FitRecord:
    model = stored.metrics["model"].copy()
    if subject.recalibration:
        update = "intercept and slope" if subject.recalibration == "slope" else "intercept"
        model["description"] += f", with its {update} updated"
    facts: Facts = {
        "dataset": subject.table.name if subject.table else "a DataFrame",
        "classes": stored.classes,
        "model": model,
        "evaluated": evaluated,
    }
    texts, details = notice_fields(notices)
    return {
        "versions": versions(),
        "data_hashes": stored.run["data_hashes"] | {"split.test_path": subject.table_hash},
        "notices": texts,
        "notice_details": details,
        "columns": stored.run["columns"],
        "stage_order": stored.run["stage_order"],
        "term_roles": [],
        "facts": facts,
    }


def _config_text(
    stored: Result, table: Path | None, columns: Mapping[str, str], destination: Path
) -> bytes:
    """The run's own, with the new rows as its test rows, and the `columns` that they were given."""
    tree = stored.config | {"dataset": dict(stored.config["dataset"]), "split": {}}
    for dotted_key in PATH_KEYS:
        section, key = section_of(tree, dotted_key)
        if key in section:
            section[key] = write.relative_path(destination, stored.folder / section[key])
    for field in FIELD_OPTIONS:
        section, key = section_of(tree, FIELD_SOURCES[field].key)
        section.pop(key, None)
        if field in columns:
            section[key] = columns[field]
    if table:
        tree["split"]["test_path"] = write.relative_path(destination, table)
    text = yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, default_flow_style=None)
    heading = (
        "# A stored model was scored on new rows. Fitting this would train another.\n"
        "# `weight`, `group` and `subgroup` are those of the new rows, and not of its training."
    )
    return f"{heading}\n{text}".encode()
