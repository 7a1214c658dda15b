"""`nnclass study`: the config that answers the question for a table. `fit` does the rest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
lazy import pandas as pd

from nnclass.commands.init import config_path, has_follow_up, write_config
from nnclass.commands.inspection import Draft
from nnclass.config.datasets import TABLE
from nnclass.config.loading import experiments_in, open_config
from nnclass.data.spelling import tidy
from nnclass.errors import ColumnError, NNClassError, quoted

_ROWS_FOR_A_HOLDOUT = 50_000
_MODELS = """\
vary:  # Each is fitted on the same rows, and compared with the first.
  model:
    logistic: {kind: logistic, penalty: auto}
    splines: {kind: additive, pairs: 0}
    pairs: {kind: additive}
    network: {kind: network}
    trees: {kind: trees}"""


def config_for_file(table: Path, target: str, keys: Mapping[str, Any]) -> tuple[Path, Draft | None]:
    """The path of the table's study config, and its draft if it was written just now.

    `keys` are further ones of `dataset`.
    """
    path = config_path(table, keys, "-study")
    if path.exists():
        _refuse_other_question(path, table, target, keys)
        return path, None
    draft = _draft({"path": str(table), "target": target, **keys})
    write_config(path, draft, _MODELS)
    return path, draft


def config_for_frame(
    frame: pd.DataFrame, target: str, keys: Mapping[str, Any]
) -> tuple[dict[str, Any], Draft]:
    """The same config as plain data. No file is written, since it could not name its table."""
    draft = _draft({"target": target, **keys})
    draft.frames = {TABLE: frame}
    try:
        draft.complete()
    except ColumnError as error:
        error.remedy += "\nCorrect the DataFrame, or give the setting to `nnclass.fit`."
        raise
    return {"dataset": draft.dataset, "split": draft.split, **yaml.safe_load(_MODELS)}, draft


def _draft(dataset: dict[str, Any]) -> Draft:
    return Draft({"kind": "table", **dataset}, rows_for_a_holdout=_ROWS_FOR_A_HOLDOUT)


def _refuse_other_question(path: Path, table: Path, target: str, keys: Mapping[str, Any]) -> None:
    """A config that exists is used as it is, so it must be about what was asked."""
    stored = dict(experiments_in(open_config(path))[0].config.dataset)
    stored["path"] = (stored.get("path") or Path()).resolve()
    stored["target"] = tidy(stored.get("target", "")).casefold()
    asked = {"path": table.resolve(), "target": tidy(target).casefold(), **keys}
    if "follow_up" in keys and has_follow_up(path, keys["follow_up"]):
        del asked["follow_up"]
    for key, value in asked.items():
        if stored.get(key) != value:
            problem = f"this config has `{key}` {quoted(stored.get(key))}, not {quoted(value)}."
            raise NNClassError(problem, "Edit it, or delete it to have it written again.", path)
