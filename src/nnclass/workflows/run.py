"""Running one experiment, from its data to the files of its results folder."""

import platform
import time
from dataclasses import asdict
from typing import cast

import numpy as np

from nnclass.evaluation import explanation
from nnclass.evaluation.predictions import Predictions
from nnclass.host import import_matplotlib, isolated_from_host
from nnclass.models.chain import ChainModel
from nnclass.notices import only_in_folds, serious_first
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.results import csv_files, model_files, prediction_files
from nnclass.results import format as names
from nnclass.results.format import Facts, Files, FitRecord, RunRecord, StoredNotice
from nnclass.results.model_summary import summarise_model
from nnclass.results.result import Result, content_hash, is_checked
from nnclass.version import __version__, code_fingerprint
from nnclass.workflows import cautions, scoring
from nnclass.workflows.cache import DataHashes, RunPlan, library_versions
from nnclass.workflows.preparation import SplitDataset, prepare
from nnclass.workflows.sweep import point_name
from nnclass.workflows.validation import Validation, validate


def run(plan: RunPlan, workers: Workers, progress: Progress) -> Files:
    experiment, started, trained_on = plan.experiment, time.perf_counter(), None
    with isolated_from_host():
        if plan.reusable:
            files, earlier = dict(plan.reusable), Result(plan.destination, plan.reusable).run
            fit: FitRecord = earlier
            fit_seconds = earlier["seconds"]["fit"]
        else:
            data, explain = plan.data or prepare(experiment), experiment.config.explain
            validation = validate(data.learner, data.split, explain, workers, progress)
            files = _fit_files(data, validation, explain)
            fit = _describe_fit(data, validation, plan.data_hashes)
            trained_on = validation.final.train
            fit_seconds = time.perf_counter() - started
            del validation
        files[names.CONFIG] = plan.config_text.encode()
        files |= scoring.score(files, fit, experiment.config.decision, experiment.where("decision"))
        if plan.plots:
            import_matplotlib()
            from nnclass.report.run_figures import draw_run
            from nnclass.report.run_page import run_page

            files[names.RUN] = _run_json(plan, fit, {}, {})
            files |= draw_run(Result(plan.destination, files), trained_on)
            files[names.REPORT] = run_page(Result(plan.destination, files))
    seconds = {"fit": round(fit_seconds, 3), "total": round(time.perf_counter() - started, 3)}
    files.pop(names.RUN, None)
    return files | {names.RUN: _run_json(plan, fit, files, seconds)}


def _run_json(plan: RunPlan, fit: FitRecord, files: Files, seconds: dict[str, float]) -> bytes:
    record: RunRecord = {
        "format": names.FORMAT,
        **fit,
        "fingerprints": plan.fingerprints,
        "refitted": not plan.reusable,
        "finished": time.time(),
        "seconds": seconds,
        "files": {name: len(files[name]) for name in sorted(files)},
        "hashes": {
            name: content_hash(name, files[name]) for name in sorted(files) if is_checked(name)
        },
    }
    return names.to_json(record)


def _fit_files(data: SplitDataset, validation: Validation, explain: bool) -> Files:
    """The files that no decision rule changes."""
    final, records = validation.final, dict(validation.final.fitted.records)
    if final.sweep:
        records["sweep"] = final.sweep.ranking
    if explain:
        random = np.random.default_rng(data.learner.recipe.seed)
        records["importance"] = explanation.importance(
            [s.loss_increases for s in validation.scores]
        )
        records["effects"] = explanation.effect_curves(final.pipeline, data.split.train, random)
    on_training_rows = final.pipeline.apply(final.train.design)
    sets = {
        "train": Predictions(data.dataset.layout.classes, on_training_rows, final.train.rows),
        "test": validation.predictions,
    }
    training_counts = np.array([score.training_counts for score in validation.scores])
    return {
        **{names.records_file(kind): csv_files.from_records(own) for kind, own in records.items()},
        **model_files.from_pipeline(final.pipeline),
        names.PREDICTIONS_NPZ: prediction_files.to_npz(sets, training_counts),
    }


def _describe_fit(data: SplitDataset, validation: Validation, data_hashes: DataHashes) -> FitRecord:
    dataset, final, model = data.dataset, validation.final, validation.final.pipeline.model
    folds = validation.scores if data.split.folds else []
    notices = dataset.notices + final.notices + cautions.about_rows(dataset, data.split, final)
    notices = serious_first(notices + only_in_folds([fold.notices for fold in folds], notices))
    facts: Facts = {
        "dataset": dataset.source,
        "classes": dataset.layout.classes,
        "model": summarise_model(final.fitted, len(final.train)),
    }
    if sweep := final.sweep:
        facts["sweep"] = {"points": len(sweep.ranking), "winner": point_name(sweep.winner)}
        if folds:
            facts["sweep"]["fold_winners"] = [fold.sweep_winner or "" for fold in folds]
    return {
        "versions": {
            "nnclass": __version__,
            "code": code_fingerprint(),
            "python": platform.python_version(),
            **library_versions(),
        },
        "data_hashes": data_hashes,
        "notices": [str(notice) for notice in notices],
        "notice_details": [cast(StoredNotice, asdict(notice)) for notice in notices],
        "columns": final.pipeline.encoder.describe(dataset.roles.predictors),
        "stage_order": model.order if isinstance(model, ChainModel) else None,
        "term_roles": final.fitted.term_roles,
        "facts": facts,
    }
