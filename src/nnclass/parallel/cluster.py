"""Running calls on a Dask cluster, and noticing when it is lost."""

import asyncio
import pickle
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from weakref import WeakSet

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker

from nnclass.errors import NNClassError, WorkersLost
from nnclass.host import muted_log, muted_warnings
from nnclass.parallel.parcels import open_reply, parcel_for, parcel_for_code_check
from nnclass.parallel.pending import Call, results_of

_PENDING_PER_THREAD = 2  # Each holds a copy of its rows on the scheduler.
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_FIRST_WORKER = 60
_SECONDS_TO_CLOSE = 2
_OTHER_CODE = (ImportError, AttributeError)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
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
    def __init__(self, client: Client, address: str) -> None:
        self._client = client
        self._address = address
        self._patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._empty_since: float | None = None

    def check_code(self) -> None:
        """Refuse a worker with another nnclass before any rows are sent."""
        check = parcel_for_code_check()
        with suppress(OSError):  # A cluster that is failing shows itself in the first run.
            answers = self._client.sync(
                self._ask_every_worker, check, callback_timeout=self._patience
            )
            for worker, answer in answers.items():
                if isinstance(answer, _OTHER_CODE):
                    raise self._other_code(f"the worker at {worker}", answer)

    async def _ask_every_worker(self, parcel: bytes) -> dict[str, Any]:
        return await self._client.run(pickle.loads, parcel, on_error="return")

    def run(self, calls: Iterator[Call], in_order: bool) -> Iterator[Any]:
        started: WeakSet[Future[Any]] = WeakSet()

        def start(call: Call) -> Future[Any]:
            fetch = self._fetch(parcel_for(call))
            loop = self._client.loop.asyncio_loop
            started.add(future := asyncio.run_coroutine_threadsafe(fetch, loop))
            return future

        try:
            yield from results_of(map(start, calls), self._most_pending, in_order)
        finally:
            for future in list(started):
                future.cancel()

    async def _fetch(self, parcel: bytes) -> Any:
        """On the client's own loop, because a blocking call to a lost cluster never returns."""
        with muted_warnings():  # Dask advises against large tasks, but workers need the rows.
            future = self._client.submit(pickle.loads, parcel, key=f"nnclass-{uuid.uuid4().hex}")
        try:
            reply = await self._client.gather(future, asynchronous=True)
        except _OTHER_CODE as error:
            raise self._other_code("a worker", error) from None
        except KilledWorker:
            raise self._lost(
                "each worker that tried this fit died, perhaps for lack of memory."
            ) from None
        except CancelledError, OSError:
            raise self._lost("the Dask scheduler has gone, or has cancelled the work.") from None
        finally:
            future.release()
        return open_reply(reply)

    def _most_pending(self) -> int:
        """By the cluster's present size. Workers that restart get some time to come back."""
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

    def _other_code(self, worker: str, error: Exception) -> NNClassError:
        return NNClassError(
            f"{worker} does not have the same nnclass as this machine ({error}).",
            "Install the same release or commit on every worker, and restart them.",
            self._address,
        )
