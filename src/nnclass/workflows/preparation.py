"""Reading and splitting an experiment's data, and refusing what cannot work before any fit."""

from typing import NamedTuple

import numpy as np

from nnclass import limits
from nnclass.config.loading import Experiment
from nnclass.data.dataset import Dataset, load_dataset
from nnclass.data.splits import Split, split_rows
from nnclass.errors import NNClassError, quoted
from nnclass.evaluation.decisions import rule_for
from nnclass.progress import announce


class Prepared(NamedTuple):
    dataset: Dataset
    split: Split


def prepare(experiment: Experiment) -> Prepared:
    config = experiment.config
    try:
        dataset = load_dataset(config)
        split = split_rows(dataset, config.split, experiment.where("split"))
    except NNClassError as error:
        raise error.placed(experiment.where("dataset")) from None
    classes = dataset.layout.classes
    rule_for(
        config.decision, classes, np.bincount(split.train.labels), experiment.where("decision")
    )
    if (subgroups := (split.test or split.train).subgroups) is not None:
        remedy, where = "Choose a column of categories.", experiment.where("subgroup")
        limits.enforce(len(subgroups.unique()), limits.SUBGROUPS, "subgroups", remedy, where)
    if split.test is not None and len(present := np.unique(split.test.labels)) == 1:
        only = quoted(classes[present[0]])
        dataset.notices.append(
            f"Every test row is in one class, {only}, so some scores are undefined."
        )
        announce(dataset.notices[-1])
    return Prepared(dataset, split)
