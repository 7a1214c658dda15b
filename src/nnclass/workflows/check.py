"""`nnclass check`: everything that a fit does before it trains."""

from dataclasses import dataclass

import numpy as np

from nnclass.config.loading import Experiment
from nnclass.parallel import Workers
from nnclass.report import tables
from nnclass.report.text import TextTable
from nnclass.workflows import cautions
from nnclass.workflows.preparation import prepare
from nnclass.workflows.training import Job, train


@dataclass(frozen=True)
class Plan:
    blocks: list[str | TextTable]
    flags: list[str]


def check(experiment: Experiment) -> Plan:
    dataset, split = prepared = prepare(experiment)
    trained = train(Job(experiment, dataset, split.train, split.test, sizes_only=True), Workers())
    classes, fit, spec = dataset.layout.classes, trained.fit, experiment.config.split
    samples = (
        {"Training rows": split.train, "Test rows": split.test}
        if split.test
        else {"Rows": split.train}
    )
    counts = [np.bincount(sample.labels, minlength=len(classes)) for sample in samples.values()]
    rows = [[name, *(f"{each[label]:,}" for each in counts)] for label, name in enumerate(classes)]
    rows.append(["all", *(f"{len(sample):,}" for sample in samples.values())])
    model = fit.summary(len(split.train))
    lines = [f"{experiment.where()} is valid.", f"Data   {dataset.source}"]
    lines += [f"Split  {spec.folds} folds x {spec.repeats}"] * bool(spec.folds)
    lines += [f"Sweep  {len(experiment.points)} points; the first is shown"] * bool(
        experiment.points
    )
    blocks: list[str | TextTable] = [
        *lines,
        f"Model  {tables.describe_model(model)}",
        TextTable("", ["Class", *samples], rows),
        tables.columns(trained.pipeline.encoder.describe(dataset.roles.predictors)),
        *([tables.parts(model)] if len(fit.tables["parts"]) > 1 else []),
    ]
    return Plan(blocks, dataset.notices + fit.notices + cautions.about_rows(prepared, trained))
