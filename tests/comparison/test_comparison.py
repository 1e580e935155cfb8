import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SOFTSIGN, blobs

import nnkit
from nnkit.comparison import Comparison, Trial


class Notes(nnkit.Watcher):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def test_the_grid_is_ranked_and_only_the_winner_is_tested(cli, table):
    flags = "--target kind --lr 1e-9 --lr 0.01 --activation softsign --activation nope"
    flags += " --hidden 8 --epochs 20 --seeds 2"
    entries = cli("compare", table, flags, "--json --plugin", SOFTSIGN).json
    assert [entry["settings"] for entry in entries[:2]] == [
        {"activation": "softsign", "lr": lr} for lr in (0.01, 1e-9)
    ]
    assert [entry["test"] is not None for entry in entries] == [True, False, False, False]
    assert [len(entry["scores"]) for entry in entries] == [2, 2, 0, 0]
    assert "no activation 'nope'" in entries[3]["error"]


def test_a_run_in_a_comparison_is_an_ordinary_run():
    trial = nnkit.compare(blobs(300), epochs=2, validation=0.2, seeds=2, workers=1).winner
    runs = [
        nnkit.train(blobs(300), epochs=2, validation=0.2, seed=seed, split_seed=0)
        for seed in (0, 1)
    ]
    assert trial.each("loss") == pytest.approx([run.history[-1]["validation_loss"] for run in runs])
    assert trial.test == pytest.approx(sum(run.score.accuracy for run in runs) / 2)


def test_finished_runs_are_skipped_only_while_nothing_changes():
    file = Path(shutil.copy(SOFTSIGN, "."))

    def skipped(data=None, **more):
        options = {
            "activation": ["softsign", "relu"],
            "epochs": 1,
            "plugin": [file],
            "workers": 1,
        } | more
        result = nnkit.compare(
            data or blobs(), output="grid.csv", watcher=(watcher := Notes()), **options
        )
        assert result.winner.test is not None
        return [int(note.split()[1]) for note in watcher.notes if note.startswith("Skipped")]

    assert [skipped(), skipped(), skipped(seeds=2), skipped(epochs=2), skipped(blobs(seed=1))] == [
        [],
        [2],
        [2],
        [],
        [],
    ]
    file.write_text(file.read_text() + "\n")
    assert skipped() == []
    with Path("grid.csv").open() as table:
        assert {row["activation"] for row in csv.DictReader(table)} == {"softsign", "relu"}


def test_the_output_does_not_replace_data(table):
    with pytest.raises(nnkit.NnkitError, match="exists"):
        nnkit.compare(table, target="kind", output=table)


def test_a_small_lead_is_called_noise():
    def trial(*scores):
        return Trial({}, {seed: {"score": score, "loss": 0} for seed, score in enumerate(scores)})

    ranked = Comparison([trial(0.80, 0.81), trial(0.95, 0.97), trial(0.94, 0.96)], "accuracy", 5000)
    assert [one.within_noise for one in ranked.trials] == [False, True, False]


def test_the_terminal_shows_the_table_and_curves(cli):
    text = cli("compare xor --hidden 2 --hidden 8 --workers 1").text
    for words in (
        "rank hidden mean spread seconds",
        "Best: --hidden",
        "Validation accuracy by epoch",
    ):
        assert words in text


KILLS_ITS_WORKER = """
import os
from pathlib import Path

if os.getpid() != {parent}:
    try:
        Path({marker!r}).touch(exist_ok=False)
        os._exit(1)
    except FileExistsError:
        pass
"""


def killing_plugin():
    """A plugin that kills the first worker to load it."""
    marker = Path("killed").resolve()
    Path("own.py").write_text(
        SOFTSIGN.read_text() + KILLS_ITS_WORKER.format(parent=os.getpid(), marker=str(marker)),
        "utf-8",
    )
    return marker


def test_a_lost_worker_does_not_end_the_comparison():
    marker = killing_plugin()
    result = nnkit.compare(
        blobs(),
        lr=[0.01, 0.02, 0.03],
        activation="softsign",
        epochs=1,
        plugin=["own.py"],
        workers=2,
    )
    assert marker.exists()
    assert [trial.error for trial in result.trials] == [None] * 3


def test_a_cluster_with_a_worker_killed_midway(table, tmp_path):
    distributed = pytest.importorskip("distributed")
    marker, options = (
        killing_plugin(),
        {"target": "kind", "activation": ["softsign", "tanh"], "epochs": 3, "seeds": 3},
    )
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        # Without a nanny a dead worker stays dead, and in another folder it sees none of our files.
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += [
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers = [
            subprocess.Popen(worker, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            with distributed.Client(cluster) as client:
                client.wait_for_workers(2, timeout=120)
            remote = nnkit.compare(
                table, cluster=cluster.scheduler_address, plugin=["own.py"], **options
            )
            assert marker.exists()
            assert [process.poll() for process in workers].count(None) == 1
        finally:
            for process in workers:
                process.kill()
                process.wait()
    local = nnkit.compare(table, workers=1, plugin=["own.py"], **options)
    for there, here in zip(remote.trials, local.trials, strict=True):
        assert there.each("loss") == pytest.approx(here.each("loss"), rel=1e-4)


def test_a_plugin_file_brings_its_preset_along():
    Path("short.ini").write_text("[nnkit]\nepochs = 1\n")
    Path("own.py").write_text(
        "import pathlib, nnkit\n@nnkit.hookimpl\ndef nnkit_presets():\n"
        "    return {'short': pathlib.Path(__file__).with_name('short.ini')}\n"
    )
    found = nnkit.compare(blobs(), lr=[0.1, 0.01], plugin="own.py", preset="short", workers=1)
    assert [len(trial.runs[0]["curve"]) for trial in found.trials] == [1, 1]


def test_a_comparison_leaves_the_given_classes_as_they_are():
    class Own(nnkit.Activation):
        def value(self, z):
            return np.tanh(z)

    method = Own.value
    nnkit.compare(blobs(), activation=[Own, "relu"], epochs=1, workers=1)
    assert Own.value is method
