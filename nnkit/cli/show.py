"""nnkit show: a data set, a model, or one sample's way through a model."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from nnkit import views
from nnkit.cli import art
from nnkit.cli.console import Bar, Screen, print_json
from nnkit.cli.options import Force, Json, Plot, single, with_settings
from nnkit.cli.report import describe_data, describe_training
from nnkit.data.dataset import Data
from nnkit.errors import NnkitError, listing
from nnkit.model import files
from nnkit.model.model import Model, load
from nnkit.nn.ensemble import activations_of, members_of
from nnkit.registry.registry import Registry
from nnkit.settings.fields import checked
from nnkit.sources import load_data
from nnkit.views import plots


@with_settings(lambda name, about, kinds: "dataset" in kinds)
def show(
    what: Annotated[str, typer.Argument(metavar="DATASET|MODEL")],
    sample: Annotated[
        str | None,
        typer.Argument(metavar="[INPUT]", help="After a model: follow a row of this through it."),
    ] = None,
    index: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="The row to show, from 0; may be repeated."),
    ] = None,
    json: Json = False,
    plot: Plot = None,
    force: Force = False,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    if plot:
        plots.check_destination(plot, force)
    screen = Screen()
    if sample is not None:
        model = load(what, registry)
        data = model.read(sample, **single(flags))
        summary, shown = _journey(screen, model, data, (index or [0])[0])
        shown += _on_all_rows(model, sample if data.y is None else data, single(flags))
    elif files.looks_like_model(Path(what), registry):
        if index:
            raise NnkitError(
                f"--index needs rows to take one from: nnkit show {what} DATASET --index {index[0]}"
            )
        summary, shown = _model(screen, load(what, registry))
    else:
        with Bar() as bar:
            data = load_data(what, registry, checked(single(flags), registry), watcher=bar)
        summary, shown = _dataset(screen, data, index)
    if json:
        print_json(summary)
    else:
        art.show_views(screen, shown)
    if plot:
        plots.save_plot(shown, plot, force)


def _dataset(screen: Screen, data: Data, index: list[int] | None) -> tuple[Any, list[views.View]]:
    rows = views.require_rows(
        data, index or list(range(min(len(data.x), 12 if data.image_shape else 5)))
    )
    tests = len(data.test.x) if data.test else 0
    parts = {"rows": data, "validation rows": data.validation, "test rows": data.test}
    sizes = ", ".join(f"{len(part.x):,} {name}" for name, part in parts.items() if part)
    facts = [("Data", f"{data.name}: {sizes}; {describe_data(data)}")]
    facts += [("", note) for note in data.notes]
    counts = {}
    if data.classes and data.y is not None:
        counts = dict(
            zip(
                map(str, data.classes),
                np.bincount(data.y, minlength=len(data.classes)).tolist(),
                strict=True,
            )
        )
        facts.append(
            ("Classes", listing((f"{name} ({count:,})" for name, count in counts.items()), 30))
        )
    elif data.y is not None:
        facts.append(
            ("Target", f"from {data.y.min():.12g} to {data.y.max():.12g}, mean {data.y.mean():g}")
        )
    screen.facts(facts)
    summary = {
        "rows": len(data.x),
        "test_rows": tests,
        "classes": counts,
        "columns": data.columns,
        "target": data.target,
        "image_shape": data.image_shape,
    }
    if data.image_shape:
        return summary, [views.samples(data, rows)]
    cells = np.asarray(data.x.take(rows, axis=0), object)
    lines = [
        [name, *(f"{v:.12g}" if isinstance(v, float) else v for v in column)]
        for name, column in zip(data.input_names[:40], cells.T, strict=False)
    ]
    screen.line()
    screen.table(
        ["index", *rows],
        [*lines, [data.target or "target", *(views.label_of(data, row) for row in rows)]],
        "l",
    )
    return summary, []


def _model(screen: Screen, model: Model) -> tuple[Any, list[views.View]]:
    (network, *others), schema = members_of(model.network), model.schema
    facts = [("Model", describe_data(schema))]
    facts += [("Classes", listing(schema.classes, 30))] if schema.classes else []
    facts += (
        [("Columns", listing(schema.columns))] if schema.columns and not schema.image_shape else []
    )
    facts += (
        [("State", f"an unfinished run, at step {model.checkpoint['step']:,}")]
        if model.checkpoint
        else []
    )
    facts += [("Ensemble", f"{len(others) + 1} networks like the one below")] * bool(others)
    screen.facts([*facts, *describe_training(model)])
    layers = [
        {
            "layer": name,
            "shape": shape,
            "weights": sum(array.size for array in network.arrays(layer, "params").values()),
        }
        for name, layer, shape in zip(
            network.names, network.layers, network.shapes[1:], strict=True
        )
    ]
    rows = [[one["layer"], _spelt(one["shape"]), f"{one['weights']:,}"] for one in layers]
    screen.line()
    screen.table(
        ["layer", "outputs", "weights"],
        [["input", _spelt(network.in_shape), ""], *rows, ["total", "", f"{network.params.size:,}"]],
        "l",
    )
    summary = {
        "layers": layers,
        "classes": schema.classes,
        "settings": model.recipe(),
        "epochs": model.history,
    }
    shown = [*views.learning_curves(model), *views.first_weights(model, 24)]
    if schema.extent and views.has_boundary(model):
        shown.append(views.boundary(model))
    if schema.image_shape and schema.classes:
        with suppress(NnkitError):  # an activation may have no derivative
            shown.append(views.class_pictures(model))
    return summary, shown


def _journey(screen: Screen, model: Model, data: Data, row: int) -> tuple[Any, list[views.View]]:
    data = data.test or data
    raw = data.x.take(views.require_rows(data, [row]), axis=0)
    screen.notes(data.notes + model.check(raw))
    activations = activations_of(model.network, model.prepare(raw))
    names = ["input", *members_of(model.network)[0].names]
    rows = [
        [
            name,
            _spelt(y.shape[1:]),
            f"{y.min():.3g}",
            f"{y.max():.3g}",
            f"{(y == 0).mean():.0%}",
            " ".join(f"{v:.3g}" for v in y.ravel()[:4]) + " ..." * (y.size > 4),
        ]
        for name, y in zip(names, activations, strict=True)
    ]
    screen.table(["layer", "size", "lowest", "highest", "zeros", "values"], rows, "lrrrrl")
    truth = views.label_of(data, row)
    answer = model.head.answers(activations[-1])[0]
    answer = data.skipped.get(row) or (
        views.spelt(model.schema, model.head.rounded(answer)) if np.ndim(answer) else answer
    )
    screen.line(f"\nAnswer: {answer}{f' (the truth is {truth})' if truth else ''}", "bold")
    if model.classes:
        probabilities = model.head.probabilities(activations[-1])[0]
        screen.facts(
            (str(model.classes[i]), f"{probabilities[i]:6.1%} {art.bar(screen, probabilities[i])}")
            for i in np.argsort(-probabilities)[:3]
        )
    summary = [
        {"layer": name, "outputs": y[0].tolist()}
        for name, y in zip(names, activations, strict=True)
    ]
    shown: list[views.View] = [views.journey(model, activations)]
    with suppress(NnkitError):
        shown.append(views.deciding_pixels(model, raw))
    return summary, shown


def _on_all_rows(model: Model, source: str | Data, reading: dict[str, Any]) -> list[views.View]:
    """The views that need targets, as far as they suit the model and the rows have any."""
    shown: list[views.View] = []
    with suppress(NnkitError):
        data = model.read(source, needs_targets=True, **reading)
        shown += [views.boundary(model, data)] if views.has_boundary(model) else []
        shown.append(views.gradients(model, data))
    return shown


def _spelt(shape: Any) -> str:
    return "x".join(map(str, shape))
