"""nnclass as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nnclass.config.loading import experiment_from
from nnclass.data.columns import Dialect, sort_labels
from nnclass.data.dataset import Dataset, Sample
from nnclass.data.encoder import Roles
from nnclass.data.layout import Layout
from nnclass.data.reading import read_table
from nnclass.data.table import Table
from nnclass.errors import NNClassError
from nnclass.parallel import Workers
from nnclass.progress import Progress
from nnclass.workflows.training import Job, fitting_session, train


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

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps related rows together in the folds that `auto` and early stopping use."""
        y = column_or_1d(validate_data(self, y=y), warn=True)
        check_classification_targets(y)
        table, coded = self._read(X, reset=True)
        check_consistent_length(X, y, groups)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise NNClassError("y has only one class.", "A model needs two or more classes.")
        names = [str(label) for label in self.classes_]
        classes = sort_labels(names)
        self._places = np.array([classes.index(name) for name in names])

        layout, rows = Layout("y", classes), np.arange(table.length)
        units = None if groups is None else pa.array(np.asarray(groups).astype(str))
        sample = Sample(table, table, rows, self._places[codes], layout.ids(table), units)
        dataset = Dataset(table.source, layout, Roles(list(table.columns), coded), table, sample)
        seed = self.random_state
        tree = {
            "seed": int(
                seed
                if isinstance(seed, int | np.integer)
                else check_random_state(seed).randint(2**31)
            ),
            "dataset": {"kind": "table", "path": "X", "target": "y"},
            "scaling": self.scaling,
            "model": {"kind": self.model} if isinstance(self.model, str) else self.model,
        }
        job = Job(experiment_from(tree, "NNClassifier"), dataset, sample, progress=Progress.start())
        with fitting_session(job.progress):
            trained = train(job, Workers.local(self.n_jobs if (self.n_jobs or 0) > 0 else None))
        self.pipeline_, self.notices_ = trained.pipeline, trained.notices
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.pipeline_.log_probabilities(self._read(X, reset=False)[0])[:, self._places]

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read(self, X: Any, reset: bool) -> tuple[Table, list[str]]:
        """The table, and its columns that are declared to hold categories."""
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        frame = frame.set_axis(names, axis=1)
        coded = [*(self.categorical or []), *frame.select_dtypes("category")]
        table = read_table(frame, Dialect(), [], coded if reset else self.pipeline_.verbatim)
        return table, [table.column(name, "`categorical` names").name for name in coded]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
