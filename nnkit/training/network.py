"""The textbook's three steps, on arrays as they are given: make a network, train it, query it."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnkit.data.dataset import Schema
from nnkit.engine import Job, Span
from nnkit.errors import Diverged, NnkitError
from nnkit.model.head import Head
from nnkit.model.model import Model, load
from nnkit.model.serialization import copy_weights, remade
from nnkit.nn.base import Activation, Array, Layer
from nnkit.nn.sequential import Sequential
from nnkit.registry.registry import Registry, as_registry
from nnkit.settings.fields import FLAGS, Settings, checked, flag
from nnkit.specs import Spec, parse_specs
from nnkit.threads import one_blas_thread
from nnkit.training.build import layer_options
from nnkit.training.setup import choose_engine

ROWS_PER_SPAN = 1024


class Network(Sequential):
    """`Network(784, "dense:100 sigmoid dense:10 sigmoid")`, or `Network(4, [Dense(3), Tanh()])`.

    Further keywords, such as `bias=False` or `init="uniform"`, reach every layer that a SPEC names.
    """

    def __init__(
        self,
        inputs: int | Sequence[int],
        layers: str | Sequence[str | Layer | Activation],
        lr: float = 0.1,
        *,
        seed: int = 0,
        engine: Any = "numpy",
        plugin: object = None,
        **options: Any,
    ) -> None:
        self.registry = registry = as_registry(plugin)
        given = checked(options | {"lr": lr, "seed": seed, "engine": engine}, registry)
        self.lr, seed, engine = (given.pop(name) for name in ("lr", "seed", "engine"))
        handed = layer_options(given, registry)
        if others := [name for name in given if name in FLAGS or name not in handed]:
            raise NnkitError(f"A Network takes no {flag(others[0])[2:]}. Give it to nnkit.train.")
        items = [layers] if isinstance(layers, str) else layers
        parts = [part for item in items for part in _parts(item, handed, registry)]
        shape = tuple(int(size) for size in np.ravel(inputs))
        if min(shape, default=0) < 1 or not parts:
            raise NnkitError('A network needs inputs and a layer: Network(2, "dense:1 sigmoid").')
        super().__init__(shape, parts, np.random.default_rng(seed))
        loss, sgd = registry.make("loss", "squared-error"), registry.make("optimizer", "sgd")
        self._job = Job(self, loss, sgd, batch_size=1, total_rows=0)
        self._engine = choose_engine(engine, self._job, registry, {})

    def forward(self, x: Any, training: bool = False) -> list[Array]:
        return super().forward(np.asarray(x, np.float32), training)

    def backward(self, activations: list[Array], dy: Any) -> None:
        super().backward(activations, np.asarray(dy, np.float32))

    @one_blas_thread
    def train(self, inputs: Any, targets: Any) -> float:
        """Take one plain SGD step for each row, in order. Returns the rows' mean squared error."""
        x = _matrix(inputs, math.prod(self.in_shape), "inputs")
        t = _matrix(targets, self.shapes[-1][0], "targets")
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

    @one_blas_thread
    def query(self, inputs: Any) -> Array:
        """The outputs: a row for each row of inputs, or a vector for a single vector."""
        x = _matrix(inputs, math.prod(self.in_shape), "inputs")
        outputs = self.forward(_finite(x))[-1]
        return outputs[0] if np.ndim(inputs) < 2 and len(x) == 1 else outputs

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """In any format. `Network.load` opens it again, and so does `nnkit.load`, as a model."""
        shape = self.in_shape if len(self.in_shape) > 1 else None
        head = Head(self._job.loss, Schema(width=math.prod(self.in_shape), shape=shape))
        layers = " ".join(map(repr, self.parts))
        recipe = Settings(None, None, layers, optimizer="sgd", lr=self.lr, schedule="constant")
        Model(self, [], head, replace(recipe, batch_size=1), self.registry).save(path, force)

    @classmethod
    def load(cls, path: str | os.PathLike[str], plugin: object = None) -> Network:
        model = load(path, plugin)
        if model.transforms or model.classes or model.head.target_scale is not None:
            raise NnkitError(f"{path} is a whole model, not a bare network. Use nnkit.load.")
        saved = model.network
        parts = [remade(part, model.registry) for part in saved.parts]
        network = cls(saved.in_shape, parts, model.settings.lr or 0.0, plugin=model.registry)
        copy_weights(saved, network)
        return network

    def __repr__(self) -> str:
        return f"Network({super().__repr__()}, lr={self.lr:g})"


def _parts(item: Any, options: dict[str, Any], registry: Registry) -> list[Layer | Activation]:
    """What SPECs name, or the very object, so that its owner can look at its weights."""
    if isinstance(item, Layer | Activation):
        registry.adopt(item)
        return [item]
    specs: list[Spec] = parse_specs(checked({"layers": item}, registry)["layers"])
    return [registry.make("layer", spec, options) for spec in specs]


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
