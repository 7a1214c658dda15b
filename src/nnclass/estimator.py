"""nnclass as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_is_fitted,
    validate_data,
)

from nnclass.config.loading import recipe_from
from nnclass.data.encoding.base import Roles, UnusualCells
from nnclass.data.encoding.kinds import decide_types
from nnclass.data.layout import Layout
from nnclass.data.reading.frames import as_frame
from nnclass.data.reading.stream import Reading
from nnclass.data.reading.tables import read_table
from nnclass.data.rows import RowFields
from nnclass.data.sample import Sample
from nnclass.data.spelling import sort_labels
from nnclass.data.splitting.splitters import GroupSplitter, RowSplitter
from nnclass.data.table import Table
from nnclass.errors import NNClassError
from nnclass.host import isolated_from_host
from nnclass.notices import serious_first, warn_of
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.workflows.training import Learner


class NNClassifier(ClassifierMixin, BaseEstimator):
    """The command line's encoder and models, for arrays and for DataFrames with text and blanks.

    Parameters
    ----------
    model : str or dict, default="auto"
        A kind of model, or a config's whole `model` section.
    scaling : {"robust", "standard", "minmax", "none"}, default="robust"
    categorical : list of str, optional
        Number columns that hold codes. Columns of `category` dtype count without being listed.
    random_state : int, RandomState or None, default=1
        The config's `seed`.
    n_jobs : int, optional
        Cores to use; all by default. It does not change the result.

    Attributes
    ----------
    classes_ : ndarray
    notices_ : list of str
        What was left out, filled in or found separated.
    """

    def __init__(
        self,
        model: str | dict[str, Any] = "auto",
        *,
        scaling: str = "robust",
        categorical: list[str] | None = None,
        random_state: Any = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.scaling = scaling
        self.categorical = categorical
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`groups` keeps related rows together in the folds that `auto` and early stopping use."""
        y = column_or_1d(validate_data(self, y=y), warn=True)
        check_classification_targets(y)
        table = self._read(X, reset=True)
        check_consistent_length(X, y, groups)
        weights, used = None, np.arange(len(y))
        if sample_weight is not None:
            weights = _check_sample_weight(
                sample_weight, y, dtype=np.float64, ensure_non_negative=True
            )
            if not len(used := np.flatnonzero(weights)):
                raise NNClassError("every sample weight is zero.", "Give some a positive number.")
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(np.unique(codes[used])) < 2:
            raise NNClassError("y has only one class.", "A model needs two or more classes.")
        names = [str(label) for label in self.classes_]
        classes = sort_labels(names)
        self._places = np.array([classes.index(name) for name in names])

        layout, seed = Layout("y", classes), self.random_state
        units = (
            None if groups is None else pa.array(np.asarray(groups).astype(str)).dictionary_encode()
        )
        rows = RowFields(self._places[codes], layout.ids(table), units, sampling_weights=weights)
        if len(weightless := np.setdiff1d(codes, codes[used])):
            problem = f"every row of the class {names[weightless[0]]!r} has a weight of zero."
            raise NNClassError(problem, "Leave those rows out.")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        model = {"kind": self.model} if isinstance(self.model, str) else self.model
        recipe = recipe_from(
            {"seed": int(seed), "scaling": self.scaling, "model": model}, "NNClassifier"
        )
        splitter = RowSplitter() if units is None else GroupSplitter()
        sample = Sample(table, table, np.arange(table.length), rows).take(used)
        listed = (f"x{at}" if isinstance(at, int) else at for at in self.categorical or [])
        coded = [table.name_of(name, "`categorical` names") for name in listed]
        roles = decide_types(sample, Roles(list(table.columns), coded))
        learner = Learner(recipe, layout, roles, splitter)
        workers = Workers.local(self.n_jobs if (self.n_jobs or 0) > 0 else None)
        with isolated_from_host():
            trained = learner.train(sample, None, workers, Progress.start())
        self.pipeline_ = trained.pipeline
        self.notices_ = [str(notice) for notice in serious_first(trained.notices)]
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        unusual = UnusualCells.of_new_rows()
        found = self.pipeline_.log_probabilities(self._read(X, reset=False), unusual)
        warn_of(self.pipeline_.encoder.explain(unusual))
        return found[:, self._places]

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read(self, X: Any, reset: bool) -> Table:
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = as_frame(X)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        frame = frame.set_axis(names, axis=1)
        return read_table(frame, Reading() if reset else self.pipeline_.reading)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
