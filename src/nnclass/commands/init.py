"""`nnclass init`: a config for a table, or the examples. Nothing is overwritten."""

import json
import os
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from nnclass.commands.inspection import Draft, inspect
from nnclass.errors import ColumnError, NNClassError, printable
from nnclass.store.write import create_file

CONFIGS = Path("configs")
_AUTO = "model:\n  kind: auto  # or logistic, network or trees"
_COMMENTS = {"classes": "  # the event is last: coefficients and thresholds describe it"}


def write_examples() -> dict[Path, bool]:
    """Each example's path, and whether it was written rather than found there."""
    source = Path(str(resources.files("nnclass"))) / "examples"
    if not source.is_dir():  # An editable install; wheels carry a copy of configs/.
        source = source.parents[2] / "configs"
    targets = {CONFIGS / example.name: example for example in sorted(source.glob("*.yaml"))}
    return {
        target: create_file(target, example.read_bytes()) for target, example in targets.items()
    }


def config_path(table: Path, ending: str = "") -> Path:
    return CONFIGS / f"{Path(table.name.removesuffix('.gz')).stem}{ending}.yaml"


def write_config(path: Path, draft: Draft, model: str = _AUTO) -> None:
    """`model` is the text that follows the sections that the table decides."""
    try:
        inspect(draft)
    except ColumnError as error:
        # The remedy is a config key, so there must be a config to put it in.
        if _create(path, draft, model):
            error.remedy += f"\nWrote {path}, which will run once this is settled."
        raise
    if not _create(path, draft, model):
        raise NNClassError("this config exists already.", "Rename or delete it first.", path)


def _create(path: Path, draft: Draft, model: str) -> bool:
    table = Path(draft.dataset["path"])
    relative = Path(os.path.relpath(table.parent.resolve() / table.name, CONFIGS.resolve()))
    spec = draft.dataset | {"path": relative.as_posix()}
    return create_file(path, _config_text(path, spec, draft, model).encode())


def _config_text(path: Path, spec: dict[str, Any], draft: Draft, model: str) -> str:
    split = draft.split
    described = draft.described

    def lines(section: dict[str, Any]) -> list[str]:
        options: dict[str, Any] = {
            "allow_unicode": True,
            "width": 10**6,
            "default_flow_style": True,
        }
        return [
            f"  {yaml.safe_dump({key: value}, **options).strip()[1:-1]}{_COMMENTS.get(key, '')}"
            for key, value in section.items()
        ]

    def comment(text: str) -> str:
        return "# " + " ".join(printable(text).splitlines())

    width = min(30, max(map(len, described), default=0))
    hints = {
        "drop": "[COLUMN]  # anything that is not known before the outcome",
        "categorical": "[COLUMN]  # numbers that are really codes",
        "transform": "{COLUMN: log10}",
        "missing": "{COLUMN: [99]}  # more spellings of a missing value",
    }
    if draft.dates:
        hints["dates"] = f"{json.dumps(draft.dates)}  # use the year, month, day, weekday and hour"
    times = [f"  # time: {json.dumps(name)}  # test on later rows" for name in draft.times[:1]]
    return "\n".join(
        [
            comment(f"Run it with: nnclass fit {path.as_posix()}"),
            "dataset:",
            *lines(spec),
            *(f"  # {key}: {hint}" for key, hint in hints.items() if key not in spec),
            "",
            "split:",
            *lines(split),
            *times,
            *(
                []
                if "group" in split
                else ["  # group: COLUMN  # keeps one patient's rows on one side"]
            ),
            "",
            model,
            "",
            comment("What nnclass made of each column:" if described else ""),
            *(comment(f"  {name:{width}}  {text}") for name, text in described.items()),
            "",
        ]
    )
