"""report.html: the answer first, details below."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nnclass.models.fitted import RecordKind
from nnclass.notices import serious
from nnclass.report import tables
from nnclass.report.figure_list import pictures
from nnclass.report.html import Block, Listing, page
from nnclass.report.run_figures import FIGURES
from nnclass.report.text import TextTable, number, with_interval
from nnclass.report.validation_tables import validation_tables
from nnclass.results.format import CONFIG, FIGURES_FOLDER, Metrics, records_file
from nnclass.results.result import Result

_MOST_ROWS = 500
_STORED_TABLES: dict[RecordKind, str] = {
    "members": "Members and their weights",
    "fit": "Logistic fit",
    "coefficients": "Coefficients",
    "recalibration": "The update",
    "sweep": "Sweep",
    "importance": "Permutation importance",
}


def run_page(result: Result) -> bytes:
    metrics, model = result.metrics, result.metrics["model"]
    warnings = [str(notice) for notice in serious(result.notice_details)]
    routine = [text for text in result.notices if text not in warnings]
    figures = {
        figure.file: result.read(name)
        for figure in FIGURES
        if result.has(name := FIGURES_FOLDER + figure.file)
    }
    sections: dict[str, Sequence[Block]] = {
        "": [tables.overall(metrics)],
        "Warnings": warnings,
        "Validation": [
            *validation_tables(result),
            *(
                [_stored(result, "shift", "Each predictor's shift")]
                if result.has(records_file("shift"))
                else []
            ),
        ],
        "Data": [
            f"{tables.describe_data(metrics)}.",
            replace(tables.columns(result.run["columns"]), title="How each column was read"),
        ],
        "Model": [
            f"{tables.describe_model(model)}.",
            f"Decision rule: {metrics['decision']['description']}.",
            *(
                [tables.parts(model)]
                if len(model["parts"]) > 1 and not result.has(records_file("members"))
                else []
            ),
            *(
                _stored(result, name, title)
                for name, title in _STORED_TABLES.items()
                if result.has(records_file(name))
            ),
            Listing("Config, with every default", result.read(CONFIG).decode()),
        ],
        f"{tables.held_out_name(metrics)} scores, with 95% intervals": _score_tables(metrics),
        "Figures": pictures(FIGURES, figures),
        "Notices": routine,
    }
    return page(result.name, tables.answer(metrics), sections)


def _score_tables(metrics: Metrics) -> list[Block]:
    ranking = {
        "AUC": "auc",
        "Calibration intercept": "calibration_intercept",
        "Calibration slope": "calibration_slope",
    }
    rates = {"Sensitivity": "sensitivity", "Specificity": "specificity", "PPV": "ppv", "NPV": "npv"}
    blocks: list[Block] = [
        tables.per_class(metrics, "Probabilities", ranking, ".3f"),
        tables.per_class(metrics, "Assigned classes", rates, ".2f"),
    ]
    test = metrics["test"]
    if stages := test.get("stages"):
        rows = [[s["class"], f"{s['rows']:,}", with_interval(s, "cross_entropy")] for s in stages]
        blocks.append(TextTable("Stages", ["Stage", "Rows", "Cross-entropy"], rows))
    if subgroups := test.get("subgroups"):
        rows = [
            [
                name,
                f"{own['rows']:,}",
                with_interval(own, "cross_entropy"),
                number(own["baseline_cross_entropy"]),
                with_interval(own, "misclassification", ".1%"),
            ]
            for name, own in subgroups.items()
        ]
        headers = ["Subgroup", "Rows", "Cross-entropy", "Class frequencies'", "Misclassified"]
        blocks.append(TextTable("Subgroups", headers, rows))
    if folds := metrics.get("folds"):
        rows = [
            [f"{f['repeat']}.{f['fold']}", f"{f['rows']:,}", number(f["cross_entropy"], ".4f")]
            for f in folds
        ]
        blocks.append(TextTable("Folds", ["Repeat.fold", "Rows", "Cross-entropy"], rows))
    return blocks


def _stored(result: Result, name: RecordKind, title: str) -> TextTable:
    frame = result.table(name).dropna(axis=1, how="all")
    frame = frame.loc[:, (frame != "").any()]
    if name == "coefficients":
        frame = frame.drop(columns="part", errors="ignore")
    if name == "sweep":
        frame = frame.filter(["rank", "point", "cross_entropy", "std_error", "error"])

    def cell(value: Any) -> str:
        return (
            number(value, ".6g" if name == "fit" else ".4g")
            if isinstance(value, float)
            else str(value)
        )

    return TextTable(
        title,
        [str(column).replace("odds_ratio_", "95% ").replace("_", " ") for column in frame],
        [[cell(value) for value in row] for row in frame[:_MOST_ROWS].itertuples(index=False)],
        f"The rest is in {records_file(name)}." if len(frame) > _MOST_ROWS else "",
        tuple(index for index, kind in enumerate(frame.dtypes) if kind.kind not in "if"),
    )
