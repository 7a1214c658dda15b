"""Settings that the model has no use for.

They are noted and not refused, since variants and the configs that extend one share settings.
"""

from collections.abc import Iterator

from nnclass.config.models import (
    DEFAULT_MOMENTUM,
    ChainSpec,
    EmbeddingSpec,
    EnsembleSpec,
    ModelSpec,
    NetworkSpec,
    TreesSpec,
)
from nnclass.config.schema import SweepPoint
from nnclass.notices import Kind, Notice


def unused_settings(model: ModelSpec, scaling: str) -> list[Notice]:
    """A notice for each setting that is not at its default, and changes nothing."""
    reasons = {}
    if scaling != "robust" and not _uses_scaling(model):
        reasons["scaling"] = "it is for networks with `inputs: scaled`"
    for part, is_in_folds in _parts(model):
        if isinstance(part, NetworkSpec):
            reasons |= _unused_by_network(part)
        if part.kind == "logistic" and part.penalty and part.changed("separation"):
            reasons["separation"] = "under a `penalty`, every estimate is finite"
        if is_in_folds:
            reasons |= dict.fromkeys(
                _validation_keys(part), "the ensemble's `folds` take its place"
            )
    notices = []
    for key, reason in reasons.items():
        kind = Kind.NOT_AS_STATED if key == "momentum" else Kind.UNUSED_SETTING
        notices.append(Notice.of(kind, f"`{key}` has no effect: {reason}.", key))
    return notices


def unused_in_sweep(points: list[SweepPoint]) -> list[Notice]:
    """A notice for each swept key whose values all give the same fit."""
    networks = [network for point in points for network in _networks(point.model)]
    is_used = {
        "scaling": any(_uses_scaling(point.model) for point in points),
        "momentum": any(network.has_momentum for network in networks),
    }
    notices = []
    for key in points[0].settings:
        if ".splines." in key:  # It ends in a column's name, which could be `scaling`.
            continue
        last_step = key.split(".")[-1]
        if last_step in is_used and not is_used[last_step]:
            text = f"Sweeping `{key}` has no effect: no model here uses it."
            notices.append(Notice.of(Kind.NOT_AS_STATED, text, key))
    return notices


def _uses_scaling(model: ModelSpec) -> bool:
    return any(network.inputs == "scaled" for network in _networks(model))


def _networks(model: ModelSpec) -> list[NetworkSpec]:
    return [part for part, _ in _parts(model) if isinstance(part, NetworkSpec)]


def _parts(model: ModelSpec, is_in_folds: bool = False) -> Iterator[tuple[ModelSpec, bool]]:
    """Each model that is not made of others, and whether an ensemble gives it validation rows."""
    if isinstance(model, ChainSpec):
        for stage in model.stages:
            yield from _parts(stage.model, is_in_folds)
    elif isinstance(model, EnsembleSpec):
        for member in model.members:
            yield from _parts(member, is_in_folds or bool(model.folds))
    else:
        yield model, is_in_folds


def _unused_by_network(network: NetworkSpec) -> dict[str, str]:
    """Each key that has no effect on this network, with the reason."""
    reasons = {}
    if not network.has_momentum and network.momentum not in (0, DEFAULT_MOMENTUM):
        reasons["momentum"] = f"the `optimizer` is {network.optimizer}, not momentum or adam"
    if network.hidden == []:
        unused = network.changed("dropout", "activation")
        reasons |= dict.fromkeys(unused, "the network has no hidden units")
    embedding = network.embedding or EmbeddingSpec()
    if not embedding.exact:
        reasons |= dict.fromkeys(embedding.changed("exact_dropout", "exact_rate"), "`exact` is 0")
    if not embedding.bins and not embedding.splits:
        reasons |= dict.fromkeys(embedding.changed("curve_rate"), "`bins` and `splits` are 0")
    return reasons


def _validation_keys(part: ModelSpec) -> list[str]:
    """The keys by which a model would choose its own validation rows."""
    if isinstance(part, TreesSpec):
        return [f"members.{key}" for key in part.changed("folds")]
    if isinstance(part, NetworkSpec) and part.early_stopping:
        return [f"early_stopping.{key}" for key in part.early_stopping.changed("fraction", "folds")]
    return []
