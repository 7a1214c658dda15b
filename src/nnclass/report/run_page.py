"""report.html: the answer first, details below."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import pandas as pd

from nnclass.models.fitted import RecordKind
from nnclass.notices import serious
from nnclass.report import prose, tables
from nnclass.report.figure_list import FigureEntry, pictures
from nnclass.report.html import Block, Folded, Listing, page
from nnclass.report.run_figures import FIGURES, DrawnRun
from nnclass.report.text import TextTable, number, with_interval
from nnclass.report.validation_tables import validation_tables
from nnclass.store.format import CONFIG, EQUATION, FIGURES_FOLDER, Metrics, records_file
from nnclass.store.read import Result

_MOST_ROWS = 500
_SHIFT_TABLES: dict[RecordKind, str] = {"shift": "Each predictor's shift"}
_DATA_TABLES: dict[RecordKind, str] = {
    "rows": "From the file to the analysis",
    "characteristics": "Characteristics",
}
_MODEL_TABLES: dict[RecordKind, str] = {
    "members": "Members and their weights",
    "fit": "Logistic fit",
    "joint_tests": "Each predictor as a whole",
    "contrasts": "Odds ratios of splined and interacting predictors",
    "coefficients": "Coefficients",
    "recalibration": "The update",
    "sweep": "Sweep",
    "importance": "Permutation importance",
}
_HOW_TO_READ: dict[str, str] = {
    "overall": "Lower is better for each. Cross-entropy punishes confident mistakes most, and the "
    "Brier score is the squared error of the risks. Trust the held-out column.",
    "Probabilities": "AUC is how well a class is ranked above the rest: 0.5 is chance. The "
    "intercept is ideally 0, and above it risks are too low. The slope is ideally 1, and below it "
    "risks are too extreme.",
    "Assigned classes": "Sensitivity is the share of a class that is found, and specificity the "
    "share of the rest that is cleared. PPV and NPV are how often those two calls are right.",
    "characteristics": "Counts with their share of the column, or medians with quartiles. Under "
    "weights, shares and quartiles are weighted.",
    "joint_tests": "Wald tests over all of a predictor's terms. A small p-value is evidence of an "
    "effect, of a curve, or of an interaction.",
    "contrasts": "The odds at the second value over those at the first. Numbers go from their "
    "lower quartile to their upper one.",
    "coefficients": "On the log-odds scale, against the first class, or in a chain the later "
    "classes. Those of a spline or an interaction cannot be read one by one.",
    "fit": "This is the fit that predicts. Of fits to the same rows, a lower AIC or BIC is better. "
    "Under a ridge penalty, they count effective parameters. Otherwise, with weights or groups, "
    "the AIC allows for those and there is no BIC.",
    "members": "A member with more weight has more say.",
    "importance": "The rise in cross-entropy when a column is shuffled.",
}


def run_page(result: Result, above: Mapping[str, str] | None = None) -> bytes:
    metrics = result.metrics
    model = result.metrics["model"]
    warnings = [str(notice) for notice in serious(result.notice_details)]
    routine = [text for text in result.notices if text not in warnings]
    figures = {
        figure.file: result.read(name)
        for figure in FIGURES
        if result.has(name := FIGURES_FOLDER + figure.file)
    }
    sections: dict[str, Sequence[Block]] = {
        "": prose.summary(result),
        "Warnings": warnings,
        "Overall": [_explained(tables.overall(metrics), "overall")],
        "Validation": [*validation_tables(result), *_all_stored(result, _SHIFT_TABLES)],
        "Data": [
            f"{tables.describe_data(metrics)}.",
            *_all_stored(result, _DATA_TABLES),
            replace(
                tables.columns(result.run["columns"]),
                title="How each column was read",
                is_folded=True,
            ),
        ],
        "Model": [
            f"{tables.describe_model(model)}.",
            f"Decision rule: {metrics['decision']['description']}.",
            *(
                [tables.parts(model)]
                if len(model["parts"]) > 1 and not result.has(records_file("members"))
                else []
            ),
            *_all_stored(result, _MODEL_TABLES),
            *(
                [Listing("The equation", result.read(EQUATION).decode())]
                if result.has(EQUATION)
                else []
            ),
            Listing("Config, with every default", result.read(CONFIG).decode()),
        ],
        f"{tables.held_out_name(metrics)} scores, with 95% intervals": _score_tables(metrics),
        "Figures": pictures(_with_sources(result), figures),
        "Methods, to edit into a paper": [prose.methods(result)],
        "Notices": [Folded(f"Routine notices ({len(routine)})", routine)] if routine else [],
    }
    return page(result.name, tables.answer(metrics), sections, above=above)


def _with_sources(result: Result) -> list[FigureEntry[DrawnRun]]:
    """The figures, where those of odds ratios say if they are not the equation's."""
    if not result.has(records_file("fit")) or "odds_ratios_by" not in result.table("fit"):
        return FIGURES
    which = (
        "They" if result.table("fit")["odds_ratios_by"].notna().all() else "Those with intervals"
    )
    source = f"{which} are from multiple imputation, not from the equation that predicts."
    return [
        replace(figure, caption=f"{figure.caption} {source}")
        if figure.name in ("odds_ratios", "curves")
        else figure
        for figure in FIGURES
    ]


