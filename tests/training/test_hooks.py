"""Schedules, initializers, metrics, callbacks and optimizers of one's own."""

import csv
import json
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, blobs, new_run

import nnkit
import nnkit.testing
from nnkit_builtins import Sgd

ENGINES = ["loop", "numpy", "numba"]


def test_a_schedule_multiplies_the_learning_rate():
    rates = []

    class Spy(Sgd):
        def update(self, weights, grads, state, rate, step):
            rates.append(rate)
            super().update(weights, grads, state, rate, step)

    class Drop(nnkit.Schedule):
        def factor(self, progress):
            return 1 if progress < 0.5 else 0.25

    options = {"epochs": 2, "batch_size": 48, "lr": 0.2, "hidden": 2, "calibrate": False}
    nnkit.train(blobs(), optimizer=Spy(), schedule=Drop(), **options)
    assert rates == [0.2, 0.2, 0.05, 0.05]
    with pytest.raises(nnkit.NnkitError, match="gives -1 at the progress"):
        nnkit.train(blobs(), schedule=type("Bad", (nnkit.Schedule,), {"factor": lambda *_: -1}))


def test_an_initializer_is_needed_only_to_start():
    class FanIn(nnkit.Initializer):
        def __init__(self, gain=1.0, shift=0.0):
            self.gain, self.shift = gain, shift

        def weights(self, shape, fan_in, activation, rng):
            return np.full(shape, self.gain * fan_in * (activation is not None) + self.shift)

    nnkit.train(blobs(), hidden=2, init=FanIn(2, shift=1), epochs=0, save="m.json")
    weights = nnkit.load("m.json").get_weights()
    assert [np.unique(array).tolist() for array in weights] == [[11], [0], [1], [0]]
    assert nnkit.train(blobs(), from_="m.json", epochs=1).history


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_built_in_metrics_match_scikit_learns(task):
    peer = pytest.importorskip("sklearn.metrics")
    x, y = blobs()
    if task == "classification":
        score = nnkit.train((x, y), metric=["accuracy", "log-loss"], epochs=2).score
        wanted = {"accuracy": peer.accuracy_score(score.truth, score.answers)}
        wanted["log-loss"] = peer.log_loss(score.truth, score.probabilities)
        wanted["auc"] = peer.roc_auc_score(score.truth, score.probabilities, multi_class="ovr")
        each = peer.precision_recall_fscore_support(score.truth, score.answers, average="macro")
        wanted |= dict(zip(["precision", "recall", "f1"], each, strict=False))
    else:
        score = nnkit.train((x, x[:, :2] * [1, 9]), metric="r2 mae", epochs=2).score
        wanted = {"r2": peer.r2_score(score.truth, score.answers)}
        wanted["rmse"] = peer.mean_squared_error(score.truth, score.answers) ** 0.5
        wanted["mae"] = peer.mean_absolute_error(score.truth, score.answers)
    assert score.metrics == pytest.approx(wanted, rel=1e-5)


def test_metrics_are_shown_and_rank_a_comparison(cli, table):
    flags = "--target kind --epochs 3 --validation 0.2 --metric log-loss"
    run = cli("run", table, flags, "--save m.json --json").json
    assert "validation_log-loss" in run["epochs"][0]
    assert cli("eval m.json", table, "--metric log-loss --json").json["metrics"] == run["metrics"]
    assert "is for regression" in cli("eval m.json", table, "--metric rmse").err
    ranked = cli("compare", table, flags, "--lr 1e-9 --lr 0.01 --workers 1 --json").json
    assert ranked[0]["settings"] == {"lr": 0.01}
    assert ranked[0]["mean"] < ranked[1]["mean"]


class Diary(nnkit.Callback):
    def __init__(self, last=99):
        self.last, self.events = last, []

    def on_train_begin(self, state):
        self.events.append("begin")

    def on_epoch_end(self, state):
        self.events.append(state.epoch)
        state.logs["norm"] = np.linalg.norm(state.model.network.params)
        if state.epoch == self.last:
            state.stop("that will do")

    def on_train_end(self, state):
        self.events.append("end")


def test_a_callback_follows_the_run_and_stops_it():
    diaries = [Diary(3), Diary(3)]
    model = nnkit.train(blobs(), callbacks=diaries, epochs=9, save="m.json")
    assert diaries[0].events == diaries[1].events == ["begin", 1, 2, 3, "end"]
    assert nnkit.load("m.json").history == model.history
    assert len(nnkit.train(blobs(), from_="m.json", epochs=4).history) == 7


