"""Running a layer's own code on a traced array, and checking the trace against the layer."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from nnkit.nn.base import Array, Layer, Operator, Part
from nnkit.nn.graph import Graph, samples_of
from nnkit.nn.traced_array import TracedArray
from nnkit.nn.tracing import Untraceable

_ONE_AT_A_TIME = threading.RLock()


class Trace:
    """A graph that grows part by part, from sample rows."""

    def __init__(self, samples: Array) -> None:
        self.graph, self.samples = Graph(), samples
        self.output = TracedArray(self.graph, self.graph.input(samples))

    def add(self, part: Part, function: Callable[[Any], Any]) -> None:
        """Go on through `function`, which is the work of `part`."""
        self._add(part, function, function, [part])

    def add_layer(self, layer: Layer, name: str) -> None:
        twin = copy.deepcopy(layer)  # which may keep what it is given
        members = list(twin.members().values())
        for member in members:
            if operator := member.onnx_operator():
                member.forward = partial(_marked, member.forward, operator)  # type: ignore[method-assign]
            for arrays in (member.params, member.state):
                arrays |= {name: np.asarray(array).view(_Table) for name, array in arrays.items()}
        held = [one for member in members for one in vars(member).values() if isinstance(one, Part)]
        real, traced = (partial(_inference, one) for one in (layer, twin))
        self._add(name, real, traced, [*members, *held])

    def _add(
        self,
        part: object,
        real: Callable[[Any], Any],
        traced: Callable[[Any], Any],
        parts: list[Part],
    ) -> None:
        try:
            with np.errstate(all="ignore"):
                wanted = np.array(real(self.samples.copy()), np.float32)
                with _tracing_numpy(parts, self.graph):
                    self.output = self.output._traced(traced(self.output.copy()))
                got = samples_of(self.output.operand()).reshape(-1, *wanted.shape[1:])
            size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            if not np.allclose(got, wanted, rtol=1e-3, atol=1e-4 * size, equal_nan=True):
                raise Untraceable("its output for a row depends on other rows, or on chance")
        except Exception as error:  # any use that the stand-in does not know ends here
            raise Untraceable(f"'{part}' cannot be exported: {error}.") from error
        self.samples = wanted


def _inference(layer: Layer, x: Any) -> Any:
    return layer.forward(x, False)


def _marked(forward: Callable[..., Any], operator: Operator, x: Any, training: bool) -> Any:
    y = forward(x, training)
    if len(x) != 1:  # a layer around it has made a batch of its own
        return y
    picture = x.reshape(*x.shape[1:3], -1)
    return x.step("operator", [picture.operand(), y[0].operand()], operator)[None]


class _Table(np.ndarray[Any, Any]):
    """Weights whose rows can be looked up by traced ids, which a plain array's cannot."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, TracedArray):
            return key.step("lookup", [key.operand()], np.asarray(self))
        return super().__getitem__(key)

    def take(self, ids: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
        is_lookup = isinstance(ids, TracedArray) and axis == 0
        return self[ids] if is_lookup else super().take(ids, axis, *args, **options)


class _Numpy:
    """NumPy, with the functions that cannot be told of a stand-in made to know it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._thread = graph, threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        real = getattr(np, name)
        if threading.get_ident() != self._thread:
            return real
        if name in ("zeros", "ones", "full", "empty"):
            return partial(self._new, np.zeros if name == "empty" else real)
        if name == "take":
            return lambda table, *args, **options: (
                table.view(_Table).take(*args, **options)
                if isinstance(table, np.ndarray)
                else real(table, *args, **options)
            )
        if name in ("array", "asarray", "asanyarray", "ascontiguousarray"):
            return partial(self._converted, real)
        return real

    def _new(self, make: Callable[..., Array], *args: Any, **options: Any) -> Any:
        """A traced array, since the input's values may be put into it."""
        array = make(*args, **options)
        if array.dtype.kind != "f" or not array.size:
            return array
        values, places = np.unique(array, return_inverse=True)
        return TracedArray(self._graph, self._graph.constant(values)[places].reshape(array.shape))

    def _converted(
        self, real: Callable[..., Array], value: Any, dtype: Any = None, **options: Any
    ) -> Any:
        if isinstance(value, list | tuple) and any(isinstance(v, TracedArray) for v in value):
            value = np.stack(value)
        if not isinstance(value, TracedArray):
            return real(value, dtype, **options)
        return value.astype(dtype or value.dtype) if real is np.array or dtype else value


@contextmanager
def _tracing_numpy(parts: Iterable[Part], graph: Graph) -> Iterator[None]:
    """For the while, the files that define these parts have the stand-in under NumPy's name."""
    methods = (one for part in parts for made in type(part).__mro__ for one in vars(made).values())
    with _ONE_AT_A_TIME:
        files = {
            id(one.__globals__): one.__globals__ for one in methods if hasattr(one, "__globals__")
        }
        places = [
            (names, key) for names in files.values() for key, value in names.items() if value is np
        ]
        try:
            for names, key in places:
                names[key] = _Numpy(graph)
            yield
        finally:
            for names, key in places:
                names[key] = np
