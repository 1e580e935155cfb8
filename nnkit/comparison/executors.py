"""Where the runs of a comparison go: this process, spawned workers, or a Dask cluster.

Each is a `concurrent.futures.Executor`, with a handle that gives a worker the shared data.
"""

import logging
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import loky
import numpy as np

from nnkit.comparison.work import Shared
from nnkit.errors import NnkitError, missing_extra

GRACE = 10  # seconds for which a cluster may be without workers or its scheduler


class Pool(NamedTuple):
    executor: Executor
    handle: Callable[[], Shared]
    trouble: Callable[[], str | None] = lambda: None  # why no further run can end


THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def default_workers() -> int:
    return int(loky.cpu_count())


def open_pool(
    shared: Shared, folder: Path, processes: int, cluster: str | None
) -> AbstractContextManager[Pool]:
    if cluster:
        return _on_cluster(shared, cluster)
    return (
        _in_processes(shared, folder, processes)
        if processes
        else nullcontext(Pool(InTurn(), lambda: shared))
    )


class InTurn(Executor):
    """Runs each call at once, in this process."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def _in_processes(shared: Shared, folder: Path, count: int) -> Iterator[Pool]:
    """The training rows are written once and mapped by every worker."""
    light = shared
    if isinstance(shared.training.x, np.ndarray):
        np.save(folder / "rows.npy", shared.training.x)
        light = replace(shared, training=replace(shared.training, x=None))
    (folder / "shared.pickle").write_bytes(pickle.dumps(light))
    # loky spawns its workers without running the caller's script again, so it needs no main guard.
    own_end, their_end = multiprocessing.Pipe()
    executor = loky.ProcessPoolExecutor(
        count,
        env=dict.fromkeys(THREAD_LIMITS, "1"),
        initializer=_serve,
        initargs=(their_end, folder),
    )
    try:
        yield Pool(executor, partial(_read_shared, folder))
    finally:
        executor.shutdown(kill_workers=True)
        own_end.close()


def _serve(parent: Connection, folder: Path) -> None:
    """A worker is ended by its parent. If that is killed, it removes the user's rows and ends."""

    def outlive_briefly() -> None:
        with suppress(EOFError, OSError):
            parent.recv()  # nothing is ever sent; it returns when the parent's end closes
        _read_shared.cache_clear()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = str(folder)
    threading.Thread(target=outlive_briefly, daemon=True).start()


@cache
def _read_shared(folder: Path) -> Shared:
    shared: Shared = pickle.loads((folder / "shared.pickle").read_bytes())
    if shared.training.x is None:
        shared.training.x = np.asarray(np.load(folder / "rows.npy", mmap_mode="r"))
    return shared


@contextmanager
def _on_cluster(shared: Shared, address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--cluster", "cluster") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NnkitError(
            f"No Dask scheduler answers at {address} ({error}). Start one with: dask scheduler"
        ) from None
    # Dask would log a lost scheduler as tracebacks.
    with _quiet("distributed", "distributed.client", "tornado"), client, warnings.catch_warnings():
        if not client.nthreads():
            raise NnkitError(
                f"The cluster at {address} has no workers. Start some with: dask worker {address}"
            )
        warnings.filterwarnings("ignore", "Sending large graph")
        # A task, not scattered data: the scheduler can make it again if its worker dies.
        handle = client.submit(partial(_constant, shared), pure=False)
        yield Pool(client.get_executor(pure=False), handle, _Health(client, address))


class _Health:
    """Says what is wrong with a cluster. Its workers get a while to come back."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address, self.last_seen = client, address, time.monotonic()

    def __call__(self) -> str | None:
        try:
            if self.client.status != "running":
                raise OSError
            if self.client.sync(self.client.scheduler.ncores, callback_timeout=GRACE):
                self.last_seen = time.monotonic()
        except Exception:  # the client has many ways to lose its scheduler
            return f"The scheduler at {self.address} no longer answers."
        is_deserted = time.monotonic() > self.last_seen + GRACE
        return f"The cluster at {self.address} has lost all its workers." if is_deserted else None


@contextmanager
def _quiet(*names: str) -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL + 1)
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _constant(shared: Shared) -> Callable[[], Shared]:
    return lambda: shared
