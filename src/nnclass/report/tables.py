"""The sentences and tables that summarise a run."""

from nnclass.errors import counted
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.score_types import TOO_FEW_UNITS
from nnclass.report.text import TextTable, number, with_interval
from nnclass.store.format import Metrics, ModelSummary


def held_out_name(metrics: Metrics) -> str:
    return "Out-of-fold" if metrics.get("folds") else "Test"


def ranked_within(metrics: Metrics) -> str:
    """What the AUC and the slope are of, where several models scored the rows."""
    part = metrics.get("ranked_within")
    return f"AUC and calibration slope are measured within each {part}." if part else ""


def describe_data(metrics: Metrics) -> str:
    rows = f"{metrics['train']['rows']:,} training and {metrics['test']['rows']:,} test rows"
    folds = metrics.get("folds")
    if folds:
        repeats = folds[-1]["repeat"]
        rows = f"{metrics['train']['rows']:,} rows in {len(folds) // repeats} folds"
        rows += (
            f", repeated {repeats} times, so each is counted {repeats} times" if repeats > 1 else ""
        )
    evaluated = metrics.get("evaluated")
    if evaluated:
        rows = f"{metrics['test']['rows']:,} new rows for the model of {evaluated['run']}"
    rows += f", {metrics['scheme']}" if "scheme" in metrics else ""
    rows += "; weighted" if metrics.get("weights_hash") else ""
    return f"{metrics['dataset']}; {rows}"


def describe_model(model: ModelSummary) -> str:
    if model["parameters"] is None:
        return model["description"]
    size = counted(model["parameters"], "parameter")
    if (model["rows_per_parameter"] or 0) >= 0.5:
        size += f", {model['rows_per_parameter']:.1f} rows for each"
    return f"{model['description']}; {size}"


def answer(metrics: Metrics) -> str:
    test = metrics["test"]
    loss = test["cross_entropy"]
    baseline = test["baseline_cross_entropy"]
    if test["against_baseline"]["verdict"] is None:
        return (
            f"{held_out_name(metrics)} cross-entropy is {number(loss)}, against the "
            f"{number(baseline)} of predicting the class frequencies. There is no verdict: "
            f"{TOO_FEW_UNITS}."
        )
    verdict = {"better": "clearly better than", "worse": "clearly worse than"}.get(
        test["against_baseline"]["verdict"], "not clearly different from"
    )
    return (
        f"{held_out_name(metrics)} cross-entropy is {number(loss)}, {verdict} the "
        f"{number(baseline)} of predicting the class frequencies."
    )


def overall(metrics: Metrics) -> TextTable:
    lines = [
        ("Cross-entropy", "cross_entropy", ".4f"),
        ("Misclassified", "misclassification", ".1%"),
        ("Brier score", "brier", ".4f"),
    ]
    if not Rule.from_json(metrics["decision"]).takes_the_largest:
        lines.append(("Expected cost", "expected_cost", ".4f"))
    rows = [
        [
            label,
            with_interval(metrics["train"], key, style),
            with_interval(metrics["test"], key, style),
        ]
        for label, key, style in lines
    ]
    headers = ["", "Training", f"{held_out_name(metrics)} (95% interval)"]
    has_intervals = metrics["test"]["misclassification_interval"] is not None
    note = "" if has_intervals else f"No interval can be given: {TOO_FEW_UNITS}."
    return TextTable("", headers, rows, note)


def confusion_with_rates(metrics: Metrics, most: int) -> TextTable:
    """For a terminal. Many classes get their rates alone."""
    classes = metrics["classes"]
    test = metrics["test"]
    counted_columns = classes if sum(max(len(name), 5) + 2 for name in classes) < 45 else []
    rows = [
        [
            name,
            *(f"{count:,.0f}" for count in counts[: len(counted_columns)] or [sum(counts)]),
            number(test["per_class"][name]["sensitivity"], ".1%"),
            number(test["per_class"][name]["auc"]),
        ]
        for name, counts in zip(classes[:most], test["confusion"], strict=False)
    ]
    corner = "True \\ assigned" if counted_columns else "Class"
    note = f"and {len(classes) - most} more in metrics.json" if len(classes) > most else ""
    note = f"{note}\n{ranked_within(metrics)}".strip()
    return TextTable("", [corner, *(counted_columns or ["Rows"]), "Sensitivity", "AUC"], rows, note)


def per_class(metrics: Metrics, title: str, columns: dict[str, str], style: str) -> TextTable:
    scores = metrics["test"]["per_class"]
    rows = [
        [name, f"{own['rows']:,}", *(with_interval(own, key, style) for key in columns.values())]
        for name, own in scores.items()
    ]
    reasons = dict.fromkeys(
        f"{name}: {reason}."
        for name, own in scores.items()
        for key, reason in own["undefined"].items()
        if key.removesuffix("_interval") in columns.values()
    )
    note = " ".join(["Some scores or intervals cannot be given.", *reasons]) if reasons else ""
    return TextTable(title, ["Class", "Rows", *columns], rows, note)


def parts(model: ModelSummary) -> TextTable:
    rows = [
        [
            part["part"] or "whole",
            part["model"],
            f"{part['rows']:,}",
            number(part["parameters"], ","),
            number(part["rows_per_parameter"], ".1f"),
        ]
        for part in model["parts"]
    ]
    headers = ["Part", "Model", "Rows", "Parameters", "Rows for each"]
    return TextTable("", headers, rows, text_columns=(0, 1))


def columns(described: dict[str, str]) -> TextTable:
    return TextTable(
        "", ["Column", "Read as"], [list(pair) for pair in described.items()], "", (0, 1)
    )
