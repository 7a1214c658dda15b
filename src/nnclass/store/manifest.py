"""The hashes by which a file that was changed, or is another run's, is refused.

`with_manifest` writes them, and `CheckedFiles.read` checks them. The manifest is in run.json:
`files` lists every file with its size, and `hashes` covers those that hold numbers. That is
enough for a whole folder. The rest is for a baseline and a `model` folder, which travel without
run.json. Each of their JSON files has a `checksum` of its own values, and a hash of their arrays
ties the files together: `predictions_hash` in a baseline, and `model_hash` in a model. Those two
also tell an evaluation which run it scored. All this finds accidents, and is no signature.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np

from nnclass.data.stored import Node
from nnclass.errors import NNClassError
from nnclass.models.storage import Pools
from nnclass.store import format as names
from nnclass.store import migrations
from nnclass.store.format import MODEL_HASH, Files, RunDetails, RunRecord

_CHECKSUM = "checksum"
_PREDICTIONS_HASH = "predictions_hash"
_HASH_DIGITS = 16
_WITH_CHECKSUM = names.METRICS, names.MODEL, names.DECISION, names.ORIGIN

_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, BadZipFile)
_REFIT = "Restore the folder from a copy, or fit its config again."
_CHANGED = "this file was damaged or changed, or is another run's."
_OTHER_ROWS = "this file was changed, or it and predictions.npz come from different runs."


def with_manifest(record: RunDetails, files: Mapping[str, bytes]) -> Files:
    """Return a run's files with all their hashes, and with a run.json made from `record`.

    The files must include the model's, metrics.json and predictions.npz. Hashes and a run.json
    that they have already are replaced, so this can be called again after adding files.
    """
    finished = {name: content for name, content in files.items() if name != names.RUN}
    predictions_hash = file_hash(names.PREDICTIONS_NPZ, files[names.PREDICTIONS_NPZ])
    finished[names.METRICS] = _sealed_with(
        files[names.METRICS], _PREDICTIONS_HASH, predictions_hash, after="test_rows_hash"
    )
    model_hash = json.loads(files[names.MODEL])[MODEL_HASH]
    finished[names.DECISION] = _sealed_with(
        files[names.DECISION], MODEL_HASH, model_hash, after="format"
    )
    in_order = sorted(finished)
    run: RunRecord = {
        **record,
        "files": {name: len(finished[name]) for name in in_order},
        "hashes": {name: file_hash(name, finished[name]) for name in in_order if is_hashed(name)},
    }
    return finished | {names.RUN: names.to_json(run)}


def sealed(stored: Mapping[str, Any]) -> bytes:
    """Return the JSON of `stored`, with a checksum of its values."""
    return names.to_json({**stored, _CHECKSUM: _checksum(stored)})


def hash_model(tree: Node, pools: Pools) -> str:
    """Hash a model's content, leaving out what model.json says of itself."""
    about_the_file = "format", MODEL_HASH, _CHECKSUM
    content = {key: node for key, node in tree.items() if key not in about_the_file}
    digest = sha256(names.to_json(content))
    for pool in pools.values():
        digest.update(pool.data)
    return digest.hexdigest()[:_HASH_DIGITS]


def is_hashed(name: str) -> bool:
    """Whether a file of this name is checked. Pages, figures and the config may be edited."""
    return name.endswith((".csv", ".npz")) or name in _WITH_CHECKSUM


def _sealed_with(content: bytes, new_key: str, new_value: str, after: str) -> bytes:
    """Add a key to a JSON file at a fixed place, since a checksum depends on the keys' order."""
    stored = {}
    for key, value in json.loads(content).items():
        if key != new_key:
            stored[key] = value
        if key == after:
            stored[new_key] = new_value
    return sealed(stored)


def _checksum(stored: Mapping[str, Any]) -> str:
    values = {key: value for key, value in stored.items() if key != _CHECKSUM}
    return sha256(json.dumps(values).encode()).hexdigest()[:_HASH_DIGITS]


def file_hash(name: str, content: bytes) -> str:
    """Hash the content of a file of this name."""
    if not name.endswith(".npz"):
        content = _with_unix_line_ends(content)
    return sha256(content).hexdigest()[:_HASH_DIGITS]


def _with_unix_line_ends(content: bytes) -> bytes:
    """Git may change a text file's line ends, which is no edit."""
    if b"\r" not in content:  # This search is much faster than that for two bytes.
        return content
    return content.replace(b"\r\n", b"\n")


class FileSource(Protocol):
    """The unchecked bytes of one run's files, by their names in a results folder."""

    def has(self, name: str) -> bool: ...

    def read(self, name: str) -> bytes: ...

    def path(self, name: str) -> Path: ...


