"""report.html: the answer first, details below."""

from dataclasses import replace
from typing import Any

from nnclass.errors import counted
from nnclass.report import tables
from nnclass.report.html import Block, Listing, Picture, page
from nnclass.report.text import TextTable, number, with_interval
from nnclass.results.result import Result

_MOST_ROWS = 500
_CAPTIONS = {
    "confusion": "Counts of true against assigned classes, shaded by share of the true class.",
    "ternary": "Each held-out row's three probabilities: a corner is certainty. Colour is the true "
    "class, and the tinted regions are what the decision rule assigns. "
    "Past a few thousand rows, common classes are thinned.",
    "calibration": "Observed against predicted in equal bins of held-out rows, with 95% intervals. "
    "A calibrated model lies on the diagonal, with intercept 0 and slope 1.",
    "roc": "ROC curves on held-out rows.",
    "decision_curve": "The net benefit of acting on rows above each threshold. The model helps "
    "where its curve is above both grey lines.",
    "loss": "Loss by iteration. A test curve is for the eye only: nothing is chosen on it.",
    "odds_ratios": "Odds ratios per unit of each term, after any transform. An arrow runs past the "
    "axis. Spline terms are left out.",
    "sweep": "Sweep points, best first. Only the best was scored on held-out rows.",
    "importance": "Permutation importance. Columns with the same information hide each other.",
    "effects": "Mean probability when every row is given the same value of one column. These "
    "describe the model, not causes.",
    "pairs": "The predictors in the training rows, by class.",
}
_STORED_TABLES = {
    "members": "Members and their weights",
    "fit": "Logistic fit",
    "coefficients": "Coefficients",
    "sweep": "Sweep",
    "importance": "Permutation importance",
}


def run_page(result: Result) -> bytes:
    metrics = result.metrics
    model, notices = metrics["model"], counted(len(result.notices), "notice")
    sections: dict[str, list[Block]] = {
        "": [tables.overall(metrics), *[f"See the {notices} at the end."] * bool(result.notices)],
        "Data": [
            f"{tables.describe_data(metrics)}.",
            replace(tables.columns(result.run["columns"]), title="How each column was read"),
        ],
        "Model": [
            f"{tables.describe_model(model)}.",
            f"Decision rule: {metrics['decision']['description']}.",
            *(
                [tables.parts(model)]
                if len(model["parts"]) > 1 and not result.has("members.csv")
                else []
            ),
            *(_stored(result, name) for name in _STORED_TABLES if result.has(f"{name}.csv")),
            Listing("Config, with every default", result.read("config.yaml").decode()),
        ],
        f"{tables.held_out_name(metrics)} scores, with 95% intervals": _score_tables(metrics),
        "Figures": [
            Picture(result.read(f"figures/{name}.png"), caption)
            for name, caption in _CAPTIONS.items()
            if result.has(f"figures/{name}.png")
        ],
        "Notices": list(result.notices),
    }
    return page(result.name, tables.answer(metrics), sections)


def _score_tables(metrics: dict[str, Any]) -> list[Block]:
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


def _stored(result: Result, name: str) -> TextTable:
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
        _STORED_TABLES[name],
        [str(column).replace("odds_ratio_", "95% ").replace("_", " ") for column in frame],
        [[cell(value) for value in row] for row in frame[:_MOST_ROWS].itertuples(index=False)],
        f"The rest is in {name}.csv." if len(frame) > _MOST_ROWS else "",
        tuple(index for index, kind in enumerate(frame.dtypes) if kind.kind not in "if"),
    )
