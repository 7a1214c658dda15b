"""Which figures a run gets."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from nnclass.report import model_figures, score_figures
from nnclass.report.canvas import render
from nnclass.report.tables import held_out_name
from nnclass.report.ternary import ternary_figure
from nnclass.results.result import Result

Predictors = tuple[dict[str, np.ndarray], np.ndarray]


def draw_run(result: Result, predictors: Predictors | None) -> dict[str, bytes]:
    """`predictors` are training values and labels for the pairs plot, which no file stores."""
    metrics, test, classes = result.metrics, result.test, result.classes
    figures: dict[str, Callable[[], Figure]] = {}
    figures["confusion"] = partial(score_figures.confusion_figure, metrics)
    if len(classes) == 3:
        title = f"{held_out_name(metrics)} rows"
        figures["ternary"] = partial(ternary_figure, [(title, test, result.rule)])
    if score_figures.described_classes(test):
        per_class = metrics["test"]["per_class"]
        figures["roc"] = partial(score_figures.roc_figure, test, per_class)
        figures["calibration"] = partial(score_figures.calibration_figure, test, per_class)
        figures["decision_curve"] = partial(score_figures.decision_curve_figure, test)
    if predictors:
        figures["pairs"] = partial(model_figures.pairs_figure, *predictors, classes)
    if result.has("loss.csv"):
        curves = model_figures.curves_by_part(result.table("loss"), metrics["model"]["description"])
        figures["loss"] = partial(model_figures.loss_figure, curves)
    if result.has("coefficients.csv"):
        table = result.table("coefficients")
        # One coefficient of a spline is no odds ratio that anyone could read.
        bent = {term[:-1] for term in table["term"] if term.endswith("'")} & set(table["term"])
        table = table[~table["term"].str.rstrip("'").isin({"(Intercept)", *bent})]
        if len(table):
            figures["odds_ratios"] = partial(model_figures.odds_ratio_figure, table, classes)
    if result.has("sweep.csv"):
        figures["sweep"] = partial(model_figures.sweep_figure, result.table("sweep"))
    if result.has("importance.csv"):
        importance = result.table("importance")
        effects = result.table("effects")
        ranked = [name for name in importance["column"] if name in set(effects["column"])]
        figures["importance"] = partial(model_figures.importance_figure, importance)
        figures["effects"] = partial(model_figures.effects_figure, effects, ranked, classes)
    return {f"figures/{name}": png for name, png in render(figures).items()}
