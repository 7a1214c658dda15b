"""A stored result, read a file at a time as it is needed."""

import io
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zipfile import BadZipFile

import numpy as np

from nnclass.data.columns import tidy
from nnclass.errors import NNClassError
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.predictions import Predictions
from nnclass.results import prediction_files

if TYPE_CHECKING:
    import pandas as pd

    from nnclass.models.pipeline import Pipeline

FORMAT = 1
Parsed = TypeVar("Parsed")
_TEXT_COLUMNS = (
    "class",
    "term",
    "part",
    "set",
    "column",
    "level",
    "model",
    "method",
    "point",
    "error",
    "id",
    "actual",
    "predicted",
    "group",
)
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, BadZipFile)
_REFIT = "Restore the folder from a copy, or fit its config again."


def to_json(value: Any) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode()


class Result:
    """A results folder. With `files`, one that is still in memory."""

    def __init__(self, folder: Path, files: Mapping[str, bytes] | None = None) -> None:
        if files is None and not folder.is_dir():
            remedy = "Give a folder that `nnclass fit` wrote, such as results/<config's name>."
            raise NNClassError("there is no such results folder.", remedy, folder)
        self.folder, self._files = folder, files
        self.name = folder.absolute().name

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r})"

    def has(self, name: str) -> bool:
        return self._path(name).is_file() if self._files is None else name in self._files

    def read(self, name: str) -> bytes:
        return self._parse(name, bytes)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        metrics = self._json("metrics.json", "classes", "train", "test")
        with_loss = isinstance(metrics["test"], dict) and metrics["test"].get("cross_entropy")
        if not isinstance(with_loss, float | int) or not np.isfinite(with_loss):
            where = self.folder / "metrics.json"
            raise NNClassError("this file has no test cross-entropy.", _REFIT, where)
        return metrics

    @cached_property
    def run(self) -> dict[str, Any]:
        return self._json("run.json", "files", "notices", "fingerprints")

    @property
    def classes(self) -> list[str]:
        return self.metrics["classes"]

    @property
    def notices(self) -> list[str]:
        return self.run["notices"]

    @cached_property
    def config(self) -> dict[str, Any]:
        import yaml

        return self._parse("config.yaml", lambda text: dict(yaml.safe_load(text)), yaml.YAMLError)

    @cached_property
    def rule(self) -> Rule:
        return Rule.from_json(self._json("model/decision.json", "description", "costs"))

    @property
    def training_counts(self) -> np.ndarray:
        return np.array(self._json("model/decision.json", "training_counts")["training_counts"])

    @cached_property
    def pipeline(self) -> "Pipeline":
        from nnclass.models.storage import restore

        tree = self._json("model/model.json", "model")
        arrays = self._parse("model/arrays.npz", lambda content: dict(np.load(io.BytesIO(content))))
        return self._parse("model/model.json", lambda _: restore(tree, arrays))

    @cached_property
    def train(self) -> Predictions:
        return self._predictions("train")

    @cached_property
    def test(self) -> Predictions:
        return self._predictions("test")

    def table(self, name: str) -> "pd.DataFrame":
        """A CSV of the folder, such as "coefficients" or "predictions"."""
        import pandas as pd

        def parse(content: bytes) -> pd.DataFrame:
            frame = pd.read_csv(
                io.BytesIO(content),
                dtype=dict.fromkeys(_TEXT_COLUMNS, str),
                keep_default_na=False,
                na_values=[""],
            )
            for column in frame.columns.intersection(_TEXT_COLUMNS):
                frame[column] = frame[column].fillna("").map(tidy)
            return frame.rename(columns=tidy)

        return self._parse(f"{name}.csv", parse)

    def verify(self) -> None:
        """Refuse a folder with a file that is not the size at which it was written."""
        _ = self.metrics
        for name, size in self.run["files"].items() if self.has("run.json") else ():
            # metrics.json is checked as it is parsed. Git may add to a text file's line ends.
            if name.endswith((".csv", ".npz", "model.json")) and self.has(name):
                path = self.folder / name
                if (
                    path.stat().st_size != size
                    and len(self.read(name).replace(b"\r\n", b"\n")) != size
                ):
                    raise NNClassError("this file was cut short or changed.", _REFIT, path)

    def _path(self, name: str) -> Path:
        """The folder may be a `model` folder that was moved by itself."""
        alone = name.startswith("model/") and (self.folder / "model.json").exists()
        return self.folder / (name.removeprefix("model/") if alone else name)

    def _predictions(self, name: str) -> Predictions:
        return self._parse(
            "predictions.npz",
            lambda content: prediction_files.from_npz(content, name, self.classes),
        )

    def _json(self, name: str, *keys: str) -> dict[str, Any]:
        def parse(content: bytes) -> dict[str, Any]:
            stored = json.loads(content)
            if stored["format"] > FORMAT:
                problem = (
                    f"this has format {stored['format']}, and this nnclass reads up to {FORMAT}."
                )
                raise NNClassError(problem, "Upgrade nnclass.", self.folder / name)
            return stored | {key: stored[key] for key in keys}

        return self._parse(name, parse)

    def _parse(
        self, name: str, parse: Callable[[bytes], Parsed], *failures: type[Exception]
    ) -> Parsed:
        path = self._path(name)
        if not self.has(name):
            raise NNClassError("this file of the result is missing.", _REFIT, path)
        try:
            return parse(path.read_bytes() if self._files is None else self._files[name])
        except NNClassError:
            raise
        except _DAMAGE + failures as error:
            problem = f"this file is damaged ({type(error).__name__}: {str(error)[:80]})."
            raise NNClassError(problem, _REFIT, path) from None
