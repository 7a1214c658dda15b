"""Figures of a run's predictions: confusion, ROC, calibration and decision curves."""

import numpy as np
from matplotlib.figure import Figure

from nnclass.data.weights import mean
from nnclass.evaluation.calibration import reliability
from nnclass.evaluation.discrimination import net_benefit, roc_curve
from nnclass.evaluation.predictions import Predictions
from nnclass.evaluation.score_types import ClassScores
from nnclass.report.canvas import GUIDE, INK, SLANT, colour, line_style, panels, room_for, short
from nnclass.report.tables import held_out_name
from nnclass.report.text import number
from nnclass.results.format import Metrics

_MOST_PANELS = 12


def described_classes(test: Predictions) -> list[int]:
    """Of two classes the second; otherwise the commonest that have rows in and out of them."""
    counts = np.bincount(test.actual, minlength=len(test.classes))
    labels = [1] if len(counts) == 2 else np.argsort(-counts, kind="stable")[:_MOST_PANELS]
    return sorted(int(label) for label in labels if 0 < counts[label] < len(test))


def confusion_figure(metrics: Metrics) -> Figure:
    names = [short(name, 18) for name in metrics["classes"]]
    side, room = float(np.clip(0.45 * len(names), 2.3, 7)), room_for(names)
    slanted, font = room > side / len(names), min(9, 36 * side / len(names))
    bottom = 0.55 + 0.7 * room * slanted
    figure, grid = panels(2, (side, side), left=0.5 + room, bottom=bottom)
    sets = {"Training": metrics["train"], held_out_name(metrics): metrics["test"]}
    for axes, (title, scores) in zip(grid, sets.items(), strict=True):
        counts = np.array(scores["confusion"])
        fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, fractions, cmap="Blues", vmin=0, vmax=1.1)
        for (true, assigned), count in np.ndenumerate(counts):
            if len(names) > (30 if count else 8):  # A large matrix reads better without its zeros.
                continue
            fraction = fractions[true, assigned]
            text = f"{count:,.0f}\n{fraction:.0%}" if len(names) <= 4 else f"{count:,.0f}"
            shade, size = "white" if fraction > 0.6 else INK, 9 if len(names) <= 4 else 7
            axes.text(assigned, true, text, ha="center", va="center", color=shade, size=size)
        slant = SLANT if slanted else {}
        axes.set_xticks(range(len(names)), names, size=font, **slant)
        axes.set_yticks(range(len(names)), names, size=font)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set(xlabel="Assigned class", ylabel="True class", ylim=(edges[-1], edges[0]))
        axes.set_title(f"{title} rows: {scores['misclassification']:.1%} wrong")
    return figure


def roc_figure(test: Predictions, scores: dict[str, ClassScores]) -> Figure:
    labels = described_classes(test)
    legend = [
        (f"{short(name, 20)}: AUC {scores[name]['auc']:.3f}", line_style(label))
        for label, name in ((label, test.classes[label]) for label in labels)
    ]
    figure, (axes,) = panels(1, (3.6, 3.6), right=0.5, legend=legend)
    axes.plot([0, 1], [0, 1], **GUIDE)
    for label in labels:
        axes.plot(
            *roc_curve(test.logits(label), test.actual == label, test.weights), **line_style(label)
        )
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    axes.set_title("Each class against the rest")
    return figure


def calibration_figure(test: Predictions, scores: dict[str, ClassScores]) -> Figure:
    labels = described_classes(test)
    figure, grid = panels(len(labels), (3.2, 3.2) if len(labels) == 1 else (2.1, 2.1))
    for axes, label in zip(grid, labels, strict=True):
        name = test.classes[label]
        points = reliability(
            test.probabilities[:, label], test.actual == label, test.units, test.weights
        )
        predicted, observed, low, high = points.T
        top = min(1.0, 1.1 * points.max())
        axes.plot([0, top], [0, top], **GUIDE)
        axes.vlines(predicted, low, high, color=colour(label), linewidth=0.9, clip_on=False)
        axes.plot(
            predicted,
            observed,
            "o-",
            color=colour(label),
            markersize=3.5,
            linewidth=0.9,
            clip_on=False,
        )
        intercept, slope = scores[name]["calibration_intercept"], scores[name]["calibration_slope"]
        summary = f"intercept {number(intercept, '.2f')}\nslope {number(slope, '.2f')}"
        axes.text(0.04, 0.98, summary, transform=axes.transAxes, va="top", size=8)
        axes.set(
            xlabel="Predicted probability", ylabel="Observed share", xlim=(0, top), ylim=(0, top)
        )
        axes.locator_params(nbins=4)
        axes.set_title(short(name))
    return figure


def decision_curve_figure(test: Predictions) -> Figure:
    labels, thresholds = described_classes(test), np.linspace(0.005, 0.95, 190)
    nobody = GUIDE | {"linestyle": ":"}
    legend = [("model", {"color": INK}), ("act on all", GUIDE), ("act on none", nobody)]
    figure, grid = panels(
        len(labels), (3.8, 2.8) if len(labels) == 1 else (2.1, 2.1), left=0.75, legend=legend
    )
    for axes, label in zip(grid, labels, strict=True):
        positive = test.actual == label
        fraction = mean(positive, test.weights)
        benefit = net_benefit(test.probabilities[:, label], positive, thresholds, test.weights)
        axes.plot(thresholds, fraction - (1 - fraction) * thresholds / (1 - thresholds), **GUIDE)
        axes.axhline(0, **nobody)
        axes.plot(thresholds, benefit, color=colour(label))
        axes.set(xlabel="Threshold probability", ylabel="Net benefit", xlim=(0, 1))
        axes.set(ylim=(-0.15 * fraction, 1.05 * fraction), title=short(test.classes[label]))
        axes.locator_params(nbins=4)
    return figure
