"""The variants of one config, side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from nnclass.comparison.entries import Comparison
from nnclass.store.read import Result


@dataclass(frozen=True, eq=False)
class VariedResult(Mapping[str, Result]):
    """Each variant's Result by name. One that could not be fitted is in `failures` instead.

    A study's rivals have no Result. They are in `comparison`, and in `failures` if they failed.
    """

    folder: Path
    results: dict[str, Result]
    failures: dict[str, str]
    comparison: Comparison

    def __repr__(self) -> str:
        return f"VariedResult({str(self.folder)!r}, variants={list(self)})"

    def _repr_html_(self) -> str:
        return self.comparison._repr_html_()

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)
