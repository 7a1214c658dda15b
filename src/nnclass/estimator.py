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
from nnclass.config.recipe import Recipe
from nnclass.data.encoders.base import Roles, UnusualCells
from nnclass.data.encoders.kinds import decide_types
from nnclass.data.encoders.remarks import notices_on_cells
from nnclass.data.io.frames import as_frame
from nnclass.data.io.matrices import read_named
from nnclass.data.io.stream import Reading
from nnclass.data.layout import Layout
from nnclass.data.rows import RowFields
from nnclass.data.sample import Sample
from nnclass.data.spelling import sort_labels, tidy
from nnclass.data.splitting.splitters import GroupSplitter, RowSplitter
from nnclass.data.table import Table
from nnclass.errors import NNClassError
from nnclass.host import isolated_from_host
from nnclass.notices import serious_first, warn_of
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.run.train import Learner


class NNClassifier(ClassifierMixin, BaseEstimator):
    """The command line's encoder and models, for arrays and for DataFrames with text and blanks.

    Parameters
    ----------
    model : str or dict, default="auto"
        A kind of model, or a config's whole `model` section.
    scaling : {"robust", "standard", "minmax", "none"}, default="robust"
    categorical : array-like of str, int or bool, optional
        Number columns that hold codes: names, positions or a mask. Columns of `category` dtype
        count without being listed.
    random_state : int, RandomState or None, default=1
        The config's `seed`.
    n_jobs : int, optional
        Cores to use; all by default. It does not change the result.

    Attributes
    ----------
    classes_ : ndarray
    coefficients_ : DataFrame
        Of a logistic regression: the rows of coefficients.csv.
    notices_ : list of str
        What was left out, filled in or found separated.
    """

    def __init__(
        self,
        model: str | dict[str, Any] = "auto",
        *,
        scaling: str = "robust",
        categorical: Any = None,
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
        if (
            isinstance(y, np.ndarray | pd.Series)
            and y.ndim == 1
            and isinstance(y.dtype, np.dtype)
            and y.dtype.kind in "iub"
        ):
            y = np.asarray(y)
        else:
            check_classification_targets(y := column_or_1d(validate_data(self, y=y), warn=True))
        table = self._read(X, reset=True)
        if table.length != len(y) or groups is not None:
            check_consistent_length(X, y, groups)
        classes, rows = self._label(y, groups, sample_weight)
        sample = Sample(table, table, np.arange(table.length), rows)
        if rows.sampling_weights is not None:
            sample = sample.take(np.flatnonzero(rows.sampling_weights))
        roles = decide_types(sample, Roles(list(table.columns), self._categorical_names(table)))
        splitter = RowSplitter() if groups is None else GroupSplitter()
        learner = Learner(self._recipe(), Layout("y", classes), roles, splitter)
        with isolated_from_host():
            trained = learner.train(
                sample, None, self._workers(), Progress.start(), inference="coefficients"
            )
        self.pipeline_ = trained.pipeline
        self._coefficients = trained.fitted.records.get("coefficients")
        self.notices_ = [str(notice) for notice in serious_first(trained.notices)]
        return self

    @property
    def coefficients_(self) -> pd.DataFrame:
        if not getattr(self, "_coefficients", None):
            raise AttributeError("only a fitted logistic regression or chain has coefficients_")
        return pd.DataFrame(self._coefficients)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        if "pipeline_" not in vars(self):
            check_is_fitted(self, "pipeline_")
        unusual = UnusualCells.of_new_rows()
        table = self._read(X, reset=False)
        found = self.pipeline_.log_probabilities(table, unusual, self._workers())
        warn_of(notices_on_cells(self.pipeline_.encoder, unusual))
        return found.take(self._places, axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _categorical_names(self, table: Table) -> list[str]:
        if self.categorical is None:
            return []
        columns = list(table.columns)
        is_single = isinstance(self.categorical, str | int | np.integer)
        given = [self.categorical] if is_single else list(self.categorical)
        if given and all(isinstance(each, bool | np.bool_) for each in given):
            if len(given) != len(columns):
                problem = (
                    f"`categorical` is a mask of {len(given)} columns, and X has {len(columns)}."
                )
                raise NNClassError(problem, "Give one True or False for each column.")
            return [name for name, is_coded in zip(columns, given, strict=True) if is_coded]
        names = []
        for each in given:
            if not isinstance(each, int | np.integer):
                names.append(table.name_of(str(each), "`categorical` names"))
            elif -len(columns) <= each < len(columns):
                names.append(columns[each])
            else:
                problem = f"`categorical` names column {each}, and X has {len(columns)} columns."
                raise NNClassError(problem, "Count them from 0.")
        return names

    def _workers(self) -> Workers:
        return Workers.local(self.n_jobs)

    def _recipe(self) -> Recipe:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        model = {"kind": self.model} if isinstance(self.model, str) else self.model
        settings = {"seed": int(seed), "scaling": self.scaling, "model": model}
        return recipe_from(settings, "NNClassifier")

    def _label(self, y: np.ndarray, groups: Any, weights: Any) -> tuple[list[str], RowFields]:
        """The classes, in the order that the command line would give them, and the rows."""
        self.classes_ = np.unique(y, return_counts=True)[
            0
        ]  # Counting makes it sort, which is faster.
        codes = self.classes_.searchsorted(y)
        names = [tidy(str(label)) for label in self.classes_]  # As a chain's stages spell them.
        if len(set(names)) < len(names):
            names = [str(label) for label in self.classes_]
        if 2 * len(names) > len(y):
            check_classification_targets(y)  # It warns of a regression.
        sizes: np.ndarray = np.ones(len(names))
        if weights is not None:
            weights = _check_sample_weight(weights, y, dtype=np.float64, ensure_non_negative=True)
            sizes = np.bincount(codes, weights)
            if not (sizes).any():
                raise NNClassError("every sample weight is zero.", "Give some a positive number.")
        if np.count_nonzero(sizes) < 2:
            raise NNClassError("y has only one class.", "A model needs two or more classes.")
        if not sizes.all():
            problem = f"every row of the class {names[sizes.argmin()]!r} has a weight of zero."
            raise NNClassError(problem, "Leave those rows out.")
        classes = sort_labels(names)
        self._places = np.array([classes.index(name) for name in names])
        if groups is not None:
            groups = pa.array(np.asarray(groups).astype(str)).dictionary_encode()
        ids = pa.nulls(len(y), pa.string())
        return classes, RowFields(self._places[codes], ids, groups, sampling_weights=weights)

    def _read(self, X: Any, reset: bool) -> Table:
        """scikit-learn's checks take longer than a small fit, so plain cases pass them by."""
        names = tuple(X.columns.tolist()) if isinstance(X, pd.DataFrame) else ()
        known = tuple(getattr(self, "feature_names_in_", ()))
        if reset and names and all(type(name) is str for name in names):
            self.feature_names_in_ = np.array(names, object)
            self.n_features_in_ = len(names)
        elif reset or not names or names != known:
            is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f"
            if is_plain and not known and (reset or X.shape[1] == self.n_features_in_):
                self.n_features_in_ = X.shape[1]
            else:
                if not hasattr(X, "columns"):
                    X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
                validate_data(self, X, reset=reset, skip_check_array=True)
                X = X if isinstance(X, np.ndarray) else as_frame(X)
            names = tuple(
                getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])])
            )
        return read_named(X, names, Reading() if reset else self.pipeline_.reading)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
