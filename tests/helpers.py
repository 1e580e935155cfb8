"""Small data and files for the tests, and the plain float64 loop that they compare against."""

import gzip
import shutil
import struct
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import nnkit
from nnkit.sources import load_data
from nnkit.training.run import Run, prepare

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
RELEASED = ROOT / "tests" / "released" / "version-1"
SOFTSIGN = FIXTURES / "softsign.py"


@cache
def mnist():
    return load_data("mnist", nnkit.Registry())


def digits(count=300):
    return mnist().x[:count], mnist().y[:count]


def blobs(rows=120, width=5, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    centres = np.random.default_rng(1).normal(0, 2, (classes, width))
    return (centres[y] + rng.normal(0, 1, (rows, width))).astype(np.float32), y


def animals(rows=90, seed=0):
    """A header and rows with an id, a category, free text, a date, a constant and gaps."""
    rng = np.random.default_rng(seed)
    table = [["AnimalId", "kind", "length", "mass", "island", "name", "seen", "planet"]]
    for i in range(rows):
        kind = i % 3
        length = "NA" if i % 17 == 5 else f"{30 + 10 * kind + rng.normal():.1f}"
        cells = [
            length,
            f"{3000 + rng.integers(900)}",
            ["Nørd", "Süd"][rng.integers(2)],
            f"Pet {i} the {rng.integers(999)}th",
        ]
        table.append(
            [
                f"{i + 101}",
                ["cat", "dog", "émeu"][kind],
                *cells,
                f"{i % 28 + 1:02}/0{i % 9 + 1}/2024",
                "Earth",
            ]
        )
    return table


def write_table(path, table, separator=",", end="\n", encoding="utf-8"):
    path = Path(path)
    path.write_bytes("".join(separator.join(map(str, row)) + end for row in table).encode(encoding))
    return path


def write_idx(path, array, packed=False):
    code = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}[
        array.dtype.str[1:]
    ]
    content = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    content += array.astype(array.dtype.newbyteorder(">")).tobytes()
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if packed else content)
    return path


def new_run(dataset, options):
    return Run(prepare(dataset, options))


C_PROGRAM = """#include <stdio.h>
#include "m.h"
int main(void) {
    float x[M_INPUTS], y[M_OUTPUTS];
    while (fread(x, sizeof x, 1, stdin)) { m_predict(x, y); fwrite(y, sizeof y, 1, stdout); }
}"""


def exported_answers(model, extension, x):
    """What onnxruntime, or a C program, makes of the model's export."""
    rows = np.float32(x).reshape(len(x), -1)
    if extension == "onnx":
        runtime = pytest.importorskip("onnxruntime")
        model.save("m.onnx")
        return runtime.InferenceSession("m.onnx").run(None, {"input": rows})[0]
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    model.save("m.h")
    Path("main.c").write_text(C_PROGRAM)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"]
    subprocess.run(["cc", *strict, "main.c", "-o", "main", "-lm"], check=True)
    done = subprocess.run(
        [Path("main").resolve()], input=rows.tobytes(), capture_output=True, check=True
    )
    return np.frombuffer(done.stdout, np.float32).reshape(len(x), -1)


def same_weights(first, second):
    return first.network.params.tobytes() == second.network.params.tobytes()


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def plain_steps(weights, batches, value, slope, update, softmax=True):
    """Backpropagation in float64 with no nnkit in it. `weights` holds W and b for each layer."""
    weights = [array.astype(np.float64) for array in weights]
    for step, (x, targets) in enumerate(batches, start=1):
        ys = [x.astype(np.float64)]
        for i in range(0, len(weights), 2):
            z = ys[-1] @ weights[i] + weights[i + 1]
            is_last = i == len(weights) - 2
            ys.append(
                np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
                if is_last and softmax
                else value(z)
            )
        delta = (ys[-1] - targets) / len(x) * (1 if softmax else slope(ys[-1]))
        grads = []
        for n in reversed(range(len(ys) - 1)):
            grads = [ys[n].T @ delta, delta.sum(axis=0), *grads]
            delta = delta @ weights[2 * n].T * slope(ys[n])
        weights = [
            update(i, w, g, step) for i, (w, g) in enumerate(zip(weights, grads, strict=True))
        ]
    return weights


def assert_close(arrays, others, tolerance):
    for array, other in zip(arrays, others, strict=True):
        np.testing.assert_allclose(array, other, rtol=0, atol=tolerance)
