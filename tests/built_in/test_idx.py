import gzip
import hashlib
import lzma
import struct
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from helpers import mnist, write_idx

import nnkit
from nnkit.sources import load_data
from nnkit_builtins.datasets.named import FILE_NAMES, FashionMnist

IMAGES = np.random.default_rng(0).integers(2, 120, (6, 4, 5)).astype(np.uint8)
LABELS = np.array([1, 2, 3, 1, 2, 3], np.uint8)


def read(source="set", **options):
    return load_data(source, nnkit.Registry(), options)


def write_set(
    pattern="set/{part}-{kind}-idx{n}-ubyte",
    images=IMAGES,
    labels=LABELS,
    test="t10k",
    packed=False,
):
    for part, count in ("train", 6), (test, 3):
        write_idx(pattern.format(part=part, kind="images", n=3), images[:count], packed)
        write_idx(pattern.format(part=part, kind="labels", n=1), labels[:count], packed)


def test_the_shipped_mnist_is_the_original():
    header = struct.pack(">4I", 0x803, 60_000, 28, 28)
    assert (
        hashlib.sha256(header + mnist().x.tobytes())
        .hexdigest()
        .startswith("ba891046e6505d7aadcbbe25680a0738")
    )
    assert mnist().test.y[:5].tolist() == [7, 2, 1, 0, 4]


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "f4", "f8"])
def test_every_type_code(dtype):
    write_set(images=IMAGES.astype(dtype), labels=LABELS.astype(dtype))
    data = read()
    assert np.array_equal(data.x, IMAGES.reshape(6, 20))
    assert (data.classes, data.image_shape) == ([1, 2, 3], (4, 5))


@pytest.mark.parametrize(
    "patterns",
    [
        {"set/{part}-{kind}.idx{n}-ubyte": False},
        {"set/{part}-{kind}-idx{n}-ubyte.gz": False},
        {
            "set/archive/{part}-{kind}-idx{n}-ubyte/{part}-{kind}-idx{n}-ubyte": False,
            "set/archive/{part}-{kind}.idx{n}-ubyte": False,
        },
        {
            "set/MNIST/raw/{part}-{kind}-idx{n}-ubyte.gz": True,
            "set/MNIST/raw/{part}-{kind}-idx{n}-ubyte": False,
        },
    ],
)
def test_layouts_that_people_have(patterns):
    for pattern, packed in patterns.items():
        write_set(pattern, packed=packed)
    data = read()
    assert np.array_equal(data.x, IMAGES.reshape(6, 20))
    assert len(data.test.x) == 3
    assert not data.x.flags.writeable  # mapped, not copied


def test_emnist():
    for name in ("letters", "digits"):
        write_set(
            f"set/emnist-{name}-{{part}}-{{kind}}-idx{{n}}-ubyte.gz",
            IMAGES.swapaxes(1, 2),
            test="test",
            packed=True,
        )
    Path("set/emnist-letters-mapping.txt").write_text("1 65 97\n2 66 98\n3 67 99\n")
    with pytest.raises(nnkit.NnkitError, match="--subset: emnist-digits, emnist-letters"):
        read()
    data = read(subset="letters")
    assert np.array_equal(data.x, IMAGES.reshape(6, 20))
    assert data.classes == ["A", "B", "C"]
    assert nnkit.train("set", subset="letters", epochs=1).evaluate("set").total == 3


def test_qmnist():
    images = write_idx("set/xnist-images-idx3-ubyte.xz", IMAGES)
    images.write_bytes(lzma.compress(images.read_bytes()))
    write_idx(
        "set/xnist-labels-idx2-int.gz",
        np.column_stack([LABELS, np.full((6, 7), 99)]).astype("i4"),
        True,
    )
    assert read().y.tolist() == [0, 1, 2, 0, 1, 2]


def test_keras_npz():
    np.savez("set.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES[:2], y_test=LABELS[1:3])
    assert nnkit.train("set.npz", epochs=1).score.truth.tolist() == [1, 2]


HUGE = struct.pack(">4I", 0x803, 6, 60_000, 60_000)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content[:-1], "holds only 119"),
        (lambda content: HUGE + content[16:], "promises"),
        (lambda content: gzip.compress(HUGE + content[16:]), "promises"),
        (lambda content: gzip.compress(content[:-9]), "holds only"),
        (lambda content: gzip.compress(content)[:-12], "truncated"),
        (
            lambda content: struct.pack(">4I", 0x803, 5, 4, 6) + content[16:],
            "5 images, but .* 6 labels",
        ),
        (lambda content: b"<html>404</html>", "web page"),
        (lambda content: b"", "not an IDX file"),
    ],
)
def test_damaged_files(damage, words):
    write_set()
    path = Path("set/train-images-idx3-ubyte")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(nnkit.NnkitError, match=words):
        read()


@pytest.fixture
def mirrors(monkeypatch, tmp_path):
    """A loopback server with a good and a bad copy of a small stand-in for Fashion-MNIST."""
    write_set("good/{part}-{kind}-idx{n}-ubyte.gz", packed=True)
    write_set("bad/{part}-{kind}-idx{n}-ubyte.gz", IMAGES + 1, packed=True)
    monkeypatch.setattr(
        FashionMnist,
        "hashes",
        [hashlib.sha256(Path("good", n).read_bytes()).hexdigest() for n in FILE_NAMES.values()],
    )
    monkeypatch.setattr(FashionMnist, "mirrors", [])
    monkeypatch.setenv("NNKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield lambda *names: " ".join(
            f"http://127.0.0.1:{server.server_port}/{name}" for name in names
        )
        server.shutdown()


def test_a_download_tries_mirrors_in_turn_and_happens_once(mirrors, cli):
    result = cli("show fashion-mnist --json --mirror", [mirrors("gone", "bad", "good")])
    assert list(result.json["classes"]) == ["Trouser", "Pullover", "Dress"]
    assert "Fetching" in result.err
    assert np.array_equal(read("fashion-mnist", mirror=mirrors("gone")).x, IMAGES.reshape(6, 20))


def test_a_failed_download_keeps_nothing_and_says_what_to_do(mirrors, tmp_path):
    with pytest.raises(nnkit.NnkitError, match=r"(?s)wrong hash.*fashion-mnist by hand"):
        read("fashion-mnist", mirror=mirrors("bad"))
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
