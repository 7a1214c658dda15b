"""A stored result, each file parsed and checked as it is needed."""

import io
import json
import math
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
lazy import pandas as pd
lazy import yaml
lazy from pydantic import ConfigDict, TypeAdapter, ValidationError

from nnclass.data.spelling import tidy
from nnclass.errors import NNClassError, listed
from nnclass.evaluation.decisions import Rule
from nnclass.evaluation.predictions import Predictions
from nnclass.models.fitted import TermRole
from nnclass.models.loss import cross_entropy
from nnclass.models.pipeline import Pipeline
from nnclass.models.storage import Pools
from nnclass.notices import Kind, Notice
from nnclass.store import format as names
from nnclass.store import migrations, model_files, prediction_files
from nnclass.store.folder import finish_interrupted
from nnclass.store.format import FORMAT, Metrics, Origin, RunRecord, StoredDecision
from nnclass.store.integrity import Manifest, content_hash, is_checked
from nnclass.store.run_files import RunFiles

# Notices that held-out scores may be too good to be true.
LEAKS = Kind.GIVEAWAY, Kind.SHARED_ROWS, Kind.REPEATED_ID, Kind.TRAINED_ON
_TEXT_COLUMNS = (
    *("class", "term", "part", "set", "column", "level", "model", "method", "point", "error"),
    *("id", "actual", "predicted", "group", "site", "given_fold", "subgroup", "score", "reason"),
    *("predictor", "from", "to", "given", "characteristic", "step", "note"),
)
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, BadZipFile)
_MAIN_FILES = (
    *(names.METRICS, names.PREDICTIONS_NPZ, names.ORIGIN),
    *(names.MODEL, names.ARRAYS, names.DECISION),
)
_REFIT = "Restore the folder from a copy, or fit its config again."
_CHANGED = "this file was damaged or changed, or is another run's."


def is_run(path: Path) -> bool:
    return any((path / name).exists() for name in (names.METRICS, names.RUN, names.PREDICTIONS_NPZ))


