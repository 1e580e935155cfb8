"""Running the compiled steps, with each span's addresses."""

import ctypes
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from nnkit import Array, Job, Span, Watcher
from nnkit_builtins.engines.numpy_engine import drop_denormals
from nnkit_builtins.engines.one_sample import is_plain_one_sample
from nnkit_builtins.losses import CrossEntropy
from nnkit_numba.dense.formulas import compile_exp
from nnkit_numba.dense.memory import BLOCK, Memory
from nnkit_numba.inputs import scale_and_blank
from nnkit_numba.machine import compiled
from nnkit_numba.threads import Team

# A function of numba's takes places for its result and for any error before its own arguments.
ENTRY = """define void @entry(i64 %work) {
  %unused = alloca ptr
  %status = call i32 @STEPS(ptr %unused, ptr %unused, i64 %work)
  ret void
}"""


class Runner:
    def __init__(self, job: Job, threads: int) -> None:
        self.job, self.one_by_one = job, is_plain_one_sample(job)
        name = "one_by_one" if self.one_by_one else "by_batches"
        address = compiled(name, partial(_source, name, job.watcher))
        self.steps = ctypes.CFUNCTYPE(None, ctypes.c_int64)(address)
        rows = BLOCK if self.one_by_one else job.batch_size
        self.team = team = Team(rows * job.network.params.size, job.members, threads)
        self.memory = memory = Memory(job, team.size, rows)
        self.load, self.store, self.bytes = memory.load, memory.store, scale_and_blank(job)
        work = memory.work
        work["wait"], work["wait_arguments"] = team.wait, team.arguments.ctypes.data
        work["softmax"] = compile_exp() if isinstance(job.loss, CrossEntropy) else 0
        work["scale"] = memory.new(1, self.bytes[0] if self.bytes else 0)

    def run(self, span: Span) -> Array:
        return self.prepared(span)()

    def prepared(self, span: Span) -> Callable[[], Array]:
        """The steps, as a function that draws no random number, and so may run in any thread."""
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
        work["rows"] = len(span.targets)
        work["are_bytes"] = raw is not None
        work["scalar_count"] = arrays["scalars"].shape[1]
        masks = self._masks(len(span.targets))
        for i, mask in masks.items():
            memory.layers["masks"][:, i] = mask.ctypes.data
        return partial(self._take_steps, arrays, masks, job.step, len(span.rates))

    def _take_steps(self, arrays: dict[str, Array], masks: object, step: int, count: int) -> Array:
        """The kernels have only the addresses of `arrays` and `masks`, which must outlive them."""
        with self.team.helping(self._share):
            self._share(0)
        drop_denormals(self.memory.packed[1:], step, count)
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

    def _share(self, thread: int) -> None:
        self.steps(self.memory.work[thread:].ctypes.data)


def _source(name: str, watcher: Watcher) -> str:
    """What numba makes of a function in `steps`, in LLVM's language."""
    watcher.progress(task := "Compiling the engine, only this once", 0, 2)
    import numba

    from nnkit_numba.dense import steps

    watcher.progress(task, 1, 2)
    function = numba.cfunc("void(int64)", error_model="numpy")(getattr(steps, name))
    watcher.progress(task, 2, 2)
    # numba's own entry would need numba at run time, for errors that these kernels cannot raise.
    wrapper = rf"(?sm)^define [^\n]*@{re.escape(function.native_name)}\(.*?^}}$"
    entry = ENTRY.replace("STEPS", function.native_name.removeprefix("cfunc."))
    return re.sub(wrapper, entry, function.inspect_llvm())
