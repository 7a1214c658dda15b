"""How results show in a notebook. Users' text is escaped, so it stays text."""

from collections.abc import Iterable
from html import escape

lazy import pandas as pd

from nnclass.errors import printable
from nnclass.notices import Notice


def as_html(*blocks: str | pd.DataFrame) -> str:
    """A paragraph for each string, and a table for each DataFrame."""
    parts = []
    for block in blocks:
        if isinstance(block, str):
            parts.append(f"<p>{escape(printable(block))}</p>")
        else:
            cells = block.map(_cell_text)
            parts.append(cells.to_html(index=False, border=0))
    # Without these classes, MathJax would take text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cell_text(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def lines_of(notices: Iterable[Notice]) -> list[str]:
    """Each notice as the command line prints it."""
    return [
        f"{'warning' if notice.severity == 'serious' else 'note'}: {notice}" for notice in notices
    ]
