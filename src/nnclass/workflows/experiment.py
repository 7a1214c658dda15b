"""Running one experiment, from its data to the files of its results folder."""

import io
import platform
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from nnclass.data.dataset import Sample
from nnclass.evaluation import explanation
from nnclass.evaluation.intervals import error_of_mean, t_quantile
from nnclass.evaluation.predictions import Predictions
from nnclass.models import storage
from nnclass.models.chain import ChainModel
from nnclass.models.task import Records
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.results import csv_files, prediction_files
from nnclass.results.result import FORMAT, Result, to_json
from nnclass.version import __version__
from nnclass.workflows import cautions, scoring
from nnclass.workflows.orders import Order
from nnclass.workflows.preparation import Prepared, prepare
from nnclass.workflows.training import Job, Trained, fitting_session, train

Files = dict[str, bytes]
_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "numba", "statsmodels")
_PAIRS_COLUMNS = 6


@dataclass
class _Outcome:
    trained: Trained
    loss_increases: dict[str, tuple[pa.Array, np.ndarray]]


def run_order(order: Order, workers: Workers, progress: Progress) -> Files:
    started, predictors = time.perf_counter(), None
    with fitting_session(progress):
        if order.reusable:
            files, run = dict(order.reusable), Result(order.destination, order.reusable).run
        else:
            prepared = order.prepared or prepare(order.experiment)
            files, run, predictors = _fit(order, prepared, workers, progress)
            run["seconds"] = {"fit": round(time.perf_counter() - started, 3)}
        files |= scoring.score(order, files, run)
        run = run | {
            "fingerprints": order.fingerprints,
            "refitted": not order.reusable,
            "files": {},
        }
        files["run.json"] = to_json(run)
        if order.plots:
            from nnclass.report.run_figures import draw_run
            from nnclass.report.run_page import run_page

            files |= draw_run(Result(order.destination, files), predictors)
            files["report.html"] = run_page(Result(order.destination, files))
    sizes = {name: len(files[name]) for name in sorted(files) if name != "run.json"}
    seconds = run["seconds"] | {"total": round(time.perf_counter() - started, 3)}
    return files | {"run.json": to_json(run | {"files": sizes, "seconds": seconds})}


