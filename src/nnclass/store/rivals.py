"""What a study keeps of its rivals: rivals.json, and each one's held-out predictions.

variants.json lists these files, so they go when the comparison is next written without them.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from nnclass.errors import NNClassError
from nnclass.store import format as names
from nnclass.store.format import Files
from nnclass.store.manifest import file_hash
from nnclass.store.places import content_of

_REMEDY = "Run the study again, with or without its rivals."


@dataclass(frozen=True)
class StoredRival:
    """One classifier on the folds of one variant."""

    name: str
    labels: list[str]  # As a variant's, with the rival's own name for the model.
    description: str
    beside: str = ""  # The variant whose folds it was fitted on.
    beside_hash: str | None = None  # That variant's `predictions_hash` at the time.
    file_hash: str = ""  # Of its predictions.
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def file(self) -> str:
        return names.rival_file(self.name, "npz")


@dataclass(frozen=True)
class Rivals:
    """All of a study's rivals, held in memory."""

    records: list[StoredRival] = field(default_factory=list)
    predictions: Files = field(default_factory=dict)  # By file name, of those that did not fail.

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Those beside the variants in `folder`. Raises if a file is missing or was changed."""
        content = content_of(folder / names.RIVALS)
        if content is None:
            return cls()
        try:
            records = [StoredRival(**rival) for rival in json.loads(content)["rivals"]]
        except ValueError, LookupError, TypeError:
            raise NNClassError("this file is damaged.", _REMEDY, folder / names.RIVALS) from None
        predictions = {}
        for rival in records:
            if rival.failure is None:
                path = folder / rival.file
                content = content_of(path)
                if content is None or file_hash(rival.file, content) != rival.file_hash:
                    raise NNClassError("this file is missing, or was changed.", _REMEDY, path)
                predictions[rival.file] = content
        return cls(records, predictions)

    @property
    def failures(self) -> dict[str, str]:
        """The message of each that failed, by name."""
        return {rival.name: rival.failure for rival in self.records if rival.failure}

    def files(self) -> Files:
        """rivals.json and the predictions, or nothing if there are no rivals."""
        if not self.records:
            return {}
        stored = {"format": names.FORMAT, "rivals": [asdict(rival) for rival in self.records]}
        return self.predictions | {names.RIVALS: names.to_json(stored)}
