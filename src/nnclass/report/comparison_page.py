"""The files of a comparison: its page and its figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nnclass.comparison.entries import Comparison
from nnclass.host import import_matplotlib
from nnclass.report import html
from nnclass.store.format import COMPARISON, Files
lazy from nnclass.report.comparison_figures import FIGURES
lazy from nnclass.report.figure_list import draw, pictures


def comparison_files(
    comparison: Comparison,
    place: Path,
    above: Mapping[str, str] | None = None,
    formats: Sequence[str] = ("png",),
) -> Files:
    """With no `formats`, there are no figures."""
    if not formats:
        return {COMPARISON: html.comparison_page(comparison, place, [], above)}
    import_matplotlib()
    figures = draw(FIGURES, comparison, formats)
    page = html.comparison_page(comparison, place, pictures(FIGURES, figures), above)
    return figures | {COMPARISON: page}
