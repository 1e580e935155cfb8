"""What users wrote and saved with the first release keeps working. Its files never change."""

import json

import numpy as np
import pytest
from helpers import RELEASED, SOFTSIGN, animals, blobs, digits, write_table
from pages import follow
from PIL import Image

import nnkit

ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.mark.parametrize("page", sorted(RELEASED.glob("pages/*.md")), ids=lambda page: page.stem)
def test_its_tutorials_run(page, cli, capfd):
    follow(page, cli, capfd)


@pytest.mark.parametrize("extension", ["json", "ini", "npz"])
def test_a_tables_model_opens_in_each_format(extension):
    model = nnkit.load(RELEASED / f"animals.{extension}")
    wanted = json.loads((RELEASED / "animals-answers.json").read_text())
    file = write_table("animals.csv", animals())
    np.testing.assert_allclose(model.probabilities(file)[:5], wanted["probabilities"], atol=1e-5)
    assert model.evaluate(file).rows.tolist() == wanted["held_out"]
    assert model.settings.target == "kind"


@pytest.mark.parametrize("name", ["softsign", "numbers", "handwriting", "evolved", "convolution"])
def test_a_model_answers_as_it_did_and_can_be_saved_and_fine_tuned(name):
    x, y = digits() if name in ("handwriting", "convolution") else blobs()
    nnkit.load(RELEASED / f"{name}.npz", SOFTSIGN).save("again.json")
    model = nnkit.load("again.json", SOFTSIGN)
    answer = model.probabilities if model.classes else model.predict
    np.testing.assert_allclose(answer(x[:3]), ANSWERS[name], atol=1e-5)
    tuned = nnkit.train((x, y if model.classes else x[:, 0] ** 2 + 1), from_=model, epochs=1)
    assert len(tuned.history) == len(model.history) + 1


def test_a_model_of_handwriting_still_cleans_pictures_up():
    picture = Image.fromarray(digits()[0][0].reshape(28, 28))
    assert "cleaned up" in nnkit.load(RELEASED / "handwriting.npz").read(picture).notes[0]


def test_a_checkpoint_resumes_to_the_result_that_its_run_had():
    model, wanted = nnkit.train(blobs(), from_=RELEASED / "checkpoint.npz"), ANSWERS["checkpoint"]
    np.testing.assert_allclose(model.network.params, wanted["weights"], atol=1e-4)
    losses = [entry["validation_loss"] for entry in model.history]
    assert losses == pytest.approx(wanted["validation_loss"], rel=1e-4)
