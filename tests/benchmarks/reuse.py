"""MNIST's networks, taught six drawn symbols from five pictures of each."""

import statistics
from pathlib import Path

import numpy as np
from measuring import row, table
from PIL import Image, ImageDraw

import nnkit

STROKES = {
    "triangle": [[(0, 1), (0.5, 0), (1, 1), (0, 1)]],
    "square": [[(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]],
    "plus": [[(0.5, 0), (0.5, 1)], [(0, 0.5), (1, 0.5)]],
    "arrow": [[(0, 0.5), (1, 0.5)], [(0.6, 0.1), (1, 0.5), (0.6, 0.9)]],
    "tick": [[(0, 0.6), (0.35, 1), (1, 0)]],
    "diamond": [[(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5), (0.5, 0)]],
}


def drawn(count, seed):
    rng, folder = np.random.default_rng(seed), Path(f"symbols-{seed}")
    for name, strokes in STROKES.items():
        (folder / name).mkdir(parents=True)
        for i in range(count):
            picture, angle, width = (
                Image.new("L", (120, 120), 235),
                rng.normal(0, 0.2),
                rng.integers(3, 8),
            )
            turn = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
            matrix = turn * rng.uniform(42, 66, 2)
            for stroke in strokes:
                points = (rng.normal(stroke, 0.11) - 0.5) @ matrix + 60
                ImageDraw.Draw(picture).line([*map(tuple, points)], 30, int(width))
            picture.save(folder / name / f"{i}.png")
    return folder


def thirty_pictures():
    heads = (
        "network",
        "from nothing",
        "from nothing, `--handwriting`",
        "`--from` with `--new-output`",
    )
    table("Accuracy in % on 360 other pictures, the mean of 10 sets", *heads)
    sets, test = [drawn(5, seed) for seed in range(10)], drawn(60, 1000)
    for name, options in ("the default", {}), ("`--preset cnn`", {"preset": "cnn"}):
        reused = {"from_": nnkit.train("mnist", **options), "new_output": True}
        ways = options, options | {"handwriting": True}, reused
        scores = [
            [nnkit.train(one, test=test, **way).score.accuracy for one in sets] for way in ways
        ]
        row(name, *(f"{100 * statistics.mean(own):.1f}" for own in scores))
