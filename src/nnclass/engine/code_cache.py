"""numba's cache of machine code, made so that no damage to it can fail or falsify a fit."""

import hashlib
import pickle
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code can still unpickle, and would then crash or give wrong numbers."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return hashlib.sha256(content).digest(), content

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, content = stored
        if hashlib.sha256(content).digest() != checksum:
            raise ValueError("the cached code is damaged")
        return super().rebuild(context, pickle.loads(content))


class CodeCache(caching.FunctionCache):
    """What cannot be read is compiled again, and what cannot be written is not kept."""

    _impl_class = _Checksummed

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # The name has a hash of the source, so its date, which each install renews, is no matter.
        self._cache_file._source_stamp = None

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first import all that it can compile, which loaded code has no use for.
            return self._load_overload(signature, context)
        except Exception:  # Unpickling garbage can raise anything.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
