"""`nnclass check`: everything that a fit does before it trains."""

from dataclasses import dataclass

import numpy as np

from nnclass.config.loading import Experiment, Variants
from nnclass.data.encoders.remarks import describe_columns
from nnclass.errors import Problems
from nnclass.models.logistic.sample_size import describe_rows, independent_share, needed_for
from nnclass.notices import Kind, Notice, serious_first
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.report import tables
from nnclass.report.text import TextTable
from nnclass.run import cautions
from nnclass.run.prepare import prepare
from nnclass.store.model_files import summarise_model


@dataclass(frozen=True)
class Checked:
    blocks: list[str | TextTable]
    notices: list[Notice]
    model: str


def check(opened: Experiment | Variants) -> Checked:
    """Of a varied config, the first variant in full and the others' models."""
    if isinstance(opened, Experiment):
        return _check(opened)
    problems = Problems()
    checked = {}
    for experiment in opened.experiments:
        with problems.gathered():
            checked[experiment.variant] = _check(experiment)
    problems.raise_any()
    rows = [[name, each.model] for name, each in checked.items()]
    first = next(iter(checked.values()))
    notices = dict.fromkeys(notice for each in checked.values() for notice in each.notices)
    listing = TextTable("", ["Variant", "Model"], rows, "The first is shown above.", (0, 1))
    return Checked([*first.blocks, listing], serious_first(notices), first.model)


def _check(experiment: Experiment) -> Checked:
    data = prepare(experiment)
    spec = experiment.config.split
    dataset = data.dataset
    split = data.split
    classes = data.dataset.layout.classes
    sized = data.learner.train(
        split.train, split.test, Workers(), Progress.start(), sizes_only=True
    )
    samples = (
        {"Training rows": split.train, "Test rows": split.test}
        if split.test
        else {"Rows": split.train}
    )
    counts = [np.bincount(sample.labels, minlength=len(classes)) for sample in samples.values()]
    rows = [[name, *(f"{each[label]:,}" for each in counts)] for label, name in enumerate(classes)]
    rows.append(["all", *(f"{len(sample):,}" for sample in samples.values())])
    model = summarise_model(sized.fitted, len(split.train))
    # For a model of another kind, the size of a logistic regression on its columns.
    terms = len(sized.train.design.terms)
    if experiment.config.model.kind == "logistic" and sized.fitted.parameters:
        terms = sized.fitted.parameters // (len(classes) - 1) - 1
    needed = needed_for(terms, counts[0])
    available = f"{len(split.train):,} with {counts[0].min():,}"
    if split.train.rows.groups is not None or split.train.rows.weights is not None:
        events = round(counts[0].min() * independent_share(split.train.rows))
        available = f"{describe_rows(len(split.train), split.train.rows)} with {events:,}"
    blocks: list[str | TextTable] = [f"{experiment.where()} is valid.", f"Data   {dataset.source}"]
    if split.folds:
        blocks.append(f"Split  {len(split.folds) // spec.repeats} folds x {spec.repeats}")
    if experiment.points:
        blocks.append(f"Sweep  {len(experiment.points)} points; the first is shown")
    blocks += [
        f"Model  {tables.describe_model(model)}",
        f"Size   {needed} There are {available}.",
        TextTable("", ["Class", *samples], rows),
        tables.columns(describe_columns(sized.pipeline.encoder, dataset.roles.predictors)),
    ]
    if len(model["parts"]) > 1:
        blocks.append(tables.parts(model))
    notices = dataset.notices + sized.fitted.notices + cautions.about_rows(dataset, split, sized)
    notices = [notice for notice in notices if notice.kind != Kind.SAMPLE_SIZE]  # Shown above.
    return Checked(blocks, serious_first(notices), tables.describe_model(model))