class Result:
    """One run, as its folder was when opened. With `files`, one that is in memory."""

    def __init__(self, folder: Path, files: Mapping[str, bytes] | None = None) -> None:
        if files is None and not folder.is_dir():
            remedy = "Give a folder that `nnclass fit` wrote, such as results/<config's name>."
            raise NNClassError("there is no such results folder.", remedy, folder)
        if files is None:
            finish_interrupted(folder)
            if (folder / names.VARIANTS).exists():
                inside = listed(each.name for each in sorted(folder.iterdir()) if is_run(each))
                raise NNClassError(
                    "this folder holds several variants.", f"Give one: {inside}.", folder
                )
        self.folder = folder
        self._files = RunFiles(folder, files)
        self.name = folder.absolute().name

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r})"

    def has(self, name: str) -> bool:
        return self._files.has(name)

    def read(self, name: str) -> bytes:
        return self._parse(name, bytes)

    def held_in_memory(self) -> Self:
        """From now on this run outlives whatever becomes of its folder."""
        self._files.hold([*_MAIN_FILES, names.RUN, names.CONFIG])
        self._files.hold(self.run["files"] if self.has(names.RUN) else [])
        return self

    @cached_property
    def metrics(self) -> Metrics:
        return self._json(names.METRICS, lambda stored: _checked(Metrics, stored))

    @cached_property
    def run(self) -> RunRecord:
        return self._json(
            names.RUN, lambda stored: _checked(RunRecord, migrations.current_run(stored))
        )

    @cached_property
    def origin(self) -> Origin | None:
        """Its data and its leaks. None for a baseline that has no record of them."""
        if self.has(names.RUN):
            return {
                "format": FORMAT,
                "predictions_hash": self.metrics.get("predictions_hash"),
                "data_hashes": self.run["data_hashes"],
                "leaks": [each for each in self.run["notice_details"] if each["kind"] in LEAKS],
            }
        if self.has(names.ORIGIN):
            return self._json(names.ORIGIN, lambda stored: _checked(Origin, stored))
        return None

    @property
    def classes(self) -> list[str]:
        return self.metrics["classes"]

    @property
    def notices(self) -> list[str]:
        return self.run["notices"]

    @property
    def notice_details(self) -> list[Notice]:
        """Empty for a baseline that is only a metrics.json."""
        details = self.run["notice_details"] if self.has(names.RUN) else []
        return [Notice(**stored) for stored in details]

    @property
    def term_roles(self) -> list[TermRole]:
        if self.run["format"] > 1:
            return self.run["term_roles"]
        terms = list(self.table("coefficients")["term"])
        return migrations.term_roles_from_format_1(terms, list(self.run["columns"]))

    @cached_property
    def config(self) -> dict[str, Any]:
        return self._parse(names.CONFIG, lambda text: dict(yaml.safe_load(text)), yaml.YAMLError)

    @property
    def ranks_across_folds(self) -> bool:
        """Before format 3, the stored AUC and slope set one fold's risks beside another's."""
        return "folds" in self.metrics and self.metrics["format"] < 3

    @cached_property
    def rule(self) -> Rule:
        return self._decision(Rule.from_json)

    @property
    def training_counts(self) -> np.ndarray:
        return self._decision(lambda stored: np.array(stored["training_counts"]))

    @property
    def model_hash(self) -> Any:
        return self._model_tree.get(model_files.HASH)

    @cached_property
    def pipeline(self) -> Pipeline:
        pools = self._pools
        return self._parse(names.MODEL, lambda _: model_files.to_pipeline(self._model_tree, pools))

    @cached_property
    def train(self) -> Predictions:
        return self._predictions("train")

    @cached_property
    def test(self) -> Predictions:
        return self._predictions("test")

    def table(self, name: str) -> pd.DataFrame:
        """A CSV of the folder, such as "coefficients" or "predictions"."""

        def parse(content: bytes) -> pd.DataFrame:
            frame = pd.read_csv(
                io.BytesIO(content),
                dtype=str if name == "characteristics" else dict.fromkeys(_TEXT_COLUMNS, str),
                keep_default_na=False,
                na_values=[""],
            )
            for column in frame.columns.intersection(_TEXT_COLUMNS):
                frame[column] = frame[column].fillna("").map(tidy)
            return frame.rename(columns=tidy)

        return self._parse(f"{name}.csv", parse)

    def verify(self) -> None:
        """Check every file now, and that they belong together. Reading one checks only that one."""
        listed_files = self.run["files"] if self.has(names.RUN) else {}
        for name in dict.fromkeys([*listed_files, *_MAIN_FILES]):
            if is_checked(name) and self.has(name):
                self.read(name)
        if self.has(names.MODEL) and not self.has(names.METRICS) and not listed_files:
            _ = self.pipeline, self.rule  # A model by itself.
            return
        claimed = self.metrics.get("predictions_hash")
        if self.origin and self.origin["predictions_hash"] != claimed:
            raise NNClassError(_CHANGED, _REFIT, self._path(names.ORIGIN))
        if self.has(names.PREDICTIONS_NPZ) and not self._scores_are_of_its_rows():
            problem = "this file was changed, or it and predictions.npz come from different runs."
            raise NNClassError(problem, _REFIT, self._path(names.METRICS))

    def _scores_are_of_its_rows(self) -> bool:
        stored_hash = content_hash(names.PREDICTIONS_NPZ, self.read(names.PREDICTIONS_NPZ))
        if self.metrics.get("predictions_hash", stored_hash) != stored_hash:
            return False
        if self.metrics["format"] >= 3:
            return True
        # Earlier formats have no hash of metrics.json, but the rows give its main score.
        loss = cross_entropy(self.test.log_probabilities, self.test.actual, self.test.weights)
        return math.isclose(loss, self.metrics["test"]["cross_entropy"], abs_tol=1e-9)

    @cached_property
    def _manifest(self) -> Manifest:
        return Manifest.of(self._files.read(names.RUN)) if self.has(names.RUN) else Manifest()

    @cached_property
    def _pools(self) -> Pools:
        pools, model_hash = self._parse(names.ARRAYS, model_files.read_arrays)
        self._refuse_another_models(names.ARRAYS, model_hash)
        is_vouched_for = names.ARRAYS in self._manifest.hashes or model_hash is None
        if not is_vouched_for and model_files.hash_model(self._model_tree, pools) != model_hash:
            problem = "model.json or arrays.npz was changed."
            raise NNClassError(problem, _REFIT, self._path(names.MODEL).parent)
        return pools

    @cached_property
    def _model_tree(self) -> dict[str, Any]:
        return self._json(names.MODEL, dict)

    def _decision[Parsed](self, parse: Callable[[StoredDecision], Parsed]) -> Parsed:
        def checked(stored: Any) -> Parsed:
            self._refuse_another_models(names.DECISION, stored.get(model_files.HASH))
            return parse(stored)

        return self._json(names.DECISION, checked)

    def _refuse_another_models(self, name: str, model_hash: str | None) -> None:
        if model_hash != self.model_hash:
            problem = "this file is another run's: it does not belong with model.json."
            raise NNClassError(problem, _REFIT, self._path(name))

    def _path(self, name: str) -> Path:
        return self.folder / self._files.relative(name)

    def _predictions(self, rows: str) -> Predictions:
        return self._parse(
            names.PREDICTIONS_NPZ,
            lambda content: prediction_files.from_npz(content, rows, self.classes),
        )

    def _json[Parsed](self, name: str, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed:
        return self._parse(name, lambda content: parse(self._of_known_format(name, content)))

    def _of_known_format(self, name: str, content: bytes) -> dict[str, Any]:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            problem = f"this has format {stored['format']}, and this nnclass reads up to {FORMAT}."
            raise NNClassError(problem, "Upgrade nnclass.", self._path(name))
        return stored

    def _parse[Parsed](
        self, name: str, parse: Callable[[bytes], Parsed], *failures: type[Exception]
    ) -> Parsed:
        if not self.has(name):
            raise NNClassError("this file of the result is missing.", _REFIT, self._path(name))
        try:
            content = self._files.read(name)
            if not self._manifest.vouches_for(name, content):
                if name.endswith(".json"):  # A later format may be checked in another way.
                    self._of_known_format(name, content)
                raise NNClassError(_CHANGED, _REFIT, self._path(name))
            return parse(content)
        except NNClassError:
            raise
        except _DAMAGE + failures as error:
            problem = f"this file is damaged ({type(error).__name__}: {str(error)[:80]})."
            raise NNClassError(problem, _REFIT, self._path(name)) from None


@cache
def _checker(shape: Any) -> Any:
    return TypeAdapter(list[shape], config=ConfigDict(allow_inf_nan=False))


def _checked(shape: Any, stored: Any) -> Any:
    try:
        return _checker(shape).validate_python([stored])[0]
    except ValidationError as failure:
        error = failure.errors()[0]
        raise ValueError(f"{'.'.join(map(str, error['loc'][1:]))}: {error['msg']}") from None
