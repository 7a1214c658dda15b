"""Fits whichever kind of model a spec names."""

from nnclass.config.models import AutoSpec, ChainSpec, EnsembleSpec, LogisticSpec, ModelSpec
from nnclass.models.auto import fit_auto
from nnclass.models.chain import fit_chain
from nnclass.models.ensemble import fit_ensemble
from nnclass.models.logistic import fit_logistic
from nnclass.models.task import Fit, Task


def fit_model(spec: ModelSpec, task: Task) -> Fit:
    if isinstance(spec, LogisticSpec):
        return fit_logistic(spec, task)
    if isinstance(spec, ChainSpec):
        return fit_chain(spec, task, fit_model)
    if isinstance(spec, EnsembleSpec):
        return fit_ensemble(spec, task, fit_model)
    if isinstance(spec, AutoSpec):
        return fit_auto(task, fit_model)
    from nnclass.models.network_fit import fit_network  # Only networks need numba.

    return fit_network(spec, task)
