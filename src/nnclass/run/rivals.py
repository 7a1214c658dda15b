"""Fitting scikit-learn classifiers on the rows and folds of a study's own variants."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from nnclass.config.grids import is_plain_name
from nnclass.config.loading import Experiment, Variants
from nnclass.data.dataset import Frames
from nnclass.data.design import Design
from nnclass.data.encoders.base import ColumnType, Roles
from nnclass.data.sample import Sample
from nnclass.data.splits import Fold
from nnclass.errors import FitError, NNClassError, counted, quoted
from nnclass.evaluation.predictions import Predictions
from nnclass.host import isolated_from_host
from nnclass.progress import Progress
from nnclass.run.prepare import PreparedData, prepare
from nnclass.run.validate import held_out_predictions
from nnclass.store import prediction_files
from nnclass.store.format import Files, rival_file
from nnclass.store.manifest import file_hash
from nnclass.store.read import Result
from nnclass.store.rivals import Rivals, StoredRival

_ROUNDED_TOTAL = 1e-3  # How far a row's probabilities may be from summing to 1.
_WEIGHTING_KEYS = "dataset.weight", "dataset.follow_up"
_LONGEST_FAILURE = 300  # Characters.
_EXAMPLE = 'For example: rivals={"forest": RandomForestClassifier()}'


@dataclass(frozen=True)
class Rival:
    name: str
    classifier: Any  # An unfitted clone of the user's.
    takes_raw_columns: bool

    @property
    def description(self) -> str:
        columns = "raw" if self.takes_raw_columns else "encoded"
        return f"{' '.join(repr(self.classifier).split())}, on the {columns} columns"


class _FoldResult(NamedTuple):
    log_probabilities: np.ndarray
    impossible_rows: int  # Whose true class got exactly 0.
    has_converged: bool


def checked_rivals(
    rivals: Mapping[str, Any] | None,
    raw_rivals: Mapping[str, Any] | None,
    opened: Experiment | Variants,
) -> list[Rival]:
    """Clones of the classifiers. Raises, before anything is fitted, if one cannot take part."""
    if not isinstance(opened, Variants) or "model" not in opened.keys:
        remedy = "Put `model` back under `vary`, or delete the config to have it written again."
        raise NNClassError("rivals join the variants of `model`, and this config has none.", remedy)
    taken = {labels[opened.keys.index("model")].casefold() for labels in opened.labels.values()}
    taken |= {name.casefold() for name in opened.labels}
    is_weighted = any(
        each.config.value_of(key) for each in opened.experiments for key in _WEIGHTING_KEYS
    )
    checked = []
    for given, is_raw in (rivals, False), (raw_rivals, True):
        if given is None:
            continue
        if not isinstance(given, Mapping):
            raise NNClassError("each rival needs a name.", _EXAMPLE)
        for name, classifier in given.items():
            _check_name(name, taken)
            taken.add(name.casefold())  # Some file systems ignore case.
            cloned = _checked_clone(name, classifier, is_weighted)
            checked.append(Rival(name, cloned, is_raw or _chooses_columns(cloned)))
    return checked


def _check_name(name: object, taken: set[str]) -> None:
    if not isinstance(name, str) or not is_plain_name(name):
        remedy = "The name becomes part of a file's, so use letters, digits, spaces and dashes."
        raise NNClassError(f"{quoted(name)} cannot name a rival.", remedy)
    if name.casefold() in taken:
        problem = f"the study already has a model called {quoted(name)}."
        raise NNClassError(problem, "Give the rival another name.")


def _checked_clone(name: str, classifier: Any, is_weighted: bool) -> Any:
    subject = f"the rival {quoted(name)}"
    try:
        cloned = clone(classifier)
    except (TypeError, RuntimeError) as error:
        problem = f"{subject} is no scikit-learn classifier that can be cloned ({_cause(error)})."
        raise NNClassError(problem, _EXAMPLE) from None
    if not hasattr(cloned, "predict_proba"):
        problem = f"{subject} has no `predict_proba`, and models are judged by their probabilities."
        raise NNClassError(problem, "Wrap a classifier without it in `CalibratedClassifierCV`.")
    if is_weighted and _weight_argument(cloned) is None:
        problem = f"{subject} takes no `sample_weight`, and the study's rows are weighted."
        raise NNClassError(problem, "Use a classifier that does, or study the rows unweighted.")
    return cloned


def _chooses_columns(classifier: Any) -> bool:
    return any(isinstance(part, ColumnTransformer) for part in classifier.get_params().values())


def _weight_argument(classifier: Any) -> str | None:
    """The argument of `fit` by which weights reach the classifier, if there is one."""
    if isinstance(classifier, GridSearchCV | RandomizedSearchCV):
        return _weight_argument(classifier.estimator)
    if isinstance(classifier, Pipeline):
        step, last = classifier.steps[-1]
        argument = _weight_argument(last)
        return argument and f"{step}__{argument}"
    return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else None


def fit_rivals(
    rivals: Sequence[Rival],
    variants: Variants,
    frames: Frames,
    results: Mapping[str, Result],
    progress: Progress,
) -> Rivals:
    """Fit each rival as one more value of `model`, beside the `results` of the fitted variants."""
    at = variants.keys.index("model")
    alike: dict[tuple[str, ...], list[Experiment]] = {}  # Those that differ only in their model.
    for experiment in variants.experiments:
        labels = variants.labels[experiment.variant]
        alike.setdefault((*labels[:at], *labels[at + 1 :]), []).append(experiment)
    records = []
    files: Files = {}
    for other_labels, experiments in alike.items():
        experiment = next((each for each in experiments if each.variant in results), experiments[0])
        beside = results.get(experiment.variant)
        data = prepare(experiment, frames) if beside else None
        for rival in rivals:
            labels = [*other_labels[:at], rival.name, *other_labels[at:]]
            name = _name_beside(rival.name, experiment.variant, variants, at)
            record = StoredRival(name, labels, rival.description)
            if data and beside:
                part = progress.part(1 / len(alike) / len(rivals))
                record, of_rival = _fit_rival(rival, record, data, beside, part)
                files |= of_rival
            else:
                record = replace(record, failure="No variant could be fitted on its rows.")
            records.append(record)
    progress.reach(1.0)
    return Rivals(records, files)


def _name_beside(rival: str, variant: str, variants: Variants, at: int) -> str:
    """The variant's name, with the rival's in the place of its model, whose key is number `at`."""
    if len(variants.keys) == 1:
        return rival
    parts = variant.split(",")
    if len(parts) != len(variants.keys):  # It was shortened, or a label has a comma.
        return f"{rival},{variant}"
    return ",".join([*parts[:at], rival, *parts[at + 1 :]])


def _fit_rival(
    rival: Rival, record: StoredRival, data: PreparedData, beside: Result, progress: Progress
) -> tuple[StoredRival, Files]:
    """Fit a clone for each held-out part of `data`, which are those of the variant `beside`.

    Returns the completed record, with the files of predictions or else with why it failed.
    """
    split = data.split
    folds: Sequence[Fold | None] = [*split.folds, None]
    results = []
    for number, fold in enumerate(folds, 1):
        train, test = split.sides(fold)
        try:
            with isolated_from_host():
                results.append(_fit_and_predict(rival, data, train, test or train))
        except Exception as error:  # Whatever a rival does must not cost the other models.
            subject = f"In fold {number}, it" if fold else "It"
            did = error.problem if isinstance(error, FitError) else f"raised {_cause(error)}"
            return replace(record, failure=f"{subject} {did}"), {}
        progress.reach(number / len(folds))
    classes = data.learner.layout.classes
    sets = {}
    if split.folds:  # As for a variant, a model of all rows shows how far the folds' models stray.
        sets["train"] = Predictions(
            classes, results.pop().log_probabilities, split.final_train.rows
        )
    sets["test"] = held_out_predictions(
        classes, split, [each.log_probabilities for each in results]
    )
    files = _files(record.name, sets, beside)
    completed = replace(
        record,
        beside=beside.name,
        beside_hash=beside.metrics.get("predictions_hash"),
        file_hash=file_hash(record.file, files[record.file]),
        warnings=_warnings(results),
    )
    return completed, files


def _fit_and_predict(rival: Rival, data: PreparedData, train: Sample, test: Sample) -> _FoldResult:
    learner = data.learner
    train, encoded_train, encoded_test = learner.rows_for_a_model(train, test)
    inputs: tuple[Any, Any]
    if rival.takes_raw_columns:
        inputs = _raw_columns(train, learner.roles), _raw_columns(test, learner.roles)
    else:
        inputs = _matrices(encoded_train.design, encoded_test.design)
    classifier = _seeded(rival.classifier, learner.recipe.seed)
    arguments = {}
    weight_argument = _weight_argument(classifier)
    if weight_argument and train.outcome.is_weighted:
        arguments[weight_argument] = train.outcome.row_weights.copy()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        classifier.fit(inputs[0], train.labels.astype(int), **arguments)
    probabilities = _probabilities(classifier, inputs[1], len(learner.layout.classes))
    is_impossible = probabilities[np.arange(len(test)), test.labels] == 0
    impossible_rows = int((is_impossible & ~test.outcome.is_censored).sum())
    # No count of training rows can show a risk to be 0, and its loss would be infinite.
    probabilities[probabilities == 0] = 0.5 / len(train)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    has_converged = not any(issubclass(each.category, ConvergenceWarning) for each in caught)
    return _FoldResult(np.log(probabilities), impossible_rows, has_converged)


def _seeded(classifier: Any, seed: int) -> Any:
    """A clone in which every `random_state` that was left open follows from the config's seed."""
    cloned = clone(classifier)
    unseeded = [
        key
        for key, value in cloned.get_params().items()
        if key.rpartition("__")[2] == "random_state" and value is None
    ]
    return cloned.set_params(**dict.fromkeys(unseeded, seed % 2**31))


