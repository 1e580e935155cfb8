import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from helpers import FIXTURES, SOFTSIGN, assert_close, blobs, digits, new_run, same_weights

import nnkit

HAS_NUMBA = importlib.util.find_spec("numba") is not None
needs_numba = pytest.mark.skipif(not HAS_NUMBA, reason="needs the extra `fast`")
PLUGINS = [SOFTSIGN, FIXTURES / "odd_plugins.py"]


def assert_engines_agree(data, tolerance=3e-5, **options):
    usual = {
        "epochs": 2,
        "holdout": 0,
        "plugin": PLUGINS,
        "optimizer": "sgd:0.9",
        "lr": 0.02,
        "validation": 0,
    }
    runs = [new_run(data, usual | options | {"engine": engine}) for engine in ("loop", "numba")]
    loop, compiled = (run.fit() for run in runs)
    assert repr(runs[1].trainer.engine) == "numba"
    assert_close(loop.get_weights(), compiled.get_weights(), tolerance)
    assert loop.history[-1]["loss"] == pytest.approx(compiled.history[-1]["loss"], rel=1e-3)


@needs_numba
@pytest.mark.parametrize(
    "activation",
    ["relu", "sigmoid:0.7", "tanh", "step", "classic-sigmoid:2", "softsign:2", "everything"],
)
@pytest.mark.parametrize("one_sample", [False, True])
def test_every_activation_agrees_with_the_loop(activation, one_sample):
    options = {"optimizer": "sgd", "batch_size": 1} if one_sample else {}
    assert_engines_agree(blobs(100), activation=activation, hidden="70,9", **options)


@needs_numba
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adam:decay=0.1,epsilon=1e-5", "lr": 0.002, "augment": "distort"},
        {"optimizer": "lion", "lr": 0.002},
        {
            "layers": "dense:130 relu dropout:0.4 dense:64 tanh dropout:0.1",
            "class_weights": "balanced",
        },
        {"hidden": "none", "bias": False, "prepare": "threshold"},
        {
            "loss": "squared-error",
            "output_activation": "sigmoid",
            "feedback": "error",
            "augment": "noise",
        },
        {
            "optimizer": "sgd",
            "batch_size": 1,
            "hidden": "100,80",
            "lr": 0.002,
            "activation": "tanh",
        },
    ],
)
def test_every_other_built_in_agrees(options):
    assert_engines_agree(digits(301), **({"batch_size": 50} | options))


@needs_numba
def test_single_outputs_agree():
    x, _ = blobs()
    assert_engines_agree((x, x[:, 0] * 2.5), hidden=5)
    assert_engines_agree("xor", loss="cross-entropy", output_activation="none")


@needs_numba
@pytest.mark.parametrize("seed", range(24))
def test_random_shapes_and_densities_agree(seed):
    rng = np.random.default_rng(seed)
    width, batch = rng.choice([1, 7, 63, 64, 65, 200, 700]), rng.choice([1, 1, 3, 33, 150])
    x = rng.integers(256, size=(170, width)) * (rng.random((170, width)) < rng.choice([0.1, 0.9]))
    x = x.astype(np.uint8)[:, None] if seed % 2 else x / 255
    hidden = rng.choice([1, 15, 17, 64, 65, 190], rng.integers(1, 4)).tolist()
    options = {
        "hidden": hidden,
        "batch_size": batch,
        "optimizer": "sgd",
        "lr": 0.003,
        "activation": ["relu", "tanh"][seed % 3 == 0],
    }
    assert_engines_agree(
        (x, np.arange(170) % rng.choice([2, 17, 70])), 1e-4, task="classification", **options
    )


@needs_numba
def test_the_result_does_not_depend_on_the_threads():
    def trained(limit):
        with threadpoolctl.threadpool_limits(limit):
            run = new_run(digits(600), {"engine": "numba", "epochs": 1, "batch_size": 100})
            model = run.fit()
        assert len(run.trainer.engine.runner.memory.work) <= limit
        return model

    assert same_weights(trained(1), trained(2))


@needs_numba
def test_divergence_is_noticed():
    with pytest.raises(nnkit.Diverged):
        nnkit.train(blobs(), engine="numba", optimizer="sgd", lr=1e9, loss="squared-error")


@needs_numba
def test_an_edited_plugin_never_runs_stale():
    file = Path(shutil.copy(SOFTSIGN, "own.py"))
    for source in (SOFTSIGN.read_text(), SOFTSIGN.read_text().replace("return ", "return 2 * ", 2)):
        file.write_text(source)
        assert_engines_agree(blobs(), activation="softsign", plugin=file)


@needs_numba
def test_two_processes_share_the_cache(tmp_path):
    command = [sys.executable, "-m", "nnkit", "run", "xor", "--engine", "numba"]
    options = {
        "env": os.environ | {"NNKIT_CACHE": str(tmp_path)},
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    both = [subprocess.Popen(command, **options) for _ in range(2)]
    assert "Compiling" in "".join(process.communicate()[1] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert subprocess.run(command, check=True, **options).stderr == ""


@needs_numba
def test_a_damaged_or_unwritable_cache_is_no_obstacle(tmp_path):
    command = [sys.executable, "-m", "nnkit", "run", "xor", "--engine", "numba", "--loss", "huber"]

    def run(cache):
        options = {"env": os.environ | {"NNKIT_CACHE": str(cache)}, "text": True}
        return subprocess.check_output([*command, "--json"], **options)

    losses = [json.loads(run(tmp_path / "cache"))["epochs"][-1]["loss"]]
    kept = {path: path.read_bytes() for path in tmp_path.glob("cache/*/*/*")}
    for path, content in kept.items():
        path.write_bytes(content[: len(content) // 2])
    Path("a file").touch()
    losses += [json.loads(run(one))["epochs"][-1]["loss"] for one in (tmp_path / "cache", "a file")]
    assert len(set(losses)) == 1
    assert kept
    assert all(len(path.read_bytes()) == len(content) for path, content in kept.items())


def test_an_optimizer_that_it_cannot_compile_runs_on_numpy():
    class Whole(nnkit.Optimizer):
        needs = "everything"

    run = new_run(blobs(), {"optimizer": Whole(), "engine": "numba"})
    assert repr(run.trainer.engine) == "numpy"


def test_auto_waits_for_a_long_job():
    engines = [
        repr(new_run(digits(), {"epochs": epochs}).trainer.engine) for epochs in (10, 10_000)
    ]
    assert engines == ["numpy", "numba" if HAS_NUMBA else "numpy"]
