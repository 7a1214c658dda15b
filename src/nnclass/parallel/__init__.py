"""The one way that independent fits are spread: configs, folds, sweep points, ensemble members."""

from nnclass.parallel.own_process import exiting_on_sigterm, relax_garbage_collection
from nnclass.parallel.workers import ALONE, Workers, workers_for

__all__ = ["ALONE", "Workers", "exiting_on_sigterm", "relax_garbage_collection", "workers_for"]
