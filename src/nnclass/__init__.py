"""Class probabilities on tables. The Python API is in docs/python.md."""

from importlib import import_module
from typing import Any

from nnclass.errors import FitError, NNClassError, WorkersLost
from nnclass.version import __version__

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "fit": "workflows.fit",
    "batch": "workflows.batch",
    "study": "workflows.study",
    "evaluate": "workflows.evaluate",
    "baseline": "workflows.baseline",
    "compare": "workflows.compare",
    "load": "workflows.predict",
    "predict": "workflows.predict",
    "Result": "results.result",
    "VariedResult": "results.variants",
    "NNClassifier": "estimator",
}
__all__ = ["FitError", "NNClassError", "WorkersLost", "__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nnclass' has no attribute {name!r}")
    from nnclass.host import muted_warnings

    with muted_warnings():  # Libraries warn, and add filters, as they are imported.
        return getattr(import_module(f"nnclass.{_HOMES[name]}"), name)
