"""A comparison or a gate, for a pull request."""

import re

from nnclass.report import comparison_tables
from nnclass.report.text import TextTable, printable
from nnclass.results.comparison import Comparison


def comparison_markdown(comparison: Comparison) -> str:
    limit, failures = comparison.max_increase, comparison.failures
    heading = "Comparison" if limit is None else f"Gate {'failed' if failures else 'passed'}"
    blocks = [f"### {heading}", *map(_escaped, comparison.answer)]
    if limit is not None and not failures:
        blocks.append(f"No cross-entropy rose by more than {limit:g}.")
    blocks += _bullets(failures) + _table(comparison_tables.comparison(comparison))
    blocks += _bullets(comparison_tables.reasons(comparison))
    blocks += _bullets(
        [f"Warning: {text}" for text in comparison_tables.comparison_warnings(comparison)]
    )
    details = [
        comparison_tables.variant_grid(comparison),
        comparison_tables.other_scores(comparison),
        *comparison_tables.config_changes(comparison),
    ]
    if folded := [block for table in details if table and table.rows for block in _table(table)]:
        blocks += [
            "<details><summary>Other scores, and what differs</summary>",
            *folded,
            "</details>",
        ]
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    """Users' text stays text: no markup, no link and no mention."""
    text = re.sub(
        r"([\\`*\[\]<>|~$&#!]|(?<![^\W_])_|_(?![^\W_]))",
        r"\\\1",
        " ".join(printable(text).splitlines()),
    )
    return text.replace("@", "@&#8203;").replace("://", ":&#8203;//")


def _bullets(texts: list[str]) -> list[str]:
    return ["\n".join(f"- {_escaped(text)}" for text in texts)] if texts else []


def _table(table: TextTable) -> list[str]:
    sides = ["---" if at in table.text_columns else "--:" for at in range(len(table.headers))]
    rows = [map(_escaped, table.headers), sides, *(map(_escaped, row) for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return [grid, _escaped(table.note)] if table.note else [grid]