class CheckedFiles:
    """One run's files, each checked against every hash that covers it when it is first read."""

    def __init__(self, source: FileSource) -> None:
        self._source = source
        self._passed: set[str] = set()

    def read(self, name: str) -> bytes:
        """Return a file's bytes. Refuse one that is missing, changed, or another run's."""
        if not self._source.has(name):
            raise self._refusal(name, "this file of the result is missing.")
        with self.reporting_damage(name):
            content = self._source.read(name)
            if name not in self._passed:
                self._check_unchanged(name, content)
                self._check_belongs(name, content)
                self._passed.add(name)
        return content

    def read_json(self, name: str) -> dict[str, Any]:
        """Return the values in a JSON file, in the format in which they were stored."""
        with self.reporting_damage(name):
            return migrations.load_known_format(self.read(name), self._source.path(name))

    @contextmanager
    def reporting_damage(self, name: str, *other_errors: type[Exception]) -> Iterator[None]:
        """Turn a failure to parse this file into an NNClassError that names it."""
        try:
            yield
        except NNClassError:
            raise
        except _DAMAGE + other_errors as error:
            problem = f"this file is damaged ({type(error).__name__}: {str(error)[:80]})."
            raise self._refusal(name, problem) from None

    def scores_are_of_other_rows(self) -> NNClassError:
        """The error for a metrics.json that does not belong with predictions.npz."""
        return self._refusal(names.METRICS, _OTHER_ROWS)

    def _refusal(self, name: str, problem: str) -> NNClassError:
        return NNClassError(problem, _REFIT, self._source.path(name))

    @cached_property
    def _manifest(self) -> tuple[dict[str, int], dict[str, str]]:
        """The sizes and the hashes in run.json. Both are empty without a readable one."""
        if self._source.has(names.RUN):
            content = self._source.read(names.RUN)
            with suppress(ValueError, LookupError, TypeError):  # Its own reader reports this.
                run = json.loads(content)
                return dict(run["files"]), dict(run.get("hashes", {}))
        return {}, {}

    def _check_unchanged(self, name: str, content: bytes) -> None:
        if self._is_unchanged(name, content):
            return
        if name.endswith(".json"):  # A later format may be checked in another way.
            migrations.load_known_format(content, self._source.path(name))
        raise self._refusal(name, _CHANGED)

    def _is_unchanged(self, name: str, content: bytes) -> bool:
        """Judge by the best evidence that there is: a hash, a size, or the file's own checksum."""
        sizes, hashes = self._manifest
        if name in hashes:
            return file_hash(name, content) == hashes[name]
        if is_hashed(name) and name in sizes:  # All of format 1, and metrics.json of format 2.
            return sizes[name] in (len(content), len(_with_unix_line_ends(content)))
        if name not in _WITH_CHECKSUM:
            return True
        stored = json.loads(content)
        if _CHECKSUM in stored:
            return stored[_CHECKSUM] == _checksum(stored)
        return migrations.predates_checksums(stored)

    def _check_belongs(self, name: str, content: bytes) -> None:
        """Check a file against metrics.json or model.json, where run.json does not cover both."""
        _, hashes = self._manifest

        def needs_tie_to(main_file: str) -> bool:
            return self._source.has(main_file) and not (name in hashes and main_file in hashes)

        if name == names.PREDICTIONS_NPZ and needs_tie_to(names.METRICS):
            self._check_predictions(content)
        elif name == names.ORIGIN and needs_tie_to(names.METRICS):
            self._check_origin(content)
        elif name == names.ARRAYS and needs_tie_to(names.MODEL):
            self._check_arrays(content)
        elif name == names.DECISION and needs_tie_to(names.MODEL):
            decision = migrations.load_known_format(content, self._source.path(name))
            self._check_same_model(name, decision.get(MODEL_HASH))

    def _check_predictions(self, content: bytes) -> None:
        expected = self.read_json(names.METRICS).get(_PREDICTIONS_HASH)
        if expected is not None and expected != file_hash(names.PREDICTIONS_NPZ, content):
            raise self.scores_are_of_other_rows()

    def _check_origin(self, content: bytes) -> None:
        origin = migrations.load_known_format(content, self._source.path(names.ORIGIN))
        if origin[_PREDICTIONS_HASH] != self.read_json(names.METRICS).get(_PREDICTIONS_HASH):
            raise self._refusal(names.ORIGIN, _CHANGED)

    def _check_arrays(self, content: bytes) -> None:
        pools = dict(np.load(io.BytesIO(content)))
        if MODEL_HASH not in pools:
            self._check_same_model(names.ARRAYS, None)
            return
        stated_hash = str(pools.pop(MODEL_HASH))
        self._check_same_model(names.ARRAYS, stated_hash)
        if hash_model(self._model_tree, pools) != stated_hash:
            model_folder = self._source.path(names.MODEL).parent
            raise NNClassError("model.json or arrays.npz was changed.", _REFIT, model_folder)

    def _check_same_model(self, name: str, stated_hash: str | None) -> None:
        if stated_hash != self._model_tree.get(MODEL_HASH):
            problem = "this file is another run's: it does not belong with model.json."
            raise self._refusal(name, problem)

    @cached_property
    def _model_tree(self) -> Node:
        return self.read_json(names.MODEL)