def _explained(table: TextTable, topic: str = "") -> TextTable:
    return replace(table, note=f"{_HOW_TO_READ.get(topic or table.title, '')} {table.note}".strip())


def _score_tables(metrics: Metrics) -> list[Block]:
    ranking = {
        "AUC": "auc",
        "Calibration intercept": "calibration_intercept",
        "Calibration slope": "calibration_slope",
    }
    rates = {"Sensitivity": "sensitivity", "Specificity": "specificity", "PPV": "ppv", "NPV": "npv"}
    probabilities = tables.per_class(metrics, "Probabilities", ranking, ".3f")
    note = f"{tables.ranked_within(metrics)} {probabilities.note}".strip()
    blocks: list[Block] = [
        _explained(replace(probabilities, note=note)),
        _explained(tables.per_class(metrics, "Assigned classes", rates, ".2f")),
    ]
    test = metrics["test"]
    stages = test.get("stages")
    if stages:
        rows = [[s["class"], f"{s['rows']:,}", with_interval(s, "cross_entropy")] for s in stages]
        blocks.append(TextTable("Stages", ["Stage", "Rows", "Cross-entropy"], rows))
    subgroups = test.get("subgroups")
    if subgroups:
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
    folds = metrics.get("folds")
    if folds:
        rows = [
            [f"{f['repeat']}.{f['fold']}", f"{f['rows']:,}", number(f["cross_entropy"], ".4f")]
            for f in folds
        ]
        blocks.append(TextTable("Folds", ["Repeat.fold", "Rows", "Cross-entropy"], rows))
    return blocks


def _all_stored(result: Result, titles: dict[RecordKind, str]) -> list[TextTable]:
    return [_stored(result, *each) for each in titles.items() if result.has(records_file(each[0]))]


def _with_footnotes(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A `note` on every row is said once. Others get a letter, and are said below the table."""
    if "note" not in frame:
        return frame, []
    notes = frame["note"]
    if notes.nunique() == 1:
        return frame.drop(columns="note"), [notes.iloc[0]]
    letters = dict(zip(notes[notes != ""].unique(), ascii_lowercase, strict=False))
    footnotes = [f"({letter}) {note}" for note, letter in letters.items()]
    return frame.assign(note=notes.map(letters).fillna("")), footnotes


def _stored(result: Result, name: RecordKind, title: str) -> TextTable:
    frame = result.table(name).dropna(axis=1, how="all")
    frame, notes = _with_footnotes(frame)
    frame = frame.loc[:, (frame != "").any()]
    if name in ("coefficients", "contrasts"):
        unneeded = ["part", "z", *["class"] * (len(result.classes) == 2)]
        frame = frame.drop(columns=unneeded, errors="ignore")
    if name == "joint_tests" and "part" in frame:
        frame.insert(0, "part", frame.pop("part"))
    if name == "fit":
        frame = frame.drop(columns="odds_ratios_by", errors="ignore")
    if name == "sweep":
        frame = frame.filter(["rank", "point", "cross_entropy", "std_error", "error"])
    texts = [at for at, kind in enumerate(frame.dtypes) if kind.kind not in "if"]
    headers = [str(column).replace("odds_ratio_", "95% ").replace("_", " ") for column in frame]
    if name == "characteristics":
        texts = [0, 1]
        headers = list(frame)

    def cell(value: Any) -> str:
        return (
            number(value, ".6g" if name == "fit" else ".4g")
            if isinstance(value, float)
            else str(value)
        )

    if len(frame) > _MOST_ROWS:
        notes.append(f"The rest is in {records_file(name)}.")
    table = TextTable(
        title,
        headers,
        [[cell(value) for value in row] for row in frame[:_MOST_ROWS].itertuples(index=False)],
        " ".join(notes),
        tuple(texts),
        len(frame) > 40 if name == "characteristics" else None,
    )
    return _explained(table, name)
