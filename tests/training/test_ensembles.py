import numpy as np
import pytest
from helpers import blobs, digits, exported_answers, new_run, same_weights

import nnkit
from nnkit.nn.ensemble import members_of
from nnkit_builtins.transforms.ramps import Ramps

SMALL = {"hidden": 8, "epochs": 4, "ensemble": 3}


def test_the_output_is_the_mean_of_members_that_differ():
    x, y = blobs(200)
    model = nnkit.train((x, y), **SMALL)
    weights, inputs = model.get_weights(), model.prepare(x).astype(float)
    each = [
        np.maximum(inputs @ a + b, 0) @ c + d
        for a, b, c, d in zip(*[iter(weights)] * 4, strict=True)
    ]
    np.testing.assert_allclose(model.outputs(x), np.mean(each, axis=0), atol=1e-5)
    assert len(each) == 3
    assert not np.allclose(each[0], each[1], atol=0.01)
    assert [one.shape[1] for one in model.layer_outputs(x)] == [5, 24, 3]


def test_a_member_never_trains_on_the_rows_that_validate_it():
    run = new_run(blobs(300), {})
    folds, members = run.rows.member_folds, run.trainer.members
    assert sorted(np.concatenate(folds)) == sorted(run.rows.index)
    for fold, member in zip(folds, members, strict=True):
        assert sorted([*fold, *member.rows]) == sorted(run.rows.index)


@pytest.mark.parametrize("stated", [{"hidden": 8}, {"layers": "dense:8 tanh"}, {"validation": 0}])
def test_a_stated_network_is_trained_alone_and_plainly(stated):
    model = nnkit.train(blobs(300), epochs=1, **stated)
    assert (len(members_of(model.network)), model.network.in_shape) == (1, (5,))


def test_the_saved_recipe_repeats_the_run():
    first = nnkit.train(blobs(300), epochs=3)
    assert same_weights(first, nnkit.train(blobs(300), **first.recipe()))


@pytest.mark.parametrize("extension", ["json", "ini", "npz"])
def test_it_saves_as_one_model(extension):
    x, y = blobs(200)
    model = nnkit.train((x, y), epochs=2, save=f"m.{extension}")
    assert np.array_equal(nnkit.load(f"m.{extension}").probabilities(x), model.probabilities(x))


@pytest.mark.parametrize("extension", ["h", "onnx"])
def test_it_exports_as_one_model(extension):
    x, y = blobs(200)
    x[::7, 1] = np.nan
    model = nnkit.train((x, y), epochs=2)
    np.testing.assert_allclose(
        exported_answers(model, extension, x), model.probabilities(x), atol=1e-4
    )


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("layers", ["dense:8 relu dropout:0.2", "conv:2,size=5 maxpool relu"])
def test_it_resumes_exactly_and_agrees_with_the_loop(engine, layers):
    options = {"layers": layers, "epochs": 3, "ensemble": 3, "out_of_bag": 0.2, "patience": 9}
    whole, run = (
        nnkit.train(digits(), engine=engine, **options),
        new_run(digits(), options | {"engine": engine}),
    )
    steps = run.trainer.steps()
    while run.trainer.state.epoch < 2:
        next(steps)
    run.model.checkpoint = run.trainer.snapshot() | {"data": run.rows.fingerprints}
    run.model.save("half.npz")
    assert same_weights(nnkit.train(digits(), from_="half.npz"), whole)
    plain = nnkit.train(digits(), engine="loop", **options)
    assert np.median(abs(whole.network.params - plain.network.params)) < 1e-4


def test_it_takes_a_new_output_and_frozen_layers():
    x, y = blobs(200)
    first = nnkit.train((x, y), **SMALL)
    second = nnkit.train((x, y % 2), from_=first, new_output=True, freeze=1, epochs=3)
    for before, after in zip(first.get_weights()[::4], second.get_weights()[::4], strict=True):
        assert np.array_equal(before, after)
    assert second.probabilities(x).shape == (200, 2)


def test_ramps_interpolate_between_quantiles():
    x = np.random.default_rng(0).lognormal(size=(801, 1)).astype(np.float32)
    ramps = Ramps(8, height=0.5)
    ramps.fit(x, None)
    edges = np.quantile(x, np.linspace(0, 1, 9))
    wanted = 0.5 * np.clip((x - edges[:-1]) / np.diff(edges), 0, 1)
    np.testing.assert_allclose(ramps.apply(x)[:, 1:], wanted - wanted.mean(axis=0), atol=1e-4)


def test_beyond_their_range_ramps_continue_the_line_between_its_ends():
    ramps = Ramps(8, height=0.5)
    ramps.fit(np.linspace(1, 3, 99)[:, None] ** 2, None)
    low, high, below, above = ramps.apply(np.array([[1.0], [9.0], [-1.0], [13.0]]))
    np.testing.assert_allclose(below, low - (high - low) / 4, atol=1e-5)
    np.testing.assert_allclose(above, high + (high - low) / 2, atol=1e-5)


def test_the_default_continues_a_trend_into_the_latest_rows():
    rng = np.random.default_rng(0)
    day, other = rng.random((2, 2600))
    model = nnkit.train({"day": day, "other": other, "target": 50 + 9 * day}, time="day")
    assert model.settings.ensemble > 1 and model.score.r2 > 0.7


def test_ramps_reach_the_rare_values_of_a_column_that_is_mostly_zero():
    x = np.column_stack([np.append(np.zeros(900), np.arange(1, 101)), np.arange(1000) % 2])
    ramps = Ramps(10)
    ramps.fit(x, None)
    assert ramps.state["sources"].tolist() == [0] * 9
    assert np.diff(ramps.state["starts"]).max() < 13


def test_steps_along_a_column_are_learned_better_than_by_a_plain_network():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1500, 4))
    y = np.floor(x[:, 0] * 10) % 2 + 0.1 * rng.normal(size=1500)
    scores = [nnkit.train((x, y), **stated).score.r2 for stated in ({}, {"hidden": "256,128"})]
    assert scores[0] > 0.8 > scores[1]
