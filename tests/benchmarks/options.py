"""One epoch with each kind of data and option, on a tiny input, a usual one and ten times that."""

import shlex
from functools import partial

import numpy as np
import pandas as pd
from commands import SIZES, cell
from measuring import data, row, table

import nnkit
from nnkit.settings.fields import flag

ORDERS = {"target": "y", "drop": "tags"}
CASES = [
    ("orders.csv", ORDERS),
    ("orders.csv", ORDERS | {"dates": "when", "time": "when"}),
    ("orders.csv", ORDERS | {"group": "customer"}),
    ("orders.csv", ORDERS | {"folds": 3}),
    ("orders.csv", {"target": "tags", "task": "multilabel"}),
    ("orders.csv", {"target": "a,b"}),
    ("ids.npz", {"layers": "embedding:16 avgpool:global"}),
    ("pictures.npz", {}),
    ("pictures.npz", {"preset": "cnn"}),
    ("pictures.npz", {"activation": "formula:z*sigmoid(z)"}),
    ("pictures.npz", {"layers": "dense:128 residual(layernorm dense:128 relu)"}),
    ("pictures.npz", {"target": "inputs"}),
    ("pictures.npz", {"from_": "earlier.npz", "freeze": 1, "new_output": True}),
]


def write_inputs(rows):
    rng = np.random.default_rng(rows)
    x, seconds = rng.normal(size=(rows, 3)).round(3), np.sort(rng.integers(10**8, size=rows))
    pd.DataFrame(
        {
            "order id": [f"A-{i:07d}" for i in range(rows)],
            "when": pd.to_datetime(seconds + 16 * 10**8, unit="s").strftime("%d/%m/%Y %H:%M:%S"),
            "customer": [f"c{i}" for i in rng.integers(rows // 10, size=rows)],
            "price": [f"${price:,.2f}" for price in rng.lognormal(7, 1, rows)],
            "comment": [f"note number {i}" for i in rng.permutation(rows)],
            "a": x[:, 0],
            "b": x[:, 1],
            "y": (x[:, 0] * x[:, 1] + x[:, 2] / 3).round(3),
            "tags": [";".join(np.array([*"pqr"])[own > 0]) for own in x],
        }
    ).to_csv(f"{rows}-orders.csv", index=False)
    ids = rng.integers(1000, size=(rows, 20))
    np.savez(f"{rows}-ids.npz", x=ids, y=(ids < 30).any(axis=1))
    chosen = np.arange(rows) % 60_000
    pixels = data().x[chosen].reshape(-1, 28, 28)
    pixels[:, 0, 0] = np.arange(rows) // 60_000  # so that no row is a copy
    np.savez(f"{rows}-pictures.npz", x=pixels, y=data().y[chosen])


def every_option():
    for rows in SIZES:
        write_inputs(rows)
    nnkit.train("mnist", epochs=0, save="earlier.npz")
    table("`nnkit run --epochs 1`", "data", "options", *(f"{rows:,} rows" for rows in SIZES))
    for name, options in CASES:
        flags = (
            flag(key) + f" {shlex.quote(str(v))}" * (v is not True) for key, v in options.items()
        )
        words = " ".join(flags)
        files = (f"{rows}-{name}" for rows in SIZES)
        cells = (
            cell(f"run {file} --epochs 1 {words}", partial(nnkit.train, file, epochs=1, **options))
            for file in files
        )
        row(name.partition(".")[0], words and f"`{words}`", *cells)
