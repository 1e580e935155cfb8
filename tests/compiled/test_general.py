"""Networks with any layers, against the plain loop."""

import itertools

import numpy as np
import pytest
import threadpoolctl
from helpers import FIXTURES, assert_close, blobs, digits, new_run, same_weights

import nnkit
import nnkit.testing

pytest.importorskip("numba")
PLUGINS = [FIXTURES / "odd_plugins.py", FIXTURES / "stranger_layers.py"]


class Leak(nnkit.Layer):
    def __init__(self, shared: bool = False, error: float = 1.0):
        self.shared, self.error = shared, error

    def build(self, in_shape, rng):
        self.params["a"] = np.full(1 if self.shared else in_shape[-1], 0.2)
        return in_shape

    def forward(self, x, training):
        return np.where(x > 0, x, self.params["a"] * x)

    def backward(self, x, y, dy):
        self.grads["a"][...] = (dy * np.minimum(x, 0)).reshape(-1, self.params["a"].size).sum(0)
        return dy * np.where(x > 0, 1, self.params["a"] * self.error)


def assert_agrees(data, layers, **options):
    usual = {"epochs": 2, "holdout": 0, "validation": 0, "optimizer": "sgd:0.9", "lr": 0.01}
    usual |= {"layers": layers, "plugin": [*PLUGINS, Leak], "batch_size": 20, "calibrate": False}
    runs = [new_run(data, usual | options | {"engine": engine}) for engine in ("loop", "numba")]
    loop, compiled = (run.fit() for run in runs)
    assert "general" in type(runs[1].trainer.engine.runner).__module__
    assert_close(loop.get_weights(), compiled.get_weights(), 1e-4)
    assert loop.history[-1]["loss"] == pytest.approx(compiled.history[-1]["loss"], rel=1e-3)

    from nnkit_numba.general.runner import Predictor

    inputs = loop.prepare(runs[0].data.x)
    assert_close([Predictor(compiled.network)(inputs)], loop.network.forward(inputs)[-1:], 1e-3)


def pictures(shape):
    return np.random.default_rng(0).integers(256, size=(41, *shape), dtype="u1"), np.arange(41) % 3


@pytest.mark.parametrize(
    "layers",
    [
        "conv:16,size=5 maxpool relu conv:32 relu maxpool dense:70 relu",
        "conv:5,pad=1,bias=false batchnorm tanh maxpool:3 conv:70,stride=2 avgpool:global",
        "batchnorm conv:3,size=4,stride=3 layernorm leak avgpool dropout:0.3",
        "conv:1 leak:shared=true residual(conv:4,pad=1 tanh conv:1,size=1) maxpool:6",
        "residual(conv:1,pad=1) parallel(conv:2,pad=1 tanh conv:17,size=1) avgpool:4 layernorm",
        "conv:3,pad=1 batchnorm avgpool:3 conv:2,size=2 batchnorm maxpool:3",
        "avgpool parallel(dense:3 chain(dense:9 batchnorm tanh) block) dropout",
    ],
)
@pytest.mark.parametrize("shape", [(16, 16), (15, 19, 3)])
def test_layers_on_pictures(layers, shape):
    if len(shape) == 3:
        layers = layers.replace("residual(conv:1,pad=1)", "residual(conv:3,pad=1)")
    assert_agrees(pictures(shape), layers)


@pytest.mark.parametrize(
    ("layers", "options"),
    [
        ("dense:130 batchnorm relu residual(layernorm dense:130 tanh)", {}),
        ("dense:17 leak dense:1 layernorm", {"optimizer": "adam:epsilon=1e-4,decay=0.1"}),
        ("dense:8 leak:error=3 dense:6 reverse dense:5 masked", {}),
        ("dense:8 tanh tanh block", {"optimizer": "lion", "lr": 1e-3}),
        ("dense:8 sigmoid", {"loss": "huber", "feedback": "error", "batch_size": 1}),
    ],
)
def test_layers_on_rows(layers, options):
    assert_agrees(blobs(101), layers, **options)


@pytest.mark.parametrize("size", [1, 16, 37])
def test_embeddings_of_any_width_with_ids_that_repeat(size):
    ids = np.random.default_rng(size).integers(40, size=(70, 5))
    assert_agrees((ids, ids[:, 0] % 3), f"embedding:{size} dense:7 tanh", batch_size=23)
    with pytest.raises(nnkit.NnkitError, match="ids from 0 to 9"):
        nnkit.train((ids, ids[:, 0] % 3), layers=f"embedding:{size},vocabulary=10", engine="numba")


@pytest.mark.parametrize("shape", [(8, 8), (3, 20), (13, 13, 3)])
def test_the_cnn_preset_takes_small_pictures(shape):
    assert_agrees(pictures(shape), None, preset="cnn", augment="none", lr=0.001)


def test_ids_frozen_layers_and_augmentation():
    ids = np.random.default_rng(0).integers(9, size=(50, 6))
    assert_agrees((ids, ids[:, 0] % 2), "embedding:5 layernorm tanh avgpool:global")
    first = nnkit.train(digits(60), layers="conv:3 maxpool conv:4 tanh", epochs=0)
    assert_agrees(digits(60), None, from_=first, freeze=1, augment="distort noise")


@pytest.mark.parametrize("seed", range(12))
def test_random_convolutions(seed):
    rng = np.random.default_rng(seed)
    layers = [
        f"conv:{rng.choice([1, 7, 16, 33, 80])},size={rng.integers(1, 5)},"
        f"stride={rng.integers(1, 3)},pad={rng.integers(3)} tanh"
        for _ in range(2)
    ]
    data = pictures((*rng.integers(10, 14, 2), rng.choice([1, 3])))
    assert_agrees(data, " ".join(layers), batch_size=rng.choice([3, 17, 41]), lr=0.001)


def test_the_result_does_not_depend_on_the_threads():
    def trained(limit):
        layers = "conv:16 batchnorm relu maxpool conv:16 dropout:0.1 maxpool dense:40 relu"
        with threadpoolctl.threadpool_limits(limit):
            return nnkit.train(digits(), layers=layers, engine="numba", epochs=1, batch_size=50)

    assert same_weights(trained(1), trained(2))


def test_only_a_true_formula_is_compiled():
    def status(spec):
        return nnkit.testing.check(spec, Leak)[6].status

    assert [status(spec) for spec in ("leak", "leak:error=3")] == ["ok", "skipped"]


def test_a_layers_error_ends_the_run_and_frees_the_threads():
    class Failing(nnkit.Layer):
        def forward(self, x, training):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        nnkit.train(
            digits(), layers=["conv:32", Failing(), "maxpool"], engine="numba", batch_size=99
        )


@pytest.mark.parametrize(
    "options",
    [
        {"layers": "dense:256 relu dropout:0.2"},
        {"layers": "conv:8 batchnorm relu maxpool"},
        {"preset": "textbook"},
    ],
)
def test_changing_the_threads_during_a_run_changes_nothing(monkeypatch, options):
    from nnkit_numba.threads import Pace

    options = {"limit": 7000, "epochs": 2, "engine": "numba", **options}
    steady, counts = nnkit.train("mnist", **options), itertools.cycle([1, 8, 8])
    monkeypatch.setattr(Pace, "threads", property(lambda _: next(counts)))
    assert same_weights(nnkit.train("mnist", **options), steady)
