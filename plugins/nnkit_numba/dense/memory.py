"""The compiled engine's own memory, and the tables of addresses through which kernels see it.

Weights are kept in panels: up to PANEL columns of W, with the bias as a further row. A panel is
one unbroken block that fits a core's cache, and one thread's share of the work.
"""

import math
from typing import Any

import numpy as np

from nnkit import Array, Job
from nnkit_builtins.engines.updates import Update
from nnkit_builtins.layers import Dense, Dropout
from nnkit_numba.buffers import aligned, rounded_up, state_stride
from nnkit_numba.dense.formulas import compile_slope, compile_update, compile_value
from nnkit_numba.machine import LANES

PANEL = 64
BLOCK = 64  # rows that one-sample SGD takes together


def _record(names: str, **nested: Any) -> np.dtype[Any]:
    return np.dtype([*((name, np.int64) for name in names.split()), *nested.items()])


# The left side of a product: item (i, k) is at values + i * row_step + k * depth_step. If `sparse`,
# row i's nonzero items are also at lists + i * list_step, as counts[i] pairs of k and the item.
# Row i of the product starts as factors[i] times a given vector.
OPERAND = _record("values row_step depth_step depth sparse lists list_step counts cursors factors")
LAYER = _record(
    "inputs units panels width weights panel_size bias_row has_bias passes_error value slope "
    "step z y out dy dz masks",
    by_row=OPERAND,  # its input x
    by_column=OPERAND,  # x transposed
    errors=OPERAND,  # what it passes back through its weights
)
# What is not a layer's. Each thread has its own, with its own scratch space and list of layers.
WORK = _record(
    "thread threads wait wait_arguments layers softmax update batch depth "
    "rows inputs are_bytes targets importance outputs scalars scalar_count "
    "scale x scratch vector zeros columns overlap"
)


class Memory:
    def __init__(self, job: Job, threads: int, rows: int) -> None:
        self.job, self._kept = job, list[Array]()
        self.dense = [layer for layer in job.network.layers if isinstance(layer, Dense)]
        self.layers = np.zeros((threads, len(self.dense)), LAYER)
        self.work = np.zeros(threads, WORK)
        self.work["layers"] = [own.ctypes.data for own in self.layers]
        self._place_weights()
        widest = max(max(layer.params["W"].shape) for layer in self.dense) + 2 * PANEL
        zeros, ones = self.new(widest + rows), self.new(widest + rows, 1)
        inputs = int(self.layers["inputs"][0, 0])
        self.blank = self._array(inputs + PANEL)  # the prepared input for a raw row of zeros
        for layer, table in zip(self.dense, self.layers.T, strict=True):
            self._place_signals(layer, table, rows, zeros, ones)
        self.layers["by_column"]["factors"][:, 0] = self.blank.ctypes.data
        self.update = Update(job.optimizer)
        self.work["thread"] = range(threads)
        self.work["threads"] = threads
        self.work["depth"] = len(self.dense)
        self.work["update"] = compile_update(self.update, self.packed.shape[1])
        self.work["batch"] = job.batch_size
        self.work["zeros"] = zeros
        self.work["columns"] = self.new((inputs + PANEL) * BLOCK)
        self.work["overlap"] = self.new(BLOCK * BLOCK)
        for work in self.work:
            work["x"] = self.new(rounded_up(rows, 8) * (inputs + PANEL))
            work["scratch"], work["vector"] = self.new(widest * PANEL), self.new(widest)

    def _array(self, count: int) -> Array:
        """Zeros that start on a cache line, with room for a vector to read beyond them."""
        self._kept.append(aligned(count + PANEL))
        return self._kept[-1][:count]

    def new(self, count: int, value: float = 0) -> int:
        array = self._array(count)
        if value:
            array[:] = value
        return array.ctypes.data

    def _place_weights(self) -> None:
        """Lay the panels out, and note where each of the network's weights goes."""
        places, starts = [], [0]
        for layer, table in zip(self.dense, self.layers.T, strict=True):
            inputs, units = layer.params["W"].shape
            width, bias_row = min(PANEL, rounded_up(units)), rounded_up(inputs, 8)
            panels, size = math.ceil(units / width), (bias_row + 1) * width
            table["inputs"] = inputs
            table["units"] = units
            table["panels"] = panels
            table["width"] = width
            table["panel_size"], table["bias_row"], table["has_bias"] = size, bias_row, layer.bias
            panel, column = np.divmod(np.arange(units), width)
            rows = np.array([*range(inputs), *[bias_row] * layer.bias])
            places.append((starts[-1] + panel * size + column + rows[:, None] * width).ravel())
            starts.append(starts[-1] + panels * size)
        self.places = np.concatenate(places)
        stride, arrays = state_stride(starts[-1]), 1 + self.job.optimizer.slots
        self.packed = self._array(arrays * stride).reshape(arrays, stride)
        self.layers["weights"] = self.packed.ctypes.data + 4 * np.array(starts[:-1])

    def _place_signals(self, layer: Dense, table: Array, rows: int, zeros: int, ones: int) -> None:
        inputs, units = layer.params["W"].shape
        table["value"] = compile_value(layer.activation)
        table["slope"] = compile_slope(layer.activation)
        table["passes_error"] = layer.feedback == "error"
        table["step"] = step = int(table["panels"][0] * table["width"][0]) + LANES * (units > PANEL)
        for signal in ("z", "y", "dy", "dz"):
            table[signal] = self.new(rows * step)
        table["out"] = self.new(rows * step) if self.dropout_after(layer) else table["y"]
        for name, count, depth in (
            ("by_row", rows, inputs),
            ("by_column", inputs, rows),
            ("errors", rows, units),
        ):
            operand, list_step = table[name], rounded_up(2 * depth, 32) + 16
            operand["depth"], operand["list_step"] = depth, list_step
            operand["factors"] = ones if name == "by_row" else zeros
            operand["lists"] = [self.new(count * list_step) for _ in table]
            for field in ("counts", "cursors"):
                operand[field] = [self.new(count) for _ in table]
        table["errors"]["values"] = table["dy" if layer.feedback == "error" else "dz"]
        table["errors"]["row_step"] = step
        table["by_row"]["depth_step"] = table["by_column"]["row_step"] = table["errors"][
            "depth_step"
        ] = 1

    def dropout_after(self, layer: Dense) -> Dropout | None:
        layers = self.job.network.layers
        following = layers[layers.index(layer) + 1 :][:1]
        return following[0] if following and isinstance(following[0], Dropout) else None

    def load(self) -> None:
        for packed, flat in zip(
            self.packed, [self.job.network.params, *self.job.state], strict=True
        ):
            packed[self.places] = flat

    def store(self) -> None:
        for packed, flat in zip(
            self.packed, [self.job.network.params, *self.job.state], strict=True
        ):
            packed.take(self.places, out=flat, mode="wrap")
