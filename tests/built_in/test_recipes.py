"""The classic recipes against plain float64 loops, and the engine that runs them."""

import numpy as np
import pytest
from helpers import SOFTSIGN, assert_close, blobs, digits, mnist, sigmoid

import nnkit


@pytest.mark.parametrize("engine", ["loop", "numpy", "numba"])
def test_classic_weight_for_weight(engine):
    x, y = digits(300)
    w1, b1, w2, b2 = (
        a.astype(float)
        for a in nnkit.train((x, y), preset="classic", holdout=0, epochs=0).get_weights()
    )
    assert 0.95 < np.abs(w1).max() < 1
    assert w1.std() == pytest.approx(6**-0.5, rel=0.01)
    noise = np.random.default_rng([0, 1]).random(x.shape, np.float32) * 0.1
    for row, target in zip((x >= 128) + noise.astype(float), np.eye(10)[y], strict=True):
        hidden = sigmoid(0.7 * (row @ w1 + b1))
        output = sigmoid(0.7 * (hidden @ w2 + b2))
        d2 = (target - output) * output * (1 - output)
        d1 = (w2 @ d2) * hidden * (1 - hidden)
        w2, b2 = w2 + 0.4 * np.outer(hidden, d2), b2 + 0.4 * d2
        w1, b1 = w1 + 0.4 * np.outer(row, d1), b1 + 0.4 * d1
    assert_close(
        nnkit.train((x, y), preset="classic", holdout=0, engine=engine).get_weights(),
        [w1, b1, w2, b2],
        2e-4,
    )


@pytest.mark.parametrize("engine", ["loop", "numpy", "numba"])
def test_textbook_weight_for_weight(engine):
    x, y = digits(300)
    w1, w2 = (
        a.astype(float)
        for a in nnkit.train((x, y), preset="textbook", holdout=0, epochs=0).get_weights()
    )
    assert 0.499 < np.abs(w1).max() <= 0.5
    for row, target in zip(x / 255 * 0.99 + 0.01, np.eye(10)[y] * 0.98 + 0.01, strict=True):
        hidden = sigmoid(row @ w1)
        output = sigmoid(hidden @ w2)
        error = target - output
        w1 += 0.3 * np.outer(row, (w2 @ error) * hidden * (1 - hidden))
        w2 += 0.3 * np.outer(hidden, error * output * (1 - output))
    assert_close(
        nnkit.train((x, y), preset="textbook", holdout=0, engine=engine).get_weights(),
        [w1, w2],
        2e-4,
    )


def test_the_books_first_run():
    test = mnist().test
    assert (
        5
        <= nnkit.train(
            digits(100), test=(test.x[:10], test.y[:10]), preset="textbook"
        ).score.correct
        <= 7
    )


@pytest.mark.parametrize(
    "options",
    [
        {"hidden": "none"},
        {"hidden": "9,8,7", "activation": "relu", "class_weights": "1=3"},
        {"layers": "dense:6 softsign dense:5,bias=false dense:4 step", "loss": "squared-error"},
    ],
)
def test_the_one_sample_shortcut_is_exact(options):
    options |= {"optimizer": "sgd", "lr": 0.02, "batch_size": 1, "epochs": 2, "plugin": SOFTSIGN}
    loop, quick = (
        nnkit.train(blobs(300), engine=engine, **options) for engine in ("loop", "numpy")
    )
    assert_close(loop.get_weights(), quick.get_weights(), 1e-5)
    assert loop.history[1]["loss"] == pytest.approx(quick.history[1]["loss"], rel=1e-4)


@pytest.mark.parametrize("name", ["circles", "moons", "spirals", "wave"])
def test_the_generated_sets_are_learned_on_their_suggestions(name):
    score = nnkit.train(name).score
    assert score.figure(score.main_figure) > 0.95


def test_a_perceptron_learns_and_but_not_xor():
    assert [
        nnkit.train(gate, preset="perceptron").score.correct == 4 for gate in ("and", "or", "xor")
    ] == [True, True, False]


@pytest.mark.parametrize("spec", ["sigmoid", "sigmoid:50", "tanh", "relu", "step:2"])
def test_activations_are_quiet_at_the_ends_of_float32(spec):
    activation, z = (
        nnkit.Registry().make("activation", spec),
        np.array([-3e38, 0, 2, 3e38], np.float32),
    )
    with np.errstate(all="raise", under="ignore"):
        y = activation.value(z)
        assert np.isfinite([y, activation.slope(z, y)]).all()
    assert spec != "step:2" or y.tolist() == [0, 0, 1, 1]


def test_distortion_moves_ink_a_little_and_then_stops():
    rows, rng = digits(64)[0], np.random.default_rng(0)
    distort = nnkit.Registry().make("transform", "distort")
    distort.fit(rows, nnkit.Schema(image_shape=(28, 28)))
    varied = distort.vary(rows, rng, 0.5)
    assert 0.3 < np.corrcoef(rows.ravel(), varied.ravel())[0, 1] < 0.95
    assert varied.mean() == pytest.approx(rows.mean(), rel=0.15)
    assert np.array_equal(distort.vary(rows, rng, 0.95), rows)
