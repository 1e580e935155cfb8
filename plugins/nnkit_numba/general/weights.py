"""The engine's own copy of the weights and the optimizer's state.

Each array starts on a cache line. A W is kept in panels of a few columns, each one unbroken block.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnkit import Array, Layer
from nnkit.nn.sequential import Sequential
from nnkit_builtins.layers import Conv, Dense
from nnkit_numba.buffers import aligned, rounded_up, state_stride
from nnkit_numba.general.program import panels


class Parameter(NamedTuple):
    start: int
    values: Array  # flat
    places: Array | slice  # where in `values` each item of the layer's own flat array is


def in_panels(flat: Array, depth: int, width: int) -> list[tuple[slice, Array]]:
    """The columns of each panel of a matrix, and its view."""
    return [(c, flat[depth * c.start : depth * c.stop].reshape(depth, -1)) for c in panels(width)]


def panel_places(depth: int, width: int) -> Array:
    return np.hstack([view for _, view in in_panels(np.arange(depth * width), depth, width)])


class Weights:
    def __init__(self, network: Sequential, state: Array | None = None) -> None:
        self._flat = [network.params, *([] if state is None else state)]
        arrays = [(one, *item) for one in network.all_layers for item in one.params.items()]
        starts = np.cumsum([0, *(rounded_up(a.size) for _, _, a in arrays)]).tolist()
        self.packed = aligned(len(self._flat), state_stride(starts[-1]))
        self._parameters, self._states = {}, dict[tuple[int, str], tuple[Layer, Array]]()
        for (layer, name, array), start in zip(arrays, starts, strict=False):
            places: Array | slice = slice(None)
            if type(layer) in (Dense, Conv) and name == "W":
                places = panel_places(array.size // array.shape[-1], array.shape[-1]).ravel()
            values = self.packed[0, start : start + array.size]
            self._parameters[id(layer), name] = Parameter(start, values, places)
        self._split = network.split

    def of(self, layer: Layer, name: str) -> Parameter:
        return self._parameters[id(layer), name]

    def state(self, layer: Layer, name: str) -> Array:
        """A copy that `load` and `store` keep up to date, since the layer's may be replaced."""
        fresh = layer, np.array(layer.state[name], np.float32)
        return self._states.setdefault((id(layer), name), fresh)[1]

    def _pairs(self) -> Iterator[tuple[Array, Array | slice, Array]]:
        for packed, flat in zip(self.packed, self._flat, strict=True):
            for one, theirs in zip(self._parameters.values(), self._split(flat), strict=True):
                yield packed[one.start :][: theirs.size], one.places, theirs.reshape(-1)

    def load(self) -> None:
        for own, places, theirs in self._pairs():
            own[places] = theirs
        for (_, name), (layer, array) in self._states.items():
            array[...] = layer.state[name]

    def store(self) -> None:
        for own, places, theirs in self._pairs():
            theirs[:] = own[places]
        for (_, name), (layer, array) in self._states.items():
            layer.state[name][...] = array
