"""Large products on several cores, with results that do not depend on their number."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from helpers import same_weights

import nnkit
from nnkit.threads import allowed_threads, one_blas_thread, share
from nnkit_builtins.engines.numpy_engine import NumpyEngine


def blas_threads():
    return {
        one["num_threads"] for one in threadpoolctl.threadpool_info() if one["user_api"] == "blas"
    }


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_product_is_the_product(seed):
    rng = np.random.default_rng(seed)
    rows, inner, columns = rng.permutation(
        [(3, 2900, 2111), (301, 259, 777), (1, 4100, 4099), (700, 650, 333)][seed % 4]
    )
    a = rng.standard_normal((inner, rows), np.float32).T
    b = rng.standard_normal((inner, columns), np.float32)
    out = np.full((rows, columns), np.nan, np.float32)
    assert nnkit.dot(a, b, out) is out
    np.testing.assert_allclose(out, a.astype(float) @ b, atol=2e-3)
    with threadpoolctl.threadpool_limits(1):
        assert np.array_equal(nnkit.dot(a, b), out)


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "numpy", "hidden": "400,128", "validation": 0.2},
        {"engine": "numpy", "ensemble": 3, "batch_size": 64, "augment": "noise"},
        {"engine": "loop"},
        {"engine": "numpy", "preset": "cnn"},
        {"engine": "numpy", "preset": "textbook"},
        {"hidden": "none", "evolve": 3, "epochs": 0},
    ],
)
def test_no_result_depends_on_the_threads(options):
    def trained(limit):
        with threadpoolctl.threadpool_limits(limit):
            return nnkit.train("mnist", **{"limit": 1500, "epochs": 1} | options)

    one, two = trained(1), trained(2)
    assert same_weights(one, two)
    assert np.array_equal(one.score.probabilities, two.score.probabilities)


def test_members_side_by_side_learn_as_they_do_in_turn(monkeypatch):
    options = {"engine": "numpy", "ensemble": 3, "batch_size": 64, "limit": 1500, "epochs": 2}
    together = nnkit.train("mnist", augment="noise", **options)
    monkeypatch.setattr(NumpyEngine, "submit", nnkit.Engine.submit)
    assert same_weights(together, nnkit.train("mnist", augment="noise", **options))


def test_runs_in_other_threads_give_the_main_threads_result():
    def trained(seed):
        return nnkit.train("mnist", engine="numpy", limit=1000, epochs=1, batch_size=256, seed=seed)

    before, alone = blas_threads(), [trained(0), trained(1)]
    with ThreadPoolExecutor(2) as pool:
        assert all(map(same_weights, alone, pool.map(trained, [0, 1])))
    assert blas_threads() == before


def test_a_thread_may_outlive_the_main_one():
    program = (
        "import threading, numpy, nnkit\n"
        "dot, ones = nnkit.dot, numpy.ones((300, 300))\n"
        "def late(): threading.main_thread().join(); print(dot(ones, ones).mean())\n"
        "threading.Thread(target=late).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "300.0"


def test_blas_gets_its_threads_back_when_the_last_user_leaves():
    with threadpoolctl.threadpool_limits(2):
        before, allowed = blas_threads(), allowed_threads()
        with pytest.raises(ZeroDivisionError), one_blas_thread:
            with one_blas_thread:
                assert allowed_threads() == allowed
            assert blas_threads() <= {1}
            raise ZeroDivisionError
        assert blas_threads() == before


def test_a_helpers_error_reaches_the_caller_under_its_error_state():
    if allowed_threads() < 2:
        pytest.skip("needs two cores")
    both, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def task():
        both.wait()
        if threading.current_thread() is not caller:
            np.exp(np.array([1e9]))

    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        share([task, task])


def test_one_thread_allowed_means_the_callers_alone():
    seen = []
    with threadpoolctl.threadpool_limits(1):
        if allowed_threads() > 1:
            pytest.skip("this BLAS cannot be limited")
        share([lambda: seen.append(threading.current_thread())] * 50)
    assert seen == [threading.current_thread()] * 50
