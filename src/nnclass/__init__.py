"""Class probabilities on tables. The Python API is in docs/python.md."""

from nnclass.errors import FitError, NNClassError, WorkersLost
from nnclass.version import __version__

# Loaded on first use, so that the command line starts quickly.
lazy from nnclass.estimator import NNClassifier
lazy from nnclass.results.result import Result
lazy from nnclass.results.variants import VariedResult
lazy from nnclass.workflows.baseline import baseline
lazy from nnclass.workflows.batch import batch
lazy from nnclass.workflows.compare import compare
lazy from nnclass.workflows.evaluate import evaluate
lazy from nnclass.workflows.fit import fit
lazy from nnclass.workflows.predict import load, predict
lazy from nnclass.workflows.study import study

__all__ = [
    "FitError",
    "NNClassError",
    "NNClassifier",
    "Result",
    "VariedResult",
    "WorkersLost",
    "__version__",
    "baseline",
    "batch",
    "compare",
    "evaluate",
    "fit",
    "load",
    "predict",
    "study",
]
