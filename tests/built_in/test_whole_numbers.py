from pathlib import Path

import handwritten
import numpy as np
import pytest
from helpers import mnist
from PIL import Image, ImageDraw

import nnkit
from nnkit.predictions import predictions

SEVEN = [[(0, 0), (0.6, 0), (0.2, 1)]]
OPEN_FOUR = [[(0.1, 0), (0, 0.55), (0.45, 0.55)], [(0.58, 0), (0.56, 1)]]
FIVE = [
    [(0.1, 0.1), (0.05, 0.45), (0.5, 0.5), (0.6, 0.75), (0.4, 1), (0, 0.95)],
    [(0.25, 0), (0.7, 0)],
]
ONE = [[(0.1, 0), (0.05, 1)]]
ZERO = [[(0.3 + 0.3 * np.sin(a), 0.5 + 0.5 * np.cos(a)) for a in np.linspace(0, 6.3, 30)]]
SCRIBBLE = [[(0.9 * (i % 2), i / 9) for i in range(10)]]


@pytest.fixture(scope="module")
def model(digit_model):
    return nnkit.load(digit_model)


def page(*placed, size=(900, 500), tall=100):
    picture = Image.new("L", size, 210)
    for strokes, left, top in placed:
        for points in strokes:
            line = [(left + tall * x, top + tall * y) for x, y in points]
            ImageDraw.Draw(picture).line(line, 30, max(tall // 18, 3), "curve")
    return picture


@pytest.mark.parametrize("kind", ["photo", "squared", "ruled", "shadow", "desk", "specks", "chalk"])
def test_generated_sheets_are_read_in_order(model, kind):
    test, seed = mnist().test, handwritten.KINDS.index(kind)
    path, lengths = handwritten.write_sheet(Path(), test.x[30 * seed :], kind, seed)
    wanted = handwritten.text_of(test.y[30 * seed :], lengths)
    assert handwritten.edits(str(model.predict(path)[0]), wanted) <= 2


def test_each_character_has_its_box_in_the_pictures_own_pixels(model, cli, digit_model):
    page((SEVEN, 600, 400), (ZERO, 1000, 400), (ONE, 700, 900), size=(2400, 1600), tall=300).save(
        "p.jpg"
    )
    (entry,) = cli("predict", digit_model, "p.jpg --json").json
    assert entry["label"] == "70 1"
    assert entry["characters"][1]["box"] == pytest.approx([1000, 400, 1180, 700], abs=16)
    assert entry["confidence"] == pytest.approx(
        np.prod([c["confidence"] for c in entry["characters"]])
    )
    assert cli("predict", digit_model, "p.jpg").out.splitlines()[1] == "p.jpg,70 1"


def test_digits_of_several_strokes_stay_whole_and_neighbours_stay_apart(model):
    placed = (OPEN_FOUR, 100, 200), (FIVE, 200, 200), (ONE, 310, 200), (ONE, 350, 200)
    assert model.predict(page(*placed)) == "4511"
    for strokes, digit in (OPEN_FOUR, 4), (FIVE, 5):
        assert model.predict(page((strokes, 300, 100), tall=300)) == digit


def test_digits_that_touch_are_parted(model):
    assert model.predict(page((SEVEN, 200, 200), (ZERO, 254, 200), (ZERO, 317, 200))) == "700"


def test_a_small_digit_on_a_large_page(model):
    assert model.predict(page((SEVEN, 600, 450), size=(1280, 960), tall=24)) == 7


def test_ink_that_is_no_digit(model):
    (entry,) = predictions(model, alone := page((SCRIBBLE, 300, 100), tall=200)).entries()
    assert (entry["label"], entry["note"], entry["confidence"]) == (None, "not sure", 0)
    assert model.predict(alone) == "not sure"
    assert model.predict(page((SEVEN, 200, 200), (SCRIBBLE, 300, 200), (ZERO, 430, 200))) == "7?0"


def test_a_five_with_a_long_loose_bar_is_one_digit(model):
    path = handwritten.write(Path(), mnist().test.x[5134], "photo", 5134)
    assert model.predict(path) == 5
