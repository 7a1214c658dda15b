"""Figures that set runs beside one another."""

import numpy as np
from matplotlib.figure import Figure

from nnclass.comparison.entries import Comparison, Entry
from nnclass.evaluation.predictions import Predictions
from nnclass.report.canvas import (
    GUIDE,
    INK,
    class_legend,
    line_style,
    panels,
    plain_log_ticks,
    room_for,
    scatter_by_class,
    short,
)
from nnclass.report.comparison_tables import variant_grid
from nnclass.report.figure_list import FigureEntry
from nnclass.report.model_figures import curves_by_part, loss_figure, ranking_figure
from nnclass.report.score_figures import described_classes, overlay_figure
from nnclass.report.ternary import ternary_figure
from nnclass.report.text import TextTable
from nnclass.store.format import records_file
from nnclass.store.read import Result

_MOST_OVERLAID = 20


def _with_verdicts(comparison: Comparison) -> list[Entry]:
    return [entry for entry in comparison.entries if entry.verdict]


def _paired(comparison: Comparison) -> list[tuple[Entry, Predictions]]:
    return [(e, e.predictions) for e in comparison.entries if e.predictions is not None]


def _with_curves(comparison: Comparison) -> list[tuple[Entry, Result]]:
    stored = [(entry, entry.result) for entry in comparison.entries if entry.result]
    return [(entry, result) for entry, result in stored if result.has(records_file("loss"))]


def _interval_figure(entries: list[Entry]) -> Figure:
    ends = np.array([[entry.difference, entry.low, entry.high] for entry in entries])
    xlabel = "Difference in cross-entropy, 95% interval"
    title = "Left of zero beats the baseline"
    return ranking_figure([entry.name for entry in entries], ends, xlabel, title, zero=True)


def _loss_figure(runs: list[tuple[Entry, Result]]) -> Figure:
    return loss_figure(
        [
            (f"{entry.name}: {part}" if part else entry.name, curve)
            for entry, result in runs
            for part, curve in curves_by_part(result.table("loss"), "")
        ]
    )


def _loss_overlay(runs: list[tuple[Entry, Result]]) -> Figure:
    """Each run's first curve: that of its first stage, member or copy."""
    curves = {}
    for entry, result in runs[:_MOST_OVERLAID]:
        table = result.table("loss")
        curves[entry.name] = table[(table["iteration"] == 0).cumsum() == 1].dropna(axis=1)
    sets = [
        name for name in ("train", "validation", "test") if any(name in t for t in curves.values())
    ]
    legend = [(short(name, 44), line_style(at)) for at, name in enumerate(curves)]
    size = (4.6, 2.9) if len(sets) == 1 else (6.4 / len(sets), 2.6)
    figure, grid = panels(len(sets), size, left=0.75, legend=legend)
    ends = [table["iteration"].max() for table in curves.values()]
    for axes, name in zip(grid, sets, strict=True):
        shown = {at: table for at, table in enumerate(curves.values()) if name in table}
        for at, table in shown.items():
            axes.plot(table["iteration"], table[name], **line_style(at))
        # The first steps' plunge would flatten the part that matters.
        low = min(table[name].min() for table in shown.values())
        high = max(table[name][len(table) // 50 + 1 :].max() for table in shown.values())
        margin = max(high - low, 1e-3)
        axes.set(ylim=(max(0, low - 0.08 * margin), high + 0.1 * margin), xlim=(0, None))
        axes.set(
            xlabel="Iteration",
            ylabel="Cross-entropy",
            title=f"{name.capitalize()} rows".replace("Train ", "Training "),
        )
        axes.locator_params(nbins=4)
        if max(ends) > 20 * min(ends):
            axes.set(xscale="log", xlim=(1, max(ends)))
            plain_log_ticks(axes.xaxis, 1, max(ends))
    return figure


def _grid_figure(grid: TextTable, keys: list[str]) -> Figure:
    down = [short(row[0], 20) for row in grid.rows]
    across = [short(name, 14) for name in grid.headers[1:]]
    cells = np.array([row[1:] for row in grid.rows])
    losses = np.where(cells == "-", "nan", cells).astype(float)
    size = max(0.75, room_for(across) + 0.1) * len(across), 0.4 * len(down)
    figure, (axes,) = panels(1, (max(size[0], 2.6), size[1]), left=0.6 + room_for(down))
    low = np.nanmin(losses)
    high = max(np.nanmax(losses), np.nanmin(losses) + 1e-4)
    axes.imshow(losses, cmap="Blues_r", vmin=low, vmax=high + 0.15 * (high - low), aspect="auto")
    for (row, column), loss in np.ndenumerate(losses):
        shade = "white" if loss < low + 0.45 * (high - low) else INK
        text = "failed" if np.isnan(loss) else cells[row, column]
        axes.text(column, row, text, ha="center", va="center", color=shade)
    axes.set_xticks(range(len(across)), across)
    axes.set_yticks(range(len(down)), down)
    axes.set(
        ylabel=short(keys[0], max(10, 5 * len(down))),
        xlabel=short(keys[1]),
        title="Held-out cross-entropy",
    )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def _small_grid(comparison: Comparison) -> list[tuple[TextTable, list[str]]]:
    grid = variant_grid(comparison)
    is_small = grid and len(grid.rows) <= 30 and len(grid.headers) <= 13
    return [(grid, comparison.variants.keys)] if grid and is_small and comparison.variants else []


def _logit_figure(paired: list[tuple[Entry, Predictions]]) -> Figure:
    (baseline, first) = paired[0]
    others = paired[1:5]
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
        x = first.logits(label)
        y = second.logits(label)
        positive = first.actual == label
        scatter_by_class(axes, first.actual, np.clip(x, -40, 40), np.clip(y, -40, 40))
        for line in axes.axhline, axes.axvline:
            line(0, **GUIDE)
        x_right = (x > 0) == positive
        y_right = (y > 0) == positive
        only_x = (x_right & ~y_right).sum()
        only_y = (y_right & ~x_right).sum()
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
        "grid",
        "Each combination of the two varied keys. Darker is better, but choosing the darkest "
        "flatters it: a `sweep` chooses without the held-out rows.",
        _small_grid,
        lambda compared: _grid_figure(*_small_grid(compared)[0]),
    ),
    FigureEntry(
        "curves",
        "Up to eight runs on the same rows. A better ROC curve is nearer the top left, a better "
        "calibration curve nearer the diagonal, and a better decision curve higher.",
        lambda compared: len(runs := _paired(compared)) > 1 and described_classes(runs[0][1]),
        lambda compared: overlay_figure([(e.name, p) for e, p in _paired(compared)[:8]]),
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
        f"Loss by iteration, for up to {_MOST_OVERLAID} runs. Of a bagged variant, the first copy.",
        _with_curves,
        lambda compared: (_loss_overlay if compared.variants else _loss_figure)(
            _with_curves(compared)
        ),
    ),
]
