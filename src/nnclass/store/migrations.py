"""Formats 1 and 2 as the current format, in memory. Stored files are never rewritten."""

import re
from typing import Any

from nnclass.data.stored import Node
from nnclass.models.fitted import TermRole
from nnclass.notices import Kind, Notice

# Format 1 kept only a notice's words.
_SERIOUS_WORDING = {
    Kind.GIVEAWAY: r" alone gives the target in [\d.]+% of training rows\.",
    Kind.REPEATED_ID: r" looks like an id, and repeats\.",
    Kind.SHARED_ROWS: r" identical to a training row in predictors and target\.",
    Kind.ONE_TEST_CLASS: r"^Every test row is in one class",
    Kind.SEPARATION: r": no finite estimate is the most likely\.",
    Kind.RIDGE: r", so the fit has a ridge penalty:",
}
_NUMBER_DEFAULTS: Node = {
    "term": "",
    "mark": "",
    "sentinels": [],
    "is_tick": False,
    "fence": None,
    "profile": None,
    "is_imputed": False,
}
# Config keys that format 1 lacks, with the values that mean what it did.
LATER_KEYS: dict[str, Any] = {
    "dates": [],
    "figures": ["png"],
    "header": True,
    "impute": "median",
    "interactions": [],
    "levels": {},
    "selection": 0,
}
_USUAL_MARKS = 10  # They came before the config's own, in one list.


def current_run(run: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json, of any format."""
    if run["format"] < 2:
        run = _run_from_format_1(run)
    if run["format"] < 3:
        run = run | {"inputs": {}}
    return run


def _run_from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    def typed(text: str) -> Notice:
        kinds = (kind for kind, words in _SERIOUS_WORDING.items() if re.search(words, text))
        return Notice.of(next(kinds, Kind.OTHER), text)

    details = [vars(typed(text)) for text in run["notices"]]
    return run | {"notice_details": details, "term_roles": [], "finished": 0.0, "hashes": {}}


def term_roles_from_format_1(terms: list[str], columns: list[str]) -> list[TermRole]:
    """A spline's bends were marked only by primes after a column's name."""
    bends = {term for term in terms if term.endswith("'") and term not in columns}
    bent = {term.rstrip("'") for term in bends} & set(terms)
    splined = bent | {term for term in bends if term.rstrip("'") in bent}
    return [
        "intercept" if term == "(Intercept)" else "spline" if term in splined else "effect"
        for term in terms
    ]


def pipeline_from_format_1(tree: Node) -> Node:
    encoder = tree["encoder"]
    columns = [
        rule | _NUMBER_DEFAULTS | {"kind": "number", "median": rule["fill"]}
        if rule["levels"] is None
        else rule
        | {"kind": "category", "commonest": int(rule["fill"]), "pooled_rows": 0, "codes": []}
        | {"is_imputed": False}
        for rule in encoder["rules"]
    ]
    left_out = list(encoder["left_out"]["items"].items())
    layout = tree["layout"]
    missing = layout["dialect"]["missing"][_USUAL_MARKS:]
    dialect = layout["dialect"] | {"missing": missing, "missing_by_column": [], "header": True}
    return {
        "layout": layout | {"dialect": dialect, "width": None},
        "encoder": {"columns": columns, "left_out": left_out, "training_rows": 0, "imputer": None},
        "model": _model_from_format_1(tree["model"]),
    }


def pipeline_from_format_2(tree: Node) -> Node:
    """Dates were never imputed."""
    columns = [{"is_imputed": False} | column for column in tree["encoder"]["columns"]]
    return tree | {"encoder": tree["encoder"] | {"columns": columns}}


def _model_from_format_1(node: Any) -> Any:
    if isinstance(node, list):
        return [_model_from_format_1(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node["kind"] == "mapping":
        return node["items"]
    added = {"takes_wild_cells": True, "products": []} if node["kind"] == "logistic" else {}
    return {key: _model_from_format_1(item) for key, item in node.items()} | added
