"""Running the compiled steps: their cache, their threads, and each span's addresses."""

import ctypes
import hashlib
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import threadpoolctl
from numba.core import event

from nnkit import Array, Job, Span, Watcher
from nnkit.nn.tracing import Untraceable, trace_transform
from nnkit_builtins.cache import cache_folder
from nnkit_builtins.engines.numpy_engine import drop_denormals
from nnkit_builtins.engines.one_sample import is_plain_one_sample
from nnkit_builtins.losses import CrossEntropy
from nnkit_numba import steps
from nnkit_numba.formulas import compile_exp
from nnkit_numba.memory import BLOCK, LAYER, WORK, Memory

PRODUCTS_PER_THREAD = 1_500_000  # in one step; with fewer, waiting for each other costs more


class Runner:
    def __init__(self, job: Job) -> None:
        self.job, self.one_by_one = job, is_plain_one_sample(job)
        self.steps = _compiled(
            steps.one_by_one if self.one_by_one else steps.by_batches, job.watcher
        )
        rows = BLOCK if self.one_by_one else job.batch_size
        threads = max(
            1, min(_allowed_threads(), rows * job.network.params.size // PRODUCTS_PER_THREAD)
        )
        self.memory = memory = Memory(job, threads, rows)
        self.helpers = ThreadPoolExecutor(threads - 1) if threads > 1 else None
        self.barrier = np.zeros(32, np.int64)[8:10]  # alone on its cache line
        self.bytes = _as_scale_and_blank(job)
        work = memory.work
        work["barrier"], work["pause"] = self.barrier.ctypes.data, _pause_address()
        work["softmax"] = compile_exp() if isinstance(job.loss, CrossEntropy) else 0
        work["scale"] = memory.new(1, self.bytes[0] if self.bytes else 0)

    def run(self, span: Span) -> Array:
        memory, job, work = self.memory, self.job, self.memory.work
        raw = (
            span.raw if self.bytes and span.raw is not None and span.raw.dtype == np.uint8 else None
        )
        memory.blank[: self.memory.layers["inputs"][0, 0]] = (
            self.bytes[1] if self.bytes and raw is not None else 0
        )
        importance, rates = span.importance, span.rates
        if self.one_by_one:
            importance, rates = importance * np.array(rates, np.float32)[:, None], [1.0]
        arrays = {
            "inputs": np.ascontiguousarray(span.inputs if raw is None else raw),
            "targets": np.ascontiguousarray(span.targets, np.float32),
            "importance": np.ascontiguousarray(importance, np.float32),
            "outputs": np.empty(span.targets.shape, np.float32),
            "scalars": memory.update.table(rates, job.step + 1),
        }
        for name, array in arrays.items():
            work[name] = array.ctypes.data
        work["rows"], work["are_bytes"], work["scalar_count"] = (
            len(span.targets),
            raw is not None,
            arrays["scalars"].shape[1],
        )
        masks = self._masks(len(span.targets))
        for i, mask in masks.items():
            memory.layers["masks"][:, i] = mask.ctypes.data
        self._on_all_threads()
        drop_denormals(memory.packed[1:], job.step, len(span.rates))
        return arrays["outputs"]

    def _masks(self, rows: int) -> dict[int, Array]:
        """Dropout's masks by layer, drawn by the layers themselves in the loop's own order."""
        memory = self.memory
        dropouts = {
            i: after
            for i, layer in enumerate(memory.dense)
            if (after := memory.dropout_after(layer))
        }
        masks = {i: np.zeros((rows, memory.layers["step"][0, i]), np.float32) for i in dropouts}
        for start in range(0, rows if masks else 0, self.job.batch_size):
            for i, dropout in dropouts.items():
                batch = masks[i][start : start + self.job.batch_size, : memory.dense[i].units]
                batch[...] = dropout.draw_mask(batch.shape)
        return masks

    def _on_all_threads(self) -> None:
        steps, helping = partial(self.steps, self.memory.work, self.memory.layers), []
        self.barrier[:] = 0
        try:
            for thread in range(1, len(self.memory.work)):
                assert self.helpers
                helping.append(self.helpers.submit(steps, thread))
            steps(0)
        finally:
            self.barrier[1] = 1  # after Ctrl-C, no helper may wait for a thread that never came
            for helper in helping:
                helper.result()


def _as_scale_and_blank(job: Job) -> tuple[float, Array] | None:
    """The preparation as raw * scale + blank, if it is that for every byte."""
    width = job.network.layers[0].params["W"].shape[0]
    rows = np.repeat(np.arange(256, dtype=np.uint8)[:, None], width, axis=1)
    levels = np.arange(256)[:, None]
    try:
        for transform in job.transforms:
            trace_transform(transform, width)  # proves it elementwise
            rows = transform.apply(rows)
    except Untraceable:
        return None
    blank, scale = rows[0].astype(np.float32), float((rows[255] - rows[0]).mean(dtype=float)) / 255
    return (
        (scale, blank)
        if np.allclose(rows, levels * scale + blank, 1e-5, 2e-4 * abs(scale))
        else None
    )


def _allowed_threads() -> int:
    """No more than numba or NumPy's BLAS may use, so that the usual limits hold here too."""
    pools = [
        pool["num_threads"]
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    ]
    stated = [
        int(count)
        for name in ("OMP_NUM_THREADS",)
        if (count := os.environ.get(name, "")).isdecimal()
    ]
    return int(min(numba.config.NUMBA_NUM_THREADS, *pools, *stated, 8))


def _pause_address() -> int | None:
    """Of a function that, called with 0, lets another thread run."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.Sleep
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value


_loaded: dict[Callable[..., None], Any] = {}


def _compiled(function: Callable[..., None], watcher: Watcher) -> Any:
    """From a folder named after this package's content: numba itself watches only one file."""
    if function not in _loaded:
        sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        folder = cache_folder() / "compiled" / hashlib.sha256(sources).hexdigest()[:16]
        signature = numba.from_dtype(WORK)[::1], numba.from_dtype(LAYER)[:, ::1], numba.int64
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            with event.install_listener("numba:compile", progress := _Progress(watcher)):
                _loaded[function] = numba.njit(
                    signature, cache=True, nogil=True, error_model="numpy"
                )(function)
        finally:
            numba.config.CACHE_DIR = usual
        progress.report(progress.EXPECTED)
    return _loaded[function]


class _Progress(event.Listener):  # type: ignore[misc]
    EXPECTED = 24  # about how many functions are compiled

    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.started, self.done = watcher, False, 0

    def on_start(self, _: Any) -> None:
        self.started = True
        self.report(min(self.done, self.EXPECTED - 1))

    def on_end(self, compiled: Any) -> None:
        self.done += compiled.data["dispatcher"].py_func.__module__.startswith("nnkit_numba")

    def report(self, done: int) -> None:
        if self.started:
            self.watcher.progress("Compiling the engine, only this once", done, self.EXPECTED)
