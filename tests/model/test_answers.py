"""Probabilities and values that mean what they say, and runs that say what is wrong."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, digits, mnist

import nnkit
from nnkit.predictions import predictions


@pytest.mark.parametrize(("rows", "rare"), [(600, 0.06), (2000, 0.026), (6000, 0.01)])
def test_a_rare_classs_probabilities_add_up_to_its_count(rows, rare):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 4))
    risk = x[:, 0] + rng.logistic(size=rows)
    y = risk > np.quantile(risk, 1 - rare)
    model = nnkit.train((x, y), save="m.json")
    assert model.probabilities(x)[:, 1].sum() == pytest.approx(y.sum(), abs=2 * y.sum() ** 0.5)
    assert np.array_equal(nnkit.load("m.json").probabilities(x), model.probabilities(x))
    assert np.array_equal(model.predict(x), model.probabilities(x).argmax(axis=1))


def test_confidence_matches_accuracy_on_digits(digit_model):
    model = nnkit.load(digit_model)
    score = model.evaluate("mnist")
    assert score.confidence.mean() == pytest.approx(score.accuracy, abs=0.01)
    model.head.calibration = None
    assert score.accuracy >= model.evaluate("mnist").accuracy - 0.001


def test_a_model_that_learned_noise_by_heart_is_not_sure():
    rng = np.random.default_rng(0)
    model = nnkit.train((rng.normal(size=(300, 20)), np.arange(300) % 2))
    assert model.score.confidence.mean() < 0.62


def test_calibration_leaves_class_weights_their_effect():
    x, y = blobs(900, width=1, classes=2)
    x, y = x / 4 + np.random.default_rng(0).normal(size=x.shape), y * (np.arange(900) % 10 == 1)
    plain, weighted = (nnkit.train((x, y), class_weights=w) for w in (None, "balanced"))
    assert plain.predict(x).mean() < 0.1 < 0.25 < weighted.predict(x).mean()


def test_without_smoothing_probabilities_are_the_plain_softmax():
    x, y = blobs()
    for options in ({"loss": "cross-entropy"}, {"calibrate": False}):
        model = nnkit.train((x, y), epochs=3, **options)
        grown = np.exp(model.outputs(x))
        wanted = grown / grown.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(model.probabilities(x), wanted, atol=1e-6)


def test_large_values_keep_their_digits():
    x, _ = blobs(300)
    y = 1.7e9 + 10 * x[:, 0].astype(float)
    model = nnkit.train((x, y))
    assert np.abs(np.array(predictions(model, (x, None)).answers) - y).mean() < 1
    with pytest.raises(nnkit.NnkitError, match="Subtract 1"):
        model.save("m.h")


def test_a_positive_target_gets_positive_answers():
    x, _ = blobs(400)
    y = np.exp(2 * x[:, 0].astype(float))
    assert nnkit.train((x, y), epochs=5).predict(x).min() > 0
    assert nnkit.train((x, y.round()), epochs=5).predict(x).min() >= 0
    model = nnkit.train((x, np.column_stack([y, -y])), epochs=5)
    assert model.predict(x)[:, 0].min() > 0 > model.predict(x)[:, 1].min()
    assert nnkit.train((x, np.column_stack([-y, y])), from_=model).predict(x)[:, 0].min() < 0


def test_an_input_too_fine_for_float32_is_not_exported():
    x, y = blobs()
    frame = pd.DataFrame({"when": 1.7e9 + 100 * x[:, 0].astype(float), "b": x[:, 1], "label": y})
    with pytest.raises(nnkit.NnkitError, match="input 'when'"):
        nnkit.train(frame, epochs=1).save("m.h")
    nnkit.train(frame.assign(when=2020 + y), epochs=1).save("m.h")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mass": np.nan}, "Empty in every row: mass"),
        ({"length": 4000}, "length: 90 rows far outside the training range"),
        ({"island": "Ost"}, "unseen in training"),
    ],
)
def test_doubtful_inputs_are_reported_from_python(table, change, words, recwarn):
    model, frame = nnkit.train(table, target="kind", epochs=1), pd.read_csv(table)
    model.predict(frame)
    assert not recwarn
    with pytest.warns(nnkit.NnkitWarning, match=words) as caught:
        model.predict(frame.assign(**change))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("scaled", [lambda x: x / 255, lambda x: x / 250, lambda x: (x > 99) * 1])
def test_a_model_accepts_the_array_it_trained_on(scaled):
    x, y = digits()
    nnkit.train((scaled(x), y), epochs=5, save="m.npz")
    model = nnkit.load("m.npz")
    assert (model.predict(scaled(x)) == y).mean() > 0.8
    assert model.predict(scaled(x)[1]) == model.predict(x[1]) == y[1]


def test_a_working_autoencoder_is_no_failure():
    x = mnist().x[:2000]
    model = nnkit.train((x, x / 255), task="regression", epochs=8, lr=0.003)
    assert model.score.r2 > 0.4
    assert model.findings == []


@pytest.mark.parametrize(
    ("leak", "target", "words"),
    [
        (lambda f: f.assign(paid=np.where(f.y, "yes", "no")), "y", "paid alone gives"),
        (lambda f: f.assign(refund=f.y * (5 + f.a**2)), "y", "refund alone gives"),
        (lambda f: f.assign(y=f.b + f.d > 0), "y", "b and d alone give"),
        (lambda f: f.assign(total=(9 + f.a) * (9 + f.e)), "total", "a and e alone give"),
        (lambda f: f.assign(total=f.a + f.b + f.c + f.d), "total", ""),
        (lambda f: f.assign(y=f.a + f.b + f.c + f.d > 0), "y", ""),
    ],
)
def test_columns_that_give_the_target_away_are_named(leak, target, words):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 5)), columns=list("abcde"))
    frame = leak(frame.assign(y=frame.a + rng.normal(size=600) > 1))
    findings = " ".join(nnkit.train(frame, target=target).findings)
    assert words in findings if words else not findings


def test_a_closed_pipe_does_not_lose_the_run(command):
    words = [*command, "run", "xor", "--save", "m.json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert nnkit.load("m.json").evaluate("xor").correct == 4


def test_the_printed_preparation_can_be_pasted_back(cli, table):
    first = cli("run", table, "--target kind --epochs 1").out
    printed = next(line for line in first.splitlines() if line.startswith("Inputs"))[6:].strip()
    assert printed.startswith("columns ")
    again = cli("run", table, "--target kind --epochs 1 --save m.json --prepare", [printed])
    assert printed in again.out
    assert nnkit.load("m.json").predict(table).shape == (90,)


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record["schema"]["classes"].pop(),
        lambda record: record["schema"]["classes"].append("owl"),
        lambda record: record["schema"]["columns"].pop(),
        lambda record: record["layers"].pop(1),
        lambda record: record["layers"].pop(2),
        lambda record: record["layers"].pop(),
        lambda record: record["transforms"].pop(),
        lambda record: record["transforms"][0]["state"]["columns"].pop(),
    ],
)
def test_an_edited_model_must_still_fit_together(table, edit):
    nnkit.train(table, target="kind", hidden="3,3", epochs=1, save="m.json")
    edit(record := json.loads(Path("m.json").read_text()))
    Path("m.json").write_text(json.dumps(record | {"checksum": "none"}))
    with pytest.raises(nnkit.NnkitError, match="no longer fits together"):
        nnkit.load("m.json")


def test_a_new_code_is_not_taken_for_a_known_one():
    x, y = blobs()
    model = nnkit.train((x, np.array(["1.1", "1.2", "2.1"])[y]), epochs=1)
    score = model.evaluate((x + 1, np.array(["1.1", "1.10", "2.10"])[y]))
    assert np.array(score.classes)[score.truth[:3]].tolist() == ["1.1", "1.10", "2.1"]
