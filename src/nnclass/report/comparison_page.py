"""The files of a comparison: its page and its figures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os.path import relpath
from pathlib import Path
from urllib.parse import quote

from nnclass.comparison.entries import Comparison
from nnclass.host import import_matplotlib
from nnclass.report import comparison_tables, html
from nnclass.store.format import COMPARISON, REPORT, Files
lazy from nnclass.report.canvas import render
lazy from nnclass.report.comparison_figures import FIGURES

_MOST_NAMED_VERDICTS = 6


def comparison_files(
    comparison: Comparison,
    place: Path,
    above: Mapping[str, str] | None = None,
    formats: Sequence[str] = ("png",),
) -> Files:
    """The page and the figures for the folder `place`. With no `formats`, there are no figures.

    `above` is given for a varied config's own page, and links to the pages that list it.
    """
    if not formats:
        return {COMPARISON: _page(comparison, place, [], above)}
    import_matplotlib()
    figures = render(FIGURES, comparison, formats)
    pictures = html.pictures(FIGURES, figures)
    return figures | {COMPARISON: _page(comparison, place, pictures, above)}


def _page(
    comparison: Comparison,
    place: Path,
    pictures: list[html.Picture],
    above: Mapping[str, str] | None,
) -> bytes:
    answer, *details = comparison.answer or [_verdicts_in_brief(comparison)]
    others = comparison_tables.other_scores(comparison)
    curve = comparison_tables.learning_curve(comparison)
    grid = comparison_tables.variant_grid(comparison)
    links = {
        entry.name: "./" + quote(Path(relpath(entry.result.folder / REPORT, place)).as_posix())
        for entry in comparison.entries
        if entry.result and entry.result.has(REPORT)
    }
    sections: dict[str, Sequence[html.Block]] = {
        "": [
            *details,
            comparison_tables.comparison(comparison),
            *comparison_tables.reasons(comparison),
            *comparison.failures,
        ],
        "Warnings": comparison_tables.comparison_warnings(comparison),
        "Each group's answer": [
            html.Folded(group.name, group.answer) for group in comparison.groups if group.answer
        ],
        "Learning curve": [curve] if curve else [],
        "Rivals": comparison_tables.rivals(comparison),
        "Grid": [grid] if grid else [],
        "Decision rules": comparison_tables.decision_changes(comparison),
        "Other scores": [others] if others.rows else [],
        "What differs": comparison_tables.config_changes(comparison),
        "Figures": pictures,
    }
    title = "Comparison" if above is None else place.name
    return html.page(title, answer, sections, links, above)


def _verdicts_in_brief(comparison: Comparison) -> str:
    judged = [entry for entry in comparison.entries if entry.verdict]
    if not judged:
        return "No run has a verdict."
    if len(judged) <= _MOST_NAMED_VERDICTS:
        parts = [f"{entry.name}: {entry.verdict}." for entry in judged]
    else:
        counts = Counter(entry.verdict for entry in judged)
        parts = [f"{verdict}: {count} runs." for verdict, count in counts.items()]
    opening = "Against each group's baseline," if comparison.groups else "Against the baseline,"
    return " ".join([opening, *parts])
