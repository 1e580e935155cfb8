"""Timing contenders side by side, and printing the result as Markdown."""

import json
import os
import statistics
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import nnkit
from nnkit.sources import load_data
from nnkit.training.run import Run, prepare

HERE = Path(__file__).resolve().parent
NNKIT = [sys.executable, "-m", "nnkit"]
FASHION = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")


@cache
def data(name="mnist"):
    return load_data(name, nnkit.Registry())


def seconds(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def race(contenders, rounds=5, warm=True):
    """Each contender's times. They take turns, so that drift in the machine meets all alike."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + warm):
        for name, function in contenders.items():
            time.sleep(0.2)  # lets the last one's threads stop spinning
            times[name].append(seconds(function))
    return {name: own[warm:] for name, own in times.items()}


def median(times, name):
    return statistics.median(times[name])


def speedup(times, own, *peers):
    """The median over the rounds of the fastest peer's time divided by nnkit's."""
    rounds = zip(times[own], *(times[peer] for peer in peers), strict=True)
    return statistics.median(min(others) / mine for mine, *others in rounds)


def process(*command, **options):
    """Run a command, and return its standard output."""
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


def timed(*command):
    """The JSON that a command prints, and its seconds."""
    started = time.perf_counter()
    return json.loads(process(*command)), time.perf_counter() - started


def peak(*command):
    """A command's seconds and peak MiB. A small parent starts it, as a child inherits its peak."""
    probe = (
        "import resource, subprocess, sys, time; started = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(time.perf_counter() - started, "
        "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    elapsed, size = map(float, process(sys.executable, "-c", probe, *command).split())
    return elapsed, size / (2**20 if sys.platform == "darwin" else 2**10)


def nnkit_epoch(dataset, **options):
    """A function that trains one more epoch, shuffling and preparing its rows as a run does."""
    usual = {"epochs": 1000, "holdout": 0, "schedule": "constant", "augment": "none"}
    training = Run(prepare(dataset, usual | options)).trainer
    steps = training.steps()

    def epoch():
        goal = training.job.step + training.steps_per_epoch
        while training.job.step < goal:
            next(steps)

    return epoch


def table(title, *header):
    print(f"\n### {title}\n")
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )
