"""Whatever goes wrong ends in a message that says what to do, and memory is given back."""

import gc
import weakref

import pytest

import nnclass
from nnclass.models.logistic import likelihood
from nnclass.models.logistic.model import LogisticModel
from tests.helpers import NETWORK, contents


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (MemoryError(), "Use fewer rows"),
        (OSError(12, "Cannot allocate memory"), "Use fewer rows"),
        (OSError(24, "Too many open files"), "limits of this machine"),
        (ImportError("libstdc++.so.6"), "Reinstall"),
        (IndexError("index 3 is out of bounds"), "NNCLASS_TRACEBACK=1"),
    ],
)
def test_any_failure_gets_advice_and_costs_nothing_else(project, monkeypatch, error, advice):
    project.fit(split={"folds": 2})
    before = contents("results")
    monkeypatch.setattr(likelihood.Likelihood, "at", failing(error))
    message = project.run("fit", "run.yaml", "--set", "seed=2", status=1).stderr
    assert advice in message and "Traceback" not in message
    assert contents("results") == before


def test_a_fault_in_one_config_spares_the_rest_of_a_batch(project, monkeypatch):
    project.config(name="a")
    project.config(name="b", model=NETWORK)
    monkeypatch.setattr("nnclass.models.logistic.fitting.estimate", failing(KeyError("term")))
    monkeypatch.setenv("NNCLASS_TRACEBACK", "1")
    outcome = project.run("batch", ".", "--no-plots", "--jobs=1", status=1)
    assert "Traceback" in outcome.stderr and "fault of its own" in outcome.stderr
    assert nnclass.load("results/b").classes == ["no", "yes"]


def test_a_folds_model_is_released_once_it_is_scored(project, monkeypatch):
    made, alive, start = [], [], LogisticModel.__init__

    def counted(model, *arguments):
        start(model, *arguments)
        made.append(weakref.ref(model))
        alive.append(sum(each() is not None for each in made))

    monkeypatch.setattr(LogisticModel, "__init__", counted)
    gc.disable()  # The command line collects too rarely to count on.
    try:
        nnclass.fit(project.config(split={"folds": 5, "repeats": 4}), jobs=1, plots=False)
    finally:
        gc.enable()
    # Twenty folds, the final model, and its stored copy, which is checked.
    assert len(made) == 22 and max(alive) == 2
