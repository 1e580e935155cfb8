"""The textbook's three steps, on arrays as they are given: make a network, train it, query it."""

import math
from typing import Any

import numpy as np

from nnkit.engine import Job, Span, choose_engine
from nnkit.errors import Diverged, NnkitError
from nnkit.network import Stack
from nnkit.parts import Array
from nnkit.registry import as_registry
from nnkit.specs import convert, parse_specs

ROWS_PER_SPAN = 1024


class Network(Stack):
    """For example `Network(784, "dense:100 sigmoid dense:10 sigmoid", lr=0.3)`.

    Further keywords, such as `bias=False` or `init="uniform"`, reach every layer that takes them.
    """

    def __init__(
        self,
        inputs: int,
        layers: str,
        lr: float = 0.1,
        *,
        seed: int = 0,
        bias: bool | None = None,
        init: str | None = None,
        feedback: str | None = None,
        engine: str = "numpy",
        plugin: object = None,
    ) -> None:
        registry = as_registry(plugin)
        given = {"bias": bias, "init": init, "feedback": feedback}
        handed = {key: value for key, value in given.items() if value is not None}
        parts = [registry.make("layer", spec, handed) for spec in parse_specs(layers)]
        if convert(inputs, int, "inputs") < 1 or not parts:
            raise NnkitError('A network needs inputs and a layer: Network(2, "dense:1 sigmoid").')
        super().__init__((int(inputs),), parts, np.random.default_rng(seed))
        self.lr = convert(lr, float, "lr")
        loss, sgd = registry.make("loss", "squared-error"), registry.make("optimizer", "sgd")
        self._job = Job(self, loss, sgd, batch_size=1, total_rows=0)
        self._engine = choose_engine(engine, self._job, registry)

    def train(self, inputs: Any, targets: Any) -> float:
        """Take one plain SGD step for each row, in order. Returns the rows' mean squared error."""
        x, t = (
            _matrix(inputs, self.in_shape[0], "inputs"),
            _matrix(targets, self.shapes[-1][0], "targets"),
        )
        if len(x) != len(t):
            raise NnkitError(f"There are {len(x)} rows of inputs but {len(t)} of targets.")
        total = 0.0
        self._engine.start(self._job)
        with np.errstate(all="ignore"):
            for start in range(0, len(x), ROWS_PER_SPAN):
                rows, wanted = (_finite(a[start : start + ROWS_PER_SPAN]) for a in (x, t))
                span = Span(
                    rows.view, wanted, np.ones((len(rows), 1), np.float32), [self.lr] * len(rows)
                )
                total += float(
                    self._job.loss.value(self._engine.run(self._job, span), wanted).sum()
                )
        self._engine.flush(self._job)
        if not self._job.step:
            self.require_shared()
        self._job.step += len(x)
        if not math.isfinite(total):
            raise Diverged(
                f"Training diverged. Make a new network with a lower lr than {self.lr:g}."
            )
        return total / max(len(x), 1)

    def query(self, inputs: Any) -> Array:
        """The outputs: a row for each row of inputs, or a vector for a single vector."""
        x = _matrix(inputs, self.in_shape[0], "inputs")
        outputs = self.forward(_finite(x))[-1]
        return outputs[0] if np.ndim(inputs) < 2 and len(x) == 1 else outputs

    def __repr__(self) -> str:
        return f"Network({super().__repr__()}, lr={self.lr:g})"


def _matrix(values: Any, width: int, what: str) -> Array:
    array = np.asarray(values)
    if array.ndim < 2 and (width == 1 or array.size == width):
        return array.reshape(-1, width)
    if array.ndim < 2 or math.prod(array.shape[1:]) != width:
        raise NnkitError(
            f"Each row of {what} must have {width} values, but their shape is {array.shape}."
        )
    return array.reshape(len(array), width)


def _finite(rows: Array) -> Array:
    rows = np.ascontiguousarray(rows, np.float32)
    if not np.isfinite(rows).all():
        raise NnkitError("The inputs or targets hold NaN or infinity.")
    return rows
