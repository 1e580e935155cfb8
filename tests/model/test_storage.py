import configparser
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SOFTSIGN, blobs, digits, same_weights

import nnkit

FORMATS = ["json", "ini", "npz"]


@pytest.fixture
def model():
    x, y = blobs()
    return nnkit.train((x, np.array(['50% "x" ; y', "=1\n[a]", "naïve #"])[y]), hidden=4, epochs=2)


@pytest.mark.parametrize("extension", FORMATS)
def test_any_float32_restores_bit_for_bit(model, extension):
    bits = np.random.default_rng(0).integers(2**32, size=model.network.params.size, dtype=np.uint32)
    values = bits.view(np.float32)
    model.network.params[:] = np.where(np.isfinite(values), values, 0)
    model.network.params[:3] = -0.0, 1e-45, 1
    model.save(f"m.{extension}")
    loaded = nnkit.load(f"m.{extension}")
    assert same_weights(model, loaded)
    assert (loaded.classes, loaded.history, loaded.recipe()) == (
        model.classes,
        model.history,
        model.recipe(),
    )


def test_the_standard_parsers_read_the_weights(model):
    model.save("m.json")
    model.save("m.ini")
    parser = configparser.ConfigParser()
    parser.read("m.ini")
    assert all(dict(section) is not None for section in parser.values())  # interpolates every value
    in_json = json.loads(Path("m.json").read_text())["layers"][0]["params"]["W"]["values"]
    for values in (in_json, json.loads(parser["array layers.0.params.W"]["values"])):
        assert np.array_equal(np.float32(values), model.get_weights()[0])


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9, 0.99])
def test_a_truncated_file_says_so(model, extension, share):
    model.save(path := Path(f"m.{extension}"))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(nnkit.NnkitError, match="truncated"):
        nnkit.load(path)


def edited(change):
    record = json.loads(Path("m.json").read_text())
    change(record)
    Path("m.json").write_text(json.dumps(record))
    return "m.json"


def test_edits_and_newer_versions_are_named(model):
    model.save("m.json")
    assert nnkit.load(edited(lambda record: None)).classes == model.classes
    with pytest.raises(nnkit.NnkitError, match="was edited"):
        nnkit.load(
            edited(lambda record: record["layers"][0]["params"]["b"].update(values=[1, 2, 3, 4]))
        )
    assert nnkit.load(edited(lambda record: record.update(checksum="none"))).get_weights()[
        1
    ].tolist() == [1, 2, 3, 4]
    with pytest.raises(nnkit.NnkitError, match="version 3, which is newer"):
        nnkit.load(edited(lambda record: record.update(nnkit_format=3)))


def test_a_model_file_cannot_name_code_or_files(model):
    model.save("m.json")
    Path("trap.py").write_text("open('ran', 'w')")
    edited(
        lambda r: (
            r.update(checksum="none"),
            r["settings"].update(plugin=["trap.py"], save="x.json"),
        )
    )
    nnkit.train((blobs()[0], model.predict(blobs()[0])), from_="m.json", epochs=1)
    assert not Path("ran").exists()
    assert not Path("x.json").exists()


def test_no_plugin_is_ever_substituted():
    nnkit.train(
        "xor", plugin=shutil.copy(SOFTSIGN, "."), activation="softsign", epochs=1, save="m.json"
    )
    with pytest.raises(nnkit.NnkitError, match=r"from softsign\.py\. Add --plugin"):
        nnkit.load("m.json")
    Path("softsign.py").write_text(SOFTSIGN.read_text().replace("return z /", "return 2 * z /"))
    with pytest.raises(nnkit.NnkitError, match="other values"):
        nnkit.load("m.json", plugin="softsign.py")


@pytest.mark.parametrize("name", ["notes.json", "settings.ini", "data.npz", "own.h"])
def test_only_a_finished_model_is_replaced_unasked(name):
    Path(name).write_text('{"mine": 1}')
    with pytest.raises(nnkit.NnkitError, match="--force"):
        nnkit.train("xor", save=name, watcher=NeverStarts())
    assert Path(name).read_text() == '{"mine": 1}'
    nnkit.train("xor", epochs=1, save=name, force=True)
    before = Path(name).read_bytes()
    nnkit.train("xor", epochs=2, save=name)
    assert Path(name).read_bytes() != before


class NeverStarts(nnkit.Watcher):
    def started(self, run):
        pytest.fail("training began")


@pytest.mark.parametrize(
    ("path", "words"), [("no/m.json", "Cannot save in"), ("m.txt", "End it in")]
)
def test_the_path_is_checked_before_training(path, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        nnkit.train("xor", save=path, watcher=NeverStarts())


def test_a_diverged_run_overwrites_nothing(model):
    model.save("m.json")
    with pytest.raises(nnkit.Diverged):
        nnkit.train(blobs(), optimizer="sgd", lr=1e9, loss="squared-error", save="m.json")
    assert same_weights(model, nnkit.load("m.json"))


def test_a_failed_save_keeps_the_old_file_and_the_result(model, monkeypatch):
    def fail(self, record, path):
        path.write_text("half")
        raise OSError("disk full")

    model.save("m.json")
    monkeypatch.setattr("nnkit_builtins.formats.stored.Json.write", fail)
    with pytest.raises(nnkit.NnkitError, match=r"kept in m\.rescued\.npz"):
        nnkit.train("xor", save="m.json")
    assert same_weights(model, nnkit.load("m.json"))
    assert nnkit.load("m.rescued.npz").evaluate("xor").correct == 4
    assert sorted(path.name for path in Path().iterdir()) == ["m.json", "m.rescued.npz"]


def test_weights_are_copies_and_are_set_whole(model):
    weights = model.get_weights()
    assert [array.shape for array in weights] == [(5, 4), (4,), (4, 3), (3,)]
    weights[0][:] = 7
    with pytest.raises(nnkit.NnkitError, match="shapes"):
        model.set_weights(weights[:3])
    assert not (model.get_weights()[0] == 7).any()
    model.set_weights(weights)
    assert (model.get_weights()[0] == 7).all()


def test_prediction_takes_rows_in_any_usual_form():
    x, y = digits()
    model = nnkit.train((x, y), epochs=1)
    wanted = model.predict(x[:2]).tolist()
    for rows in (x[:2].tolist(), x[:2].reshape(2, 28, 28), x[:2].astype(float)):
        assert model.predict(rows).tolist() == wanted
    assert (
        model.predict(x[0]).tolist() == model.predict(x[0].reshape(28, 28)).tolist() == wanted[:1]
    )
    assert model.probabilities(x[:0]).shape == (0, 10)
    assert [y.shape for y in model.layer_outputs(x[:2])] == [
        (2, 28, 28),
        (2, 208),
        (2, 128),
        (2, 10),
    ]
    assert pickle.loads(pickle.dumps(model)).predict(x[:2]).tolist() == wanted
    for rows, words in (
        (x[:2] / 255, "multiply by 255"),
        (x[:2, :9], "784 values"),
        (x[:2] * np.nan, "Row 1"),
    ):
        with pytest.raises(nnkit.NnkitError, match=words):
            model.predict(rows)
