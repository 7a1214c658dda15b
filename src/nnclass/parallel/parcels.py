"""What travels to a Dask worker and back: plain bytes, so that the scheduler needs no nnclass."""

import io
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import Reschedule, Status, get_worker

from nnclass.host import isolated_from_host
from nnclass.parallel.pending import Call
from nnclass.progress import Cancelled, cancelled_when
from nnclass.version import code_fingerprint


def parcel_for(call: Call) -> bytes:
    """Unpickling this on a worker makes the call, and gives a reply for `open_reply`."""
    return pickle.dumps(_CalledWhenLoaded(_run_on_worker, code_fingerprint(), _pack(call)))


def parcel_for_code_check() -> bytes:
    """Unpickling this raises ImportError or AttributeError, unless the code there is ours."""
    return pickle.dumps(_CalledWhenLoaded(_require_code, code_fingerprint()))


def open_reply(reply: bytes) -> Any:
    value, error = pickle.loads(reply)
    if error:
        raise error
    return value


def _require_code(fingerprint: str) -> None:
    if fingerprint != code_fingerprint():
        raise ImportError("its code differs")


def _run_on_worker(fingerprint: str, packed_call: bytes) -> bytes:
    _require_code(fingerprint)  # A worker can join at any time.
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def is_unwanted() -> bool:
        # Dask cannot stop a running task. It only marks it, also when its client has gone.
        return state.state == "cancelled" or worker.status in (Status.closing, Status.closed)

    try:
        with isolated_from_host(), cancelled_when(is_unwanted):
            return _pack((pickle.loads(packed_call)(), None))
    except Cancelled:
        raise Reschedule from None  # Dropped if nobody wants it, and otherwise run elsewhere.
    except Exception as error:
        return _pack((None, error))


class _CalledWhenLoaded:
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _PortablePickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # A WindowsPath cannot load on Linux, nor the reverse.
            return Path, (value.as_posix(),)
        return super().reducer_override(value)


def _pack(value: Any) -> bytes:
    _PortablePickler(sink := io.BytesIO()).dump(value)
    return sink.getvalue()
