"""Reading and splitting an experiment's data, and refusing what cannot work before any fit."""

from dataclasses import dataclass, replace

import numpy as np
lazy import pandas as pd

from nnclass import limits
from nnclass.config.loading import Experiment
from nnclass.config.schema import Config
from nnclass.data.dataset import Dataset, load_dataset, repeated_id
from nnclass.data.encoders.kinds import decide_types
from nnclass.data.rows import FIELD_SOURCES
from nnclass.data.splitting.complete_cases import complete_cases
from nnclass.data.splitting.outer import Split, split_rows
from nnclass.data.splitting.schemes import splitter_for
from nnclass.errors import NNClassError, quoted
from nnclass.evaluation.decisions import rule_for
from nnclass.models.fitted import Records
from nnclass.notices import Kind, Notice
from nnclass.progress import announce
from nnclass.run.train import Learner


@dataclass(frozen=True)
class SplitDataset:
    dataset: Dataset
    split: Split
    learner: Learner
    incomplete_rows: int

    def row_counts(self) -> Records:
        """From the file to the analysis."""
        dataset = self.dataset
        train = self.split.train
        test = self.split.test
        samples = [each for each in (dataset.sample, dataset.test_sample) if each is not None]
        read = sum({id(each.raw): each.raw.length for each in samples}.values())
        usable = sum(map(len, samples))
        analysed = len(train) + len(test or ())
        read = usable if dataset.is_simulated else read
        steps = {
            "Read": read,
            "Left out: no label, or a weight of 0": read - usable,
            "Left out: a blank predictor": self.incomplete_rows,
            "Left out: in neither part of the split": usable - self.incomplete_rows - analysed,
            "Analysed": analysed,
            "For training": 0 if test is None else len(train),
            "For testing": len(test or ()),
            "Extra, for training only": len(dataset.extra or ()),
        }
        return [{"step": step, "rows": rows} for step, rows in steps.items() if rows]


def field_columns(config: Config) -> dict[str, str]:
    named = {field: config.value_of(source.key) for field, source in FIELD_SOURCES.items()}
    return {field: column for field, column in named.items() if column}


def read_dataset(experiment: Experiment, frame: pd.DataFrame | None = None) -> Dataset:
    config = experiment.config
    try:
        return load_dataset(config.dataset, config.split, field_columns(config), frame)
    except NNClassError as error:
        raise error.placed(experiment.where("dataset")) from None


def prepare(experiment: Experiment, frame: pd.DataFrame | None = None) -> SplitDataset:
    dataset = read_dataset(experiment, frame)
    column = repeated_id(dataset.raw, dataset.layout)
    if column and experiment.config.split.is_by_random_rows:
        # Or one person's rows would be both trained and tested on.
        grouped = experiment.config.split.model_copy(update={"group": column})
        config = experiment.config.model_copy(update={"split": grouped})
        experiment = replace(experiment, config=config)
        dataset = read_dataset(experiment, frame)
        text = f"The id {quoted(column)} repeats, so it is also the `split.group`."
        dataset.notices.append(Notice.of(Kind.READ_AS, text, column))
    config = experiment.config
    try:
        split = split_rows(dataset, config.split, experiment.where("split"))
    except NNClassError as error:
        raise error.placed(experiment.where("split")) from None
    classes = dataset.layout.classes
    rule_for(config.decision, classes, split.train.rows.class_sizes(), experiment.where("decision"))
    subgroups = (split.test or split.train).rows.subgroups
    if (subgroups) is not None:
        remedy = "Choose a column of categories."
        where = experiment.where("subgroup")
        limits.enforce(len(subgroups.unique()), limits.SUBGROUPS, "subgroups", remedy, where)
    if split.test is not None and len(present := np.unique(split.test.labels)) == 1:
        only = quoted(classes[present[0]])
        text = f"Every test row is in one class, {only}, so some scores are undefined."
        dataset.notices.append(Notice.of(Kind.ONE_TEST_CLASS, text))
        announce(text)
    roles = decide_types(
        split.train.followed_by(dataset.extra) if dataset.extra else split.train, dataset.roles
    )
    impute = config.value_of("dataset.impute")
    before = len(split.train) + len(split.test or ())
    if impute == "complete":
        split = complete_cases(dataset, split, roles, experiment.where("dataset"))
    roles = replace(roles, imputes=impute == "multiple")
    learner = Learner(
        experiment.recipe,
        dataset.layout,
        roles,
        splitter_for(config.split, by_id=False),
        dataset.extra,
    )
    return SplitDataset(dataset, split, learner, before - len(split.train) - len(split.test or ()))
