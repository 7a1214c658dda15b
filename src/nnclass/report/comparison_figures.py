"""Figures that set runs beside one another."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from nnclass.evaluation.predictions import Predictions
from nnclass.report.canvas import GUIDE, class_legend, panels, render, scatter_by_class, short
from nnclass.report.model_figures import curves_by_part, loss_figure, ranking_figure
from nnclass.report.score_figures import described_classes
from nnclass.report.ternary import ternary_figure
from nnclass.results.comparison import Comparison, Entry


def draw_comparison(comparison: Comparison) -> dict[str, bytes]:
    entries, figures = comparison.entries, {}
    if judged := [entry for entry in entries if entry.verdict]:
        names = [entry.name for entry in judged]
        ends = np.array([[entry.difference, entry.low, entry.high] for entry in judged])
        xlabel = "Difference in cross-entropy, 95% interval"
        figures["intervals"] = partial(
            ranking_figure, names, ends, xlabel, "Left of zero beats the baseline", zero=True
        )
    if not comparison.of_folders:
        paired = [(entry, entry.predictions) for entry in entries if entry.predictions is not None]
        if len(paired) > 1 and described_classes(paired[0][1]):
            figures["logits"] = partial(_logit_figure, paired)
        if paired and len(paired[0][1].classes) == 3:
            figures["ternary"] = partial(
                ternary_figure, [(e.name, p, e.rule) for e, p in paired[:6]]
            )
        curves = [
            (f"{entry.name}: {part}" if part else entry.name, table)
            for entry in entries
            if entry.result and entry.result.has("loss.csv")
            for part, table in curves_by_part(entry.result.table("loss"), "")
        ]
        if curves:
            figures["loss"] = partial(loss_figure, curves)
    return render(figures)


def _logit_figure(paired: list[tuple[Entry, Predictions]]) -> Figure:
    (baseline, first), others = paired[0], paired[1:5]
    labels = described_classes(first)[:4]
    side = 3.8 if len(labels) * len(others) == 1 else 2.7
    figure, grid = panels(
        len(labels) * len(others),
        (side, side),
        columns=max(len(labels), 2),
        gap=(0.75, 1.1),
        legend=[(f"true {name}", style) for name, style in class_legend(first.classes)],
    )
    cells = ((entry, second, label) for entry, second in others for label in labels)
    for axes, (entry, second, label) in zip(grid, cells, strict=True):
        x, y, positive = first.logits(label), second.logits(label), first.actual == label
        scatter_by_class(axes, first.actual, np.clip(x, -40, 40), np.clip(y, -40, 40))
        for line in axes.axhline, axes.axvline:
            line(0, **GUIDE)
        x_right, y_right = (x > 0) == positive, (y > 0) == positive
        only_x, only_y = (x_right & ~y_right).sum(), (y_right & ~x_right).sum()
        title = f"Log-odds of {short(first.classes[label], 20)}\n"
        axes.set_title(f"{title}only x is right: {only_x:,}; only y: {only_y:,}", size=8.5)
        axes.set(xlabel=f"x: {short(baseline.name, 33)}", ylabel=f"y: {short(entry.name, 33)}")
    return figure