def _matrices(train: Design, test: Design) -> tuple[np.ndarray, np.ndarray]:
    """Both as (rows, terms), with the numbers standardised by the training rows."""
    terms = range(len(train.terms))
    of_train = np.column_stack([train.term_values(term) for term in terms])
    of_test = np.column_stack([test.term_values(term) for term in terms])
    is_number = np.array([term.level is None for term in train.terms])
    centres = np.where(is_number, of_train.mean(axis=0), 0)
    spreads = of_train.std(axis=0)
    scales = np.where(is_number & (spreads > 0), spreads, 1)
    return (of_train - centres) / scales, (of_test - centres) / scales


def _raw_columns(sample: Sample, roles: Roles) -> pd.DataFrame:
    """The predictors by name, as floats or as text, with NaN for a blank."""
    columns = {}
    for name in roles.predictors:
        column_type = roles.types[name]
        if not isinstance(column_type, ColumnType):
            continue
        column = sample.predictors.column(name)
        if column_type.encoder.reads_numbers:
            columns[name] = pd.Series(column.numbers_in(column_type.notation)[sample.positions])
        else:
            column = column.literal if name in roles.categorical else column
            cells = pd.Series(column.strings().take(sample.positions), dtype="str")
            columns[name] = cells.mask(cells == "")
    return pd.DataFrame(columns)


