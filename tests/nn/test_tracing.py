import numpy as np
import pytest

import nnkit
from nnkit.nn.tracing import Untraceable, trace_update, trace_value


def activation(function):
    return type("Made", (nnkit.Activation,), {"value": staticmethod(function)})()


def in_place(z):
    y = z.copy()
    y *= 2
    np.maximum(y, 0.5, out=y)
    return y + z


@pytest.mark.parametrize(
    "function",
    [
        lambda z: np.where(z > 0, z, 0.1 * np.expm1(np.minimum(z, 0))),
        lambda z: z * ((z > -1) & ~(z >= 2)),
        lambda z: (z > 0).astype(z.dtype) - np.sign(z) * np.clip(z, -1, None) ** 3,
        lambda z: np.logaddexp(0, z) + np.ones_like(z) + abs(z) ** 1.5,
        in_place,
    ],
)
def test_a_trace_gives_the_originals_values(function):
    z = np.linspace(-4, 4, 33, dtype=np.float32)
    np.testing.assert_allclose(
        trace_value(activation(function)).evaluate({"z": z})[0], function(z), atol=1e-5
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z if z.max() > 0 else -z,
        lambda z: np.asarray(z) * 2,
        lambda z: z - z.mean(),
        lambda z: z.astype(int),
        lambda z: z * np.random.default_rng().random(),
        lambda z: z * (2 if isinstance(z, np.ndarray) else 3),
    ],
)
def test_what_cannot_be_traced_is_refused(function):
    with pytest.raises(Untraceable):
        trace_value(activation(function))


def test_an_optimizers_rate_and_step_stay_inputs():
    formula = trace_update(nnkit.Registry().make("optimizer", "adam"))
    w = formula.evaluate({"w": 1.0, "g": 5.0, "rate": 0.25, "step": 1, "s0": 0.0, "s1": 0.0})[0]
    assert w == pytest.approx(0.75)  # Adam's first step is the rate itself
