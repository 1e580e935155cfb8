"""Fourteen real tables beside boosted trees, with no flag but the target and the task."""

import os
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import NNKIT, row, table, timed
from runs import PEER

CLASSES, NUMBER = "classification", "regression"
# Each file's target and task, and the ids and free text that a person would drop for the peers.
SUITE = {
    "adult.data": ("last", CLASSES, []),
    "letter-recognition.data": ("first", CLASSES, []),
    "titanic-train.csv": ("Survived", CLASSES, ["PassengerId", "Name", "Ticket", "Cabin"]),
    "suite/telco.csv": ("Churn", CLASSES, ["customerID"]),
    "suite/credit.csv": ("default", CLASSES, []),
    "suite/sonar.csv": ("Class", CLASSES, []),
    "suite/vehicle.csv": ("Class", CLASSES, []),
    "suite/california.csv": ("median_house_value", NUMBER, []),
    "suite/diamonds.csv": ("price", NUMBER, []),
    "suite/insurance.csv": ("charges", NUMBER, []),
    "suite/concrete.csv": ("strength", NUMBER, []),
    "suite/mpg.csv": ("mpg", NUMBER, ["name"]),
    "suite/whitewine.csv": ("quality", NUMBER, []),
    "suite/pm25.csv": ("pm2.5", NUMBER, ["No"]),
}
FOLDS, REPORTED = 5, range(3)  # the other two folds are for choosing settings


def write_split(path, target, dropped, fold):
    """train.csv and test.csv with the file's own lines, and peer-*.csv with the target last."""
    lines = [line for line in Path(path).read_text().splitlines() if line.strip()]
    header = [] if target in ("first", "last") else [lines.pop(0)]
    is_test = np.random.default_rng(0).permutation(len(lines)) % FOLDS == fold
    for part, wanted in ("train", ~is_test), ("test", is_test):
        Path(f"{part}.csv").write_text("\n".join([*header, *np.array(lines)[wanted]]) + "\n")
        frame = pd.read_csv(f"{part}.csv", header=0 if header else None, skipinitialspace=True)
        name = {"first": frame.columns[0], "last": frame.columns[-1]}.get(target, target)
        frame = frame.dropna(subset=[name]).drop(columns=dropped)
        frame.assign(the_target=frame.pop(name)).to_csv(f"peer-{part}.csv", index=False)


def _contenders(target, task, seed):
    """Each one's test loss, seconds and accuracy."""
    command = *NNKIT, "run", "train.csv", "--test", "test.csv", "--target", target, "--task", task
    for engine in "auto", "numpy":
        result, seconds = timed(*command, "--seed", seed, "--engine", engine, "--json")
        loss = result["metrics"]["log-loss" if task == CLASSES else "rmse"]
        yield loss, seconds, result.get("accuracy", np.nan)
    for peer in "catboost", "lightgbm":
        (loss, accuracy), seconds = timed(*PEER, "trees", peer, task)
        yield loss, seconds, accuracy


def suite():
    if not (folder := os.environ.get("TABLES")):
        print(f"\nFor the suite, set TABLES to the full path of a folder with: {', '.join(SUITE)}")
        return
    heads = "loss over CatBoost's", "LightGBM's over CatBoost's", "accuracy", "CatBoost's"
    times = "seconds", "on NumPy", "CatBoost's", "LightGBM's"
    table("The table suite, three splits each", "table", *heads, *times)
    ratios, totals = [], []
    for name, (target, task, dropped) in SUITE.items():
        results = []
        for fold in REPORTED:
            write_split(Path(folder, name), target, dropped, fold)
            results.append([*_contenders(target, task, fold)])
        losses, seconds, accuracies = np.mean(results, axis=0).T
        ratios.append(losses[[0, 3]] / losses[2])
        totals.append(seconds)
        right = [f"{one:.1%}" * (task == CLASSES) for one in accuracies[[0, 2]]]
        row(Path(name).stem, *(f"{one:.3f}" for one in ratios[-1]), *right, *seconds.tolist())
    means = (f"{statistics.geometric_mean(own):.3f}" for own in np.transpose(ratios))
    row("geometric mean, or sum", *means, "", "", *np.sum(totals, axis=0).tolist())
