import numpy as np
import pytest
from helpers import blobs, digits, mnist

import nnkit
from nnkit import views


def differences(function, x, step):
    columns = [(function(x + h) - function(x - h)) / (2 * h.max()) for h in np.diag(step)]
    return np.column_stack(columns)


@pytest.mark.parametrize(
    "options",
    [
        {"layers": "dense:8 tanh"},
        {"layers": "dense:8 batchnorm tanh dropout:0.5 residual(dense:8 batchnorm tanh)"},
        {"activation": "tanh", "ensemble": 2, "prepare": "standardize squash"},
    ],
)
@pytest.mark.parametrize("width", [4, 20])
def test_the_input_gradient_matches_finite_differences_in_any_units(options, width):
    x, y = blobs(200, width)
    units = np.resize([1, 1e4, 1e-4, 30], width)
    model = nnkit.train((x := x * units + 5 * units, y), epochs=3, **options)
    before, wrong = model.outputs(x), (y[:9] + 1) % 3
    wanted = differences(
        lambda rows: -np.log(model.probabilities(rows)[range(9), wrong]), x[:9], units / 30
    )
    np.testing.assert_allclose(
        model.input_gradient(x[:9], wrong) * units, wanted * units, atol=0.01, rtol=0.02
    )
    assert model.input_gradient(x[0], wrong[0]) * units == pytest.approx(
        wanted[0] * units, abs=0.02
    )
    assert np.array_equal(model.outputs(x), before)


def test_of_a_number_it_is_the_answers_derivative_through_ramps():
    x = np.random.default_rng(0).normal(size=(1000, 2)) * [1, 100]
    model = nnkit.train((x, 50 * x[:, 0] - x[:, 1]))
    assert model.input_gradient(x).mean(axis=0) == pytest.approx([50, -1], rel=0.1)


def test_an_adversarial_example_in_three_lines(digit_model):
    model, x = nnkit.load(digit_model), mnist().test.x[:100].reshape(-1, 28, 28)
    nudged = np.clip(x + 40 * np.sign(model.input_gradient(x)), 0, 255)
    noisy = np.clip(x + 40 * np.random.default_rng(0).choice([-1, 1], x.shape), 0, 255)
    assert (model.predict(nudged) == model.predict(x)).mean() < 0.2
    assert (model.predict(noisy) == model.predict(x)).mean() > 0.75


def test_what_has_no_gradient_is_refused(table):
    with pytest.raises(nnkit.NnkitError, match="no gradient"):
        nnkit.train(table, target="kind", epochs=0).input_gradient(table)
    with pytest.raises(nnkit.NnkitError, match="no class '7'"):
        nnkit.train("xor", epochs=0).input_gradient([0, 1], 7)


@pytest.mark.parametrize(("activation", "vanishes"), [("sigmoid", True), ("relu", False)])
def test_vanishing_gradients_are_named(activation, vanishes):
    rows = digits(3000)
    model = nnkit.train(rows, hidden=[32] * 10, activation=activation, epochs=4, optimizer="sgd")
    assert ("vanishing" in views.gradients(model, rows).title) == vanishes
    assert ("gradients vanish" in " ".join(model.findings)) == vanishes
    assert "--lr" not in " ".join(model.findings)


def test_each_classs_picture_resembles_its_own_mean_most(digit_model):
    x, y = digits(3000)
    means = np.array([x[y == k].mean(axis=0) for k in range(10)])
    pictures = np.reshape(views.class_pictures(nnkit.load(digit_model)).pictures, (10, -1))
    pictures -= pictures.mean(axis=0)
    assert ((pictures @ (means - means.mean(axis=0)).T).argmax(axis=1) == range(10)).sum() >= 7


def test_the_deciding_pixels_are_those_that_carry_the_class():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 100, (600, 8, 8), np.uint8), np.arange(600) % 2
    x[y == 1, 1:3, 5:7] = 255
    (picture,) = views.deciding_pixels(nnkit.train((x, y), epochs=10), x[1]).pictures
    assert set(np.argsort(picture, axis=None)[-4:]) == {13, 14, 21, 22}


def test_the_boundary_is_the_models_answer_with_the_second_input_up():
    x = np.random.default_rng(0).uniform([0, -50], [1, 50], (400, 2))
    model = nnkit.train((x, np.where(x[:, 1] > 0, "up", "down")), save="m.json")
    view = views.boundary(nnkit.load("m.json"), side=20)
    assert {view.names[k] for k in view.shades.which[:9].ravel()} == {"up"}
    assert {view.names[k] for k in view.shades.which[11:].ravel()} == {"down"}
    pytest.importorskip("matplotlib")
    assert views.boundary(model, (x, model.predict(x)))._repr_png_().startswith(b"\x89PNG")
