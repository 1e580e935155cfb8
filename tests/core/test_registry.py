from pathlib import Path

import pytest
from helpers import SOFTSIGN, blobs

import nnkit
from nnkit import loading

SOURCE = SOFTSIGN.read_text()


def plugin(name, text):
    Path(name).write_text(text)
    return name


def test_a_plugin_file_trains_saves_and_loads():
    x, y = blobs()
    model = nnkit.train((x, y), plugin=SOFTSIGN, activation="softsign:scale=2", save="m.json")
    loaded = nnkit.load("m.json", plugin=SOFTSIGN)
    assert loaded.network.parts[1].scale == 2
    assert (loaded.predict(x) == model.predict(x)).all()
    assert model.score.accuracy > 0.8


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import not_there", "not_there"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "no hook"),
        (
            SOURCE.replace("nnkit_activations", "nnkit_activation"),
            "Did you mean 'nnkit_activations'",
        ),
        (SOURCE.replace("(nnkit.Activation)", ""), "extends nnkit.Activation"),
        (SOURCE + "\n@nnkit.hookimpl\ndef nnkit_layers():\n    return [1]\n", "must return a dict"),
    ],
)
def test_a_broken_plugin_is_left_out_whole(text, words):
    registry = nnkit.Registry([plugin("bad.py", text), SOFTSIGN])
    (problem,) = registry.problems
    assert "bad.py" in problem
    assert words in problem
    assert [entry.package for entry in registry.named("activation", "softsign")] == ["softsign.py"]


def test_a_broken_entry_point_does_not_stop_the_rest(monkeypatch):
    broken = loading.Installed("a-package", "a_module", lambda: 1 / 0)
    monkeypatch.setattr(
        "nnkit.registry.installed_plugins", lambda: (broken, *loading.installed_plugins())
    )
    registry = nnkit.Registry()
    assert "a-package" in registry.problems[0]
    assert registry.named("activation", "relu")


def test_a_clash_names_both_providers():
    rival = plugin("mine.py", SOURCE.replace('"softsign"', '"tanh"'))
    with pytest.raises(nnkit.NnkitError, match=r"both nnkit-core and mine\.py"):
        nnkit.train(blobs(), plugin=rival, activation="tanh")
    assert nnkit.train(blobs(), plugin=rival, epochs=1).history


def test_an_exception_in_a_plugin_shows_its_own_line(cli):
    file = plugin("oops.py", SOURCE.replace("return z / (", "return z.nope / ("))
    result = cli("run xor --activation softsign --plugin", file)
    assert result.code == 1
    assert "The plugin oops.py raised AttributeError" in result.err
    assert "return z.nope / (" in result.err
    assert "Traceback" not in result.err


def test_run_refuses_a_wrong_slope():
    file = plugin("wrong.py", SOURCE.replace(" ** 2", ""))
    with pytest.raises(nnkit.NnkitError, match="slope of 'softsign' is wrong at z"):
        nnkit.train("xor", plugin=file, activation="softsign")
