"""`nnclass init`: a config for a table, or the examples. Nothing is overwritten."""

import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from nnclass.commands.inspection import Draft
from nnclass.errors import ColumnError, NNClassError, printable
from nnclass.store.write import create_file, relative_path

CONFIGS = Path("configs")
_AUTO = "model:\n  kind: auto  # or logistic, network or trees"
_COMMENTS = {"classes": "  # the event is last: coefficients and thresholds describe it"}
_HINTS = {
    "drop": "[COLUMN]  # anything that is not known before the outcome",
    "categorical": "[COLUMN]  # numbers that are really codes",
    "transform": "{COLUMN: log10}",
    "missing": "{COLUMN: [99]}  # more spellings of a missing value",
}
_WIDEST_NAME = 30  # That the columns' descriptions are aligned after.


def write_examples() -> dict[Path, bool]:
    """Each example's path, and whether it was written rather than found there."""
    source = Path(str(resources.files("nnclass"))) / "examples"
    if not source.is_dir():  # An editable install; wheels carry a copy of configs/.
        source = source.parents[2] / "configs"
    written = {}
    for example in sorted(source.glob("*.yaml")):
        path = CONFIGS / example.name
        written[path] = create_file(path, example.read_bytes())
    return written


def write_config_for(table: Path, target: str, dialect: Mapping[str, Any]) -> tuple[Path, Draft]:
    """Write a config of `auto` for the table. Returns its path, and what was made of the table."""
    path = config_path(table)
    draft = Draft({"kind": "table", "path": str(table), "target": target, **dialect})
    write_config(path, draft, _AUTO)
    return path, draft


def config_path(table: Path, ending: str = "") -> Path:
    return CONFIGS / f"{Path(table.name.removesuffix('.gz')).stem}{ending}.yaml"


def write_config(path: Path, draft: Draft, model: str) -> None:
    """Complete the draft and write it. `model` is the text that follows its two sections."""
    try:
        draft.complete()
    except ColumnError as error:
        # The remedy is a config key, so there must be a config to put it in.
        if create_file(path, _config_text(path, draft, model).encode()):
            error.remedy += f"\nWrote {path}, which will run once this is settled."
        raise
    if not create_file(path, _config_text(path, draft, model).encode()):
        raise NNClassError("this config exists already.", "Rename or delete it first.", path)


def _config_text(path: Path, draft: Draft, model: str) -> str:
    lines = [
        _comment(f"Run it with: nnclass fit {path.as_posix()}"),
        "dataset:",
        *_dataset_lines(draft),
        "",
        "split:",
        *_split_lines(draft),
        "",
        model,
        "",
        _comment("What nnclass made of each column:" if draft.described else ""),
    ]
    width = min(_WIDEST_NAME, max(map(len, draft.described), default=0))
    lines += [_comment(f"  {name:{width}}  {text}") for name, text in draft.described.items()]
    return "\n".join([*lines, ""])


def _dataset_lines(draft: Draft) -> list[str]:
    table = Path(draft.dataset["path"])
    # The table itself may be a link, which is not followed.
    from_configs = Path(relative_path(CONFIGS, table.parent), table.name)
    dataset = draft.dataset | {"path": from_configs.as_posix()}
    hints = dict(_HINTS)
    if draft.dates:
        hints["dates"] = f"{json.dumps(draft.dates)}  # use the year, month, day, weekday and hour"
    unused_hints = [f"  # {key}: {hint}" for key, hint in hints.items() if key not in dataset]
    return _key_lines(dataset) + unused_hints


def _split_lines(draft: Draft) -> list[str]:
    lines = _key_lines(draft.split)
    if draft.times:
        lines.append(f"  # time: {json.dumps(draft.times[0])}  # test on later rows")
    if "group" not in draft.split:
        lines.append("  # group: COLUMN  # keeps one patient's rows on one side")
    return lines


def _key_lines(section: dict[str, Any]) -> list[str]:
    """Each key with its value on one line."""
    lines = []
    for key, value in section.items():
        braced = yaml.safe_dump(
            {key: value}, allow_unicode=True, width=10**6, default_flow_style=True
        )
        lines.append(f"  {braced.strip()[1:-1]}{_COMMENTS.get(key, '')}")
    return lines


def _comment(text: str) -> str:
    return "# " + " ".join(printable(text).splitlines())
