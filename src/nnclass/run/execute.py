"""Running one experiment, from its data to the files of its results folder."""

import time
from collections.abc import Callable

import numpy as np

from nnclass.config.schema import Config
from nnclass.data.encoders.remarks import describe_columns
from nnclass.data.sample import EncodedSample
from nnclass.errors import quoted
from nnclass.evaluation import explanation
from nnclass.evaluation.characteristics import characteristic_records
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.shift import predictor_records
from nnclass.host import isolated_from_host
from nnclass.models.chain import ChainModel
from nnclass.notices import Notice, only_in_folds
from nnclass.parallel import ALONE, Workers
from nnclass.progress import Progress
from nnclass.report.html import pages_above
from nnclass.run import cautions, scoring
from nnclass.run.finishing import (
    Stamp,
    check_stored_model,
    finished,
    notice_fields,
    stored_inputs,
    versions,
)
from nnclass.run.plan import DataHashes, RunPlan
from nnclass.run.prepare import SplitDataset, prepare
from nnclass.run.stability import stability
from nnclass.run.sweep import point_name
from nnclass.run.train import TrainedPipeline
from nnclass.run.validate import Validation, validate
from nnclass.store import csv_files, model_files, prediction_files
from nnclass.store import format as names
from nnclass.store.format import Facts, Files, FitRecord
from nnclass.store.model_files import summarise_model
from nnclass.store.read import Result
from nnclass.store.training_rows import TrainingRows, row_prints

_SCHEMES = {
    "time": "forward in {}",
    "leave_out": "leaving out each {} in turn",
    "fold_column": "as {} gives them",
}


def run(plan: RunPlan, workers: Workers, progress: Progress) -> Files:
    return start_run(plan, workers, progress)()


def start_run(plan: RunPlan, workers: Workers, progress: Progress) -> Callable[[], Files]:
    """Fit now. What is returned scores and draws, which takes one core."""
    experiment = plan.experiment
    started = time.perf_counter()
    trained_on = None
    config = experiment.config
    if plan.reusable:
        files = dict(plan.reusable)
        earlier = Result(plan.destination, plan.reusable).run
        fit: FitRecord = earlier
        fit_seconds = earlier["seconds"]["fit"]
    else:
        with isolated_from_host():
            data = plan.data or prepare(experiment)
            files, fit, trained_on = _fit(data, config, plan.data_hashes, workers, progress)
        fit_seconds = time.perf_counter() - started

    def finish() -> Files:
        with isolated_from_host():
            files[names.CONFIG] = plan.config_text.encode()
            files.update(scoring.score(files, fit, config.decision, experiment.where("decision")))
            inputs = stored_inputs(plan.inputs, plan.destination)
            stamp = Stamp(plan.fingerprints, not plan.reusable, started, fit_seconds, inputs)
            above = pages_above(plan.destination, bool(experiment.variant), plan.in_batch)
            return finished(files, fit, stamp, plan.destination, plan.plots, trained_on, above)

    return finish


def _fit(
    data: SplitDataset,
    config: Config,
    data_hashes: DataHashes,
    workers: Workers,
    progress: Progress,
) -> tuple[Files, FitRecord, EncodedSample]:
    """The files that no decision rule changes, their record, and the training rows."""
    if data.learner.is_light(len(data.split.train)) and not workers.cluster:
        workers = ALONE
    explain = config.explain
    refits = config.stability or 0
    refit_share = refits / (1 + len(data.split.folds) + refits)
    validation = validate(
        data.learner, data.split, explain, workers, progress.part(1 - refit_share)
    )
    final = validation.final
    records = dict(validation.final.fitted.records)
    records["predictors"] = predictor_records(final.train)
    samples = [data.split.train, *([] if data.split.test is None else [data.split.test])]
    records["characteristics"] = characteristic_records(final.pipeline, samples)
    records["rows"] = data.row_counts()
    if final.sweep:
        records["sweep"] = final.sweep.ranking
    if explain:
        random = np.random.default_rng(data.learner.recipe.seed)
        records["importance"] = explanation.importance(
            [s.loss_increases for s in validation.scores]
        )
        ranked = [record["column"] for record in records["importance"]]
        records["effects"] = explanation.effect_curves(
            final.pipeline, data.split.train, ranked, random
        )
    on_training_rows = final.pipeline.apply(final.train.design, workers)
    sets = {
        "train": Predictions(data.dataset.layout.classes, on_training_rows, final.train.rows),
        "test": validation.predictions,
    }
    notices: list[Notice] = []
    if refits:
        more, notices = stability(
            data.learner,
            data.split.train,
            sets["train"],
            refits,
            workers,
            progress.part(refit_share),
        )
        records |= more
    has_other_odds_ratios = any("odds_ratios_by" in fit for fit in records.get("fit", []))
    training_counts = np.array([score.training_counts for score in validation.scores])
    files = {
        **{names.records_file(kind): csv_files.from_records(own) for kind, own in records.items()},
        **model_files.from_pipeline(final.pipeline),
        **model_files.equation_file(final.pipeline, has_other_odds_ratios),
        names.PREDICTIONS_NPZ: prediction_files.to_npz(sets, training_counts),
        names.TRAINING_ROWS: _training_rows(data, final).to_npz(),
    }
    check_stored_model(files, data.split.train, on_training_rows)
    return files, _describe_fit(data, config, validation, data_hashes, notices), final.train


def _training_rows(data: SplitDataset, final: TrainedPipeline) -> TrainingRows:
    prints = row_prints(final.train, final.train.rows.ids)
    if final.extra is not None:
        prints = np.append(prints, row_prints(final.extra, data.dataset.extra_ids()))
    return TrainingRows.of_prints(prints, len(data.dataset.layout.classes))


def _describe_fit(
    data: SplitDataset,
    config: Config,
    validation: Validation,
    data_hashes: DataHashes,
    more: list[Notice],
) -> FitRecord:
    dataset = data.dataset
    final = validation.final
    model = validation.final.pipeline.model
    folds = validation.scores if data.split.folds else []
    notices = dataset.notices + final.notices + cautions.about_rows(dataset, data.split, final)
    texts, details = notice_fields(
        notices + only_in_folds([fold.notices for fold in folds], notices) + more
    )
    facts: Facts = {
        "dataset": dataset.source,
        "classes": dataset.layout.classes,
        "model": summarise_model(final.fitted, len(final.train)),
    }
    for key, scheme in _SCHEMES.items():
        column = getattr(config.split, key)
        if column:
            facts["scheme"] = scheme.format(quoted(column))
    sweep = final.sweep
    if sweep:
        facts["sweep"] = {"points": len(sweep.ranking), "winner": point_name(sweep.winner)}
        if folds:
            facts["sweep"]["fold_winners"] = [fold.sweep_winner or "" for fold in folds]
    return {
        "versions": versions(),
        "data_hashes": data_hashes,
        "notices": texts,
        "notice_details": details,
        "columns": describe_columns(final.pipeline.encoder, dataset.roles.predictors),
        "stage_order": model.order if isinstance(model, ChainModel) else None,
        "term_roles": final.fitted.term_roles,
        "facts": facts,
    }
