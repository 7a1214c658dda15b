"""The settings of a network under `optimizer: auto`. They follow the number of rows alone."""

from typing import Any

import numpy as np

from nnclass.config.models import NetworkSpec

_COPIES = 5


def adam_settings(rows: int, patience: int, epochs: int) -> dict[str, Any]:
    """`rows` is what one copy trains on."""
    batch = int(np.clip(rows // 12, 16, 128 if rows < 10_000 else 256 if rows < 80_000 else 512))
    slow_epochs = max(1, 12 * batch // rows)  # Epochs of few steps count for less.
    return {
        "optimizer": "adam",
        "activation": "silu",
        "inputs": "squashed",
        "step_size": 0.01,
        "batch_size": batch,
        "epochs": int(np.clip(2e7 // rows, 5, epochs)) * slow_epochs,
        "averaging": 0.98,
        "early_stopping": {"patience": patience * slow_epochs},
    }


def tuned(spec: NetworkSpec, rows: int, scaling: str) -> NetworkSpec:
    """Every key that the config gives is kept."""
    stated = spec.stated | {"optimizer": "adam"}
    rows = max(1, rows * (_COPIES - 1) // _COPIES)
    settings = adam_settings(rows, patience=15, epochs=300)
    settings["l2"] = min(1e-3, 1 / rows)
    settings["early_stopping"]["folds"] = _COPIES
    if "hidden" not in stated:
        settings |= {
            "hidden": [64, 64],
            "dropout": 0.1,
            "weight_decay": 0.05,
            "embedding": {"bins": 4, "splits": 16, "curve_rate": 0.4, "level_rate": 0.3},
        }
    if scaling != "robust":
        settings["inputs"] = "scaled"
    if spec.iterations:
        del settings["epochs"]
    return NetworkSpec.model_validate(settings | stated)