def _fit(
    order: Order, prepared: Prepared, workers: Workers, progress: Progress
) -> tuple[Files, dict[str, Any], Any]:
    experiment, (dataset, split) = order.experiment, prepared
    share = 1 / (1 + len(split.folds))
    jobs = [
        Job(experiment, dataset, split.train, split.test, (0,), progress.part(share), watch=True)
    ]
    for number, fold in enumerate(split.folds, 1):
        kept, held = map(split.train.take, fold.partition)
        jobs.append(Job(experiment, dataset, kept, held, (number,), progress.part(share)))
    outcomes = list(workers.map(_run_job, jobs))
    final, scored = outcomes[0].trained, outcomes[1:] or outcomes
    pipeline, fit, classes = final.pipeline, final.fit, dataset.layout.classes
    assert final.train is not None

    sets = {
        "train": _predictions(classes, split.train, pipeline.apply(final.train.design)),
        "test": _held_out(classes, prepared, [o.trained.test_log_probabilities for o in scored]),
    }
    tables = {name: records for name, records in fit.tables.items() if name != "parts"}
    if experiment.config.explain:
        tables["importance"] = _importance([outcome.loss_increases for outcome in scored])
        random = np.random.default_rng(experiment.config.seed)
        tables["effects"] = explanation.effect_curves(pipeline, split.train, random)
    tree, arrays = storage.flatten(pipeline)
    np.savez(sink := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    files = {f"{name}.csv": csv_files.from_records(records) for name, records in tables.items()} | {
        "model/model.json": to_json({"format": FORMAT} | tree),
        "model/arrays.npz": sink.getvalue(),
        "predictions.npz": prediction_files.to_npz(sets),
    }

    notices = dataset.notices + final.notices + cautions.about_rows(prepared, final)
    notices += _fold_notices(final, [outcome.trained for outcome in outcomes[1:]])
    facts: dict[str, Any] = {
        "dataset": dataset.source,
        "classes": classes,
        "model": fit.summary(len(split.train)),
    }
    if "sweep" in tables:
        facts["sweep"] = {"points": len(tables["sweep"]), "winner": tables["sweep"][0]["point"]}
        if split.folds:
            facts["sweep"]["fold_winners"] = [
                o.trained.fit.tables["sweep"][0]["point"] for o in scored
            ]
    run = {
        "format": FORMAT,
        "versions": {"nnclass": __version__, "python": platform.python_version()}
        | {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules},
        "data_hashes": order.data_hashes,
        "notices": notices,
        "columns": pipeline.encoder.describe(dataset.roles.predictors),
        "stage_order": pipeline.model.order if isinstance(pipeline.model, ChainModel) else None,
        "facts": facts,
    }
    return files, run, _pairs(final)


def _run_job(job: Job, workers: Workers) -> _Outcome:
    trained, increases = train(job, workers), {}
    if job.test is not None and job.experiment.config.explain:
        random = np.random.default_rng([job.experiment.config.seed, *job.position])
        increases = explanation.loss_increases(trained.pipeline, job.test, random)
    if not job.watch:  # A fold's encoded rows are large, and done with.
        trained.train = None
    return _Outcome(trained, increases)


def _predictions(classes: list[str], sample: Sample, log_p: np.ndarray) -> Predictions:
    groups, subgroups = sample.groups, sample.subgroups
    return Predictions(
        classes, sample.ids, sample.labels, log_p, groups=groups, subgroups=subgroups
    )


def _held_out(classes: list[str], prepared: Prepared, log_ps: list[Any]) -> Predictions:
    """The test rows, or every training row once for each repeat of the folds."""
    split = prepared.split
    if split.test is not None:
        return _predictions(classes, split.test, log_ps[0])
    rows, repeats = len(split.train), split.folds[-1].repeat
    log_p, numbers = np.empty((repeats * rows, len(classes))), np.empty(repeats * rows, np.int32)
    for fold, own in zip(split.folds, log_ps, strict=True):
        places = (fold.repeat - 1) * rows + fold.partition[1]
        log_p[places], numbers[places] = own, fold.number
    predictions = _predictions(classes, split.train.take(np.tile(np.arange(rows), repeats)), log_p)
    return replace(
        predictions, repeat=np.arange(len(log_p), dtype=np.int32) // rows + 1, fold=numbers
    )


def _importance(by_fold: list[dict[str, tuple[pa.Array, np.ndarray]]]) -> Records:
    records = []
    for column in dict.fromkeys(name for fold in by_fold for name in fold):
        units, increases = zip(*(fold[column] for fold in by_fold if column in fold), strict=True)
        values, codes = (
            np.concatenate(increases),
            pa.concat_arrays(units).dictionary_encode().indices,
        )
        error, degrees = error_of_mean(values, codes.to_numpy())
        mean, half = float(values.mean()), error * t_quantile(degrees)
        records.append(
            {"column": column, "increase": mean, "low": mean - half, "high": mean + half}
        )
    return sorted(records, key=lambda record: -record["increase"])


def _fold_notices(final: Trained, folds: list[Trained]) -> list[str]:
    """What was left out or separated in some folds only."""
    counts = Counter(
        notice
        for fold in folds
        for notice in set(fold.notices) - set(final.notices)
        if "Left out" in notice or "Separation" in notice
    )
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return [f"In {count} of {len(folds)} folds: {notice}" for notice, count in ranked]


def _pairs(final: Trained) -> tuple[dict[str, np.ndarray], np.ndarray] | None:
    assert final.train is not None
    design = final.train.design
    numbers = {
        variable.name: design.arrays[index]
        for index, variable in enumerate(design.variables)
        if variable.levels is None and variable.name == variable.column
    }
    return (numbers, final.train.labels) if 2 <= len(numbers) <= _PAIRS_COLUMNS else None
