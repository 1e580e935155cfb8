"""Real tables beside a scikit-learn pipeline, and the loading of large files."""

import json
import os
import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import NNKIT, data, median, nnkit_epoch, peak, process, race, row, speedup, table
from runs import PEER

import nnkit
from nnkit.sources import load_data

# Each file's target, how pandas reads it, and what a person would leave out for the peer.
TABLES = {
    "penguins.csv": ("species", {}, []),
    "iris.data": ("last", {"header": None}, []),
    "titanic-train.csv": ("Survived", {}, ["PassengerId", "Name", "Ticket", "Cabin"]),
    "winequality-red.csv": ("quality", {"sep": ";"}, []),
    "adult.data": ("last", {"header": None}, []),
    "letter-recognition.data": ("first", {"header": None}, []),
    "AirQualityUCI.csv": (
        "C6H6(GT)",
        {"sep": ";", "decimal": ",", "usecols": range(15)},
        ["Date", "Time"],
    ),
}


def scores():
    if not (folder := os.environ.get("TABLES")):
        print(
            f"\nFor the tables, set TABLES to the full path of a folder with: {', '.join(TABLES)}"
        )
        return
    table(
        "Tables, with every fifth row to test",
        "file",
        "nnkit",
        "scikit-learn",
        "nnkit's seconds",
        "scikit-learn's",
        "share",
    )
    for name, (target, reading, dropped) in TABLES.items():
        lines = [
            line for line in Path(folder, name).read_text().splitlines(True) if line.strip(";\r\n")
        ]
        header = [] if "header" in reading else [lines.pop(0)]
        for part, is_test in ("train", False), ("test", True):
            Path(f"{part}.csv").write_text(
                "".join(header + [line for i, line in enumerate(lines) if (i % 5 == 4) == is_test])
            )
            frame = pd.read_csv(f"{part}.csv", **reading).drop(columns=dropped)
            column = {"first": frame.columns[0], "last": frame.columns[-1]}.get(target, target)
            frame.assign(y=frame.pop(column)).to_csv(f"peer-{part}.csv", index=False)
        own, peer = [], []

        def run_own(own=own, target=target):
            result = json.loads(
                process(
                    *NNKIT,
                    "run",
                    "train.csv",
                    "--test",
                    "test.csv",
                    "--target",
                    target,
                    "--seed",
                    len(own),
                    "--json",
                )
            )
            own.append(result.get("accuracy", result.get("r2")))

        def run_peer(peer=peer):
            peer.append(float(process(*PEER, "table", "peer-train.csv", "peer-test.csv")))

        times = race({"own": run_own, "peer": run_peer}, 3, warm=False)
        row(
            name,
            f"{statistics.mean(own):.4f}",
            f"{peer[0]:.4f}",
            median(times, "own"),
            median(times, "peer"),
            1 / speedup(times, "own", "peer"),
        )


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
