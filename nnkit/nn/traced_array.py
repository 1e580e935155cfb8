"""A stand-in for a whole array, which turns NumPy code into a Graph."""

from __future__ import annotations

import math
import string
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from nnkit.nn.base import Array, Shape
from nnkit.nn.graph import Graph, Operand, View
from nnkit.nn.tracing import Formula, Node, Tracer, Untraceable, apply

# What only moves values about, and so can be done to their ids.
MOVING_METHODS = ("reshape", "transpose", "swapaxes", "ravel", "flatten", "squeeze", "copy")
JOINS = ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack")
MOVES = (
    *(*MOVING_METHODS, *JOINS, "moveaxis", "expand_dims", "broadcast_to", "sliding_window_view"),
    *("split", "array_split", "hsplit", "unstack", "flip", "fliplr", "roll", "rot90", "tile"),
    *("repeat", "take", "diagonal", "triu", "tril", "pad", "atleast_2d", "atleast_3d"),
    *("matrix_transpose", "zeros_like", "shape", "ndim", "size"),
)
PADDINGS = ("constant", "edge", "reflect", "symmetric", "wrap")
REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min"}


class TracedArray(NDArrayOperatorsMixin):
    """A batch of one row. A view of it shares its ids, as a real view shares its memory."""

    def __init__(self, graph: Graph, ids: Any, dtype: Any = np.float32) -> None:
        self.graph, self.ids, self.dtype = graph, np.asarray(ids), np.dtype(dtype)

    @property
    def shape(self) -> Shape:
        return self.ids.shape

    def __len__(self) -> int:
        return len(self.ids)

    def __getattr__(self, name: str) -> Any:
        if name in ("ndim", "size"):
            return getattr(self.ids, name)
        if name in ("T", "mT"):
            return self._moved(getattr(self.ids, name))
        if name in MOVING_METHODS:
            return lambda *args, **options: self._moved(getattr(self.ids, name)(*args, **options))
        if name.startswith("_"):
            raise AttributeError(name)
        if name in (*MOVES, *COMPUTED, "clip"):
            return partial(getattr(np, name), self)
        raise Untraceable(f"it uses .{name}")

    def __getitem__(self, key: Any) -> TracedArray:
        return TracedArray(self.graph, self.ids[_plain(key, "an index")], self.dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.ids[_plain(key, "an index")] = self._ids_of(value)

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """Only an array that does not depend on the input can give its values."""
        if isinstance(operand := self.operand(), View):
            raise Untraceable("it puts its input into a plain array, or uses it as an index")
        return operand.astype(dtype or self.dtype)

    def __bool__(self) -> NoReturn:
        raise Untraceable("it looks at its input's values, as `if` and float() do")

    __float__ = __int__ = __bool__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,), _ = options.pop("out", (None,)), options.pop("dtype", None)
        if method == "reduce" and ufunc.__name__ in REDUCTIONS:
            result = _reduce(REDUCTIONS[ufunc.__name__], self, options.pop("axis", 0), **options)
        elif method != "__call__" or options:
            raise Untraceable(f"it uses np.{ufunc.__name__}.{method}{[*options] or ''}")
        elif ufunc is np.matmul:
            result = self._matmul(*inputs)
        else:
            result = self._elementwise(partial(apply, ufunc.__name__), *inputs)
        return _stored(result, out)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name, out = function.__name__, options.pop("out", None)
        if name in MOVES:
            return _stored(self._move(function, *args, **options), out)
        if name in COMPUTED:
            arrays = [
                self._traced(a) if isinstance(a, np.ndarray) and name != "dot" else a for a in args
            ]
            return _stored(COMPUTED[name](self, *arrays, **options), out)
        if name in ("where", "clip"):
            return _stored(self._elementwise(partial(apply, name, **options), *args), out)
        return function(*_plain(args, f"np.{name}"), **options)

    def astype(self, dtype: Any, copy: bool = True) -> TracedArray:
        kind, result = np.dtype(dtype).kind, self.copy()
        if kind == "b":
            result = self != 0
        elif kind != "f" and self.dtype.kind == "f":
            result = self._elementwise(lambda x: np.sign(x) * np.floor(abs(x)), self)
        return TracedArray(self.graph, result.ids, np.float32 if kind == "f" else dtype)

    def view(self, dtype: Any = None) -> TracedArray:
        if dtype is not None and np.dtype(dtype) != self.dtype:
            raise Untraceable("it uses .view with another type")
        return self[...]

    def operand(self) -> Operand:
        return self.graph.operand(self.ids)

    def step(self, operation: str, operands: list[Operand], detail: Any = None) -> TracedArray:
        return TracedArray(self.graph, self.graph.add(operation, operands, detail))

    def _moved(self, ids: Any) -> Any:
        if isinstance(ids, list | tuple) and not all(isinstance(one, int) for one in ids):
            return [self._moved(one) for one in ids]
        return ids if isinstance(ids, int | tuple) else TracedArray(self.graph, ids, self.dtype)

    def _ids_of(self, value: Any) -> Array:
        return value.ids if isinstance(value, TracedArray) else self.graph.constant(value)

    def _traced(self, value: Any) -> TracedArray:
        is_traced = isinstance(value, TracedArray)
        return value if is_traced else TracedArray(self.graph, self._ids_of(value))

    def _move(self, function: Any, data: Any, *args: Any, **options: Any) -> Any:
        options.pop("dtype", None)
        if function is np.pad:
            if (args[1:] or [options.get("mode", "constant")])[0] not in PADDINGS:
                raise Untraceable("it uses np.pad with a mode that computes")
            if "constant_values" in options:
                options["constant_values"] = self._ids_of(options["constant_values"])
        ids = [*map(self._ids_of, data)] if function.__name__ in JOINS else self._ids_of(data)
        return self._moved(function(ids, *_plain(args, f"np.{function.__name__}"), **options))

    def _elementwise(self, function: Callable[..., Tracer], *inputs: Any) -> TracedArray:
        arrays = {
            i: one for i, one in enumerate(inputs) if np.ndim(one) or isinstance(one, TracedArray)
        }
        numbers = [
            one.item() if isinstance(one, np.generic | np.ndarray) and not one.ndim else one
            for one in inputs
        ]
        node = function(
            *(
                Tracer(Node("input", value=str(i))) if i in arrays else n
                for i, n in enumerate(numbers)
            )
        )
        formula = Formula([*map(str, arrays)], [node.astype(np.float32).node])
        shape = np.broadcast_shapes(*map(np.shape, arrays.values()))
        result = self.step(
            "formula", [_broadcast(_operand(one), shape) for one in arrays.values()], formula
        )
        return TracedArray(self.graph, result.ids, bool if node.node.is_truth else np.float32)

    def _matmul(self, a: Any, b: Any) -> TracedArray:
        if np.ndim(a) == 1:
            return self._matmul(a[None], b)[(..., 0, *[slice(None)] * (np.ndim(b) > 1))]
        if np.ndim(b) == 1:
            return self._matmul(a, b[:, None])[..., 0]
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        operands = [_broadcast(_operand(one), (*batch, *one.shape[-2:])) for one in (a, b)]
        return self.step("product", operands)


