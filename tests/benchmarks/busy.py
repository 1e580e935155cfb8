"""A run beside other work, against the same run on one thread beside that work."""

import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from commands import write_table
from measuring import NNKIT, median, process, race, row, speedup, table

CASES = {"one busy process": (1, 1), "three busy processes": (3, 1), "a second run": (0, 2)}


IN_PYTHON = (
    "import json, sys, nnkit; score = nnkit.train('mnist', engine=sys.argv[1]).score; "
    "print(json.dumps(score.figures()))"
)

JOBS = {
    "MNIST": (*NNKIT, "run", "mnist", "--json", "--engine"),
    "MNIST, from Python": (sys.executable, "-c", IN_PYTHON),
    "a table": (*NNKIT, "run", "t20000.csv", "--json", "--engine"),
}


def beside_other_work(rounds=5):
    heads = "job", "engine", "beside", "seconds", "on one thread", "ratio", "same result as alone"
    table("A run on a busy machine", *heads)
    write_table(20_000)
    for engine, (job, start) in itertools.product(("numpy", "numba"), JOBS.items()):
        command = *start, engine
        alone = json.loads(process(*command))["metrics"]
        for name, (others, copies) in CASES.items():
            results = []
            with ExitStack() as stack:
                for _ in range(others):
                    other = stack.enter_context(
                        subprocess.Popen([sys.executable, "-c", "while 1: 0"])
                    )
                    stack.callback(other.kill)
                contenders = {
                    "usual": partial(_together, command, copies, {}, results),
                    "one": partial(_together, command, copies, {"OMP_NUM_THREADS": "1"}, results),
                }
                times = race(contenders, rounds, warm=False)
            is_same = all(json.loads(result)["metrics"] == alone for result in results)
            seconds = median(times, "usual"), median(times, "one")
            row(
                job,
                engine,
                name,
                *seconds,
                1 / speedup(times, "usual", "one"),
                "yes" if is_same else "no",
            )


def _together(command, copies, variables, results):
    with ThreadPoolExecutor(copies) as pool:
        results += pool.map(lambda _: process(*command, env=os.environ | variables), range(copies))
