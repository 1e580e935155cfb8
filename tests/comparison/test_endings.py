"""A comparison that is killed, or whose cluster dies, leaves nothing behind but finished runs."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import nnkit
from nnkit.comparison import executors

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
GRID = {"epochs": [1, 10**7, 10**7 + 1], "output": "table.csv"}


def until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    raise AssertionError("it never happened")


def has_finished_run():
    return any(Path().glob("table.runs/*.json"))


@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_a_killed_comparison_takes_its_workers_and_the_rows_with_it(command, number):
    (scratch := Path("scratch").resolve()).mkdir()
    words = ["compare", "moons", "--workers", "2", "--output", "table.csv"]
    words += [word for count in GRID["epochs"] for word in ("--epochs", str(count))]
    with subprocess.Popen(
        [*command, *words],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            until(has_finished_run)
            assert any(scratch.rglob("rows.npy"))
            process.send_signal(number)
            message = process.communicate(timeout=120)[1]  # which waits for all who share the pipe
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert ("told to stop" in message) == (number == signal.SIGTERM)
    assert "Traceback" not in message
    assert list(scratch.iterdir()) == []
    assert has_finished_run()


@pytest.mark.parametrize(
    ("victim", "words"), [(0, "no longer answers"), (1, "lost all its workers")]
)
def test_a_cluster_that_dies_is_named(monkeypatch, capfd, victim, words):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "GRACE", 2)
    local = ["--host", "127.0.0.1", "--scheduler-file", "s.json", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    programs = {"scheduler": ["--port", "0"], "worker": ["--nthreads", "3", "--no-nanny"]}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{name}", *local, *own],
            stderr=subprocess.DEVNULL,
        )
        for name, own in programs.items()
    ]

    class Killer(nnkit.Watcher):
        def progress(self, task, done, total):
            if has_finished_run():
                processes[victim].kill()

    try:
        with distributed.Client(scheduler_file="s.json", timeout=120) as client:
            client.wait_for_workers(1, timeout=120)
            address = client.scheduler.address
        with pytest.raises(nnkit.NnkitError, match=f"{words}.*table.runs"):
            nnkit.compare("moons", cluster=address, watcher=Killer(), **GRID)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert "Traceback" not in capfd.readouterr().err
