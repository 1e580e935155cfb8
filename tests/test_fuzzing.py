"""Whatever nnkit's own parsers are given, they answer, or refuse it with a message."""

import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import animals, blobs, write_idx, write_table

import nnkit
from nnkit.sources import load_data
from nnkit.specs import parse_specs

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
SPECS = (
    "dense:8,bias=false relu residual(layernorm dense:8) parallel(dense:2 chain(tanh)) dropout:0.1"
)
FORMULA = "where(z>0, z, 0.1*expm1(min(z,3)))^2 / (1+abs(-z)) + clip(sin(pi*z),-1,1e-3)"
ODD_VALUES = [
    None,
    -1,
    0,
    2**40,
    1e300,
    "",
    "x",
    [],
    [[]],
    {},
    True,
    [2**31, 2**31],
    "dense:99999999",
]


def mutants(original, seed):
    """With a few items changed, repeated or cut out."""
    rng = np.random.default_rng(seed)
    for _ in range(ROUNDS):
        items = list(original)
        for _ in range(rng.integers(1, 4)):
            at, source = rng.integers(len(items) or 1), rng.integers(len(original))
            items[at : at + rng.integers(3)] = [
                *original[source : source + rng.integers(4)]
            ] * rng.integers(1, 4)
        yield items


def test_specs():
    registry, made = nnkit.Registry(), 0
    for letters in mutants(SPECS, 0):
        with suppress(nnkit.NnkitError):
            specs = parse_specs("".join(letters))
            parts = [registry.make("layer", spec) for spec in specs]
            again = [registry.make("layer", one) for one in parse_specs(" ".join(map(repr, parts)))]
            assert [one.spec for one in again] == [one.spec for one in parts]
            made += 1
    assert made


def test_formulas():
    registry, made, z = nnkit.Registry(), 0, np.float32([[-1, 0, 2]])
    for letters in mutants(FORMULA, 1):
        with suppress(nnkit.NnkitError), np.errstate(all="ignore"):
            activation = registry.make("activation", f"formula:({''.join(letters)})")
            y = activation.value(z)
            assert y.shape == z.shape
            made += np.size(activation.slope(z, y)) > 0
    assert made


def test_idx_files():
    pictures = write_idx("set/train-images-idx3-ubyte", np.zeros((4, 2, 3), np.uint8))
    write_idx("set/train-labels-idx1-ubyte", np.arange(4, dtype=np.uint8))
    registry, read = nnkit.Registry(), 0
    for content in mutants(pictures.read_bytes() + b"\xff\x0d\x7f", 2):
        pictures.unlink()  # it may still be mapped
        pictures.write_bytes(bytes(content[:40]))
        with suppress(nnkit.NnkitError):
            assert len(load_data("set", registry).x) == 4
            read += 1
    assert read


@pytest.mark.parametrize("extension", ["json", "ini", "npz"])
def test_a_damaged_model_is_refused_or_unchanged(extension):
    x, y = blobs(30, 2)
    model, refused = nnkit.train((x, y), hidden=2, epochs=1, save=f"m.{extension}"), 0
    for content in mutants(Path(f"m.{extension}").read_bytes(), 3):
        (path := Path(f"damaged.{extension}")).write_bytes(bytes(content))
        try:
            assert np.array_equal(nnkit.load(path, model.registry).outputs(x), model.outputs(x))
        except nnkit.NnkitError:
            refused += 1
    assert refused


def test_an_edited_model_opens_or_is_refused():
    table = write_table("t.csv", animals(30))
    model = nnkit.train(table, target="kind", hidden=2, ensemble=2, epochs=1, save="m.json")
    rng, refused = np.random.default_rng(4), 0
    for _ in range(ROUNDS):
        place = record = json.loads(Path("m.json").read_text("utf-8")) | {"checksum": "none"}
        while True:
            key = rng.choice([*place]) if isinstance(place, dict) else rng.integers(len(place))
            if not (isinstance(place[key], dict | list) and place[key]) or rng.random() < 0.2:
                break
            place = place[key]
        place[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        Path("edited.json").write_text(json.dumps(record))
        try:
            assert repr(nnkit.load("edited.json", model.registry))
        except nnkit.NnkitError:
            refused += 1
    assert refused
