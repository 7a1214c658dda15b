"""Figures of a run's stored tables: loss, predictors, tuning, sweep and explanations."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from nnclass.evaluation.predictions import scored_labels
from nnclass.report.canvas import (
    GUIDE,
    INK,
    SLANT,
    class_legend,
    colour,
    interval_rows,
    line_style,
    panels,
    plain_log_ticks,
    room_for,
    scatter_by_class,
    short,
)

_MOST_PANELS = 12
_MOST_ROWS = 30
_MOST_TUNED_PARTS = 3
_MOST_LEVEL_CHARACTERS = 20  # That fit under a panel without a slant.
_CURVES: dict[str, dict[str, Any]] = {  # None of these colours belongs to the first three classes.
    "train": {"color": INK},
    "validation": {"color": colour(4), "linestyle": "--"},
    "test": {"color": colour(3), "linestyle": "-."},
}
_CHOSEN: dict[str, Any] = {"color": INK, "marker": "o", "markersize": 5, "linestyle": ""}


def loss_figure(curves: list[tuple[str, pd.DataFrame]]) -> Figure:
    """One panel for each titled table in the layout of loss.csv."""
    curves = curves[:_MOST_PANELS]
    filled_columns = {name for _, table in curves for name in table.dropna(axis=1, how="all")}
    sets = [name for name in _CURVES if name in filled_columns]
    size = (4.6, 2.9) if len(curves) == 1 else (2.7, 2.1)
    legend = [(name, _CURVES[name]) for name in sets]
    figure, grid = panels(
        len(curves), size, columns=2 if len(curves) == 4 else 3, left=0.75, legend=legend
    )
    for axes, (title, table) in zip(grid, curves, strict=True):
        shown = [name for name in sets if name in table]
        copies = (table["iteration"] == 0).cumsum()
        for _, copy in table.groupby(copies):
            for name in shown:
                width = 1.4 if copies.max() == 1 else 0.8
                axes.plot(copy["iteration"], copy[name], linewidth=width, **_CURVES[name])
        # The first steps' plunge would flatten the part of the curve that matters.
        settled = table[table["iteration"] >= 0.02 * table["iteration"].max()][shown]
        low = np.nanmin(table[shown])
        high = np.nanmax(settled)
        margin = max(high - low, 1e-3)
        axes.set_ylim(max(0, low - 0.08 * margin), high + 0.25 * margin)
        axes.set(xlabel="Iteration", ylabel="Cross-entropy", title=short(title, int(13 * size[0])))
        axes.set_xlim(left=0)
        axes.locator_params(nbins=5 if len(curves) == 1 else 4)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    return figure


def curves_by_part(losses: pd.DataFrame, whole: str) -> list[tuple[str, pd.DataFrame]]:
    """Split loss.csv into a titled table for each part. A model of one part is titled `whole`."""
    return [(str(part) or whole, table) for part, table in losses.groupby("part", sort=False)]


def pairs_figure(
    predictors: dict[str, np.ndarray], labels: np.ndarray, classes: list[str]
) -> Figure:
    """A scatter plot of each pair of predictors, with their histograms on the diagonal."""
    names = list(predictors)
    count = len(names)
    side = max(1.15, 4 / count)
    figure, grid = panels(
        count**2, (side, side), columns=count, gap=(0.1, 0.1), legend=class_legend(classes)
    )
    for index, axes in enumerate(grid):
        row, column = divmod(index, count)
        x_name = names[column]
        y_name = names[row]
        x = predictors[x_name]
        y = predictors[y_name]
        if column > row:
            axes.remove()
            continue
        if row == column:
            edges = np.histogram_bin_edges(x, 24)
            for label in np.unique(labels):
                densities = np.histogram(x[labels == label], edges, density=True)[0]
                axes.stairs(densities, edges, linewidth=1.1, **line_style(label))
            axes.spines["left"].set_visible(False)
        else:
            scatter_by_class(axes, labels, x, y, most=900)
        axes.locator_params(nbins=3)
        axes.tick_params(labelsize=7.5)
        if row == count - 1:
            axes.set_xlabel(short(x_name, 16))
        else:
            axes.set_xticks([])
        if column == 0 and row:
            axes.set_ylabel(short(y_name, 16))
        else:
            axes.set_yticks([])
    return figure


def ranking_figure(
    names: list[str], ends: np.ndarray, xlabel: str, title: str, zero: bool
) -> Figure:
    """One estimate for each name. `ends` has value, low and high, and `zero` adds a guide at 0."""
    if len(names) > _MOST_ROWS:
        title += f" (first {_MOST_ROWS} of {len(names)})"
    names = [short(name, 48) for name in names[:_MOST_ROWS]]
    size = (3.9, 0.22 * len(names) + 0.4)
    figure, (axes,) = panels(1, size, left=0.3 + room_for(names), right=0.4)
    if zero:
        axes.axvline(0, **GUIDE)
    interval_rows(axes, names, ends[:_MOST_ROWS], INK)
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel=xlabel, title=title)
    return figure


def sweep_figure(sweep: pd.DataFrame) -> Figure:
    sweep = sweep.dropna(subset="cross_entropy")
    loss = sweep["cross_entropy"]
    error = sweep["std_error"]
    ends = np.column_stack([loss, loss - error, loss + error])
    xlabel = "Cross-entropy ± standard error over folds"
    return ranking_figure(
        list(sweep["point"]), ends, xlabel, "Within the training rows", zero=False
    )


def tuning_figure(tuning: pd.DataFrame) -> Figure:
    """The paths of tuning.csv: for each part, a panel of losses above one of terms in use."""
    parts = list(tuning.groupby("part", sort=False))[:_MOST_TUNED_PARTS]
    styles = {mix: line_style(3 + index) for index, mix in enumerate(tuning["mix"].unique())}
    names = {0: "ridge", 1: "lasso"}
    legend = [(names.get(mix, f"mix {mix:g}"), style) for mix, style in styles.items()]
    legend += [("class rates", GUIDE), ("chosen", _CHOSEN)]
    size = (4.6, 1.9) if len(parts) == 1 else (3.1, 1.7)
    figure, grid = panels(
        2 * len(parts), size, columns=len(parts), left=0.8, gap=(0.8, 0.4), legend=legend
    )
    for (part, table), above, below in zip(parts, grid, grid[len(parts) :], strict=False):
        is_null = np.isinf(table["strength"])
        tried = table[~is_null]
        above.axhline(table["cross_entropy"][is_null].iloc[0], **GUIDE)
        for mix, path in tried.groupby("mix"):
            loss = path["cross_entropy"]
            band = loss - path["std_error"], loss + path["std_error"]
            shade = styles[mix]["color"]
            above.fill_between(path["strength"], *band, color=shade, alpha=0.15, linewidth=0)
            above.plot(path["strength"], loss, **styles[mix])
            below.plot(path["strength"], path["terms"], **styles[mix])
        chosen = tried[tried["chosen"]]
        above.plot(chosen["strength"], chosen["cross_entropy"], **_CHOSEN)
        below.plot(chosen["strength"], chosen["terms"], **_CHOSEN)
        above.set(ylabel="Cross-entropy", title=short(str(part)) or "Within the training rows")
        below.set(ylabel="Terms in use", xlabel="Strength", ylim=(0, 1.1 * max(1, *table["terms"])))
        below.locator_params(axis="y", integer=True, nbins=4)
        if len(tried):
            weakest = tried["strength"].min() / 1.3
            strongest = tried["strength"].max() * 1.3
            for axes in above, below:
                axes.set(xscale="log", xlim=(strongest, weakest))
                plain_log_ticks(axes.xaxis, weakest, strongest)
    return figure


def importance_figure(importance: pd.DataFrame) -> Figure:
    ends = importance[["increase", "low", "high"]].to_numpy()
    xlabel = "Rise in held-out cross-entropy, 95% interval"
    title = "When the column is shuffled"
    return ranking_figure(list(importance["column"]), ends, xlabel, title, zero=True)


def effects_figure(effects: pd.DataFrame, importance: pd.DataFrame, classes: list[str]) -> Figure:
    """The curves of effects.csv, with a panel for each of the most important columns."""
    ranked = list(importance["column"][importance["column"].isin(effects["column"])])
    labels = scored_labels(classes)
    ranked = ranked[:_MOST_PANELS]
    legend = [(short(classes[label]), line_style(label)) for label in labels]
    label_lengths = effects["level"].str.len().groupby(effects["column"]).sum()
    slanted = label_lengths.max() > _MOST_LEVEL_CHARACTERS
    figure, grid = panels(len(ranked), (2.1, 1.6), bottom=0.85 if slanted else 0.4, legend=legend)
    top = min(1.0, 1.1 * effects[[f"p_{classes[label]}" for label in labels]].max(axis=None))
    for index, (axes, name) in enumerate(zip(grid, ranked, strict=True)):
        table = effects[effects["column"] == name]
        is_by_level = table["value"].isna().all()
        x = np.arange(len(table)) if is_by_level else table["value"]
        for label in labels:
            style = (
                {"color": colour(label), "marker": "o", "linestyle": ""}
                if is_by_level
                else line_style(label)
            )
            axes.plot(x, table[f"p_{classes[label]}"], markersize=4, clip_on=False, **style)
        if is_by_level:
            names = [short(level, 14) for level in table["level"]]
            slant = SLANT if sum(map(len, names)) > _MOST_LEVEL_CHARACTERS else {}
            axes.set_xticks(x, names, **slant, size=7.5)
            axes.set_xlim(-0.5, len(table) - 0.5)
        else:
            axes.locator_params(axis="x", nbins=4)
        axes.set(title=short(name), ylim=(0, top), ylabel="" if index % 3 else "Mean probability")
    return figure
