import json
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, SOFTSIGN, blobs, same_weights

import nnkit
from nnkit.nn.ensemble import members_of
from nnkit.registry import discovery

SOURCE = SOFTSIGN.read_text()


def plugin(name, text):
    Path(name).write_text(text)
    return name


def test_a_plugin_file_trains_saves_and_loads():
    x, y = blobs()
    model = nnkit.train((x, y), plugin=SOFTSIGN, activation="softsign:scale=2", save="m.json")
    loaded = nnkit.load("m.json", plugin=SOFTSIGN)
    assert members_of(loaded.network)[0].parts[1].scale == 2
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
    broken = discovery.Installed("a-package", "a_module", lambda: 1 / 0)
    monkeypatch.setattr(
        "nnkit.registry.registry.installed_plugins",
        lambda: (broken, *discovery.installed_plugins()),
    )
    registry = nnkit.Registry()
    assert "a-package" in registry.problems[0]
    assert registry.named("activation", "relu")


def test_a_clash_names_both_providers():
    rival = plugin("mine.py", SOURCE.replace('"softsign"', '"tanh"'))
    rivals = [rival, plugin("other.py", Path(rival).read_text())]
    with pytest.raises(nnkit.NnkitError, match=r"both mine\.py and other\.py"):
        nnkit.train(blobs(), plugin=rivals, activation="tanh")
    assert nnkit.train(blobs(), plugin=rivals, epochs=1).history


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


def test_a_users_plugin_wins_over_a_built_in_and_the_run_says_so(cli):
    nnkit.train("xor", activation="tanh", epochs=1, save="theirs.json")
    rival = plugin("mine.py", SOURCE.replace('"softsign"', '"tanh"'))
    result = cli("run xor --activation tanh:2 --epochs 1 --save ours.json --plugin", rival)
    assert "'tanh' of mine.py is used, not the built-in one" in result.text
    kinds = [type(nnkit.load(f"{n}.json", rival).network.parts[1]) for n in ("theirs", "ours")]
    assert [kind.__name__ for kind in kinds] == ["Tanh", "Softsign"]
    with pytest.raises(nnkit.NnkitError, match=r"from mine\.py"):
        nnkit.load("ours.json")


@pytest.mark.parametrize(
    ("file", "layers", "edit"),
    [
        (SOFTSIGN, "dense:3 softsign", ("return z /", "return 2 * z /")),
        (FIXTURES / "odd_plugins.py", "dense:3 gain", ("return x *", "return 2 * x *")),
    ],
)
def test_a_model_opens_once_its_plugin_file_is_a_package(monkeypatch, file, layers, edit):
    def install(source):
        module = discovery.import_file(Path(plugin("packaged.py", source)))
        plugins = (
            *discovery.installed_plugins(),
            discovery.Installed("a-package", "a", lambda: module),
        )
        monkeypatch.setattr("nnkit.registry.registry.installed_plugins", lambda: plugins)

    x, y = blobs()
    model = nnkit.train((x, y), plugin=file, layers=layers, epochs=1, save="m.json")
    install(file.read_text())
    assert (nnkit.load("m.json").probabilities(x) == model.probabilities(x)).all()
    install(file.read_text().replace(*edit))
    with pytest.raises(nnkit.NnkitError, match="other values"):
        nnkit.load("m.json")


def test_an_optional_hook_of_a_later_version_is_passed_over():
    later = "\n@nnkit.hookimpl(optionalhook=True)\ndef nnkit_dreams():\n    return {}\n"
    registry = nnkit.Registry([plugin("mine.py", SOURCE + later)])
    assert registry.problems == []
    assert registry.named("activation", "softsign")


