"""The answer to a study's question, in plain sentences."""

from nnclass.comparison.entries import Entry
from nnclass.evaluation import paired
from nnclass.notices import Kind

_FAULTS: dict[str, str] = {
    Kind.OSCILLATING: "did not settle",
    Kind.OVERFITTED: "is overfitted",
    Kind.UNDERTRAINED: "stopped while its loss was still falling",
}
_SPOKEN = {
    "splines": "logistic regression with splines",
    "network": "the network",
    "trees": "boosted trees",
}


def study_answer(entries: list[Entry]) -> list[str]:
    """The answer's sentences. There are none unless plain logistic regression is the baseline."""
    baseline, *others = entries
    if _family(baseline) != "logistic" or not baseline.is_baseline or not baseline.cross_entropy:
        return []
    judged = [entry for entry in others if entry.verdict]
    judged.sort(key=lambda entry: entry.difference or 0)
    winners = [entry for entry in judged if entry.verdict == "better"]
    sentences = [_headline(judged, winners)] if judged else []
    sentences += [_against_logistic(entry, baseline.cross_entropy) for entry in judged]
    for entry in judged:
        if entry.training_fault:
            sentences.append(f"{_subject(entry)} {_FAULTS[entry.training_fault]}.")
    splines = next((entry for entry in judged if _family(entry) == "splines"), None)
    best = next((entry for entry in winners if _family(entry) != "splines"), None)
    if splines and best:
        sentences.append(_against_splines(best, splines))
    for entry in others:
        if not entry.verdict:
            sentences.append(f"{_subject(entry)} has no verdict: {entry.reason}")
    return sentences


def _family(entry: Entry) -> str:
    if not entry.result or "model" not in entry.result.config:
        return ""
    model = entry.result.config["model"]
    return "splines" if model.get("splines") else model["kind"]


def _spoken(entry: Entry) -> str:
    return _SPOKEN.get(entry.name, f"the variant {entry.name}")


def _subject(entry: Entry) -> str:
    """The name that opens a sentence. It is always singular, so that one verb serves."""
    spoken = "the tree model" if entry.name == "trees" else _spoken(entry)
    return spoken[0].upper() + spoken[1:]


def _headline(judged: list[Entry], winners: list[Entry]) -> str:
    networks = [each for each in judged if _family(each) == "network"]
    if any(each.verdict == "better" for each in networks):
        return "Yes: a network beats logistic regression on this table."
    if not winners:
        return "No model clearly beats logistic regression on this table."
    names = " and ".join(map(_spoken, winners))
    ending = ", but not clearly by a network" if networks else ""
    return f"Logistic regression is beaten by {names}{ending}."


def _against_logistic(entry: Entry, loss: float) -> str:
    assert entry.difference is not None and entry.low is not None and entry.high is not None
    subject = _subject(entry)
    scores = f"its cross-entropy is {entry.cross_entropy:.4f} against {loss:.4f}"
    size = f"{abs(entry.difference):.4f} ({abs(entry.difference) / loss:.1%}"
    if entry.verdict in ("better", "worse"):
        least, most = sorted([abs(entry.low), abs(entry.high)])
        way = "lower" if entry.verdict == "better" else "higher"
        interval = f"95% interval {least:.4f} to {most:.4f}"
        return f"{subject} is {entry.verdict}: {scores}, {way} by {size}; {interval})."
    if entry.high - entry.low < 1e-9:
        return f"{subject} gives the same predictions."
    return (
        f"{subject} shows no clear difference: {scores} (95% interval of the difference "
        f"{entry.low:+.4f} to {entry.high:+.4f}). The data rule out a gain of more than "
        f"{-entry.low:.4f} ({-entry.low / loss:.1%})."
    )


def _against_splines(best: Entry, splines: Entry) -> str:
    of_splines = splines.predictions
    of_best = best.predictions
    gap = (
        paired.between(of_splines, of_best.losses - of_splines.losses)
        if of_splines and of_best
        else None
    )
    share = max(0.0, (splines.difference or 0) / (best.difference or 1))
    if gap is None:
        return f"Splines capture {share:.0%} of the gain of {_spoken(best)}."
    rest = f"{-gap.estimate:.4f} (95% interval {-gap.high:.4f} to {-gap.low:.4f})"
    if gap.verdict == "better":
        return (
            f"Splines do not capture all of the gain of {_spoken(best)}, only {share:.0%}. "
            f"The other {rest} may come from interactions or sharp thresholds."
        )
    if share >= 1:
        return "Splines already capture the whole gain, so curves in single columns are enough."
    gain = f"the gain of {_spoken(best)}"
    if splines.verdict == "better" or share >= 0.5:
        return f"Splines already capture {share:.0%} of {gain}. The rest, {rest}, is not clear."
    return f"The data cannot say whether splines capture {gain}. The gap is {rest}."
