"""`nnclass init`: a config for a table, or the examples. Nothing is overwritten."""

import json
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from nnclass.commands.inspection import Draft
from nnclass.config.base import as_list
from nnclass.config.loading import experiments_in, open_config
from nnclass.config.yaml_tree import as_plain_data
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


def follow_up_keys(
    time: str | Sequence[str] | None, censored: object, horizon: float | None
) -> dict[str, Any]:
    """The key of `dataset` that these three options stand for, if they are given."""
    given = {"time": time, "censored": censored, "horizon": horizon}
    absent = [value in (None, (), []) for value in given.values()]
    if all(absent):
        return {}
    if any(absent):
        remedy = "Give all of --follow-up, --censored and --horizon, or none."
        raise NNClassError("follow-up needs a time, a censored label and a horizon.", remedy)
    for key, value in given.items():
        if isinstance(value, tuple | list):
            given[key] = value[0] if len(value) == 1 else list(value)
    if isinstance(horizon, float) and horizon.is_integer():
        given["horizon"] = int(horizon)
    return {"follow_up": as_plain_data(given)}


def write_config_for(table: Path, target: str, keys: Mapping[str, Any]) -> tuple[Path, Draft]:
    """Write a config of `auto`, with these further `keys` of `dataset`.

    Returns its path, and what was made of the table.
    """
    path = config_path(table, keys)
    draft = Draft({"kind": "table", "path": str(table), "target": target, **keys})
    write_config(path, draft, _AUTO)
    return path, draft


def config_path(table: Path, keys: Mapping[str, Any], ending: str = "") -> Path:
    """By the table's name, and by the horizon too if that is taken by another question."""
    path = CONFIGS / f"{Path(table.name.removesuffix('.gz')).stem}{ending}.yaml"
    if "follow_up" in keys and path.exists() and not has_follow_up(path, keys["follow_up"]):
        return path.with_stem(f"{path.stem}-{keys['follow_up']['horizon']}")
    return path


def has_follow_up(config: Path, asked: Mapping[str, Any]) -> bool:
    stored = experiments_in(open_config(config))[0].config.value_of("dataset.follow_up")
    return (
        stored is not None
        and all(
            list(map(str, as_list(asked[key]))) == getattr(stored, key)
            for key in ("time", "censored")
        )
        and stored.horizon == asked["horizon"]
    )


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
            {key: value}, sort_keys=False, allow_unicode=True, width=10**6, default_flow_style=True
        )
        lines.append(f"  {braced.strip()[1:-1]}{_COMMENTS.get(key, '')}")
    return lines


def _comment(text: str) -> str:
    return "# " + " ".join(printable(text).splitlines())
