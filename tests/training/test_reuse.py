import numpy as np
import pytest
from helpers import RELEASED, animals, blobs, digits, new_run, same_weights, write_table

import nnkit


@pytest.mark.parametrize("engine", ["loop", "numpy", "auto"])
def test_frozen_layers_keep_their_weights_and_statistics(engine):
    layers = "conv:3,size=5,stride=3 batchnorm relu dense:16 relu"
    first = nnkit.train(digits(), layers=layers, epochs=1)
    options = {"freeze": 2, "epochs": 3, "engine": engine, "validation": 0.2, "average": 0.5}
    later = nnkit.train(digits(600), from_=first, **options)
    kept = [
        np.array_equal(*pair)
        for pair in zip(*(m.get_weights() for m in (first, later)), strict=True)
    ]
    assert kept == [True] * 4 + [False] * 4
    assert np.array_equal(*(model.network.layers[1].state["mean"] for model in (first, later)))


def test_training_behind_a_frozen_layer_is_training_on_its_outputs():
    x, y = blobs()
    plain = {"holdout": 0, "shuffle": False, "epochs": 2, "suggestions": False}
    first = nnkit.train((x, y), hidden=7, **plain)
    features = first.layer_outputs(x)[1]
    alone = nnkit.train((features, y), hidden="none", **plain | {"epochs": 0})
    alone.set_weights(first.get_weights()[2:])
    alone = nnkit.train((features, y), from_=alone, **plain)
    later = nnkit.train((x, y), from_=first, freeze=1, **plain)
    np.testing.assert_allclose(later.get_weights()[2], alone.get_weights()[0], atol=1e-5)


def test_a_frozen_run_resumes():
    first, options = nnkit.train(blobs(), epochs=1), {"freeze": 1, "epochs": 4}
    run = new_run(blobs(200), options | {"from_": first})
    next(_ for _ in run.trainer.steps() if run.trainer.state.epoch == 2)
    run.model.checkpoint = run.trainer.snapshot() | {"data": run.rows.fingerprints}
    run.model.save("c.npz")
    whole = nnkit.train(blobs(200), from_=first, **options)
    assert same_weights(nnkit.train(blobs(200), from_="c.npz"), whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freeze": 3}, "nothing to train"),
        ({"freeze": 1, "from_": None}, "needs a trained model"),
        ({"target": "inputs"}, "no autoencoder"),
    ],
)
def test_reuse_that_cannot_work_is_refused(options, message):
    with pytest.raises(nnkit.NnkitError, match=message):
        nnkit.train(blobs(), **{"from_": nnkit.train(blobs(), epochs=0)} | options)


def test_a_new_output_layer_takes_new_classes_only_when_asked():
    x, y = digits(600)
    first, names = nnkit.train((x[:300], y[:300]), epochs=2), np.where(y[300:] % 2, "odd", "even")
    with pytest.raises(nnkit.NnkitError, match="--new-output"):
        nnkit.train((x[300:], names), from_=first)
    later = nnkit.train((x[300:], names), from_=first, new_output=True, freeze=2, save="m.json")
    assert nnkit.load("m.json").classes == ["even", "odd"]
    assert later.score.accuracy > 0.7
    assert all(map(np.array_equal, first.get_weights()[:4], later.get_weights()[:4]))
    assert first.classes == list(range(10))


def test_a_new_output_layer_may_change_the_task():
    table = animals()
    write_table("a.csv", table)
    write_table("b.csv", [[*row, "price" if not i else i % 3 * 7.5] for i, row in enumerate(table)])
    first = nnkit.train("a.csv", target="kind", epochs=2)
    later = nnkit.train("b.csv", from_=first, new_output=True, target="price", save="m.json")
    assert (later.schema.task, later.schema.target) == ("regression", "price")
    assert nnkit.load("m.json").evaluate("b.csv").r2 == later.score.r2 > 0.8
    x, y = blobs()
    encoder = nnkit.train(x, target="inputs", epochs=2)
    assert nnkit.train((x, y), from_=encoder, new_output=True).score.accuracy > 0.8


def test_a_version_1_model_takes_a_new_output_layer():
    x, y = digits(100)
    model = nnkit.train(
        (x[::-1] // 2, y % 3), from_=RELEASED / "convolution.npz", new_output=True, epochs=1
    )
    assert (model.classes, model.score.total) == ([0, 1, 2], 20)


def test_limits_are_nested_stratified_and_share_their_test_rows():
    x, y = blobs(1000)
    y = np.sort(np.where(np.arange(1000) < 20, 3, y))
    small, large, whole = (new_run((x, y), {"limit": n}).rows for n in (10, 200, None))
    assert (len(small.index), len(large.index)) == (10, 200)
    assert set(small.index) < set(large.index) < set(whole.index)
    assert set(y[small.index]) == {0, 1, 2, 3}
    assert (y[large.index] == 3).sum() == 4
    assert np.array_equal(small.test.chosen, whole.test.chosen)


def test_compare_draws_a_learning_curve():
    found = nnkit.compare(digits(600), limit=[20, 300], epochs=5, workers=1)
    assert [trial.settings["limit"] for trial in found.trials] == [300, 20]
