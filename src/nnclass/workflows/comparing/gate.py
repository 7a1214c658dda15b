"""Holding runs to their baselines."""

from nnclass.results.comparison import Comparison


def gate_failures(comparison: Comparison, max_increase: float) -> list[str]:
    failures = []
    for entry in comparison.entries:
        if entry.is_baseline or (entry.is_new and not entry.stale):
            continue
        if entry.stale:
            failures.append(f"{entry.name} is stale: {entry.stale}")
        elif entry.difference is None:
            failures.append(f"{entry.name} cannot be compared: {entry.reason}")
        elif entry.difference > max_increase:
            rise = f"{entry.difference:.4g}, more than {max_increase:g}"
            failures.append(f"{entry.name}: test cross-entropy rose by {rise}.")
    return failures