@pytest.mark.parametrize("engine", ENGINES[1:])
def test_every_engine_honours_a_callbacks_changes(engine):
    class Meddle(nnkit.Callback):
        def on_epoch_end(self, state):
            state.model.network.params *= 0.5
            state.lr /= 2

    options = {"callbacks": Meddle(), "epochs": 3, "optimizer": "sgd", "hidden": 6}
    loop, other = (nnkit.train(blobs(), engine=name, **options) for name in ("loop", engine))
    assert_close(loop.get_weights(), other.get_weights(), 1e-5)


def test_the_csv_log_survives_a_checkpoint_and_replaces_no_data(cli, table, monkeypatch):
    def interrupt(self, task, done, total):
        if done == 6:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr("nnkit.cli.run.Narrator.progress", interrupt)
        stopped = cli(
            "run", table, "--target kind --epochs 6 --callbacks csv-log:log.csv --save m.json"
        )
    assert "log.csv" not in json.dumps(nnkit.load("m.checkpoint.npz").recipe())
    history = cli(stopped.err.splitlines()[-1].split()[1:], "--json").json["epochs"]
    with Path("log.csv").open() as file:
        assert [float(row["loss"]) for row in csv.DictReader(file)] == [e["loss"] for e in history]
    assert len(history) == 6
    assert "no such log" in cli("run xor --csv-log", table).err


def test_a_model_file_cannot_name_a_log():
    nnkit.train("xor", epochs=1, save="m.json")
    record = json.loads(Path("m.json").read_text())
    record["settings"] |= {"callbacks": "csv-log:a.csv", "csv_log": "b.csv"}
    Path("m.json").write_text(json.dumps(record | {"checksum": "none"}))
    nnkit.train("xor", from_="m.json")
    assert [path.name for path in Path().iterdir()] == ["m.json"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("wish", "shapes"),
    [("parameters", {(5, 9000), (9000,), (9000, 3), (3,)}), ("everything", {(81003,)})],
)
def test_an_optimizer_gets_what_it_needs(engine, wish, shapes):
    seen = set()

    class Spy(Sgd):
        needs = wish

        def update(self, weights, grads, state, rate, step):
            seen.update(array.shape for array in (weights, grads, *state))
            super().update(weights, grads, state, rate, step)

    nnkit.train(blobs(), optimizer=Spy(0.5), hidden=9000, epochs=1, engine=engine)
    assert seen == shapes


def test_an_optimizer_that_moves_nothing_is_refused():
    class Idle(nnkit.Optimizer):
        def update(self, weights, grads, state, rate, step):
            weights = weights - rate * grads

    with pytest.raises(nnkit.NnkitError, match="leaves the weights as they are"):
        nnkit.train(blobs(), optimizer=Idle(), epochs=1)


@pytest.mark.parametrize(
    "optimizer", ["adam", "adam:0,beta2=0,decay=0.3", "sgd:0.9,decay=0.1", "sgd"]
)
def test_the_tuned_update_takes_the_papers_steps(optimizer):
    options = {"optimizer": optimizer, "epochs": 3, "hidden": "200,200", "lr": 1e-3}
    loop, tuned = (
        new_run(blobs(), options | {"engine": name, "activation": "tanh"}) for name in ENGINES[:2]
    )
    assert_close(loop.fit().get_weights(), tuned.fit().get_weights(), 1e-4)
    np.testing.assert_allclose(tuned.trainer.job.state, loop.trainer.job.state, 1e-2, 1e-5)


def part(base, **members):
    return type("Mine", (base,), members)


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (part(nnkit.Schedule, factor=lambda _, progress: 0.5 - progress), "it gives -"),
        (part(nnkit.Schedule, factor=lambda *_: None), "it gives None"),
        (part(nnkit.Initializer, weights=lambda _, shape, *__: np.ones(shape[::-1])), "shape"),
        (
            part(nnkit.Initializer, weights=lambda _, s, *__: np.random.default_rng().random(s)),
            "two results",
        ),
        (
            part(nnkit.Metric, value=lambda _, t, p: (p.argmax(axis=1) != t).mean()),
            "higher_is_better = False",
        ),
        (
            part(nnkit.Callback, on_epoch_end=lambda self, state: self.state.update(seen={1})),
            "JSON values",
        ),
        (
            part(
                nnkit.Callback,
                count=0,
                on_epoch_end=lambda self, state: (
                    setattr(self, "count", self.count + 1),
                    self.count == 6 and state.stop(),
                ),
            ),
            "self.state",
        ),
    ],
)
def test_check_finds_the_faults_of_each_kind(faulty, words):
    with pytest.raises(AssertionError, match=words):
        nnkit.testing.assert_sound(faulty)
