"""Running calls on a Dask cluster, and noticing when it is lost.

Calls and replies travel as plain bytes, so that the scheduler needs no nnclass.
"""

import asyncio
import io
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, Reschedule, Status, get_worker

from nnclass.errors import NNClassError, WorkersLost
from nnclass.host import isolated_from_host, muted_log, muted_warnings
from nnclass.parallel.pending import Call, results_of
from nnclass.progress import Cancelled, cancelled_when
from nnclass.version import code_fingerprint

_PENDING_PER_THREAD = 2  # Each holds a copy of its rows on the scheduler.
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_FIRST_WORKER = 60
_SECONDS_TO_CLOSE = 2
# What loading a parcel raises on a worker that has another nnclass, or none.
_CODE_MISMATCH_ERRORS = (ImportError, AttributeError)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`, once it has a worker with the same nnclass."""
    with ExitStack() as stack:
        try:
            with muted_warnings():
                # As the default, it would take over the host's own Dask computations.
                client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
                stack.callback(_close, client)
                client.wait_for_workers(1, timeout=_SECONDS_FOR_FIRST_WORKER)
        except (OSError, ValueError) as error:
            raise NNClassError(
                f"no Dask cluster with workers answers here ({error}).",
                "Check the address, or leave out --scheduler to use this machine.",
                address,
            ) from None
        cluster = Cluster(client, address)
        cluster.check_code()
        yield cluster


def _close(client: Client) -> None:
    """A lost scheduler never answers, and Dask logs a traceback when it stops trying."""
    with muted_log("distributed.client"), suppress(OSError):
        client.close(timeout=_SECONDS_TO_CLOSE)


class Cluster:
    """A connection to a Dask cluster, whose waits end in an error if the cluster is lost."""

    def __init__(self, client: Client, address: str) -> None:
        self._client = client
        self._address = address
        self._patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._empty_since: float | None = None

    def check_code(self) -> None:
        """Refuse a worker with another nnclass before any rows are sent."""
        check = _parcel_for_code_check()
        with suppress(OSError):  # A cluster that is failing shows itself in the first run.
            answers = self._client.sync(
                self._ask_every_worker, check, callback_timeout=self._patience
            )
            for worker, answer in answers.items():
                if isinstance(answer, _CODE_MISMATCH_ERRORS):
                    raise self._code_mismatch(f"the worker at {worker}", answer)

    async def _ask_every_worker(self, parcel: bytes) -> dict[str, Any]:
        return await self._client.run(pickle.loads, parcel, on_error="return")

    def run(self, calls: Iterator[Call], in_order: bool) -> Iterator[Any]:
        """Yield the result of each call, in order or as they finish."""
        started: WeakSet[Future[Any]] = WeakSet()

        def start(call: Call) -> Future[Any]:
            fetch = self._fetch(_parcel_for(call))
            loop = self._client.loop.asyncio_loop
            future = asyncio.run_coroutine_threadsafe(fetch, loop)
            started.add(future)
            return future

        try:
            yield from results_of(map(start, calls), self._most_pending, in_order)
        finally:
            for future in list(started):
                future.cancel()

    async def _fetch(self, parcel: bytes) -> Any:
        """Run one parcel, on the client's loop: a blocking call to a lost cluster never returns."""
        with muted_warnings():  # Dask advises against large tasks, but workers need the rows.
            future = self._client.submit(pickle.loads, parcel, key=f"nnclass-{uuid.uuid4().hex}")
        try:
            reply = await self._client.gather(future, asynchronous=True)
        except _CODE_MISMATCH_ERRORS as error:
            raise self._code_mismatch("a worker", error) from None
        except KilledWorker:
            raise self._lost(
                "each worker that tried this fit died, perhaps for lack of memory."
            ) from None
        except CancelledError, OSError:
            raise self._lost("the Dask scheduler has gone, or has cancelled the work.") from None
        finally:
            future.release()
        return _open_reply(reply)

    def _most_pending(self) -> int:
        """How many calls the cluster can take now. Workers that restart get time to come back."""
        threads = self._threads()
        if threads:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = time.monotonic()
        elif time.monotonic() - self._empty_since > self._patience:
            raise self._lost(f"the Dask cluster has had no workers for {self._patience:g} seconds.")
        return _PENDING_PER_THREAD * max(1, threads)

    def _threads(self) -> int:
        if self._client.status == "running":
            # The client drops its link to the scheduler, on another thread, once it is lost.
            with suppress(OSError, AttributeError, RuntimeError):
                return sum(self._client.nthreads(callback_timeout=self._patience).values())
        raise self._lost("the Dask scheduler no longer answers.")

    def _lost(self, problem: str) -> WorkersLost:
        remedy = "Check the cluster's logs and run again, or leave out --scheduler."
        return WorkersLost(problem, f"{remedy} Finished runs are kept.", self._address)

    def _code_mismatch(self, worker: str, error: Exception) -> NNClassError:
        return NNClassError(
            f"{worker} does not have the same nnclass as this machine ({error}).",
            "Install the same release or commit on every worker, and restart them.",
            self._address,
        )


def _parcel_for(call: Call) -> bytes:
    """Return bytes whose unpickling makes the call, and gives a reply for `_open_reply`."""
    return pickle.dumps(_CalledWhenLoaded(_run_on_worker, code_fingerprint(), _pack(call)))


def _parcel_for_code_check() -> bytes:
    """Return bytes whose unpickling fails on a worker whose code is not ours."""
    return pickle.dumps(_CalledWhenLoaded(_require_code, code_fingerprint()))


def _open_reply(reply: bytes) -> Any:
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
    task = worker.state.tasks[worker.get_current_task()]

    def is_unwanted() -> bool:
        # Dask cannot stop a running task. It only marks it, also when its client has gone.
        return task.state == "cancelled" or worker.status in (Status.closing, Status.closed)

    try:
        with isolated_from_host(), cancelled_when(is_unwanted):
            call = pickle.loads(packed_call)
            return _pack((call(), None))
    except Cancelled:
        raise Reschedule from None  # Dropped if nobody wants it, and otherwise run elsewhere.
    except Exception as error:
        return _pack((None, error))


class _CalledWhenLoaded:
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function = function
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._function, self._arguments


class _PortablePickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # A WindowsPath cannot load on Linux, nor the reverse.
            return Path, (value.as_posix(),)
        return super().reducer_override(value)


def _pack(value: Any) -> bytes:
    sink = io.BytesIO()
    _PortablePickler(sink).dump(value)
    return sink.getvalue()