def _probabilities(classifier: Any, inputs: Any, classes: int) -> np.ndarray:
    """As (rows, classes). A class that the classifier does not know gets 0."""
    given = np.asarray(classifier.predict_proba(inputs), float)
    labels = np.asarray(getattr(classifier, "classes_", range(classes)), int)
    if given.shape != (len(inputs), len(labels)):
        raise FitError(
            f"gave probabilities of shape {given.shape}, not one for each row and class."
        )
    if not ((given >= 0).all() and (abs(given.sum(axis=1) - 1) <= _ROUNDED_TOTAL).all()):
        raise FitError("gave numbers that are not probabilities that sum to 1.")
    probabilities = np.zeros((len(inputs), classes))
    probabilities[:, labels] = given
    return probabilities


def _warnings(results: list[_FoldResult]) -> list[str]:
    texts = []
    impossible_rows = sum(result.impossible_rows for result in results)
    if impossible_rows:
        texts.append(
            f"In {counted(impossible_rows, 'prediction')} it gave the true class exactly 0, an "
            "infinite loss. Each 0 was raised to 0.5 over the number of training rows, so its "
            "score depends on that choice. `CalibratedClassifierCV` would avoid it."
        )
    unconverged = sum(not result.has_converged for result in results)
    if unconverged:
        texts.append(
            f"It did not converge in {unconverged} of {counted(len(results), 'fit')}, so it may "
            "do better with more iterations."
        )
    return texts


def _files(name: str, sets: dict[str, Predictions], beside: Result) -> Files:
    """The predictions, exactly and for people. Classes are assigned by the study's own rule."""
    assigned = {key: beside.rule.assign(each.probabilities) for key, each in sets.items()}
    return {
        rival_file(name, "npz"): prediction_files.to_npz(sets, np.empty(0)),
        rival_file(name, "csv"): prediction_files.to_csv(sets, assigned),
    }


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:_LONGEST_FAILURE]}"
