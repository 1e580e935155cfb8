import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SOFTSIGN

import nnkit
import nnkit.testing
from nnkit.scaffold import TEMPLATES, USAGE, new_plugin

BUILT_IN = [entry.name for entry in nnkit.Registry().entries if entry.package == "nnkit-core"]
ACTIVATION = SOFTSIGN.read_text()
LAYER = (TEMPLATES / "layer.py.txt").read_text().replace("$title", "Gain").replace("$name", "gain")
VALUE, SLOPE = "z / (self.scale + np.abs(z))", "self.scale / (self.scale + np.abs(z)) ** 2"


def failures(source):
    Path("mine.py").write_text(source)
    return " ".join(
        result.detail for result in nnkit.testing.check("mine.py") if result.status == "failed"
    )


def formulas(value, slope):
    return ACTIVATION.replace(VALUE, value).replace(SLOPE, slope)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_ins_pass(name):
    nnkit.testing.assert_sound(name)


@pytest.mark.parametrize(
    "source",
    [
        ACTIVATION,
        LAYER,
        formulas("np.clip(z, -1, 1)", "(np.abs(z) < 1).astype(z.dtype)"),
        formulas("np.abs(z - np.floor(z) - 0.5)", "np.sign(z - np.floor(z) - 0.5)"),
        formulas("np.tanh(z).astype(np.float32)", "1 - y * y"),
        formulas("np.sin(30 * z)", "30 * np.cos(30 * z)"),
    ],
    ids=["softsign", "gain", "two kinks", "many kinks", "float32 only", "steep"],
)
def test_right_plugins_pass(source):
    assert failures(source) == ""


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (ACTIVATION.replace(" ** 2", ""), "wrong at z ="),
        (ACTIVATION.replace(SLOPE, "1 / (1 + np.abs(z)) ** 2"), "softsign:0.75' is wrong"),
        (formulas("np.tanh(z)", "1.02 * (1 - y * y)"), "wrong at z ="),
        (formulas("np.clip(z, 0, 6)", "(z > 0).astype(z.dtype)"), "wrong at z ="),
        (formulas("np.maximum(z, 0.01 * z)", "(z > 0).astype(z.dtype)"), "wrong at z = -"),
        (formulas("z * np.sqrt(2)", "np.full_like(z, 2**0.5)"), "float32 into float64"),
        (formulas("1 / (1 + np.exp(-z))", "y * (1 - y)"), "At the input -100: overflow"),
        (formulas("np.tanh(z, out=z)", "1 - y * y"), "changes its input"),
        (LAYER.replace("(dy * x).sum", "(dy * x).mean"), "grads['gain'] is wrong"),
        (LAYER.replace('return dy * self.params["gain"]', "return dy"), "dx is wrong"),
        (LAYER.replace("[...] =", " +="), "overwrite"),
        (LAYER.replace("[...] =", " ="), "was replaced"),
        (
            LAYER.replace("return x *", "return x.reshape(max(len(x), 4), *x.shape[1:]) *"),
            "reshape",
        ),
        (
            LAYER.replace(
                "        return in_shape",
                "        self.k = np.random.rand()\n        return in_shape",
            ).replace("return x *", "return self.k + x *"),
            "restored model",
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_faults_are_found(source, words):
    assert words in failures(source)


def test_the_command_exits_non_zero_on_a_fault(cli):
    assert cli("check", SOFTSIGN).code == 0
    Path("wrong.py").write_text(ACTIVATION.replace(" ** 2", ""))
    assert cli("check wrong.py").code == 1


@pytest.mark.parametrize("kind", USAGE)
def test_a_new_plugin_is_sound(kind, cli):
    assert cli("new-plugin My_Thing --kind", kind).code == 0
    nnkit.testing.assert_sound(Path("nnkit-my-thing/nnkit_my_thing.py"))
    assert "exists" in cli("new-plugin my-thing --kind", kind).err


@pytest.mark.parametrize("name", ["../up", 'a"b', "1st", "relu"])
def test_a_new_plugins_name_is_checked(name):
    with pytest.raises(nnkit.NnkitError):
        new_plugin(name)


def test_heavy_libraries_wait_until_they_are_used():
    heavy = {
        "pandas",
        "PIL",
        "numba",
        "rich",
        "typer",
        "pooch",
        "chardet",
        "matplotlib",
        "onnx",
        "sklearn",
        "loky",
    }
    script = "import nnkit, sys; nnkit.train('xor', preset='perceptron')\n"
    script += f"assert not {heavy} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (LAYER.replace("return dy * self", "dy * self"), "'gain' returns nothing"),
        (LAYER.replace("[...] =", " ="), "was replaced"),
    ],
)
def test_a_run_refuses_a_layer_that_would_freeze_weights(source, words):
    Path("mine.py").write_text(source)
    with pytest.raises(nnkit.NnkitError, match=words):
        nnkit.train("xor", plugin="mine.py", layers="dense:4 tanh gain")


LARS = """
import numpy as np
import nnkit

class Lars(nnkit.Optimizer):
    def update(self, weights, grads, state, rate, step):
        weights -= rate * grads * np.linalg.norm(weights) / (np.linalg.norm(grads) + 1e-9)

@nnkit.hookimpl
def nnkit_optimizers():
    return {"lars": Lars}
"""
SHY_ENGINE = """
import nnkit

class Shy(nnkit.Engine):
    def declines(self, job):
        return "it is shy"

@nnkit.hookimpl
def nnkit_engines():
    return {"shy": Shy}
"""


def test_an_optimizer_with_norms_is_not_elementwise():
    assert "elementwise" in failures(LARS)


def test_an_engine_that_never_ran_has_not_passed(cli):
    Path("shy.py").write_text(SHY_ENGINE)
    result = cli("check shy.py")
    assert result.code == 1
    assert "0 ok, 0 failed, 1 skipped" in result.text
    with pytest.raises(AssertionError, match="it is shy"):
        nnkit.testing.assert_sound("shy.py")


def test_the_numpy_engines_shortcut_is_checked(monkeypatch):
    monkeypatch.setattr(
        "nnkit_builtins.engines.one_sample.Blocks.run", lambda self, span: span.targets
    )
    with pytest.raises(AssertionError, match="away from the loop's"):
        nnkit.testing.assert_sound("numpy")


def test_a_large_data_set_with_groups_and_weights_is_sound():
    class Visits(nnkit.Dataset):
        def load(self, source, like):
            x = np.random.default_rng(0).normal(size=(1200, 3))
            groups = np.arange(1200) // 4
            return nnkit.Data.from_labels(x, x[:, 0] > 0, groups=groups, weights=1.0 + groups % 2)

    assert [result.status for result in nnkit.testing.check(Visits)] == ["skipped", "ok"]