def _operand(value: Any) -> Operand:
    return value.operand() if isinstance(value, TracedArray) else np.asarray(value, np.float32)


def _broadcast(operand: Operand, shape: Shape) -> Operand:
    if isinstance(operand, View):
        return View(operand.step, np.broadcast_to(operand.places, shape))
    return np.broadcast_to(operand, shape)


def _plain(value: Any, purpose: str) -> Any:
    """With real arrays for traced ones, which must not depend on the input."""
    if isinstance(value, list | tuple):
        return type(value)(_plain(item, purpose) for item in value)
    if isinstance(value, TracedArray) and isinstance(value.operand(), View):
        raise Untraceable(f"it uses {purpose} on its input's values")
    return np.asarray(value) if isinstance(value, TracedArray) else value


def _stored(result: Any, out: Any) -> Any:
    if out is None:
        return result
    if not isinstance(out, TracedArray):
        raise Untraceable("it writes its input into a plain array")
    out[...] = result
    return out


def _reduce(
    operation: str, x: TracedArray, axis: Any = None, keepdims: bool = False, dtype: Any = None
) -> TracedArray:
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    kept = [size for i, size in enumerate(x.shape) if i not in axes]
    last: Any = np.moveaxis(x, axes, range(-len(axes), 0))  # type: ignore[type-var, unused-ignore]
    result = x.step(operation, [last.reshape(*kept, -1).operand()])
    shape = [1 if i in axes else n for i, n in enumerate(x.shape)] if keepdims else kept
    return TracedArray(x.graph, result.ids.reshape(shape))


