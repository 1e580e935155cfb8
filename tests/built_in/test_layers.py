import numpy as np
import pytest
from helpers import FIXTURES

import nnkit
import nnkit.testing
from nnkit.nn.sequential import Sequential


@pytest.mark.parametrize(
    "what",
    [
        *("conv", "maxpool", "avgpool", "batchnorm", "layernorm", "embedding"),
        *("conv:4,stride=2,pad=1,bias=false", "maxpool:3", "avgpool:global", "chain"),
        "residual(dense:13)",
        "residual(conv:2,pad=1 batchnorm tanh)",
        "parallel(dense:3 tanh chain(dense:6 residual(dense:6 tanh)) layernorm)",
    ],
)
def test_they_pass_the_checks(what):
    results = {result.check: result for result in nnkit.testing.check(what)}
    assert not [result for result in results.values() if result.status == "failed"]
    assert results["gradients against finite differences"].status == "ok"
    assert results["exports"].status == "ok"


def test_a_block_of_dense_layers_passes_and_a_sort_is_said_not_to_export():
    plugin = FIXTURES / "stranger_layers.py"
    nnkit.testing.assert_sound("block", plugin)
    results = nnkit.testing.check("inference:(!np.sort)", plugin, shape=(6, 4))
    (exports,) = (result for result in results if result.check == "exports")
    assert exports.status == "skipped"
    assert "np.sort" in exports.detail


def test_check_takes_a_shape(cli):
    assert "rows of 50x8" in cli("check", "layernorm", "--shape", "50x8").text


def channels_first(array):
    return np.ascontiguousarray(np.moveaxis(array, -1, 1))


@pytest.mark.parametrize(
    ("spec", "shape", "name", "arguments"),
    [
        ("conv:4", (9, 8, 3), "Conv2d", (3, 4, 3)),
        ("conv:2,size=5", (9, 8, 1), "Conv2d", (1, 2, 5)),
        ("conv:4,size=4,stride=2,pad=1", (9, 8, 3), "Conv2d", (3, 4, 4, 2, 1)),
        ("maxpool", (9, 8, 3), "MaxPool2d", (2,)),
        ("avgpool:3", (9, 8, 3), "AvgPool2d", (3,)),
        ("layernorm", (7,), "LayerNorm", (7,)),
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
    x = np.float32(rng.integers(-3, 4, (6, *shape)))  # whole numbers, so that pooling has ties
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


@pytest.mark.parametrize(
    ("spec", "function"),
    [
        ("avgpool:global", lambda t, x: x.mean(1)),
        ("layernorm", lambda t, x, scale, shift: t.layer_norm(x, (4,), scale, shift)),
        ("embedding:3,vocabulary=5", lambda t, x, table: table[x.long()]),
        (
            "residual(layernorm tanh)",
            lambda t, x, scale, shift: x + t.layer_norm(x, (4,), scale, shift).tanh(),
        ),
        (
            "parallel(dense:2 tanh avgpool:global)",
            lambda t, x, w, b: t.cat([(x.flatten(1) @ w + b).tanh(), x.mean(1)], 1),
        ),
    ],
)
def test_sequences_agree_with_pytorch(spec, function):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    stack = Sequential((5, 4), [nnkit.Registry().make("layer", spec)], rng)
    stack.params[:] = rng.standard_normal(stack.params.size)
    (layer,), x = stack.layers, np.float32(rng.integers(5, size=(6, 5, 4)))
    layer.needs_dx = True
    peers = [torch.tensor(array, requires_grad=True) for array in (x, *stack.get_weights())]
    dy = rng.standard_normal((6, *stack.shapes[1]), np.float32)
    (peer_y := function(torch, *peers)).backward(torch.tensor(dy))
    y = layer.forward(x, True)
    own = [y, layer.backward(x, y, dy), *stack.split(stack.grads)]
    for ours, theirs in zip(own, [peer_y.detach(), *(p.grad for p in peers)], strict=True):
        np.testing.assert_allclose(ours, 0 if theirs is None else theirs, rtol=1e-4, atol=1e-4)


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
