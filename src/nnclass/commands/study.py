"""`nnclass study`: from a table to the answer."""

from os import PathLike
from pathlib import Path
from typing import Any

from nnclass.commands.fit import fit
from nnclass.commands.init import config_path, write_config
from nnclass.commands.inspection import Draft
from nnclass.config.loading import experiments_in, open_config
from nnclass.data.spelling import tidy
from nnclass.errors import NNClassError, quoted
from nnclass.parallel import Workers
lazy from nnclass.comparison.variants import VariedResult
lazy from nnclass.store.read import Result

DIALECT_KEYS = "encoding", "decimal", "thousands", "sheet", "header"
_ROWS_FOR_FIVE_FOLDS = 2_500  # Ten give narrower intervals, for twice the time.
_ROWS_FOR_A_HOLDOUT = 50_000
_MODELS = """\
vary:  # Each is fitted on the same rows, and compared with the first.
  model:
    logistic: {kind: logistic}
    splines: {kind: logistic, splines: true}
    network: {kind: network}
    trees: {kind: trees}"""


def study(table: str | PathLike[str], target: str, **options: Any) -> Result | VariedResult:
    """Write `configs/<table>-study.yaml` unless it exists, and fit it.

    The options are those of `fit`, and `encoding`, `decimal`, `thousands`, `sheet` and `header`.
    """
    Workers.local(options.get("jobs"))  # A bad value is refused before the config is written.
    dialect = {key: options.pop(key) for key in DIALECT_KEYS if key in options}
    return fit(study_config(Path(table), target, dialect)[0], **options)


def study_config(table: Path, target: str, dialect: dict[str, Any]) -> tuple[Path, Draft | None]:
    """No draft, if the config was there already."""
    path = config_path(table, "-study")
    if not path.exists():
        draft = Draft({"kind": "table", "path": str(table), "target": target, **dialect})
        draft.rows_for_five_folds = _ROWS_FOR_FIVE_FOLDS
        draft.rows_for_a_holdout = _ROWS_FOR_A_HOLDOUT
        write_config(path, draft, _MODELS)
        return path, draft
    stored = experiments_in(open_config(path))[0].config.dataset
    asked = {"path": table.resolve(), "target": tidy(target).casefold(), **dialect}
    found = dict(stored) | {
        "path": (getattr(stored, "path", None) or Path()).resolve(),
        "target": tidy(getattr(stored, "target", "")).casefold(),
    }
    for key, value in asked.items():
        if found.get(key) != value:
            problem = f"this config has `{key}` {quoted(found.get(key))}, not {quoted(value)}."
            raise NNClassError(problem, "Edit it, or delete it to have it written again.", path)
    return path, None