STRANGER = '''
import json
from pathlib import Path

import numpy as np
import pandas as pd

import nnkit
from nnkit.nn.ensemble import members_of
import nnkit_builtins


class Records(nnkit_builtins.TableReader):
    def __init__(self, key: str = "rows", **options):
        super().__init__(**options)
        self.key = key

    @classmethod
    def recognises(cls, source):
        return isinstance(source, Path) and source.suffix == ".records"

    def frame(self, source):
        return pd.DataFrame(pd.read_json(source)[self.key].tolist())


class Numbers(nnkit.Dataset):
    def __init__(self, gain: float = 1.0, flip: bool = False):
        self.gain = -gain if flip else gain

    @classmethod
    def recognises(cls, source):
        return isinstance(source, Path) and source.suffix == ".npy"

    def load(self, source, like):
        values = np.load(source)
        return nnkit_builtins.from_arrays(values[:, 1:] * self.gain, values[:, 0], like)


class Lazy(nnkit.Engine):
    def __init__(self, effort: float):
        self.effort = effort

    def run(self, job, span):
        span.rates = [self.effort * rate for rate in span.rates]
        return super().run(job, span)


def greet(name: str, loud: bool = False):
    """Say hello."""
    print(f"hello {name}" + "!" * loud)


@nnkit.hookimpl
def nnkit_datasets():
    return {"records": Records, "numbers": Numbers}


@nnkit.hookimpl
def nnkit_engines():
    return {"lazy": Lazy}


@nnkit.hookimpl
def nnkit_commands():
    return {"greet": greet}


@nnkit.hookimpl
def nnkit_presets():
    return {"tiny": Path(__file__).with_name("tiny.ini")}
'''


@pytest.fixture
def stranger():
    Path("tiny.ini").write_text("# Very small.\nhidden = 2\nepochs = 1")
    return plugin("stranger.py", STRANGER)


def test_a_strangers_table_reader_gets_all_that_ours_does(stranger, table, cli):
    Path("t.records").write_text(json.dumps({"pets": pd.read_csv(table).to_dict("records")}))
    flags = "--target kind --drop mass --epochs 3 --plugin stranger.py --save"
    assert cli("run t.records --key pets", flags, "theirs.json").code == 0
    assert cli("run", table, flags, "ours.json").code == 0
    assert same_weights(nnkit.load("theirs.json"), nnkit.load("ours.json"))
    assert len(cli("predict theirs.json t.records --json --plugin", stranger).json) == 90


def test_a_readers_options_are_settings_that_the_model_remembers(stranger, cli):
    x, y = blobs()
    np.save("t.npy", np.column_stack([y, x]))
    Path("my.ini").write_text("plugin = stranger.py\ngain = 2\nepochs = 3")
    assert cli("run t.npy --config my.ini --flip --save m.json").code == 0
    model = nnkit.load("m.json", stranger)
    assert same_weights(model, nnkit.train("t.npy", plugin=stranger, gain=-2, epochs=3))
    np.testing.assert_allclose(model.read("t.npy").x, -2 * x)
    assert "--gain" in cli("run --help --plugin", stranger).out
    assert "--gain does not apply" in cli("run xor --gain 2 --plugin", stranger).err


def test_an_engines_options_are_settings(stranger, cli):
    idle = nnkit.train("xor", plugin=stranger, engine="lazy", effort=0)
    assert same_weights(idle, nnkit.train("xor", plugin=stranger, epochs=0))
    assert "no effect without --engine lazy" in cli("run xor --effort 1 --plugin", stranger).err


def test_a_plugins_preset_and_command(stranger, cli):
    assert "tiny Very small." in cli("presets --plugin", stranger).text
    assert nnkit.train("xor", plugin=stranger, preset="tiny").settings.hidden == "2"
    assert cli("greet you --loud --plugin", stranger).out == "hello you!\n"
    assert "greet Say hello." in cli("--help --plugin", stranger).text


def test_recognises_must_be_a_class_method():
    class Reader(nnkit.Dataset):
        def recognises(self, source):
            return False

    hook = nnkit.hookimpl(lambda: {"reader": Reader})
    assert (
        "@classmethod" in nnkit.Registry([types.SimpleNamespace(nnkit_datasets=hook)]).problems[0]
    )
