"""Work on several cores, with a result that does not depend on how many there are.

BLAS's own threads round differently for each number of them, and they wait by spinning, which
triples the time on a busy machine. So BLAS gets one thread, and large products are cut up here.
"""

from __future__ import annotations

import contextvars
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import ContextDecorator
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import threadpoolctl

if TYPE_CHECKING:
    from nnkit.nn.base import Array

MAX_THREADS = 8
MIN_WORK_TO_CUT = 1 << 24  # multiplications; with fewer, waking a helper takes longer than it saves


def dot(a: Array, b: Array, out: Array | None = None) -> Array:
    """a @ b for two matrices. A large product is cut, by its shape alone, for several cores."""
    (rows, inner), columns = a.shape, b.shape[1]
    work = rows * inner * columns
    if work < MIN_WORK_TO_CUT or not type(a) is type(b) is np.ndarray:
        product: Array = np.dot(a, b, out=out)
        return product
    out = np.empty((rows, columns), np.result_type(a, b)) if out is None else out
    # Each piece reads one operand whole, so there are twice as many for eight times the work.
    count = min(2 << int(math.log2(work / MIN_WORK_TO_CUT) / 3), MAX_THREADS)
    side = max(rows, columns)
    size = 16 * math.ceil(side / count / 16)
    cuts = [slice(start, start + size) for start in range(0, side, size)]
    pieces = [
        (a[cut], b, out[cut]) if side == rows else (a, b[:, cut], out[:, cut]) for cut in cuts
    ]
    with one_blas_thread:
        share([partial(np.matmul, *piece) for piece in pieces])
    return out


def share(tasks: Sequence[Callable[[], object]]) -> None:
    """Do tasks in any order. The caller takes all that no helper has had a core to begin."""
    threads = min(len(tasks), allowed_threads())
    waiting = deque([*tasks, *[None] * threads])

    def work() -> None:
        while task := waiting.popleft():
            task()

    begun = [begin(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        for future in begun:
            if not future.cancel():
                future.result()


def begin(task: Callable[[], Any]) -> futures.Future[Any]:
    """In a helper thread, under the caller's NumPy error state. Idle helpers sleep."""
    try:
        pool = _pool(os.getpid(), allowed_threads())
        return pool.submit(contextvars.copy_context().run, one_blas_thread(task))
    except RuntimeError as error:  # a thread that outlives the main one gets no helpers
        if "shutdown" not in str(error):
            raise
    done = futures.Future[Any]()
    done.set_result(task())
    return done


@cache
def _pool(process: int, size: int) -> futures.Executor:
    """A forked process needs its own."""
    return futures.ThreadPoolExecutor(size)


def allowed_threads() -> int:
    """No more than BLAS was allowed, so that the usual limits hold here too."""
    return min([_stated_limit(), *(one_blas_thread.before or _blas_threads())])


@cache
def _stated_limit() -> int:
    # threadpoolctl cannot see Apple's Accelerate, whose limit is the last of these.
    names = "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    stated = [int(count) for name in names if (count := os.environ.get(name, "")).isdecimal()]
    return min(filter(None, [os.cpu_count(), MAX_THREADS, *stated]))


class _OneBlasThread(ContextDecorator):
    """The limit usually holds for the whole process, so the last to leave lifts it."""

    def __init__(self) -> None:
        self.before: list[int] = []
        self._users, self._lock = 0, threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self.before = _blas_threads()
            _set_blas_threads([1] * len(self.before))  # each time, since MKL's is the thread's own
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                _set_blas_threads(self.before)
                self.before = []


one_blas_thread = _OneBlasThread()


@cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas(), counts, strict=True):
        library.set_num_threads(count)
    # Or threadpoolctl would ignore every other thread's limits from now on.
    threadpoolctl.OpenBLASController.clear_controlling_thread()


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas()]
