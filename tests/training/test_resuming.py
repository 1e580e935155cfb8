import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, digits, same_weights

import nnkit

RECIPE = {
    "layers": "dense:16 relu dropout:0.2",
    "augment": "distort",
    "epochs": 3,
    "validation": 0.1,
    "average": 0.5,
}


class PressesCtrlC(nnkit.Watcher):
    def __init__(self, after):
        self.left = after

    def progress(self, task, done, total):
        self.left -= task in ("Training", "Evolving")
        if self.left == 0:
            signal.raise_signal(signal.SIGINT)


def interrupted(after, **options):
    with pytest.raises(nnkit.Interrupted) as stopped:
        nnkit.train(digits(4000), watcher=PressesCtrlC(after), **options)
    return stopped.value


@pytest.mark.parametrize("after", [1, 2, 3, 6])
@pytest.mark.parametrize(
    "more",
    [{}, {"evolve": 3, "population": 6}, {"engine": "numba"}],
    ids=["numpy", "evolve", "numba"],
)
def test_a_resumed_run_equals_the_unbroken_one(after, more):
    unbroken = nnkit.train(digits(4000), **RECIPE, **more)
    path = interrupted(after, save="m.json", **RECIPE, **more).path
    assert not Path("m.json").exists()
    resumed = nnkit.train(digits(4000), from_=path, save="m.json")
    assert same_weights(unbroken, resumed)
    assert [entry["loss"] for entry in resumed.history] == [
        entry["loss"] for entry in unbroken.history
    ]
    assert [file.name for file in Path().iterdir()] == ["m.json"]


def test_ctrl_c_replaces_neither_a_model_nor_another_checkpoint():
    finished = nnkit.train(digits(), epochs=1, save="m.json")
    first, second = (interrupted(after, save="m.json", **RECIPE).path for after in (1, 2))
    nnkit.train(digits(), epochs=1, save="m.json")
    assert same_weights(finished, nnkit.load("m.json"))
    assert nnkit.load(first).checkpoint["step"] < nnkit.load(second).checkpoint["step"]
    with pytest.raises(nnkit.NnkitError, match="checkpoint"):
        nnkit.train(digits(), save=first)


def test_a_checkpoint_refuses_changed_data_and_settings():
    model, (x, y) = interrupted(1, **RECIPE).model, digits(4000)
    for data in ((x[::-1], y[::-1]), (x[1:], y[1:])):
        with pytest.raises(nnkit.NnkitError, match="data has changed"):
            nnkit.train(data, from_=model)
    with pytest.raises(nnkit.NnkitError, match="--epochs 9 conflicts"):
        nnkit.train((x, y), from_=model, epochs=9)
    assert len(nnkit.train((x, y), from_=model, **RECIPE).history) == 3


def test_from_keeps_the_network_preparation_and_classes():
    x, y = blobs()
    names = np.array(["b", "c", "a"])[y]
    first = nnkit.train((x, names), hidden=6, activation="tanh", epochs=2, save="m.json")
    some = names != "a"
    second = nnkit.train(
        (x[some] + 1, names[some]), from_="m.json", save="m.json", hidden="6", lr=0.001
    )
    assert second.classes == ["a", "b", "c"]
    assert np.array_equal(first.prepare(x), second.prepare(x))
    assert [entry["epoch"] for entry in nnkit.load("m.json").history] == [1, 2, 3, 4]
    assert same_weights(second, nnkit.train((x, names), from_="m.json", epochs=0))
    for option in ({"hidden": 7}, {"activation": "relu"}, {"bias": False}, {"prepare": "none"}):
        with pytest.raises(
            nnkit.NnkitError, match=f"--{next(iter(option))} .* conflicts with --from"
        ):
            nnkit.train((x, names), from_="m.json", **option)
    with pytest.raises(nnkit.NnkitError, match="does not know: 'z'"):
        nnkit.train((x, np.where(some, names, "z")), from_="m.json")


def test_ctrl_c_prints_the_command_that_goes_on(cli, few_digits, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "nnkit.cli.run.Narrator.progress", lambda *_: signal.raise_signal(signal.SIGINT)
        )
        result = cli("run", few_digits, "--epochs 3")
    assert result.code == 130
    words = shlex.split(result.err.splitlines()[-1], posix=sys.platform != "win32")
    assert len(cli(words[1:], "--json").json["epochs"]) == 3


def test_a_checkpoint_survives_a_kill(few_digits):
    script = "import nnkit.training.checkpoints as c, nnkit; c.SECONDS_BETWEEN_CHECKPOINTS = 0\n"
    script += "nnkit.train('digits.csv', epochs=10**5, save='m.json', engine='numpy')"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while not Path("m.checkpoint.npz").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert nnkit.load("m.checkpoint.npz").checkpoint["step"] > 0
    with pytest.raises(nnkit.NnkitError, match=r"left m\.checkpoint\.npz"):
        nnkit.load("m.json")


def test_a_config_that_flags_overrode_does_not_block_going_on():
    Path("my.ini").write_text("epochs = 9\nhidden = 5")
    options = {"config": "my.ini", "epochs": 2, "hidden": 6}
    model = interrupted(1, **options).model
    assert len(nnkit.train(digits(4000), from_=model, **options).history) == 2
    with pytest.raises(nnkit.NnkitError, match="data has changed"):
        nnkit.train(digits(4000), from_=model, test=digits())
