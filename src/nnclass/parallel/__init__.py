"""The one way that independent fits are spread: configs, folds, sweep points, ensemble members."""

from nnclass.parallel.own_process import exiting_on_sigterm, take_over_process
from nnclass.parallel.workers import ALONE, Workers, workers_for

__all__ = ["ALONE", "Workers", "exiting_on_sigterm", "take_over_process", "workers_for"]
