"""Tables of a model's validation: on new rows, by site, and by the bootstrap."""

from typing import Any

from nnclass.evaluation.score_types import BOOTSTRAP, CROSS_VALIDATION
from nnclass.report.text import TextTable, number, span
from nnclass.store.format import records_file
from nnclass.store.read import Result

_TITLES = {
    "rows": "Rows",
    "class_rate": "Share",
    "cross_entropy": "Cross-entropy",
    "baseline_cross_entropy": "Class frequencies' cross-entropy",
    "brier": "Brier score",
    "misclassification": "Misclassified",
    "auc": "AUC",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
    "observed_expected": "Observed / expected",
}
SITE_SCORES = {key: _TITLES[key] for key in ("auc", "calibration_slope", "observed_expected")}
_ON_OPTIMISM = {
    BOOTSTRAP: "The corrected score is what the bootstrap expects on new rows from this source.",
    CROSS_VALIDATION: "The corrected score is from cross-validation within the training rows. The "
    "bootstrap would flatter a model that follows its own rows as closely as this one can.",
}
_SETS = {"then": "Development, held out", "now": "New rows", "updated": "Updated, cross-validated"}


def validation_tables(result: Result) -> list[TextTable]:
    makers: dict[Any, Any] = {"changes": _changes, "sites": _sites, "optimism": _optimism}
    return [
        make(result.table(kind).to_dict("records"))
        for kind, make in makers.items()
        if result.has(records_file(kind))
    ]


def _with_ends(record: dict[str, Any], key: str, style: str = ".3f") -> str:
    value, low, high = (record[key + ending] for ending in ("", "_low", "_high"))
    return number(value, style) + (f" ({span(low, high, style)})" if low == low else "")


def _named(record: dict[str, Any]) -> str:
    return _TITLES[record["score"]] + (f": {record['class']}" if record["class"] else "")


def _changes(records: list[dict[str, Any]]) -> TextTable:
    sets = [key for key in _SETS if key in records[0]]
    rows = [
        [
            _named(record),
            *(
                _with_ends(record, key, ",.0f" if record["score"] == "rows" else ".3f")
                for key in sets
            ),
        ]
        for record in records
    ]
    note = (
        "A calibration intercept above 0 means that risks are too low, and a slope below 1 that "
        "they are too extreme."
    )
    return TextTable("Then and now", ["", *(_SETS[key] for key in sets)], rows, note)


def _sites(records: list[dict[str, Any]]) -> TextTable:
    several = len({record["class"] for record in records}) > 1
    rows = []
    for record in records:
        suffix = f": {record['class']}" if several else ""
        counts = f"{record['rows']:,}", f"{record['events']:,}"
        rows.append(
            [
                record["site"] + suffix,
                *counts,
                *(_with_ends(record, key, ".2f") for key in SITE_SCORES),
            ]
        )
        ends = [(record[f"{key}_new_low"], record[f"{key}_new_high"]) for key in SITE_SCORES]
        if any(low == low for low, _ in ends):
            rows.append(
                [
                    f"(a new site){suffix}",
                    "",
                    "",
                    *(span(low, high, ".2f") if low == low else "-" for low, high in ends),
                ]
            )
    reasons = dict.fromkeys(
        f"{record['site']}: {record['reason']}." for record in records if record["reason"]
    )
    note = " ".join(["A new site's true score lies in its range 95 times in 100.", *reasons])
    return TextTable("By site", ["Site", "Rows", "Events", *SITE_SCORES.values()], rows, note)


def _optimism(records: list[dict[str, Any]]) -> TextTable:
    columns = "apparent", "optimism", "corrected"
    rows = [[_named(record), *(number(record[key]) for key in columns)] for record in records]
    note = _ON_OPTIMISM[records[0].get("method", BOOTSTRAP)]
    return TextTable("Optimism", ["", *map(str.capitalize, columns)], rows, note)
