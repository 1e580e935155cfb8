import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, SOFTSIGN, animals, blobs, digits, exported_answers, write_table

import nnkit

NAMES = np.array(['a"b\\', "*/ ??/ é\n", "%s"])
PLUGINS = [SOFTSIGN, FIXTURES / "odd_plugins.py"]


def case(name):
    """A trained model, rows for its export, and what nnkit itself answers."""
    x, y = blobs()
    gaps = np.where(
        np.arange(x.size).reshape(x.shape) % 11 == 0, np.nan, x * [1, 1, 50, 1, 1]
    ).astype(np.float32)
    data, rows, options = {
        "pictures": (digits(), digits()[0], {"layers": "dense:9 relu dropout dense:8 softsign:2"}),
        "classic": (digits(), digits()[0], {"preset": "classic", "hidden": 9}),
        "gaps": ((gaps, NAMES[y]), gaps * 3, {"layers": "dense:9 everything gain dense:4 step"}),
        "numbers": ((x, 5 * x[:, :2] + 20), x, {"hidden": 9, "activation": "tanh"}),
        "gate": ("xor", np.float32([[0, 0], [0, 1], [1, 1]]), {}),
        "logistic gate": (
            "and",
            np.float32([[0, 0], [1, 1]]),
            {"loss": "cross-entropy", "output_activation": "none"},
        ),
    }[name]
    model = nnkit.train(data, epochs=2, plugin=PLUGINS, **options)
    return (
        model,
        np.float32(rows[:40]),
        (model.probabilities if model.classes else model.predict)(rows[:40]),
    )


CASES = ["pictures", "classic", "gaps", "numbers", "gate", "logistic gate"]


def session(path):
    return pytest.importorskip("onnxruntime").InferenceSession(path)


@pytest.mark.parametrize("name", CASES)
def test_onnx_agrees(name):
    pytest.importorskip("onnx")
    model, rows, wanted = case(name)
    for _ in range(2):
        model.save("m.onnx")
    runtime = session("m.onnx")
    for count in (1, 40):
        np.testing.assert_allclose(
            runtime.run(None, {"input": rows[:count]})[0], wanted[:count], atol=1e-4
        )
    assert json.loads(runtime.get_modelmeta().custom_metadata_map["classes"]) == [
        str(c) for c in model.classes or ()
    ]


def run_c(source, given=b""):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    Path("main.c").write_text("#include <stdio.h>\n" + source)
    subprocess.run(
        [
            "cc",
            "-std=c99",
            "-pedantic",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-O2",
            "main.c",
            "-o",
            "main",
            "-lm",
        ],
        check=True,
    )
    return subprocess.run(
        [Path("main").resolve()], input=given, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize("name", CASES)
def test_c_agrees(name):
    model, rows, wanted = case(name)
    model.save("my net.h")
    source = """#include "my net.h"
        int main(void) {
            float x[MY_NET_INPUTS], y[MY_NET_OUTPUTS];
            while (fread(x, sizeof x, 1, stdin)) {
                my_net_predict(x, y);
                fwrite(y, sizeof y, 1, stdout);
            }
        }"""
    np.testing.assert_allclose(
        np.frombuffer(run_c(source, rows.tobytes()), np.float32), wanted.ravel(), atol=1e-4
    )


def test_two_headers_share_a_program_and_names_stay_text():
    table = animals()
    table[0][2] = "*/ len /* ??/"
    nnkit.train(write_table("t.csv", table), target="kind", epochs=1).save("2nd.h")
    case("gaps")[0].save("one.h")
    source = '#include "one.h"\n#include "2nd.h"\n'
    source += "int main(void) { for (int i = 0; i < 3; i++) fputs(one_class_name(i), stdout); }"
    assert run_c(source).decode() == "".join(sorted(NAMES))
    assert "island, as its category's code" in Path("2nd.h").read_text()


@pytest.mark.parametrize("extension", ["h", "onnx"])
@pytest.mark.parametrize("formula", ["expm1(z)", "log1p(z)", "max(0,sqrt(z))", "min(9,sqrt(z))"])
def test_tiny_arguments_and_nan_come_through(extension, formula):
    nnkit.Network(1, f"formula:{formula}").save("net.json")
    model = nnkit.load("net.json")
    x = np.float32([[1e-9], [-1e-6], [1e-3], [0.019], [-0.021], [0.5]])
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(
            exported_answers(model, extension, x), model.outputs(x), rtol=2e-5
        )
