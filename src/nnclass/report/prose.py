"""A run in sentences: the summary that opens its report, and a methods paragraph."""

from typing import Any

from nnclass.data.fields import FIELDS, GROUP, Field, columns_named
from nnclass.data.splits import SplitSizes, stored_scheme
from nnclass.errors import counted, listed, quoted
from nnclass.evaluation.score_types import CROSS_VALIDATION
from nnclass.notices import Kind, serious
from nnclass.report.tables import ranked_within
from nnclass.report.text import with_interval
from nnclass.store.format import records_file, repeats_of
from nnclass.store.read import Result

_OPTIMIZERS = {
    "gd": "gradient descent",
    "momentum": "descent with momentum",
    "auto": "Adam",
    "adam": "Adam",
    "lbfgs": "L-BFGS",
}


def summary(result: Result) -> list[str]:
    return [f"{_who(result)} {_how_checked(result)}", _how_well(result), _care(result)]


def _who(result: Result) -> str:
    metrics = result.metrics
    classes = result.classes
    is_scored_apart = not metrics.get("folds") and "evaluated" not in metrics
    rows = len(result.test if "evaluated" in metrics else result.train)
    rows += len(result.test) * is_scored_apart
    target = result.pipeline.layout.target
    outcome = (
        f"the chance that {quoted(target)} is {quoted(classes[1])} and not {quoted(classes[0])}"
        if len(classes) == 2
        else f"the chance of each of the {len(classes)} classes of {quoted(target)}"
    )
    predictors = counted(len(result.pipeline.predictors), "column")
    return (
        f"This is a study of {rows:,} rows from {metrics['dataset']}. The model "
        f"({metrics['model']['description']}) predicts {outcome}, from {predictors}."
    )


def _how_checked(result: Result) -> str:
    metrics = result.metrics
    columns = _field_columns(result)
    clauses = "".join(
        field.clause_on_split.format(column=quoted(column)) for field, column in columns.items()
    )
    evaluated = metrics.get("evaluated")
    if not evaluated:
        repeats = repeats_of(metrics)
        folds = len(metrics.get("folds", [])) // repeats
        sizes = SplitSizes(metrics["train"]["rows"], metrics["test"]["rows"], folds, repeats)
        return f"{stored_scheme(result.config).sentence(sizes)}{clauses}."
    source = f"The stored model of {evaluated['run']}"
    if evaluated["recalibration"]:
        update = "intercept and slope" if evaluated["recalibration"] == "slope" else "intercept"
        checked = f"and that was cross-validated{clauses}"
        return f"{source} had its {update} updated on these rows, {checked}."
    text = f"{source} was scored on these rows unchanged."
    if GROUP in columns:
        text += f" Intervals allow for the groups in {quoted(columns[GROUP])}."
    return text


def _field_columns(result: Result) -> dict[Field, str]:
    """The column of each per-row field of the scored rows."""
    columns = columns_named(result.config)
    evaluated = result.metrics.get("evaluated")
    if evaluated:  # Its config has no split by site, though new rows can have sites.
        sought = evaluated.get("columns", {})
        columns |= {field: sought[field.name] for field in FIELDS if field.name in sought}
    rows = result.test.rows
    return {field: name for field, name in columns.items() if field.values_in(rows) is not None}


def _on_fields(result: Result) -> list[str]:
    evaluated = result.metrics.get("evaluated")
    if not evaluated:
        fit_and_scores = "The fit and the scores"
    elif evaluated["recalibration"]:
        fit_and_scores = "The update and the scores"
    else:
        fit_and_scores = "The scores"
    return [
        field.sentence.format(column=quoted(column), fit_and_scores=fit_and_scores)
        for field, column in _field_columns(result).items()
        if field.sentence
    ]


def _how_well(result: Result) -> str:
    test = result.metrics["test"]
    classes = result.classes
    errors = (
        f"It assigns {with_interval(test, 'misclassification', '.1%')} of held-out rows wrongly."
    )
    if len(classes) > 2:
        areas = [own["auc"] for own in test["per_class"].values() if own["auc"] is not None]
        if not areas:
            return errors
        return (
            f"Its AUC for a class against the rest is {min(areas):.3f} to {max(areas):.3f}, where "
            f"0.5 is chance and 1 is perfect. {errors}"
        )
    own = test["per_class"][classes[1]]
    if own["auc"] is None:
        return errors
    faults = []
    for key, ideal, below, above in (
        ("calibration_intercept", 0, "too high", "too low"),
        ("calibration_slope", 1, "too extreme", "too close together"),
    ):
        ends: Any = own.get(f"{key}_interval") or (ideal, ideal)
        faults += [below] * (ends[1] < ideal) + [above] * (ends[0] > ideal)
    risks = " and ".join(faults) or "not clearly off, though a small study cannot show much"
    is_small = test["rows"] // repeats_of(result.metrics) < 1000
    risks = risks if faults or is_small else "not clearly off"
    if not faults and own["calibration_slope_interval"] is None:
        risks = "not fully checked, as the calibration slope has no interval"
    where = " at one site" if result.metrics.get("ranked_within") == "site" else ""
    return (
        f"Of one row from each class{where}, it gives the {quoted(classes[1])} row the higher risk "
        f"{with_interval(own, 'auc', '.0%')} of the time; 50% is chance. Its risks are {risks}. "
        f"{errors} Ranges are 95% intervals."
    )


