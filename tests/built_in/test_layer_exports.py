"""Any layer's export gives nnkit's own answers."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest
from fixtures.stranger_layers import FORWARDS
from helpers import FIXTURES, digits, exported_answers

import nnkit

PLUGIN = FIXTURES / "stranger_layers.py"
PICTURE, SEQUENCE = (9, 8, 3), (6, 4)
NETWORKS = [
    (PICTURE, "conv:4,pad=1 batchnorm relu maxpool conv:3,size=2,stride=2,bias=false dense:2"),
    (PICTURE, "residual(conv:3,pad=1 relu) avgpool:3 layernorm avgpool:global dense:2"),
    (PICTURE, "parallel(conv:2,size=1 tanh chain(conv:2,pad=1 dropout)) maxpool:4 dense:2"),
    ((9, 8), "residual(conv:1,pad=1) batchnorm parallel(maxpool dense:3) dense:2"),
    ((5,), "dense:4 residual(layernorm dense:6 relu dense:4) batchnorm block dense:1"),
    ((5,), "embedding:3,vocabulary=7 layernorm avgpool:global dense:2"),
    ((1,), "embedding:1,vocabulary=7"),
    *((SEQUENCE, f"inference:({way})") for way in FORWARDS if way[0] != "!"),
]


def trained_like(shape, layers):
    net, rng = nnkit.Network(shape, layers, plugin=PLUGIN), np.random.default_rng(0)
    net.params += rng.normal(0, 0.2, net.params.size)
    x = (
        rng.integers(7, size=(33, *shape))
        if "embedding" in layers
        else rng.normal(size=(33, *shape))
    )
    net.forward(x, training=True)  # moves the running statistics
    return net, x.astype(np.float32)


@pytest.mark.parametrize("extension", ["h", "onnx"])
@pytest.mark.parametrize(("shape", "layers"), NETWORKS, ids=lambda value: str(value)[:30])
def test_exports_agree_at_any_batch_size(shape, layers, extension):
    net, x = trained_like(shape, layers)
    before = net.query(x).reshape(len(x), -1)
    for count in (1, 33) if extension == "onnx" else (33,):
        got = exported_answers(net, extension, x[:count])
        np.testing.assert_allclose(got, before[:count], atol=1e-4)
    assert np.array_equal(net.query(x).reshape(len(x), -1), before)


def test_convolution_is_a_real_conv_and_c_allocates_nothing():
    net, _ = trained_like(*NETWORKS[1])
    net.save("m.h")
    assert not re.search("alloc|static float", Path("m.h").read_text())
    if importlib.util.find_spec("onnx"):
        net.save("m.onnx")
        assert "Conv" in [
            node.op_type for node in importlib.import_module("onnx").load("m.onnx").graph.node
        ]


@pytest.mark.parametrize("way", [way for way in FORWARDS if way[0] == "!"])
def test_what_cannot_be_traced_is_refused_with_its_name(way):
    with pytest.raises(nnkit.NnkitError, match=f"inference.* cannot be exported.*{way[1:]}"):
        trained_like(SEQUENCE, f"inference:({way})")[0].save("m.h")


def test_c_answers_an_unknown_id_with_nan():
    net, _ = trained_like((1,), "embedding:2,vocabulary=7")
    answers = exported_answers(net, "h", np.float32([[6], [7], [-1], [np.nan]]))
    assert np.isnan(answers).all(axis=1).tolist() == [False, True, True, True]


@pytest.mark.parametrize("extension", ["onnx", "h"])
def test_a_model_trained_on_pixels_from_0_to_1_takes_those_too(extension):
    x, y = digits()
    model = nnkit.train((x / 255, y), hidden=8, epochs=2)
    for rows in (x[:20] / 255, x[:20]):
        own = model.probabilities(rows)
        np.testing.assert_allclose(exported_answers(model, extension, rows), own, atol=1e-4)
