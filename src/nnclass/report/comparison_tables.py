"""The sentences and tables that set runs side by side, in a comparison or a batch."""

from collections.abc import Mapping, Sequence

from nnclass.comparison.entries import Comparison, Entry, score_name
from nnclass.report.text import TextTable, first_few, number, span
from nnclass.store.batch_record import SummaryRow

_MOST_NAMED_RUNS = 6
_OTHER_SCORES = {
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


def _verdict(entry: Entry) -> str:
    verdict = "baseline" if entry.is_baseline else entry.verdict or "-"
    return f"{verdict} ({entry.training_fault})" if entry.training_fault else verdict


def comparison(compared: Comparison) -> TextTable:
    """Each run's cross-entropy, its difference from the baseline's, and the verdict."""
    rows = [
        [
            entry.name,
            number(entry.cross_entropy, ".4f"),
            number(entry.difference, "+.4f"),
            span(entry.low, entry.high, "+.4f"),
            _verdict(entry),
        ]
        for entry in compared.entries
    ]
    headers = ["Run", "Cross-entropy", "Difference", "95% interval", "Verdict"]
    on_intervals = compared.on_intervals()
    note = " ".join(["Lower is better.", *on_intervals]) if on_intervals else ""
    return TextTable("", headers, rows, f"{note} {_on_groups(compared)}".strip(), (0, 4))


def _on_groups(compared: Comparison) -> str:
    if not compared.groups:
        return ""
    keys = " and ".join(compared.grouped_by)
    return (
        f"The runs fall into {len(compared.groups)} groups by {keys}, and each is judged against "
        "the baseline of its own group."
    )


def learning_curve(compared: Comparison) -> TextTable | None:
    """Each run's cross-entropy beside its training rows, line by line."""
    if not compared.learning_curve:
        return None
    rows = [
        [
            point["name"],
            f"{point['training_rows']:,}",
            number(point["cross_entropy"], ".4f"),
            span(point["low"], point["high"], ".4f"),
        ]
        for point in compared.learning_curve
    ]
    results = [entry.result for entry in compared.entries if entry.result]
    note = (
        "The runs of one curve are scored on the same rows, so a change along it is surer than "
        "these intervals suggest."
    )
    if any("folds" in result.metrics for result in results):
        note += " Training rows are the mean over folds."
    if any("extra_train" in result.config["dataset"] for result in results):
        note += " All the rows of `extra_train` join them."
    headers = ["Learning curve", "Training rows", "Cross-entropy", "95% interval"]
    return TextTable("", headers, rows, note)


def rivals(compared: Comparison) -> list[TextTable]:
    """What each of a study's rivals was, if it has any."""
    rows = [[entry.name, entry.rival] for entry in compared.entries if entry.rival]
    return [TextTable("", ["Rival", "Classifier"], rows, text_columns=(0, 1))] if rows else []


def other_scores(compared: Comparison) -> TextTable:
    """AUC, Brier score and calibration for each run that has rows, grouped by score."""
    rows = []
    for key, title in _OTHER_SCORES.items():
        entries = [entry for entry in compared.entries if key in entry.others]
        for index, entry in enumerate(entries):
            score = entry.others[key]
            row = [
                title if index == 0 else "",
                entry.name,
                number(score["value"], ".4f"),
                number(score["difference"], "+.4f"),
                span(score["low"], score["high"], "+.4f"),
            ]
            rows.append(row)
    note = (
        "The ideal slope is 1 and intercept 0. Past two classes, these and AUC are class means. "
        "Each score's intervals are made as those of cross-entropy are."
    )
    return TextTable(
        "", ["Score", "Run", "Value", "Difference", "95% interval"], rows, note, (0, 1)
    )


def decision_changes(compared: Comparison) -> list[TextTable]:
    """What each changed decision rule does, which cross-entropy cannot show."""
    blocks: list[TextTable] = []
    for entry in compared.entries:
        if entry.decision is None:
            continue
        rows = []
        for change in entry.decision["scores"]:
            form = ".4f" if change["score"] == "expected_cost" else ".1%"
            name = score_name(change["score"], change["label"])
            values = number(change["before"], form), number(change["after"], form)
            rows.append([name[0].upper() + name[1:], *values])
        note = (
            f'The decision rule changed from "{entry.decision["before"]}" to '
            f'"{entry.decision["after"]}". Both costs are at the baseline\'s prices.'
        )
        blocks.append(TextTable("", ["Decisions", "Baseline", entry.name], rows, note))
    return blocks


def variant_grid(compared: Comparison) -> TextTable | None:
    """With two varied keys, the cross-entropy of each combination."""
    record = compared.variants
    if record is None or len(record.keys) != 2 or compared.learning_curve:
        return None
    by_name = {entry.name: entry.cross_entropy for entry in compared.entries}
    losses = {tuple(labels): by_name[name] for name, labels in record.labels.items()}
    down = list(dict.fromkeys(first for first, _ in losses))
    across = list(dict.fromkeys(second for _, second in losses))
    rows = [[one, *(number(losses[one, other], ".4f") for other in across)] for one in down]
    note = "Losses on different rows cannot be compared." if compared.groups else ""
    return TextTable("Cross-entropy", [" \\ ".join(record.keys), *across], rows, note)


def config_changes(compared: Comparison) -> list[TextTable]:
    """For each run, the settings that are not the baseline's. Variants' names say that already."""
    return [
        TextTable(
            "",
            ["Config key", "Baseline", entry.name],
            [[key, *values] for key, values in entry.changes.items()],
            text_columns=(0, 1, 2),
        )
        for entry in compared.entries
        if entry.changes and not compared.variants
    ]


def reasons(compared: Comparison) -> list[str]:
    """Sentences on the runs that were judged on shared rows only, or that have no verdict."""
    reasons = {entry.name: [entry.reason] for entry in compared.entries if entry.reason}
    overlaps = {
        entry.name: [f"{entry.shared_rows:,} rows that both held out."]
        for entry in compared.entries
        if entry.shared_rows
    }
    form = "The held-out rows of {runs} only overlap the baseline's, so it is judged on the {text}"
    return _once_each(overlaps, form) + _once_each(reasons, "No verdict for {runs}: {text}")


def comparison_warnings(compared: Comparison) -> list[str]:
    """The runs' warnings, but for those that fail the gate and are printed as failures."""
    stale = [
        f"{entry.name} is stale: {entry.stale}"
        for entry in compared.entries
        if entry.stale and not entry.is_baseline
    ]
    by_run = {entry.name: _warnings_that_pass(entry, compared) for entry in compared.entries}
    return [text for text in stale if text not in compared.failures] + _once_each(by_run)


def _warnings_that_pass(entry: Entry, compared: Comparison) -> list[str]:
    failures = [text for text in compared.failures if text.startswith(f"{entry.name} has a new")]
    return [text for text in entry.warnings if not any(text in failure for failure in failures)]


def batch_warnings(records: list[SummaryRow]) -> list[str]:
    """Each warning in a batch once, with the runs that have it."""
    return _once_each({row["name"]: (row["warnings"] or "").splitlines() for row in records})


def _once_each(
    texts_by_run: Mapping[str, Sequence[str]], form: str = "{runs}: {text}"
) -> list[str]:
    """Each text once, with the runs that it holds for."""
    runs: dict[str, list[str]] = {}
    for name, texts in texts_by_run.items():
        for text in texts:
            runs.setdefault(text, []).append(name)
    return [
        form.format(text=text, runs=first_few(names, _MOST_NAMED_RUNS))
        for text, names in runs.items()
    ]


def batch(records: list[SummaryRow]) -> TextTable:
    """Each run of a batch, with its status and its main scores."""
    rows = [
        [
            record["name"],
            record["status"],
            number(record["cross_entropy"], ".4f"),
            number(record["baseline_cross_entropy"], ".4f"),
            number(record["misclassification"], ".1%"),
            str(len((record["warnings"] or "").splitlines()) or "-"),
        ]
        for record in records
    ]
    headers = ["Run", "Status", "Cross-entropy", "Frequencies'", "Wrong", "Warnings"]
    return TextTable("", headers, rows, text_columns=(0, 1))