def _care(result: Result) -> str:
    found = []
    metrics = result.metrics
    count = len(serious(result.notice_details))
    if count:
        found.append(f"Read the warning{'s' * (count > 1)} below first.")
    name, rows = min(
        ((name, own["rows"]) for name, own in metrics["test"]["per_class"].items()),
        key=lambda pair: pair[1],
    )
    rows = rows // repeats_of(metrics)
    if (rows) < 100:
        found.append(f"Only {rows} held-out rows are {quoted(name)}, so the scores are imprecise.")
    if any(notice.kind in (Kind.SAMPLE_SIZE, Kind.FEW_ROWS) for notice in result.notice_details):
        found.append("There are few rows for a model of this size.")
    if "evaluated" not in metrics and not stored_scheme(result.config).is_external:
        found.append("It has not been tried at another time or place, where it may do worse.")
    return " ".join([*found, "It describes associations, not causes."])


def methods(result: Result) -> str:
    config = result.config
    metrics = result.metrics
    dataset = config["dataset"]
    is_fitted = "evaluated" not in metrics
    parts = [
        f"We modelled {quoted(result.pipeline.layout.target)} ({listed(result.classes, 12)}) from "
        f"{listed(result.pipeline.predictors, 30)}."
    ]
    parts += result.pipeline.encoder.sentences()
    parts += _on_blanks(result, dataset.get("impute", "median")) + _on_model(result)
    sweep = metrics.get("sweep")
    if sweep:
        parts.append(
            f"Its settings ({sweep['winner']}) were the best of {sweep['points']} in "
            "cross-validation within the training rows."
        )
    if is_fitted and _has_extra_rows(result):
        parts.append("Rows from a second table joined every training set, and were not scored.")
    parts.append(_how_checked(result))
    parts.append(
        "We report cross-entropy, the Brier score, the area under the ROC curve (AUC), and the "
        "calibration intercept and slope, with 95% intervals."
    )
    within = ranked_within(metrics)
    if within:
        parts.append(within.replace(" are ", " were "))
    parts += _on_fields(result)
    if result.has(records_file("optimism")):
        parts.append(_on_optimism(result))
    return " ".join([*parts, f"The software was nnclass {result.run['versions']['nnclass']}."])


def _on_optimism(result: Result) -> str:
    samples = f"{result.config['stability']} bootstrap samples"
    if CROSS_VALIDATION in list(result.table("optimism").get("method", ())):
        return (
            "Optimism was estimated by cross-validation within the training rows, and the "
            f"stability of the risks from {samples}."
        )
    return f"Optimism was estimated from {samples}."


def _has_extra_rows(result: Result) -> bool:
    """All of them can have been left out."""
    if "extra_train" not in result.config["dataset"]:
        return False
    return "Extra, for training only" in set(result.table("rows")["step"])


def _on_blanks(result: Result, impute: str) -> list[str]:
    if impute == "complete":
        if "evaluated" in result.metrics and result.metrics["format"] < 3:
            return [
                "Only rows with no missing predictor were trained on. In the new rows, a blank "
                "was given the training median or the commonest level."
            ]
        return ["Only rows with no missing predictor were analysed."]
    encoder = result.pipeline.encoder
    if not encoder.fills_blanks and not any(column.missing_rows for column in encoder.columns):
        return ["No training row had a missing predictor."]
    if impute == "median":
        return []  # Each encoder has said what it did with them.
    return [
        "Missing predictors in the training rows were multiply imputed by chained equations, with "
        "predictive mean matching on the other predictors and the outcome. Logistic regressions "
        "were fitted to each imputation. In other models, and in all scored rows, each was "
        "replaced by its linear prediction from the other predictors."
    ]


def _on_model(result: Result) -> list[str]:
    model = result.config["model"]
    parts = []
    parts.append(f"The model was: {result.metrics['model']['description']}.")
    if result.has(records_file("fit")):
        ways = " and by ".join(dict.fromkeys(result.table("fit")["method"]))
        parts.append(f"Logistic coefficients were estimated by {ways}.")
        if "odds_ratios_by" in (fits := result.table("fit")):
            ways = " and by ".join(fits["odds_ratios_by"].dropna().unique())
            parts.append(
                "Odds ratios with intervals came from a second fit, where missing predictors were "
                "multiply imputed by chained equations with predictive mean matching, assuming "
                f"that they were missing at random. That fit was by {ways}."
            )
    knots = getattr(result.pipeline.model, "knots", None)
    if knots:
        terms = zip(result.pipeline.encoder.terms, knots, strict=True)
        bent = [
            f"{quoted(t.name)} ({', '.join(f'{k:.6g}' for k in own)})" for t, own in terms if own
        ]
        more = f" and {len(bent) - 12} more" * (len(bent) > 12)
        parts += [
            f"Restricted cubic splines had these knots: {', '.join(bent[:12])}{more}."
        ] * bool(bent)
    if getattr(result.pipeline.model, "products", None) and model.get("interactions"):
        pairs = "; ".join(" and ".join(map(quoted, pair)) for pair in model["interactions"])
        parts.append(f"Interactions were stated between {pairs}.")
    if model["kind"] == "network" and "sweep" not in result.metrics:
        optimizer = model.get("optimizer", "auto")
        stops = model.get("early_stopping", optimizer == "auto")
        ending = ", and stopped early on some of the training rows." if stops else "."
        parts.append(f"It was trained by {_OPTIMIZERS[optimizer]}{ending}")
    return parts
