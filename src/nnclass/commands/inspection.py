"""Looking at a table in order to write its config."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnclass.config.datasets import DEFAULT_TEST_FRACTION
from nnclass.config.loading import Experiment, experiments_in, open_config
from nnclass.data.dataset import Dataset
from nnclass.data.dates import layouts_of, parse_dates
from nnclass.data.encoders.encoder import TableEncoder
from nnclass.data.encoders.kinds import DATES, decide_types, looks_like_id, names_units
from nnclass.data.encoders.number import NumberEncoder
from nnclass.data.encoders.refusals import NotANumberError
from nnclass.data.encoders.remarks import describe_columns
from nnclass.data.splitting.outer import split_rows
from nnclass.data.target import event_last
from nnclass.errors import NNClassError, Problems, listed, quoted
from nnclass.notices import Kind
from nnclass.run.prepare import read_dataset

_TIME_NAME = r"(?i)^(date|day|time)|stamp|visit|admi|enrol|recruit|index|order|creat|record|entry"
_NOT_A_TIME = r"(?i)birth|born|dob"


class NotationError(NNClassError):
    """The answer is an option of the command, so no config is written."""


@dataclass
class Draft:
    """Two sections of a config, filled in as far as the table has been understood."""

    dataset: dict[str, Any]
    split: dict[str, Any] = field(default_factory=dict)
    described: dict[str, str] = field(default_factory=dict)  # Each column, in the table's order.
    dropped: list[str] = field(default_factory=list)  # Why, for each.
    dates: list[str] = field(default_factory=list)  # Columns that are left out as such.
    times: list[str] = field(default_factory=list)  # Those that seem to say when a row arose.
    on_classes: list[str] = field(default_factory=list)  # What was made of the target's labels.
    rows_for_five_folds: int = 0
    rows_for_a_holdout: int = 5000
    tried: set[str] = field(default_factory=set)  # Errors that have had their remedy.

    @property
    def advice(self) -> list[str]:
        return self.on_classes + [
            f"{quoted(name)} seems to say when each row arose, so it is more likely the time of "
            "the split than a predictor. `split.time` tests on later rows than it trains on."
            if name in self.times
            else f"{quoted(name)} holds dates. To use their calendar parts, list it under `dates`."
            for name in self.dates
        ]

    def experiment(self) -> Experiment:
        sections = {"dataset": self.dataset, "split": self.split}
        return experiments_in(open_config(sections, name="nnclass init"))[0]


def inspect(draft: Draft) -> None:
    """Add to the draft until it fits. Each addition shows in the config."""
    remarks: dict[str, str] = {}
    dataset = _load(draft, remarks)
    if dataset.raw.sheet:
        draft.dataset["sheet"] = dataset.raw.sheet
    dataset = _choose_event(draft, dataset, remarks)
    _choose_split(draft, dataset, remarks)
    while True:
        try:
            encoder = _rehearse(draft, dataset, remarks)
            break
        except NNClassError as error:
            _settle(draft, error, remarks)
            dataset = _load(draft, remarks)
    for column in encoder.columns:
        # With no blank beside it, a code for no value gives the same model when it is declared.
        if (
            isinstance(column, NumberEncoder)
            and len(column.sentinels) == 1
            and not column.missing_rows
        ):
            code = column.sentinels[0]
            _declare_missing(draft, column.name, [int(code) if code.is_integer() else code])
    for name in (name for name, reason in encoder.left_out.items() if reason == DATES.reason):
        draft.dates.append(name)
        if _is_each_rows_time(dataset, name):
            draft.times.append(name)
    classes = dataset.layout.classes
    found = remarks | describe_columns(
        encoder, [*encoder.left_out, *(each.name for each in encoder.columns)]
    )
    found[dataset.layout.target] = f"the target, with {len(classes)} classes: {listed(classes)}"
    draft.described = {name: found[name] for name in dataset.raw.header if name in found}


def _load(draft: Draft, remarks: dict[str, str]) -> Dataset:
    try:
        return read_dataset(draft.experiment())
    except NNClassError as error:
        _settle(draft, error, remarks)  # So that the user is asked only what is theirs to answer.
        raise


def _rehearse(draft: Draft, dataset: Dataset, remarks: dict[str, str]) -> TableEncoder:
    """All that a fit does with the table before it trains."""
    experiment = draft.experiment()
    if "group" in draft.split and dataset.sample.rows.groups is None:
        dataset = read_dataset(experiment)
    roles = dataset.roles
    roles.predictors[:] = [name for name in roles.predictors if name not in remarks]
    split = split_rows(dataset, experiment.config.split, "nnclass init")
    encoder, _ = TableEncoder.learn(split.train, decide_types(split.train, roles), split.test)
    if split.test is not None:
        encoder.encode(split.test)
    return encoder


def _choose_event(draft: Draft, dataset: Dataset, remarks: dict[str, str]) -> Dataset:
    """Write two classes into the draft with the event last. The dataset returned has that order."""
    draft.on_classes = [each.text for each in dataset.notices if each.kind == Kind.LABEL_AS_MISSING]
    classes = dataset.layout.classes
    if len(classes) != 2:
        return dataset
    target = dataset.raw.column(dataset.layout.target)
    ordered, reason = event_last(classes, dataset.sample.rows.class_sizes(2), target)
    draft.dataset["classes"] = ordered
    because = f", since {reason}" if reason else ""
    draft.on_classes.append(
        f"The event is {quoted(ordered[1])}{because}. Coefficients and thresholds "
        f"describe it. To describe {quoted(ordered[0])} instead, put that last in `classes`."
    )
    return dataset if ordered == classes else _load(draft, remarks)


def _choose_split(draft: Draft, dataset: Dataset, remarks: dict[str, str]) -> None:
    sample = dataset.sample
    split = draft.split
    columns = [dataset.raw.columns[name] for name in dataset.roles.predictors]
    for column in (each for each in columns if each.is_text):
        if set(np.unique(column.positions_in(["train", "test"], sample.positions))) == {0, 1}:
            split["column"] = column.name
            remarks[column.name] = "says which rows train and test"
            break
    if not split:
        folds = 10 if len(sample) < draft.rows_for_five_folds else 5
        is_large = len(sample) >= draft.rows_for_a_holdout
        split |= {"test_fraction": DEFAULT_TEST_FRACTION} if is_large else {"folds": folds}
    ids = [each for each in columns if looks_like_id(each.name)]
    for column in sorted(ids, key=lambda each: "id" not in each.name.lower()):  # Row numbers last.
        if "id" not in draft.dataset and len(column.as_written.text[1]) == dataset.raw.length:
            draft.dataset["id"] = column.name
            remarks[column.name] = "the id, copied into predictions"
        elif not {"group", "column"} & set(split) and names_units(column, sample.positions):
            split["group"] = column.name
            remarks[column.name] = "a repeated id: its rows stay on one side"


def _settle(draft: Draft, failure: NNClassError, remarks: dict[str, str]) -> None:
    """Declare what can be, or else raise what the user must decide."""
    found = Problems()
    left = Problems()
    with found.gathered():
        raise failure
    for error in found.errors:
        if not isinstance(error, NotANumberError) or str(error) in draft.tried:
            left.errors.append(error)
        elif error.is_other_notation:
            remedy = "Give --decimal or --thousands to say how this file writes numbers."
            raise NotationError(error.problem, remedy, error.where)
        elif error.placeholders:
            _declare_missing(draft, error.column, error.placeholders)
        elif error.is_codes:
            draft.dataset.setdefault("categorical", []).append(error.column)
        else:
            draft.dataset.setdefault("drop", []).append(error.column)
            why = (
                f"it mixes numbers with text such as {listed(error.values, 3)}. "
                "To use it, correct those cells, or see `missing` and `categorical`"
            )
            remarks[error.column] = f"DROPPED: {why}"
            draft.dropped.append(f"Dropped {quoted(error.column)}: {why}.")
    draft.tried |= set(map(str, found.errors))
    left.raise_any()


def _is_each_rows_time(dataset: Dataset, name: str) -> bool:
    """By its name, or because the file is in its order."""
    codes, spellings = dataset.raw.columns[name].text
    dates = parse_dates(spellings, layouts_of(spellings)[:1]).astype(np.int64)[codes[codes >= 0]]
    steps = np.diff(dates)
    is_ordered = min((steps < 0).mean(), (steps > 0).mean()) < 0.02
    return not re.search(_NOT_A_TIME, name) and bool(is_ordered or re.search(_TIME_NAME, name))


def _declare_missing(draft: Draft, column: str, marks: list[Any]) -> None:
    draft.dataset.setdefault("missing", {}).setdefault(column, []).extend(marks)
