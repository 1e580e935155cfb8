"""What the checks share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nnkit.nn.base import Array, Shape
from nnkit.registry.entries import Entry
from nnkit.registry.registry import Registry
from nnkit.specs import Spec

IDS = 5  # the vocabulary of a layer that takes ids


class Fault(Exception):
    """What is wrong with the plugin."""


class Skip(Exception):
    """Why a check does not apply."""


class Subject(NamedTuple):
    kind: str
    spec: Spec
    registry: Registry
    sample: Any
    shape: Shape | None = None  # of a row to try a layer on

    def make(self) -> Any:
        return self.registry.make(self.kind, self.spec)

    @property
    def entry(self) -> Entry:
        return self.registry.find(self.kind, self.spec)

    @property
    def setting(self) -> str:
        """Its SPEC for a run, which takes the winner of a name."""
        if self.registry.find(self.kind, Spec(self.spec.name)) != self.entry:
            raise Skip("another plugin has the same name")
        return str(self.spec)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Fault(fault)


def normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def call(name: str, function: Callable[..., Any], *arguments: Any, shape: Any = None) -> Array:
    """Call a plugin's method, which must leave its arguments alone and return float32."""
    arrays = [one for one in arguments if isinstance(one, np.ndarray)]
    copies = [array.copy() for array in arrays]
    result = function(*arguments)
    for array, copy in zip(arrays, copies, strict=True):
        require(np.array_equal(array, copy), f"{name} changes its input. Work on a new array.")
    require(
        isinstance(result, np.ndarray), f"{name} returns {type(result).__name__}, not an array."
    )
    require(shape in (None, result.shape), f"{name} returns the shape {result.shape}, not {shape}.")
    require(
        result.dtype in (np.float32, np.bool_),
        f"{name} turns float32 into {result.dtype}, which is slower. Use plain Python numbers for "
        "constants (math.sqrt, not np.sqrt), or .astype with the input's dtype.",
    )
    checked: Array = result
    return checked