def _mean(x: TracedArray, *args: Any, ddof: int = 0, **options: Any) -> Any:
    total = _reduce("sum", x, *args, **options)
    return total / (x.size // total.size - ddof)


def _var(x: TracedArray, axis: Any = None, **options: Any) -> Any:
    return _mean(np.square(x - _mean(x, axis, keepdims=True)), axis, **options)


def _norm(x: TracedArray, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, 2):
        raise Untraceable(f"it uses np.linalg.norm with ord={ord}")
    return np.sqrt(_reduce("sum", x * x, axis, keepdims))


def _tensordot(a: TracedArray, b: TracedArray, axes: Any = 2) -> Any:
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    first, second = list(string.ascii_lowercase[: a.ndim]), list(string.ascii_uppercase[: b.ndim])
    for i, j in zip(left, right, strict=True):
        second[j] = first[i]
    kept = [letter for letter in first + second if (letter in first) != (letter in second)]
    return _einsum(f"{''.join(first)},{''.join(second)}->{''.join(kept)}", a, b)


def _einsum(subscripts: str, *arrays: TracedArray, optimize: Any = None) -> Any:
    """Pair by pair, each as one product."""
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    pairs = list(zip(given.split(","), arrays, strict=True))
    spare = "0123456789"[: max(x.ndim - len(s.replace("...", "")) for s, x in pairs)]
    terms = [(s.replace("...", spare[len(spare) - x.ndim + len(s) - 3 :]), x) for s, x in pairs]
    wanted = wanted.replace("...", spare)

    def arranged(letters: str, x: Any, *groups: str) -> Any:
        """With one axis for each group of letters, and the other letters summed."""
        if len(set(letters)) < len(letters):
            raise Untraceable("it uses np.einsum with a letter twice in one operand")
        rest = "".join(c for c in letters if c not in "".join(groups))
        sizes = [math.prod(x.shape[letters.index(c)] for c in group) for group in groups]
        x = x.transpose([letters.index(c) for c in "".join(groups) + rest]).reshape(*sizes, -1)
        return x.sum(axis=-1) if rest else x[..., 0]

    def product(first: tuple[str, Any], i: int) -> tuple[str, Any]:
        (s, a), (t, b), later = first, terms[i], wanted + "".join(s for s, _ in terms[i + 1 :])
        both, summed = (
            "".join(c for c in s if c in t and (c in later) == k) for k in (True, False)
        )
        left, right = (
            "".join(c for c in u if c not in v and c in later) for u, v in ((s, t), (t, s))
        )
        sizes = dict(zip(s + t, a.shape + b.shape, strict=True))
        result = arranged(s, a, both, left, summed) @ arranged(t, b, both, summed, right)
        return both + left + right, result.reshape([sizes[c] for c in both + left + right])

    return arranged(*reduce(product, range(1, len(terms)), terms[0]), *wanted)


def _dot(own: TracedArray, a: Any, b: Any) -> Any:
    if np.ndim(a) and np.ndim(b) in (1, 2):
        return own._matmul(a, b)
    raise Untraceable("it uses np.dot on a number or on more than two axes")


def _filled(x: TracedArray, value: Any, dtype: Any = None) -> TracedArray:
    return TracedArray(x.graph, np.full(x.shape, x.graph.constant(value)), dtype or x.dtype)


# Each takes any traced array, which knows the graph, and then NumPy's own arguments.
COMPUTED: dict[str, Callable[..., Any]] = {
    "sum": lambda _, *args, **options: _reduce("sum", *args, **options),
    "max": lambda _, *args, **options: _reduce("max", *args, **options),
    "min": lambda _, *args, **options: _reduce("min", *args, **options),
    "mean": lambda _, *args, **options: _mean(*args, **options),
    "var": lambda _, *args, **options: _var(*args, **options),
    "std": lambda _, *args, **options: np.sqrt(_var(*args, **options)),
    "norm": lambda _, *args, **options: _norm(*args, **options),
    "tensordot": lambda _, *args, **options: _tensordot(*args, **options),
    "einsum": lambda _, *args, **options: _einsum(*args, **options),
    "dot": _dot,
    "ones_like": lambda _, x, dtype=None: _filled(x, 1, dtype),
    "empty_like": lambda _, x, dtype=None: _filled(x, 0, dtype),
    "full_like": lambda _, *args, **options: _filled(*args, **options),
}
COMPUTED |= {"amax": COMPUTED["max"], "amin": COMPUTED["min"]}
