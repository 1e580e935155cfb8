"""Checks that put a plugin into a whole run.

The first line of each check's docstring is its title in the report.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.transform import Augmentation
from nnkit.errors import NnkitError, listing
from nnkit.model.model import Model, load
from nnkit.model.serialization import checksum
from nnkit.nn.gradcheck import has_slope, slope_fault
from nnkit.registry.contracts import Format
from nnkit.sources import load_data
from nnkit.testing.base import Fault, Skip, Subject, normal, require
from nnkit.testing.layers import built, inputs
from nnkit.training.run import Run, prepare

AWKWARD_CLASSES = ["1", 'naïve "50%" ; #[x]', "=a\nb"]
ENGINE_JOBS: list[dict[str, Any]] = [
    {"optimizer": "adam", "batch_size": 32},
    {"optimizer": "sgd:0.9", "batch_size": 7, "lr": 0.02, "class_weights": "1=2"},
    {"optimizer": "sgd", "batch_size": 1, "lr": 0.02, "activation": "tanh"},
]


def some_data(shape: tuple[int, ...] = (6,), rows: int = 45) -> Data:
    x = normal(rows, *shape)
    y = x.reshape(rows, -1)[:, :3].argmax(axis=1)
    return Data(x, y, classes=[*AWKWARD_CLASSES], image_shape=shape if len(shape) > 1 else None)


def run_with(subject: Subject, data: Data, **options: Any) -> Run:
    usual = {"epochs": 2, "batch_size": 8, "holdout": 0, "engine": "loop"}
    return Run(prepare(data, usual | {"plugin": subject.registry} | options))


def train_with(subject: Subject, data: Data, **options: Any) -> Model:
    return run_with(subject, data, **options).fit()


def _restored(model: Model, subject: Subject) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.json"))
        return load(path, subject.registry)


def save_and_restore(subject: Subject) -> None:
    """Trains, saves and restores with its options."""
    data = _data_for_layer(subject) if subject.kind == "layer" else some_data()
    options = {
        {"layer": "layers", "initializer": "init"}.get(subject.kind, subject.kind): subject.setting
    }
    # A wrong derivative has its own check, and would stop the run here.
    idle = subject.kind == "activation" and (
        not has_slope(made := subject.make()) or (made.exact and slope_fault(made))
    )
    model = train_with(subject, data, **options, epochs=0 if idle else 2)
    require(
        np.array_equal(model.outputs(data.x), _restored(model, subject).outputs(data.x)),
        "The restored model gives other outputs. "
        "Keep all that is learned or drawn in params or state.",
    )


def _data_for_layer(subject: Subject) -> Data:
    stack = built(subject)[0]
    return replace(some_data(stack.in_shape), x=inputs(stack, 45))


def exports(subject: Subject) -> str:
    """Exports."""
    model = train_with(subject, _data_for_layer(subject), layers=subject.setting, epochs=0)
    done, reasons = [], []
    with tempfile.TemporaryDirectory() as folder:
        for entry in subject.registry.of_kind("format"):
            if entry.plugin.read is Format.read:
                try:
                    model.save(Path(folder, f"model.{entry.name}"))
                    done.append(f".{entry.name}")
                except NnkitError as error:
                    reasons.append(str(error))
    if not done:
        raise Skip(" ".join(dict.fromkeys(reasons)) or "there is no format to export to")
    return f"to {listing(done)}"


def compiles(subject: Subject) -> str:
    """Compiles."""
    stack = built(subject)[0]
    for engine in subject.registry.engines():
        if engine.compiles(stack.layers[0], stack.in_shape):
            return f"on {engine}"
    raise Skip("no installed engine compiles it, so it runs on NumPy")


def claims_only_its_own(subject: Subject) -> None:
    """Leaves other data to other readers."""
    if (dataset := subject.make()).is_named():
        raise Skip("it is known by its name")
    require(not dataset.recognises(object()), "recognises claims what it knows nothing of.")


def loads(subject: Subject) -> None:
    """Loads the same rows each time, and trains."""
    dataset = subject.make()
    if dataset.is_named():
        if dataset.downloads:
            raise Skip("it would download")
        source: Any = subject.setting
    elif subject.sample is None:
        raise Skip("give --sample FILE to try this reader")
    else:
        source = Path(subject.sample) if isinstance(subject.sample, str) else subject.sample
        if not dataset.recognises(source):
            raise Fault(f"It does not recognise {source}.")
    first, second = (load_data(source, subject.registry) for _ in range(2))
    if first.y is None or second.y is None:
        raise Fault("The data has no targets.")
    same = (
        np.array_equal(first.x, second.x, equal_nan=True)
        if isinstance(first.x, np.ndarray)
        else first.x.equals(second.x)
    )
    require(
        same and np.array_equal(first.y, second.y),
        "Two loads differ. Draw from a seeded generator.",
    )
    some = np.arange(0, len(first.x), 1 + len(first.x) // 500)
    with tempfile.TemporaryDirectory() as folder:
        train_with(subject, first.take(some), epochs=1, save=Path(folder, "model.json"))


def round_trip(subject: Subject) -> None:
    """Writes a model, and reads it back bit for bit."""
    try:
        writer: Format = subject.make()
    except NnkitError as error:
        raise Skip(str(error)) from None
    run = Run(prepare(some_data(), {"epochs": 1, "plugin": subject.registry}))
    model = run.fit()
    model.network.params[:3] = -0.0, 1e-42, 3e38
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"model.{subject.spec.name}")
        writer.export(model, path)
        require(writer.wrote(path), "wrote() does not know the format's own file.")
        if type(writer).read is not Format.read:
            for checkpoint in (None, run.trainer.snapshot()):
                model.checkpoint = checkpoint
                writer.export(model, path)
                require(
                    checksum(writer.read(path)) == model.record()["checksum"],
                    "The record read back differs from the one written.",
                )


def transforms_rows(subject: Subject) -> None:
    """Keeps its input, and restores."""
    pixels = np.random.default_rng(0).integers(256, size=(45, 6, 6), dtype=np.uint8)
    data = replace(some_data((6, 6)), x=pixels.copy())
    transform = subject.make()
    try:
        transform.fit(rows := data.x.reshape(45, -1), data.schema())
    except NnkitError as refusal:
        raise Skip(str(refusal)) from None
    if isinstance(transform, Augmentation):
        varied = transform.vary(rows, np.random.default_rng(0), 0.0)
        require(
            varied.shape == rows.shape, f"vary turns the shape {rows.shape} into {varied.shape}."
        )
    else:
        model = train_with(subject, data, prepare=subject.setting, epochs=0)
        same = np.array_equal(_restored(model, subject).prepare(rows), model.prepare(rows))
        require(same, "The restored transform gives other rows. Keep what fit learns in state.")
    require(np.array_equal(data.x, pixels), "It changes its input. Work on a new array.")


def agrees_with_the_loop(subject: Subject) -> None:
    """Takes the same steps as the core's loop."""
    declined = []
    for options in ENGINE_JOBS:
        # Enough rows for an engine that has a shortcut for many to take it.
        runs = [
            run_with(subject, some_data(rows=300), hidden=8, engine=e, **options)
            for e in (subject.setting, "loop")
        ]
        if type(runs[0].trainer.engine) is not type(subject.make()):
            declined.append(str(subject.make().declines(runs[0].trainer.job)))
            continue
        own, loop = (run.fit() for run in runs)
        gap = np.abs(own.network.params - loop.network.params).max()
        require(gap < 1e-3, f"With {options}, a weight ends {gap:.3g} away from the loop's.")
        losses = [[entry["loss"] for entry in model.history] for model in (own, loop)]
        require(
            np.allclose(losses[0], losses[1], rtol=1e-2),
            f"With {options}, run returns other outputs.",
        )
    if len(declined) == len(ENGINE_JOBS):
        raise Skip(f"it declined every job: {declined[0]}")


def improves(subject: Subject) -> None:
    """Lowers the loss, and repeats with its seed."""
    first, second = (
        train_with(subject, some_data(), search=subject.setting, hidden=4, evolve=20, epochs=0)
        for _ in range(2)
    )
    require(
        first.generations[-1]["best"] < first.generations[0]["best"],
        "20 generations bring no gain.",
    )
    require(
        np.array_equal(first.network.params, second.network.params), "One seed gives two results."
    )
