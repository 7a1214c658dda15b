"""Class probabilities on tables. The Python API is in docs/python.md."""

from nnclass.errors import FitError, NNClassError, WorkersLost
from nnclass.version import __version__
lazy from nnclass.commands.baseline import baseline
lazy from nnclass.commands.batch import batch
lazy from nnclass.commands.compare import compare
lazy from nnclass.commands.evaluate import evaluate
lazy from nnclass.commands.fit import fit
lazy from nnclass.commands.predict import load, predict
lazy from nnclass.commands.study import study
lazy from nnclass.comparison.variants import VariedResult

# Loaded on first use, so that the command line starts quickly.
lazy from nnclass.estimator import NNClassifier
lazy from nnclass.store.read import Result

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
