"""What every section of a config has in common."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    """A part of a config. It refuses unknown keys, and cannot be changed once it is valid."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        populate_by_name=True,
        defer_build=True,
    )

    def fill(self, name: str, default: Any) -> None:
        """Set a default that depends on other keys, while validating."""
        if getattr(self, name) is None:
            self.__dict__[name] = default

    def changed(self, *names: str) -> list[str]:
        """The keys among `names` whose values are not their defaults."""
        fields = type(self).model_fields
        return [name for name in names if getattr(self, name) != fields[name].default]


def path_from(folder: Path, name: str | os.PathLike[str]) -> Path:
    """The path that `name` stands for in a config in `folder`. `~` is the home folder."""
    # `Path.expanduser` would raise for a name such as `~draft.csv`.
    return folder / os.path.expanduser(name)  # noqa: PTH111


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    return Path(os.path.normpath(path_from(folder, path)))


def _whole_number(value: Any) -> Any:
    """Let 3e4 stand for 30000."""
    try:
        return float(value) if isinstance(value, str) and "e" in value.lower() else value
    except ValueError:
        return value


def as_list(value: Any) -> Any:
    """Let a single value stand for a list of one."""
    return [value] if isinstance(value, str | int | float) else value


def _truth_as_text(value: Any) -> Any:
    """In Python, a class can be True or False."""
    return str(value) if isinstance(value, bool) else value


type Name = Annotated[str, BeforeValidator(_truth_as_text)]
type FilePath = Annotated[Path, AfterValidator(_from_config_folder)]
type Count = Annotated[int, BeforeValidator(_whole_number), Field(ge=1, lt=2**31)]
type Seed = Annotated[int, Field(ge=0, lt=2**32)]
type Names = Annotated[list[Name], BeforeValidator(as_list)]
type Share = Annotated[float, Field(ge=0, lt=1)]
type Positive = Annotated[float, Field(gt=0)]
type NonNegative = Annotated[float, Field(ge=0)]
