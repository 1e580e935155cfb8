"""Data sets known by name: MNIST, which is shipped, two that are downloaded, and logic gates."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np

from nnkit import Data, Dataset, Flag, Schema
from nnkit_builtins.datasets import recipes
from nnkit_builtins.datasets.flags import Handwriting
from nnkit_builtins.datasets.idx import read_set

FILE_NAMES = {
    ("train", "images"): "train-images-idx3-ubyte.gz",
    ("train", "labels"): "train-labels-idx1-ubyte.gz",
    ("test", "images"): "t10k-images-idx3-ubyte.gz",
    ("test", "labels"): "t10k-labels-idx1-ubyte.gz",
}


def _read_folder(folder: Path, like: Schema | None, names: list[str] | None = None) -> Data:
    return read_set({key: folder / name for key, name in FILE_NAMES.items()}, like, names)


class Mnist(Dataset):
    """70,000 handwritten digits, by Yann LeCun, Corinna Cortes and Christopher J. C. Burges."""

    def __init__(self, handwriting: Handwriting = None) -> None:
        self.handwriting = handwriting is not False

    def load(self, source: str, like: Schema | None) -> Data:
        data = _read_folder(Path(__file__).with_name("mnist_files"), like)
        return recipes.finished(data, self.handwriting)


class Downloaded(Dataset):
    """A set in MNIST's layout that is fetched once into the user's cache folder."""

    downloads = True
    classes: ClassVar[list[str]]
    mirrors: ClassVar[list[str]]
    hashes: ClassVar[list[str]]  # SHA-256, in the order of FILE_NAMES

    def __init__(
        self,
        mirror: Annotated[str | None, Flag("Where to download from.", "URL", "local")] = None,
        handwriting: Handwriting = None,
    ) -> None:
        self.mirror, self.handwriting = mirror or os.environ.get("NNKIT_MIRROR"), handwriting

    def load(self, source: str, like: Schema | None) -> Data:
        from nnkit_builtins.datasets.download import fetch

        mirrors = self.mirror.split() if self.mirror else self.mirrors
        files = dict(zip(FILE_NAMES.values(), self.hashes, strict=True))
        data = _read_folder(fetch(self.spec.name, files, mirrors, self.watcher), like, self.classes)
        return recipes.finished(data, self.handwriting)


class FashionMnist(Downloaded):
    """70,000 pictures of clothes, by Xiao, Rasul and Vollgraf of Zalando (MIT). A download."""

    classes: ClassVar = [
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ]
    mirrors: ClassVar = [
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ]
    hashes: ClassVar = [
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ]


class Kmnist(Downloaded):
    """70,000 cursive hiragana, by CODH from NIJL's Kuzushiji data (CC BY-SA 4.0). A download."""

    classes: ClassVar = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]
    mirrors: ClassVar = ["https://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    hashes: ClassVar = [
        "51467d22d8cc72929e2a028a0428f2086b092bb31cfb79c69cc0a90ce135fde4",
        "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17",
        "edd7a857845ad6bb1d0ba43fe7e794d164fe2dce499a1694695a792adfac43c5",
        "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c",
    ]


class Gate(Dataset):
    """A logic gate's four rows, which are also its test rows."""

    truth: ClassVar[tuple[int, ...]]

    def load(self, source: str, like: Schema | None) -> Data:
        x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
        suggested: dict[str, Any] = {
            "hidden": "8",
            "activation": "tanh",
            "output_activation": "sigmoid",
            "loss": "squared-error",
            "lr": 0.1,
            "epochs": 200,
        }
        data = Data(x, np.array(self.truth), classes=[0, 1], columns=["a", "b"], single_output=True)
        return replace(data, test=data, suggested=suggested)


class And(Gate):
    """The four rows of a AND b."""

    truth = (0, 0, 0, 1)


class Or(Gate):
    """The four rows of a OR b."""

    truth = (0, 1, 1, 1)


class Xor(Gate):
    """The four rows of a XOR b, which no single neuron can learn."""

    truth = (0, 1, 1, 0)
