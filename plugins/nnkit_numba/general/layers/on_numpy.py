"""Any layer, run by its own code while the other threads wait."""

import numpy as np

from nnkit import Array, Layer, Shape
from nnkit.nn.sequential import backward as through
from nnkit_numba.general.plan import Plan, Planned


def on_numpy(plan: Plan, layer: Layer, x: Array, shape: Shape) -> Planned:
    y, members = plan.new(len(x), *shape), layer.members().values()
    own = [(one, name, plan.weights.of(one, name)) for one in members for name in one.params]

    def forward() -> None:
        for member, name, parameter in own:
            member.params[name].reshape(-1)[:] = parameter.values[parameter.places]
        y[...] = layer.forward(x, plan.training).reshape(y.shape)

    def backward(dy: Array) -> Array:
        dx, grads = plan.new(*x.shape), [plan.gradient(one, 1)[0] for _, _, one in own]

        def pass_back() -> None:
            if (found := through([layer], [x, y], dy)) is not None:
                np.copyto(dx, found.reshape(dx.shape))
            for (member, name, parameter), grad in zip(own, grads, strict=True):
                grad[parameter.places] = member.grads[name].ravel()

        plan.python(pass_back)
        return dx

    plan.python(forward)
    return y, backward
