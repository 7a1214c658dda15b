"""`nnclass init`: a config for a table, or the examples. Nothing is overwritten."""

import os
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from nnclass.errors import ColumnError, NNClassError
from nnclass.report.text import printable
from nnclass.results.folder import create_file
from nnclass.workflows.inspection import Draft, inspect

CONFIGS = Path("configs")


def write_examples() -> dict[Path, bool]:
    """Each example's path, and whether it was written rather than found there."""
    source = Path(str(resources.files("nnclass"))) / "examples"
    if not source.is_dir():  # An editable install; wheels carry a copy of configs/.
        source = source.parents[2] / "configs"
    targets = {CONFIGS / example.name: example for example in sorted(source.glob("*.yaml"))}
    return {
        target: create_file(target, example.read_bytes()) for target, example in targets.items()
    }


def write_config(table: Path, target: str, options: dict[str, Any]) -> tuple[Path, Draft]:
    path = CONFIGS / f"{Path(table.name.removesuffix('.gz')).stem}.yaml"
    draft = Draft({"kind": "table", "path": str(table), "target": target, **options})
    try:
        inspect(draft)
    except ColumnError as error:
        # The remedy is a config key, so there must be a config to put it in.
        if _create(path, table, draft):
            error.remedy += f"\nWrote {path}, which will run once this is settled."
        raise
    if not _create(path, table, draft):
        raise NNClassError("this config exists already.", "Rename or delete it first.", path)
    return path, draft


def _create(path: Path, table: Path, draft: Draft) -> bool:
    relative = Path(os.path.relpath(table.parent.resolve() / table.name, CONFIGS.resolve()))
    spec = draft.dataset | {"path": relative.as_posix()}
    return create_file(path, _config_text(path, spec, draft.split, draft.described).encode())


def _config_text(
    path: Path, spec: dict[str, Any], split: dict[str, Any], described: dict[str, str]
) -> str:
    def lines(section: dict[str, Any]) -> list[str]:
        options: dict[str, Any] = {
            "allow_unicode": True,
            "width": 10**6,
            "default_flow_style": True,
        }
        return [
            f"  {yaml.safe_dump({key: value}, **options).strip()[1:-1]}"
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
    return "\n".join(
        [
            comment(f"Run it with: nnclass fit {path.as_posix()}"),
            "dataset:",
            *lines(spec),
            *(f"  # {key}: {hint}" for key, hint in hints.items() if key not in spec),
            "",
            "split:",
            *lines(split),
            *(
                []
                if "group" in split
                else ["  # group: COLUMN  # keeps one patient's rows on one side"]
            ),
            "",
            "model:",
            "  kind: auto  # or logistic, or network",
            "",
            comment("What nnclass made of each column:" if described else ""),
            *(comment(f"  {name:{width}}  {text}") for name, text in described.items()),
            "",
        ]
    )
