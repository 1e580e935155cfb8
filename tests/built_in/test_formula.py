import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, blobs

import nnkit
from nnkit_builtins import TextFormula


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os').system('touch ran')", "not allowed"),
        ("z.__class__", "not allowed"),
        ("[z for z in z]", "not allowed"),
        ("(lambda: z)()", "not allowed"),
        ("open(z)", "no function 'open'"),
        ("sigmod(z)", "Did you mean 'sigmoid'"),
        ("max(z)", "takes 2 arguments"),
        ("2z", "every \\*"),
        ("w*z", "no 'w'"),
        ("3", "does not use z"),
        ("z*9**9**9**9", "no finite number"),
        ("z*" + "9" * 500, "no finite number"),
        ("z+1/0", "no finite number"),
        ("-" * 60 + "z", "nested at most"),
        ("(" * 300 + "z" + ")" * 300, "nested at most"),
        ("z+" * 600 + "z", "at most 1,000"),
        ("sin(z", "brackets"),
        ("z>0", "has no slope"),
        ("floor(z)", "has no slope"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_formula_names_its_fault(text, words):
    with pytest.raises(nnkit.NnkitError, match=words):
        nnkit.train("xor", activation=f"formula:({text})")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "name"),
    [("max(z,0)", "relu"), ("1 / (1 + exp(-z))", "sigmoid"), ("2*sigmoid(2*Z) - 1", "tanh")],
)
def test_it_trains_as_the_hand_written_one_does(text, name):
    typed, built_in = (
        nnkit.train(blobs(), activation=a, epochs=3, optimizer="sgd", lr=0.05)
        for a in (f"formula:{text}", name)
    )
    assert_close(typed.get_weights(), built_in.get_weights(), 1e-4)


def test_the_derivative_is_zero_where_a_curve_has_levelled_off():
    activation, z = TextFormula("z/(1+exp(-z))"), np.float32([-1e4, -100, 0, 100])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(activation.slope(z, activation.value(z)), [0, 0, 0.5, 1])


def test_a_model_file_runs_no_formula_as_code():
    nnkit.train("xor", activation="formula:z*z", epochs=1, save="m.json")
    record = json.loads(Path("m.json").read_text())
    record["layers"][1]["options"]["text"] = "open('ran','w') and z"
    Path("m.json").write_text(json.dumps(record | {"checksum": "none"}))
    with pytest.raises(nnkit.NnkitError, match="not allowed"):
        nnkit.load("m.json")
    assert not Path("ran").exists()


def test_exact_gelu_from_scipy_is_traced_derived_and_exported():
    special = pytest.importorskip("scipy.special")

    class Gelu(nnkit.Activation):
        def value(self, z):
            return 0.5 * z * (1 + special.erf(z / math.sqrt(2))) + 0 * special.expit(z)

    z = np.linspace(-5, 5, 41, dtype=np.float32)
    wanted = special.ndtr(z) + z * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    np.testing.assert_allclose(Gelu().slope(z, Gelu().value(z)), wanted, atol=1e-5)
    nnkit.train(blobs(), activation=Gelu(), epochs=1, save="m.h")
    assert "erff" in Path("m.h").read_text()


def test_a_derived_derivative_follows_a_changed_attribute():
    class Scaled(nnkit.Activation):
        gain = 1.0

        def value(self, z):
            return self.gain * z

    activation, z = Scaled(), np.ones(2, np.float32)
    before = activation.slope(z, z)
    activation.gain = 3.0
    assert [before.tolist(), activation.slope(z, 3 * z).tolist()] == [[1, 1], [3, 3]]


def test_plugins_prints_the_derivative(cli):
    assert "dy/dz = 1 - y * y" in cli("plugins formula:tanh(z)").text
    assert (
        cli("plugins formula:z*sin(z) --json").json[0]["derivative"]
        == "dy/dz = sin(z) + cos(z) * z"
    )
    assert "sigmoid(1.7*z)" in cli("plugins formula").text
