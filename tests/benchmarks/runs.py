"""Whole runs on MNIST: process times, memory and accuracy."""

import json
import statistics
import sys
from functools import partial
from pathlib import Path

from measuring import (
    FASHION,
    HERE,
    NNKIT,
    data,
    median,
    peak,
    process,
    race,
    row,
    speedup,
    table,
    timed,
)

import nnkit
import nnkit_builtins

MNIST = Path(nnkit_builtins.__file__).parent / "datasets" / "mnist_files"
PEER = [sys.executable, HERE / "peer_runs.py"]


def whole_runs():
    commands = {
        "defaults": [*NNKIT, "run", "mnist"],
        "defaults, NumPy": [*NNKIT, "run", "mnist", "--engine", "numpy"],
        "sigmoid": [*NNKIT, "run", "mnist", "--activation", "sigmoid"],
        "sigmoid, NumPy": [*NNKIT, "run", "mnist", "--activation", "sigmoid", "--engine", "numpy"],
        "quick": [*NNKIT, "run", "mnist", "--preset", "quick"],
        "accurate, NumPy": [*NNKIT, "run", "mnist", "--preset", "accurate", "--engine", "numpy"],
        "accurate": [*NNKIT, "run", "mnist", "--preset", "accurate"],
        "PyTorch quick": [*PEER, "torch", MNIST, "quick"],
        "PyTorch accurate": [*PEER, "torch", MNIST, "accurate"],
        "scikit-learn": [*PEER, "sklearn", MNIST],
    }
    process(*commands["accurate"])  # compiles, if that has not been done
    peaks = {}

    def run(name):
        peaks[name] = peak(*commands[name])[1]

    times = race({name: partial(run, name) for name in commands}, 3, warm=False)
    table(
        "Whole processes",
        "run",
        "seconds",
        "peak MiB",
        "fraction of scikit-learn's time",
        "of PyTorch's",
    )
    for name in commands:
        peer = f"PyTorch {name.split(',')[0]}"
        row(
            name,
            median(times, name),
            round(peaks[name]),
            1 / speedup(times, name, "scikit-learn"),
            1 / speedup(times, name, peer) if peer in times else "",
        )
    script = Path(sys.executable).with_name("nnkit")
    times = race(
        {
            "help": partial(process, script, "--help"),
            "numpy": partial(process, sys.executable, "-c", "import numpy"),
        },
        15,
    )
    print(
        f"\n`nnkit --help` takes {median(times, 'help'):.2f} s, "
        f"{1 / speedup(times, 'help', 'numpy'):.2f} times `import numpy`."
    )


def accuracy():
    presets = ("quick", "accurate", "classic", "textbook")
    table("Test accuracy in %, seeds 0 to 2", "run", "mean", "each")
    activations = [
        "relu",
        "sigmoid",
        "tanh",
        "step",
        "leaky-relu",
        "elu",
        "gelu",
        "silu",
        "mish",
        "prelu",
    ]
    cases = [("mnist", {"activation": name}) for name in activations]
    cases += [("mnist", {"preset": name}) for name in presets]
    cases += [("mnist", {"preset": "classic", "hidden": size}) for size in (30, 100)]
    cases.append((FASHION, {}))
    for name, options in cases:
        scores = [
            100 * nnkit.train(data(name), seed=seed, **options).score.accuracy for seed in range(3)
        ]
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
        row(
            f"`{flags}`" if flags else "Fashion-MNIST as an IDX folder",
            f"{statistics.mean(scores):.2f}",
            ", ".join(f"{s:.2f}" for s in scores),
        )


def presets():
    heads = (
        "preset",
        "test accuracy in %",
        "each",
        "seconds",
        "PyTorch's",
        "its accuracy",
        "fraction of its time",
    )
    table("The longer presets as whole processes, seeds 0 to 2", *heads)
    for preset, folder in ("cnn", MNIST), ("fashion", FASHION), ("record", MNIST):
        command = *NNKIT, "run", FASHION if preset == "fashion" else "mnist", "--preset", preset
        runs = [timed(*command, "--seed", seed, "--json") for seed in range(3)]
        scores = [100 * result["accuracy"] for result, _ in runs]
        seconds = statistics.median(seconds for _, seconds in runs)
        score, theirs = timed(*PEER, "convolution", folder, json.dumps(runs[0][0]["settings"]))
        peer = [theirs, f"{100 * score:.2f}", seconds / theirs]
        each = ", ".join(f"{score:.2f}" for score in scores)
        row(f"`{preset}`", f"{statistics.mean(scores):.2f}", each, seconds, *peer)
