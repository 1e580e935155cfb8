import struct
import subprocess
import sys
import zlib
from pathlib import Path

import handwritten
import numpy as np
import pytest
from helpers import mnist
from PIL import Image, ImageFile, features

import nnkit
from nnkit.sources import load_data

UPRIGHT = np.kron([[0, 50, 100], [150, 200, 250]], np.ones((16, 16))).astype(np.uint8)
STORED = {  # what a camera stores with each orientation tag
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].T,
    8: np.rot90(UPRIGHT, -1),
}
REGISTRY = nnkit.Registry()


def load(source, **options):
    return load_data(source, REGISTRY, options)


def save(picture, path, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    if path.suffix == ".heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    if path.suffix == ".avif" and "avif" not in features.get_supported_modules():
        pytest.skip("this Pillow has no AVIF")
    picture.save(path, **options)
    return path


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(
    "form",
    [
        *(f"tif {mode}" for mode in ("L", "P", "LA", "RGB", "RGBA", "CMYK", "I;16", "I", "F")),
        *(f"png {mode}" for mode in ("L", "P", "RGBA", "I;16")),
        *("tif L tiff_lzw", "jpg L", "jpg CMYK", "webp RGB", "avif RGB", "heic RGB", "heic L"),
    ],
)
def test_every_orientation_comes_upright(form):
    suffix, mode, *compression = form.split()
    for tag, stored in STORED.items():
        picture = Image.fromarray(stored)
        picture = (
            Image.fromarray(stored * np.uint16(257)) if mode == "I;16" else picture.convert(mode)
        )
        (exif := Image.Exif())[0x0112] = tag
        options = {"compression": compression[0]} if compression else {}
        path = save(picture, f"{tag}.{suffix}", exif=exif.tobytes(), **options)
        with Image.open(path) as opened:
            for data in (load(path), load(opened)):
                assert data.image_shape == UPRIGHT.shape
                assert np.abs(data.x[0] - UPRIGHT.ravel().astype(int)).mean() < 2


def test_a_folder_keeps_the_upright_size():
    for tag in (1, 6):
        (exif := Image.Exif())[0x0112] = tag
        save(STORED[tag], f"set/{tag}/a.jpg", exif=exif)
    assert load("set").image_shape == UPRIGHT.shape


def write_levels(dtype, suffix, dim, bright):
    for name, level in ("dim", dim), ("bright", bright):
        for i in range(10):
            values = level * np.random.default_rng(i).uniform(0.9, 1, (16, 16))
            save(values.astype(dtype), f"set/{name}/{i}.{suffix}")


@pytest.mark.parametrize(
    ("dtype", "suffix", "dim", "bright", "limits"),
    [
        (np.uint16, "png", 200, 50_000, [0, 65535]),
        (np.uint16, "png", 200, 4000, [0, 4095]),
        (np.int32, "pgm", 20, 250, [0, 255]),
        (">u2", "tif", 200, 1000, [0, 1023]),
        (np.int32, "tif", 200, 10**6, [0, 2**20 - 1]),
        (np.int32, "tif", -1000, 3000, [-1023, 4095]),
        (np.float32, "tif", 0.1, 0.9, [0, 1]),
        (np.float32, "tif", 0.9, 200, [0, 255]),
        (np.float32, "tif", 0.0001, 0.0009, [0, 2**-10]),
    ],
)
def test_deep_pictures_share_the_range_of_the_training_set(dtype, suffix, dim, bright, limits):
    write_levels(dtype, suffix, dim, bright)
    nnkit.train("set", epochs=30, save="model.json")
    model, values = nnkit.load("model.json"), np.full((16, 16), dim, dtype)
    for corner in (dim, 60_000):
        values[0, 0] = corner
        path = save(values, f"new.{suffix}")
        assert set(model.read(path).x[0, 1:]) == {round(np.interp(dim, limits, [0, 255]))}
        assert model.predict(path) == "dim"


def test_pictures_beyond_the_range_are_named_and_other_splits_share_it():
    for name, level in ("train/a", 100), ("train/b", 4095), ("test/a", 1000), ("test/b", 9000):
        save(np.full((4, 4), level, np.uint16), f"set/{name}/{level}.png")
    test = load("set").test
    assert test.x[:, 0].tolist() == [62, 255]
    assert test.notes[1].endswith(f"4095 is white. Clipped to that: {test.ids[1]}.")


@pytest.mark.parametrize(
    ("dtype", "level", "hot", "byte"),
    [(np.uint16, 200, 65535, 1), (np.float32, 0.2, 90, 51), (np.int32, 5, 10**7, 5)],
)
def test_a_hot_pixel_changes_nothing_for_a_model_of_8_bit_pictures(dtype, level, hot, byte):
    write_levels(np.uint8, "png", 20, 200)
    model, values = nnkit.train("set", epochs=0), np.full((16, 16), level, dtype)
    values[0, 0] = hot
    assert model.read(save(values, "new.tif")).x[0, 1] == byte


def test_16_bits_beside_8_keep_their_full_range():
    save(np.full((4, 4), 2570, np.uint16), "set/a/deep.png")
    save(np.full((4, 4, 3), (10, 90, 10), np.uint8), "set/b/plain.png")
    assert load("set").x[:, :3].tolist() == [[10, 10, 10], [10, 90, 10]]


@pytest.mark.parametrize("maximum", [100, 1000, 4095])
def test_a_pgm_is_scaled_by_its_stated_maximum(maximum):
    Path("set/a").mkdir(parents=True)
    pixels = np.full(4, maximum // 5, ">u2" if maximum > 255 else "u1").tobytes()
    Path("set/a/raw.pgm").write_bytes(b"P5 2 2 %d\n" % maximum + pixels)
    Path("set/a/text.pgm").write_text(f"P2 2 2 {maximum}\n" + f"{maximum // 5} " * 4)
    assert set(load("set").x.ravel()) == {51}


def test_16_bit_colour_has_the_full_range():
    def chunk(content):
        return (len(content) - 4).to_bytes(4) + content + zlib.crc32(content).to_bytes(4)

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(struct.pack(">B3H", 0, 257, 2570, 25700))
    Path("a.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))
    )
    assert load("a.png").x.tolist() == [[1, 10, 100]]


def test_floats_that_are_no_numbers_are_black():
    path = save(np.array([[np.nan, np.inf, -3e38, 0.2, 1]], np.float32), "a.tif")
    assert load(path).x.tolist() == [[0, 0, 0, 51, 255]]


@pytest.mark.parametrize("kind", ["photo", "chalk"])
@pytest.mark.parametrize("gain", [1, 2, 16])
def test_ink_is_found_on_a_dim_16_bit_scan(digit_model, kind, gain):
    test = mnist().test
    with Image.open(handwritten.write(Path(), test.x[0], kind, 0, (600, 450))) as page:
        values = np.asarray(page.convert("L")) * np.uint16(gain)
    values[5, 5] = 65535
    assert nnkit.load(digit_model).predict(save(values, "scan.png")) == test.y[0]


@pytest.mark.parametrize("name", ["a.heic", "a.HEIF", "a.jpg", "a"])
def test_heic_is_read_whatever_its_name(name):
    path = save(UPRIGHT, "set/class/photo.heic").rename(f"set/class/{name}")
    for source in (path, "set"):
        assert np.abs(load(source).x[0] - UPRIGHT.ravel().astype(int)).mean() < 2


@pytest.mark.parametrize("name", ["a.heic", "a.jpg", "a.download"])
def test_heic_without_its_extra_names_the_extra(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    Path(name).write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(nnkit.NnkitError, match=rf"^{name} is a HEIC .* the extra 'heic'"):
        load(name)


def test_other_pictures_do_not_import_the_heic_library():
    save(UPRIGHT, "a.png")
    code = (
        "import sys, nnkit.sources; nnkit.sources.load_data('a.png', nnkit.Registry());"
        "sys.exit('pillow_heif' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.9])
@pytest.mark.parametrize(
    "suffix", ["png", "jpg", "bmp", "gif", "tif", "webp", "ppm", "avif", "heic"]
)
def test_a_truncated_picture_is_named(monkeypatch, suffix, share):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    path = save(noise(64, 64, 3), f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(nnkit.NnkitError, match=rf"^cut\.{suffix} is damaged"):
        load(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_an_unfinished_download_padded_with_zeros_is_named(suffix):
    path = save(noise(64, 64, 3), f"a.{suffix}")
    content = path.read_bytes()
    path.write_bytes(content + bytes(100))  # zeros after the end do no harm
    assert load(path).image_shape == (64, 64, 3)
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(nnkit.NnkitError, match=rf"^a\.{suffix} is damaged"):
        load(path)


def test_damage_met_in_a_worker_thread_is_named(cli):
    for name in ("a/0", "a/1", "b/0", "b/1"):
        path = save(noise(200, 200, 3), f"set/{name}.png")
    nnkit.train("set", epochs=0, save="model.json")
    path.write_bytes(path.read_bytes()[:-5000])
    for command in ("run set --image-shape 8x8", "predict model.json set", "eval model.json set"):
        outcome = cli(command)
        assert outcome.code and f"{path} is damaged" in outcome.text


def test_a_damaged_pillow_image_is_named():
    path = save(noise(64, 64), "a.png")
    path.write_bytes(path.read_bytes()[:2000])
    with Image.open(path) as image, pytest.raises(nnkit.NnkitError, match=r"a\.png is damaged"):
        load(image)


@pytest.mark.skipif(sys.platform == "win32", reason="links need special rights")
def test_a_broken_link_is_named():
    Path("set/a").mkdir(parents=True)
    Path("set/a/gone.png").symlink_to("nowhere.png")
    with pytest.raises(nnkit.NnkitError, match=r"gone\.png cannot be opened"):
        load("set", image_shape="8x8")
