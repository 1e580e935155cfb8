"""The loading of large files."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import NNKIT, data, median, nnkit_epoch, peak, race, row, speedup, table

import nnkit
from nnkit.sources import load_data


def write_idx(folder, copies):
    Path(folder).mkdir(exist_ok=True)
    for name, array in (
        ("images-idx3", data().x.reshape(-1, 28, 28)),
        ("labels-idx1", data().y.astype(np.uint8)),
    ):
        header = np.array([0x800 + array.ndim, copies * len(array), *array.shape[1:]], ">u4")
        Path(folder, f"train-{name}-ubyte").write_bytes(header.tobytes() + array.tobytes() * copies)
    return folder


def loading():
    np.savetxt("mnist.csv", np.column_stack([data().y, data().x]), "%d", ",")
    times = race(
        {
            "own": partial(load_data, "mnist.csv", nnkit.Registry()),
            "pandas": partial(pd.read_csv, "mnist.csv", header=None),
        },
        3,
    )
    peaks = [
        peak(*NNKIT, "run", "mnist.csv", "--epochs", 1)[1],
        peak(sys.executable, "-c", "import pandas; pandas.read_csv('mnist.csv', header=None)")[1],
    ]
    table(
        "MNIST as a 110 MB CSV",
        "nnkit's seconds",
        "pandas.read_csv's",
        "ratio",
        "peak MiB of a run",
        "of pandas",
    )
    row(
        median(times, "own"),
        median(times, "pandas"),
        1 / speedup(times, "own", "pandas"),
        *map(round, peaks),
    )
    times = race({n: nnkit_epoch(write_idx(f"idx{n}", n), engine="numpy") for n in (1, 10)}, 3)
    table("An epoch from unpacked IDX files, in seconds", "MNIST", "ten times MNIST", "ratio")
    row(median(times, 1), median(times, 10), speedup(times, 1, 10))
