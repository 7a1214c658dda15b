"""From labelled rows to a pipeline. Nothing here is shown a test row, except to draw its curve."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nnclass.config.loading import Experiment
from nnclass.config.yaml_tree import flow_text
from nnclass.data.dataset import Dataset, Sample
from nnclass.data.encoder import Encoder, Surprises
from nnclass.data.folds import deal_folds
from nnclass.errors import FitError, NNClassError
from nnclass.models.fitting import fit_model
from nnclass.models.pipeline import Pipeline
from nnclass.models.task import Fit, Labelled, Records, Task, cross_entropy
from nnclass.parallel import Workers
from nnclass.progress import Progress


@dataclass(frozen=True)
class Job:
    """One model to fit: the final one, or a fold's."""

    experiment: Experiment
    dataset: Dataset
    train: Sample
    test: Sample | None = None
    position: tuple[int, ...] = (0,)
    progress: Progress = field(default_factory=Progress.start)
    watch: bool = False
    sizes_only: bool = False


@dataclass
class Trained:
    pipeline: Pipeline
    fit: Fit
    train: Labelled | None
    test_log_probabilities: np.ndarray | None
    notices: list[str]


@contextmanager
def fitting_session(progress: Progress) -> Iterator[None]:
    """One BLAS thread keeps sums in one order whatever `jobs` is, and leaves the cores to us."""
    import scipy.linalg  # noqa: F401  (loads its own BLAS, so that the limit reaches it)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        try:
            yield
        except BaseException:
            progress.cancel()
            raise


def train(job: Job, workers: Workers) -> Trained:
    config, layout = job.experiment.config, job.dataset.layout
    encoder = Encoder.fit(job.train.table, job.train.rows, job.dataset.roles)
    surprises: Surprises = Counter()
    rows = _encode(encoder, job.train)
    test = None if job.test is None else _encode(encoder, job.test, surprises)

    sweep: Records = []
    if job.experiment.points:
        winner, sweep = (0, []) if job.sizes_only else _sweep(job, workers)
        config = job.experiment.points[winner].config
    task = Task(
        rows,
        layout.classes,
        config.scaling,
        (config.seed, *job.position),
        workers,
        job.progress.part(1 / _fits_in(job.experiment)),
        watched=test if job.watch else None,
        sizes_only=job.sizes_only,
    )
    try:
        fit = fit_model(config.model, task)
    except NNClassError as error:
        raise error.placed(job.experiment.where("model")) from None
    if sweep:
        fit.tables["sweep"] = sweep
    pipeline = Pipeline(layout, encoder, fit.model)
    scored = None if test is None or job.sizes_only else pipeline.apply(test.design)
    notices = encoder.notices() + [f"In test rows, {line}" for line in encoder.explain(surprises)]
    return Trained(pipeline, fit, rows, scored, notices + fit.notices)


def _encode(encoder: Encoder, sample: Sample, surprises: Surprises | None = None) -> Labelled:
    design = encoder.transform(sample.table, sample.rows, surprises)
    groups = sample.group_codes
    # With so few groups, a model's own validation rows have to come from within them.
    return Labelled(design, sample.labels, None if groups is None or groups.max() < 2 else groups)


def _fits_in(experiment: Experiment) -> int:
    sweep = experiment.config.sweep
    return 1 + (len(experiment.points) * sweep.folds if sweep else 0)


def _sweep(job: Job, workers: Workers) -> tuple[int, Records]:
    """The best point by cross-validation within the training rows, and the ranking."""
    experiment, sample = job.experiment, job.train
    config, points = experiment.config, experiment.points
    assert config.sweep is not None
    random = np.random.default_rng([config.split.seed, *job.position])
    partitions = deal_folds(sample.labels, sample.group_codes, config.sweep.folds, random)
    trials = []
    for number, (kept, held) in enumerate(partitions):
        encoder = Encoder.fit(sample.table, sample.rows[kept], job.dataset.roles)
        inside, outside = (_encode(encoder, sample.take(rows)) for rows in (kept, held))
        for point in points:
            seed = (
                config.seed,
                *job.position,
                0,
                number,
            )  # Shared, so that points differ by less luck.
            share = job.progress.part(1 / _fits_in(experiment))
            task = Task(
                inside, job.dataset.layout.classes, point.config.scaling, seed, progress=share
            )
            trials.append((point.config.model, task, outside))
    outcomes = list(workers.map(_try_point, trials))

    records = []
    for index, point in enumerate(points):
        own = outcomes[index :: len(points)]
        settings = {key: flow_text(value) for key, value in point.settings.items()}
        name = ", ".join(f"{key.removeprefix('model.')}={text}" for key, text in settings.items())
        record: dict[str, Any] = {
            "point": name,
            **settings,
            "cross_entropy": None,
            "std_error": None,
        }
        if failures := [outcome for outcome in own if isinstance(outcome, str)]:
            record["error"] = failures[0]
        else:
            losses = np.array(own, float)
            record["cross_entropy"] = np.average(
                losses, weights=[len(held) for _, held in partitions]
            )
            record["std_error"] = losses.std() / max(1, len(losses) - 1) ** 0.5
        records.append(record)
    ranked = sorted(
        range(len(points)),
        key=lambda at: ("error" in records[at], records[at]["cross_entropy"] or 0),
    )
    if "error" in (best := records[ranked[0]]):
        problem = f"every sweep point failed. {best['error']}"
        raise FitError(problem, "Sweep other values.", experiment.where("sweep"))
    return ranked[0], [{"rank": rank, **records[at]} for rank, at in enumerate(ranked, 1)]


def _try_point(trial: tuple[Any, Task, Labelled], workers: Workers) -> float | str:
    """The held-out loss, or why there is none."""
    spec, task, held_out = trial
    try:
        model = fit_model(spec, replace(task, workers=workers)).model
    except FitError as error:
        return error.problem
    return cross_entropy(model.log_probabilities(held_out.design), held_out.labels)
