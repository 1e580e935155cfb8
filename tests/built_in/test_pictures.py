import struct
import zlib
from pathlib import Path

import handwritten
import numpy as np
import pytest
from helpers import digits, mnist
from PIL import Image

import nnkit
from nnkit.predictions import predictions
from nnkit_builtins.datasets.images.morphology import dilate, pieces


@pytest.fixture(scope="module")
def model(digit_model):
    return nnkit.load(digit_model)


@pytest.mark.parametrize("kind", handwritten.KINDS)
def test_hard_pictures_are_read(model, kind):
    test, first = mnist().test, 20 + 2 * handwritten.KINDS.index(kind)
    for row in (first, first + 1):
        path = handwritten.write(Path(), test.x[row], kind, row, (600, 450))
        assert model.predict(path) == test.y[row]


@pytest.mark.parametrize("kind", ["photo", "squared", "specks", "chalk", "desk", "transparent"])
def test_a_blank_page_is_blank(model, kind):
    path = handwritten.write(Path(), None, kind, 0, (600, 450))
    assert predictions(model, path).entries()[0]["note"] == "blank"
    with pytest.raises(nnkit.NnkitError, match="is blank"):
        model.predict(path)


@pytest.mark.parametrize(("kind", "seed"), [("shadow", 4), ("shadow", 16), ("desk", 22)])
def test_a_pale_shadow_is_no_digit(model, kind, seed):
    assert predictions(model, handwritten.write(Path(), None, kind, seed, (1200, 900))).answers == [
        None
    ]


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (3000, 2), (28, 28), (113, 113)])
def test_any_size_is_survived(model, size):
    noise = np.random.default_rng(0).integers(256, size=size[::-1], dtype=np.uint8)
    assert len(predictions(model, Image.fromarray(noise)).answers) == 1


def test_the_cleaned_picture_is_normalised_as_mnist_was(model):
    seen = model.read(handwritten.write(Path(), mnist().test.x[3], "corner", 0)).x.reshape(28, 28)
    assert max(np.ptp(places) + 1 for places in seen.nonzero()) == 20
    assert [round((seen * places).sum() / seen.sum()) for places in np.indices(seen.shape)] == [
        14,
        14,
    ]


def test_an_absurd_size_is_refused_from_the_header(model):
    Image.new("L", (1, 1)).save("huge.png")
    content = Path("huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + content[24:29]
    Path("huge.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    with pytest.raises(nnkit.NnkitError, match="too large"):
        model.predict("huge.png")
    Path("bad.jpg").write_text("no picture")
    with pytest.raises(nnkit.NnkitError, match=r"bad\.jpg is damaged"):
        model.predict("bad.jpg")


def write_shades(folder, count=15):
    rng = np.random.default_rng(count)
    for name, colour in ("rouge vif", (200, 30, 30)), ("bleu", (30, 30, 200)):
        Path(folder, name).mkdir(parents=True)
        Path(folder, name, ".DS_Store").touch()
        for i in range(count):
            pixels = rng.normal(colour, 20, (70 + i, 80, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(Path(folder, name, f"{i}.{'JPG' if i % 2 else 'png'}"))


def test_a_folder_of_pictures_is_a_dataset():
    write_shades("shades")
    model = nnkit.train("shades", epochs=5)
    assert (model.classes, model.schema.image_shape, model.score.accuracy) == (
        ["bleu", "rouge vif"],
        (32, 32, 3),
        1,
    )
    result = predictions(model, "shades/bleu")
    assert set(result.answers) == {"bleu"}
    assert "only resized to 32x32x3, as in training" in result.notes[0]
    Image.new("L", (5, 5)).save("shades/loose.png")
    with pytest.raises(nnkit.NnkitError, match=r"loose\.png"):
        nnkit.train("shades")


def test_train_and_test_folders():
    write_shades("shades/train", 4)
    write_shades("shades/test", 2)
    assert nnkit.train("shades", image_shape="8x8", epochs=1).score.total == 4


def test_clean_up_belongs_to_models_of_handwriting():
    picture = Image.fromarray(digits()[0][0].reshape(28, 28))
    plain, cleaning = (nnkit.train(digits(), epochs=0, handwriting=flag) for flag in (None, True))
    assert np.array_equal(plain.read(picture).x[0], digits()[0][0])
    assert "cleaned up" in cleaning.read(picture).notes[0]
    assert "cleaned up" in plain.read(picture, handwriting=True).notes[0]


@pytest.mark.parametrize("seed", range(4))
def test_morphology_against_scipy(seed):
    ndimage = pytest.importorskip("scipy.ndimage")
    image = np.random.default_rng(seed).random((23, 31))
    assert np.array_equal(
        dilate(image, seed * 3), ndimage.maximum_filter(image, 6 * seed + 1, mode="nearest")
    )
    wanted, count = ndimage.label(image > 0.65, np.ones((3, 3)))
    found = pieces(image > 0.65)
    assert (
        len(set(zip(wanted.ravel(), found.labels.ravel(), strict=True)))
        == len(found.boxes)
        == count + 1
    )
    assert sorted(map(tuple, found.boxes[1:])) == sorted(
        (a.start, b.start, a.stop, b.stop) for a, b in ndimage.find_objects(wanted)
    )
