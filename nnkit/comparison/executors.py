"""Where the runs of a comparison go: this process, spawned workers, or a Dask cluster.

Each is a `concurrent.futures.Executor`, with a handle that gives a worker the shared data.
"""

import pickle
import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import loky
import numpy as np

from nnkit.comparison.work import Shared
from nnkit.errors import NnkitError, missing_extra

Pool = tuple[Executor, Callable[[], Shared]]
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
        else nullcontext((InTurn(), lambda: shared))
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
    executor = loky.ProcessPoolExecutor(
        count, env=dict.fromkeys(THREAD_LIMITS, "1"), initializer=_ignore_interrupts
    )
    try:
        yield executor, partial(_read_shared, folder)
    finally:
        executor.shutdown(kill_workers=True)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the workers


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
    with client, warnings.catch_warnings():
        if not client.nthreads():
            raise NnkitError(
                f"The cluster at {address} has no workers. Start some with: dask worker {address}"
            )
        warnings.filterwarnings("ignore", "Sending large graph")
        # A task, not scattered data: the scheduler can make it again if its worker dies.
        handle = client.submit(partial(_constant, shared), pure=False)
        yield client.get_executor(pure=False), handle


def _constant(shared: Shared) -> Callable[[], Shared]:
    return lambda: shared
