import numpy as np
import pytest

import nnkit
import nnkit.testing
from nnkit.nn.sequential import Sequential


@pytest.mark.parametrize("what", ["nnkit-layers", "conv:4,stride=2,pad=1,bias=false", "maxpool:3"])
def test_they_pass_the_checks(what):
    nnkit.testing.assert_sound(what)


def channels_first(array):
    return np.ascontiguousarray(np.moveaxis(array, -1, 1))


@pytest.mark.parametrize(
    ("spec", "shape", "name", "arguments"),
    [
        ("conv:4", (9, 8, 3), "Conv2d", (3, 4, 3)),
        ("conv:2,size=5", (9, 8, 1), "Conv2d", (1, 2, 5)),
        ("conv:4,size=4,stride=2,pad=1", (9, 8, 3), "Conv2d", (3, 4, 4, 2, 1)),
        ("maxpool", (9, 8, 3), "MaxPool2d", (2,)),
        ("batchnorm", (9, 8, 3), "BatchNorm2d", (3,)),
        ("batchnorm", (7,), "BatchNorm1d", (7,)),
    ],
)
def test_values_and_gradients_agree_with_pytorch(spec, shape, name, arguments):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    stack = Sequential(shape, [nnkit.Registry().make("layer", spec)], rng)
    stack.params[:] = rng.standard_normal(stack.params.size)
    (layer,), peer = stack.layers, getattr(torch.nn, name)(*arguments)
    layer.needs_dx = True

    def as_torch(array):
        return torch.tensor(array.transpose(3, 2, 0, 1) if array.ndim == 4 else array)

    for own, theirs in zip(layer.params.values(), peer.parameters(), strict=True):
        theirs.data = as_torch(own)
    x = rng.integers(-3, 4, (6, *shape)).astype(
        np.float32
    )  # whole numbers, so that pooling has ties
    dy = rng.standard_normal((6, *stack.shapes[1]), np.float32)
    peer_x = torch.tensor(channels_first(x), requires_grad=True)
    (peer_y := peer(peer_x)).backward(torch.tensor(channels_first(dy)))
    y = layer.forward(x, True)
    pairs = [(channels_first(y), peer_y), (channels_first(layer.backward(x, y, dy)), peer_x.grad)]
    pairs += zip(
        map(as_torch, layer.grads.values()), (p.grad for p in peer.parameters()), strict=True
    )
    pairs.append((channels_first(layer.forward(x, False)), peer.eval()(peer_x)))
    for own, theirs in pairs:
        np.testing.assert_allclose(own, theirs.detach(), rtol=1e-4, atol=1e-4)


def test_a_convolutional_net_learns_and_evolves():
    rng = np.random.default_rng(0)
    x, y = rng.integers(100, size=(300, 8, 8), dtype=np.uint8), np.arange(300) % 2
    x[y == 1, 3] = 255
    options = {
        "layers": "conv:4 batchnorm relu maxpool",
        "evolve": 2,
        "population": 4,
        "epochs": 10,
    }
    assert nnkit.train((x, y), **options).score.accuracy > 0.95


def test_convolution_needs_pictures():
    with pytest.raises(nnkit.NnkitError, match="needs pictures"):
        nnkit.train("xor", layers="conv")
