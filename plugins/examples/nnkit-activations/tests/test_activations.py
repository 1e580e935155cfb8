import numpy as np
import pytest

import nnkit
import nnkit.testing


def test_they_pass_the_checks():
    nnkit.testing.assert_sound("nnkit-activations")


@pytest.mark.parametrize(
    ("spec", "function", "options"),
    [
        ("leaky-relu:0.2", "leaky_relu", {"negative_slope": 0.2}),
        ("elu:0.5", "elu", {"alpha": 0.5}),
        ("gelu", "gelu", {"approximate": "tanh"}),
        ("silu", "silu", {}),
        ("mish", "mish", {}),
    ],
)
def test_values_agree_with_pytorch(spec, function, options):
    torch = pytest.importorskip("torch")
    z = np.linspace(-30, 30, 601, dtype=np.float32)
    wanted = getattr(torch.nn.functional, function)(torch.from_numpy(z), **options)
    np.testing.assert_allclose(
        nnkit.Registry().make("activation", spec).value(z), wanted, atol=1e-5
    )


def test_prelu_is_given_as_an_activation_and_learns_its_leak():
    model = nnkit.train("xor", activation="prelu")
    assert model.score.correct == 4
    assert (model.network.layers[1].params["leak"] != 0.25).any()
