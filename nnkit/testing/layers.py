"""Checks of a layer, on each shape of row that it takes.

The first line of each check's docstring is its title in the report.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from nnkit.errors import NnkitError, listing
from nnkit.nn.base import Array, Layer, Shape
from nnkit.nn.sequential import Sequential
from nnkit.registry.discovery import blame
from nnkit.testing.base import IDS, Fault, Skip, Subject, call, normal, require
from nnkit.testing.numeric import at_extremes, compare

SHAPES = [(6,), (5, 4), (7, 6, 2)]  # a row of numbers, a sequence, and a picture with channels
OTHER_SHAPES = [(16,), (64,), (8, 8), (16, 16), (28, 28), (8, 8, 4), (16, 16, 8), (32, 32, 3)]


def built(subject: Subject) -> list[Sequential]:
    """The layer alone in a network, for each shape that suits it, else for any that it runs on."""
    running, refusals = list[Sequential](), list[Exception]()
    # A size among its options may well be that of its input, as in residual(dense:5).
    sizes = [
        size for text in re.findall(r"\d+", str(subject.spec)) if 0 < (size := int(text)) < 2048
    ]
    others = [*OTHER_SHAPES, *(shape for n in sizes for shape in ((n,), (5, n), (7, 6, n)))]
    for shapes in [[subject.shape]] if subject.shape else [SHAPES, *([one] for one in others)]:
        stacks = list(_running(subject, shapes, refusals))
        if suited := [stack for stack in stacks if _suits(stack)]:
            return suited
        running = running or stacks
    if not running:
        error = refusals[0]
        cause = str(error) if isinstance(error, NnkitError) else blame(error) or repr(error)
        raise Fault(
            cause + " If it needs rows of another shape, give --shape." * (not subject.shape)
        )
    return running


def _running(
    subject: Subject, shapes: list[Shape], refusals: list[Exception]
) -> Iterator[Sequential]:
    for shape in shapes:
        try:
            stack = Sequential(shape, [subject.make()], np.random.default_rng(0))
            stack.forward(inputs(stack, 4))
        except Exception as error:  # a layer need not take every shape
            refusals.append(error)
            continue
        stack.layers[0].needs_dx = not stack.layers[0].takes_ids
        stack.params += 0.3 * normal(stack.params.size)  # zeros and ones hide mistakes
        yield stack


def _suits(stack: Sequential) -> bool:
    """Broadcasting lets a forward pass run on shapes that its author never meant."""
    with suppress(Exception):
        _short_batches(stack)
        return True
    return False


def inputs(stack: Sequential, rows: int) -> Array:
    if stack.layers[0].takes_ids:
        return np.random.default_rng(0).integers(IDS, size=(rows, *stack.in_shape)).astype("f4")
    return normal(rows, *stack.in_shape)


def _passes(stack: Sequential, x: Array) -> list[Array]:
    layer, shape = stack.layers[0], (len(x), *stack.shapes[1])
    call("forward", layer.forward, x, False, shape=shape)
    y, dy = call("forward", layer.forward, x, True, shape=shape), normal(*shape, seed=1)
    if layer.takes_ids:
        layer.backward(x, y, dy)
        return [y]
    return [y, call("backward", layer.backward, x, y, dy, shape=x.shape)]


def types(subject: Subject) -> str:
    """Keeps float32 and its input, and overwrites its grads in place."""
    for stack in (stacks := built(subject)):
        stack.grads[:] = np.nan
        _passes(stack, inputs(stack, 5))
        stack.require_shared()
        for name, grad in stack.arrays(stack.layers[0], "grads").items():
            require(
                np.isfinite(grad).all(),
                f"backward must overwrite grads['{name}'], not skip it or add to it.",
            )
    return f"rows of {listing('x'.join(map(str, stack.in_shape)) for stack in stacks)}"


def gradients(subject: Subject) -> None:
    """Gradients against finite differences."""
    for stack in built(subject):
        if not (layer := stack.layers[0]).exact:
            raise Skip("it declares its gradient inexact")
        for member in stack.all_layers:
            for arrays in (member.params, member.grads):
                arrays.update({name: array.astype(np.float64) for name, array in arrays.items()})
        x = inputs(stack, 5).astype(np.float64)
        dy = normal(5, *stack.shapes[1], seed=1).astype(np.float64)
        total = partial(_weighted_sum, layer, x, dy, stack.rng, stack.rng.bit_generator.state)
        dx = layer.backward(x, layer.forward(x, True), dy)
        params, grads = (stack.arrays(layer, kind) for kind in ("params", "grads"))
        claims = {f"grads['{name}']": (params[name], grads[name].copy()) for name in params}
        if not layer.takes_ids:
            if dx is None:
                raise Fault("backward returns no dx, though needs_dx is set.")
            claims = {"dx": (x, dx.copy())} | claims
        for name, (array, claimed) in claims.items():
            compare(name, array, claimed, total)


def _weighted_sum(
    layer: Layer, x: Array, dy: Array, rng: np.random.Generator, chance: object
) -> float:
    rng.bit_generator.state = chance  # type: ignore[assignment]
    return float((layer.forward(x, True) * dy).sum())


def short_batch(subject: Subject) -> None:
    """Takes a short last batch."""
    for stack in built(subject):
        _short_batches(stack)


def _short_batches(stack: Sequential) -> None:
    x, layer = inputs(stack, 8), stack.layers[0]
    for rows in (8, 3, 1, 8):
        finite = all(np.isfinite(one).all() for one in _passes(stack, x[:rows]))
        require(finite, f"A batch of {rows} gives NaN or infinity.")
    whole = layer.forward(x, False).copy()
    require(
        np.allclose(layer.forward(x[:3], False), whole[:3], atol=1e-4),
        "Outside training, a row's output must not depend on chance or on the other rows.",
    )


def extremes(subject: Subject) -> None:
    """Finite and quiet at extreme inputs."""
    for stack in built(subject):
        if stack.layers[0].takes_ids:
            raise Skip("it takes ids")
        x = np.abs(inputs(stack, 4))
        at_extremes(lambda size, stack=stack, x=x: _passes(stack, x * size))  # type: ignore[misc]
