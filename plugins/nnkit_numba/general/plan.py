"""What a layer's compiler works with: the program, the weights, and the way to learn."""

from collections.abc import Callable
from typing import Any, TypeAlias

from nnkit import Array, Layer
from nnkit_builtins.engines.updates import Update
from nnkit_numba.buffers import rounded_up
from nnkit_numba.formulas import substituted
from nnkit_numba.general.program import Program
from nnkit_numba.general.weights import Parameter, Weights
from nnkit_numba.machine import LANES
from nnkit_numba.threads import Team

# A layer's compiler adds its forward pass, and returns y with what adds its backward pass.
Backward: TypeAlias = Callable[[Array], Any]  # from dy, which it may spoil, to any dx
Planned: TypeAlias = tuple[Array, Backward]


class Plan(Program):
    """Without an `update`, it predicts."""

    def __init__(self, rows: int, team: Team, weights: Weights, update: Update | None) -> None:
        super().__init__(rows, team)
        self.weights, self.update, self.training = weights, update, update is not None
        self.scalars = self.new(len(update.scalars) if update else 0)  # of this step's update
        self.at_the_end: list[Callable[[], None]] = []  # when no weight is in use any more

    def values(self, layer: Layer, name: str) -> Array:
        """Of a parameter that is not kept in panels."""
        return self.weights.of(layer, name).values.reshape(layer.params[name].shape)

    def gradient(self, parameter: Parameter, parts: int | None = None) -> Array:
        """An array for each chunk to fill. At the end, their sum moves the parameter."""
        size = parameter.values.size
        partials = self.new(parts or len(self.chunk_rows), rounded_up(size))[:, :size]

        def learn() -> None:
            for part in self.split(size, LANES):
                self.learn(parameter.start + part.start, *partials[:, part])

        self.at_the_end.append(learn)
        return partials

    def learn(self, start: int, *partials: Array) -> None:
        """The optimizer's step for the weights from `start` on, given their gradient in parts."""
        update = self.update
        assert update
        arrays = [*self.weights.packed[:, start : start + partials[0].size]]
        scalars = [self.scalars[i : i + 1] for i in range(len(self.scalars))]

        def step(*tracers: Any) -> Any:
            w, *state = tracers[: len(arrays)]
            g, *more = tracers[len(arrays) + len(scalars) :]
            inputs = {"w": w, "g": sum(more, g)} | {f"s{i}": one for i, one in enumerate(state)}
            known = dict(zip(update.scalars, tracers[len(arrays) :], strict=False))
            return substituted(update.formula, inputs, known)

        self.each(step, arrays, *arrays, *scalars, *partials)
