import subprocess
import sys

import numpy as np
import pytest

import nnkit
import nnkit.testing

X = np.random.default_rng(0).normal(size=(400, 6)).astype(np.float32)
Y = X[:, :4].argmax(axis=1)


def test_all_of_it_passes_the_checks():
    nnkit.testing.assert_sound("nnkit-training")


@pytest.mark.parametrize("optimizer", ["clipped-sgd", "lars", "muon"])
def test_each_optimizer_learns_alike_on_every_engine(optimizer):
    options = {"optimizer": optimizer, "epochs": 40, "hidden": "300,200"}
    loop, other = (nnkit.train((X, Y), engine=e, **options) for e in ("loop", "numba"))
    assert np.array_equal(loop.network.params, other.network.params)
    assert loop.score.accuracy > 0.8


def test_muons_step_is_nearly_orthogonal():
    weights, v = np.zeros((2, 400, 6), np.float32)
    nnkit.Registry().make("optimizer", "muon").update(weights, X * [1, 2, 3, 4, 5, 6], [v], 1, 1)
    np.testing.assert_allclose(np.linalg.svd(weights)[1], 1, atol=0.35)


def test_the_preset_starts_orthogonal():
    w = nnkit.train((X, Y), preset="muon", hidden=16, epochs=0).get_weights()[0]
    np.testing.assert_allclose(w @ w.T, np.eye(6), atol=1e-5)


def test_a_plateau_lowers_the_rate_and_top_k_is_reported():
    options = {"callbacks": "plateau", "metric": "top-k:1 top-k:4", "schedule": "warm-restarts"}
    model = nnkit.train((X, np.roll(Y, 1)), validation=0.2, epochs=12, lr=0.01, **options)
    assert model.history[-1]["lr"] < 0.005
    assert [model.score.metrics[f"top-k:{k}"] for k in (1, 4)] == [model.score.accuracy, 1]


def test_the_command_is_listed_and_runs(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "nnkit", *words]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout

    nnkit.train((X, Y), hidden=5, epochs=0, save=tmp_path / "m.json")
    assert "norms" in run("--help")
    assert run("norms", tmp_path / "m.json").split()[::2] == ["6x5", "5", "5x4", "4"]
