"""Figures that set runs beside one another."""

import numpy as np
from matplotlib.figure import Figure

from nnclass.evaluation.predictions import Predictions
from nnclass.report.canvas import GUIDE, class_legend, panels, scatter_by_class, short
from nnclass.report.figure_list import FigureEntry
from nnclass.report.model_figures import curves_by_part, loss_figure, ranking_figure
from nnclass.report.score_figures import described_classes
from nnclass.report.ternary import ternary_figure
from nnclass.results.comparison import Comparison, Entry
from nnclass.results.format import records_file
from nnclass.results.result import Result


def _with_verdicts(comparison: Comparison) -> list[Entry]:
    return [entry for entry in comparison.entries if entry.verdict]


def _paired(comparison: Comparison) -> list[tuple[Entry, Predictions]]:
    return [(e, e.predictions) for e in comparison.entries if e.predictions is not None]


def _with_curves(comparison: Comparison) -> list[tuple[Entry, Result]]:
    stored = [(entry, entry.result) for entry in comparison.entries if entry.result]
    return [(entry, result) for entry, result in stored if result.has(records_file("loss"))]


def _interval_figure(entries: list[Entry]) -> Figure:
    ends = np.array([[entry.difference, entry.low, entry.high] for entry in entries])
    xlabel, title = "Difference in cross-entropy, 95% interval", "Left of zero beats the baseline"
    return ranking_figure([entry.name for entry in entries], ends, xlabel, title, zero=True)


def _loss_figure(runs: list[tuple[Entry, Result]]) -> Figure:
    return loss_figure(
        [
            (f"{entry.name}: {part}" if part else entry.name, curve)
            for entry, result in runs
            for part, curve in curves_by_part(result.table("loss"), "")
        ]
    )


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


FIGURES: list[FigureEntry[Comparison]] = [
    FigureEntry(
        "intervals",
        "Each run's cross-entropy minus its baseline's.",
        _with_verdicts,
        lambda compared: _interval_figure(_with_verdicts(compared)),
    ),
    FigureEntry(
        "logits",
        "The baseline's log-odds across, the other run's up. The runs disagree in the "
        "upper left and lower right; titles count the rows that only one of them gets right.",
        lambda compared: len(runs := _paired(compared)) > 1 and described_classes(runs[0][1]),
        lambda compared: _logit_figure(_paired(compared)),
    ),
    FigureEntry(
        "ternary",
        "The same rows under each run.",
        lambda compared: (runs := _paired(compared)) and len(runs[0][1].classes) == 3,
        lambda compared: ternary_figure([(e.name, p, e.rule) for e, p in _paired(compared)[:6]]),
    ),
    FigureEntry(
        "loss",
        "Loss by iteration, for the runs that train a network.",
        _with_curves,
        lambda compared: _loss_figure(_with_curves(compared)),
    ),
]
