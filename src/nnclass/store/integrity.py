"""The one check that a stored file is the one that was written.

A JSON file that may travel without run.json carries a checksum of its own. The checks find
accidents and edits by hand, and are no signature.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Self

from nnclass.store import format as names

CHECKSUM = "checksum"
_SEALED = names.METRICS, names.MODEL, names.DECISION, names.ORIGIN
_FIRST_SEALED_FORMAT = 3


def content_hash(name: str, content: bytes) -> str:
    """Git may add to a text file's line ends."""
    if not name.endswith(".npz") and b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    return sha256(content).hexdigest()[:16]


def is_checked(name: str) -> bool:
    return name.endswith((".csv", ".npz")) or name in _SEALED


def sealed(stored: Mapping[str, Any]) -> bytes:
    """As JSON, with a checksum of its values."""
    return names.to_json({**stored, CHECKSUM: _checksum(stored)})


def _checksum(stored: Mapping[str, Any]) -> str:
    values = {key: value for key, value in stored.items() if key != CHECKSUM}
    return sha256(json.dumps(values).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Manifest:
    """What run.json says of the files beside it. Empty for a baseline, or a model by itself."""

    sizes: dict[str, int] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, run_json: bytes) -> Self:
        with suppress(ValueError, LookupError, TypeError):  # Whatever uses run.json reports this.
            run = json.loads(run_json)
            return cls(dict(run["files"]), dict(run.get("hashes", {})))
        return cls()

    def vouches_for(self, name: str, content: bytes) -> bool:
        """False if the file was changed, as far as its format can tell."""
        if name in self.hashes:
            return content_hash(name, content) == self.hashes[name]
        if is_checked(name) and name in self.sizes:  # All of format 1, and metrics.json of 2.
            return self.sizes[name] in (len(content), len(content.replace(b"\r\n", b"\n")))
        if name not in _SEALED:
            return True
        stored = json.loads(content)
        if CHECKSUM in stored:
            return stored[CHECKSUM] == _checksum(stored)
        return stored["format"] < _FIRST_SEALED_FORMAT
