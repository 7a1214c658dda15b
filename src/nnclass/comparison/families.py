"""What kind of model each run of a study is, and what a sentence calls it."""

from enum import IntEnum, auto
from typing import Any

from nnclass.comparison.entries import Entry

_SPOKEN = {
    "logistic": "logistic regression",
    "splines": "the splines model",
    "pairs": "the pairs model",
    "network": "the network",
    "trees": "the tree model",
}


class Family(IntEnum):
    """From the simplest to the hardest to read."""

    LOGISTIC = auto()
    CURVES = auto()
    PAIRS = auto()
    NETWORK = auto()
    TREES = auto()
    OTHER = auto()


def model_config(entry: Entry) -> dict[str, Any]:
    """Empty for a rival, and for a variant that was not fitted."""
    return entry.result.config.get("model", {}) if entry.result else {}


def family_of(entry: Entry) -> Family:
    """By its config, since a variant can have any name."""
    model = model_config(entry)
    match model.get("kind"):
        case "logistic" if model.get("interactions"):
            return Family.PAIRS
        case "logistic":
            return Family.CURVES if model.get("splines") else Family.LOGISTIC
        case "additive":
            return Family.CURVES if model.get("pairs") in (0, []) else Family.PAIRS
        case "network":
            return Family.NETWORK
        case "trees":
            return Family.TREES
    return Family.OTHER


def spoken(entry: Entry) -> str:
    """Its name within a sentence. It is always singular, so that one verb serves."""
    if entry.is_baseline:
        return _SPOKEN["logistic"]
    if entry.name == "logistic" or entry.name not in _SPOKEN:
        return f"the model {entry.name}"
    return _SPOKEN[entry.name]


def subject(entry: Entry) -> str:
    """Its name at the start of a sentence."""
    name = spoken(entry)
    return name[0].upper() + name[1:]


def joined(parts: list[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
