"""Held-out loss against training rows, where `split.train_fraction` is varied."""

from nnclass.comparison.entries import CurvePoint
from nnclass.comparison.groups import Grouping, Member, keys_varied_in, title_of
from nnclass.evaluation.intervals import loss_interval
from nnclass.store import prediction_files
from nnclass.store.format import PREDICTIONS_NPZ
from nnclass.store.read import Result


def learning_curve(grouping: Grouping) -> list[CurvePoint]:
    """Each line's points in turn, by rising rows. Call it before the entries are compared."""
    points = []
    for members in grouping.by_rows:
        keys = keys_varied_in(members)
        if grouping.share_key not in keys:
            continue
        keys.remove(grouping.share_key)
        group = title_of(members, grouping.row_keys)
        lines: dict[str, list[CurvePoint]] = {}
        for member in members:
            name = member.name_by(keys)
            rows = member.run and _training_rows(member.run)
            if rows:
                lines.setdefault(name, []).append(_point(member, group, name, rows))
        for line in lines.values():
            points += sorted(line, key=lambda point: point["training_rows"])
    return points


def _training_rows(run: Result) -> int | None:
    """The mean over the models that were scored. None if unknown, or if they were recalibrated."""
    evaluated = run.metrics.get("evaluated")
    if not run.has(PREDICTIONS_NPZ) or (evaluated and evaluated["recalibration"]):
        return None
    counts = prediction_files.training_counts(run.read(PREDICTIONS_NPZ))
    return round(counts.sum() / len(counts))


def _point(member: Member, group: str, line: str, rows: int) -> CurvePoint:
    entry = member.entry
    assert entry.cross_entropy is not None
    if entry.result:
        interval = entry.result.metrics["test"]["cross_entropy_interval"]
    else:
        assert entry.predictions is not None
        interval = loss_interval(entry.predictions.losses, entry.predictions.sampling)
    low, high = interval or (None, None)
    return {
        "name": entry.name,
        "group": group,
        "line": line,
        "training_rows": rows,
        "cross_entropy": entry.cross_entropy,
        "low": low,
        "high": high,
    }
