import itertools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nnkit
from nnkit.predictions import predictions
from nnkit.sources import load_data


def write(*patterns):
    """Two pictures in each folder. 'a,b/c' stands for a/c and b/c."""
    rng = np.random.default_rng(0)
    for pattern in patterns:
        for parts in itertools.product(*(part.split(",") for part in pattern.split("/"))):
            (folder := Path("set", *parts)).mkdir(parents=True, exist_ok=True)
            for i in range(2):
                Image.fromarray(rng.integers(256, size=(4, 4), dtype=np.uint8)).save(
                    folder / f"{i}.png"
                )


def load(*patterns):
    write(*patterns)
    return load_data("set", nnkit.Registry())


def folders(data):
    return data and sorted({Path(name).parent.relative_to("set").as_posix() for name in data.ids})


@pytest.mark.parametrize(
    "place",
    ["{}/cat,dog", "{0}/{0}/cat,dog", "archive/{}/cat,dog", "{}/images/cat,dog", "cat,dog/{}"],
)
@pytest.mark.parametrize(
    "names",
    [
        ("train", "test", "val"),
        ("TRAINING", "Testing", "Validation"),
        ("x_train", "x_test", "x_valid"),
        ("Training Set", "Test Set", "Dev Set"),
        ("train_images", "test", "eval-images"),
        ("trainset", "testset", "valset"),
        ("CatsTrain", "CatsTest", "CatsVal"),
        ("train2017", "test2017", "val2017"),
        ("train", "eval", "dev"),
    ],
)
def test_each_split_has_its_role(place, names):
    data = load(*map(place.format, names))
    for split, name in zip((data, data.test, data.validation), names, strict=True):
        assert (split.classes, split.y.tolist()) == (["cat", "dog"], [0, 0, 1, 1])
        assert all(name in Path(file).parts for file in split.ids)
    assert len(data.notes) == 1


@pytest.mark.parametrize(
    ("patterns", "classes", "tested"),
    [
        (["car,plane,train"], "car plane train", False),
        (["car,train", "train/old"], "car train", False),
        (["bullet_train,steam_train,test_tube"], "bullet_train steam_train test_tube", False),
        (["contest,valley,strain/a,b"], "contest strain valley", False),
        (["beaker,test_tube/a,b"], "beaker test_tube", False),
        (["cat,dog/train_pics,test"], "cat dog", True),
        (["train,test/car,train"], "car train", True),
        (["train/car,train", "test/train"], "car train", True),
        (["train/train/car,train", "test/test/car,train"], "car train", True),
        (["train,test/bullet_train,test_tube"], "bullet_train test_tube", True),
        (["car,train/train,test"], "car train", True),
        (["cat,dog/train", "cat/test"], "cat dog", True),
        (["archive/cat,dog/train,test"], "cat dog", True),
        (["train_test_split/train,test/cat,dog"], "cat dog", True),
        (["trainval,test/cat,dog"], "cat dog", True),
        (["archive/cat,dog"], "cat dog", False),
        (["train/cat,dog/images"], "cat dog", False),
        (["train/cat,dog", "test/cat/a,b"], "cat dog", True),
    ],
)
def test_classes_are_told_from_splits(patterns, classes, tested):
    data = load(*patterns)
    assert (data.classes, bool(data.test)) == (classes.split(), tested)
    assert not data.test or set(data.test.classes) <= set(data.classes)
    assert not any("Left out" in note for note in data.notes)


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [
        (["train/cat,dog", "test"], "test"),
        (["train/cat,dog", "test/test"], "test"),
        (["train/cat,dog", "test/unknown"], "test"),
        (["train/cat,dog", "unlabeled"], "unlabeled"),
        (["train/cat,dog", "pred,unlabeled"], "pred, unlabeled"),
        (["train,extra/cat,dog"], "extra"),
        (["seg_train,seg_test/cat,dog", "seg_pred/seg_pred"], "seg_pred"),
        (["train,test/cat,dog", "copy/train,test/cat,dog"], "copy"),
        (["archive/train,test/cat,dog", "samples"], "samples"),
        (["train,test/cat,dog", "."], "0.png, 1.png"),
        (["archive/train,test/cat,dog", "."], "0.png, 1.png"),
        (["cat,dog/train,test", "cat/pred"], str(Path("cat/pred"))),
    ],
)
def test_what_is_left_out_is_named(patterns, left_out):
    data = load(*patterns)
    assert (data.classes, len(data.x)) == (["cat", "dog"], 4)
    assert data.notes[-1].endswith(f": {left_out}.")


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        (["train,test"], "test, train are named as splits but have no class subfolders"),
        (["images/train,val"], "no class subfolders"),
        (["train,test/images"], "no class subfolders"),
        (["cat_train,cat_test,dog_train,dog_test"], "no class subfolders"),
        (["test,val/cat,dog"], "no training folder"),
        (["cat,dog", "test/cat,dog"], "no training folder"),
        (["train,training,test/cat,dog"], "named as the train split"),
        (["train,test_a,test_b/cat,dog"], "named as the test split"),
        (["small,large/train,test/cat,dog"], "several data sets"),
        (["car,plane", "train/steam,diesel"], "or a class like car, plane"),
        (["cat/train,test", "dog"], "dog has pictures outside"),
        (["car/sedan,van", "train/steam,diesel"], "may be the training split, or a class like car"),
        (["train,test/cat,dog", "test"], "in no class's subfolder"),
    ],
)
def test_an_ambiguous_layout_is_refused_with_its_cause(patterns, cause):
    with pytest.raises(nnkit.NnkitError, match=cause):
        load(*patterns)


@pytest.mark.parametrize("others", [[], ["test"]])
def test_validation_stands_in_for_a_missing_test_split(others):
    data = load("train,validation/cat,dog", *others)
    assert (folders(data.test), data.validation) == (["validation/cat", "validation/dog"], None)
    assert "the validation folder is the test part" in data.notes[1]


def test_a_class_with_the_name_of_a_split_is_remarked_on():
    assert load("cat,dog,test").notes[-1].endswith("no class subfolders: test.")


def test_eval_scores_the_test_split_and_predict_answers_every_picture():
    write("train/train/car,train", "val/car,train", "test/test/car,train", "pred")
    model = nnkit.train("set", epochs=1)
    assert "validation_loss" in model.history[0]
    for source in ("set", "set/test", "set/test/test"):
        assert folders(model.evaluate(source).data) == ["test/test/car", "test/test/train"]
    assert "pred" in model.evaluate("set").notes[-1]
    assert len(predictions(model, "set").answers) == 14


def test_a_known_class_is_no_wrapping_folder():
    write("train/cat,dog", "more/cat/indoors,outdoors")
    model = nnkit.train("set/train", epochs=1)
    assert model.evaluate("set/more").truth.tolist() == [0] * 4
