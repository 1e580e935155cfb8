"""The commands that use a saved model: eval, predict and export."""

import io
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from nnkit import views
from nnkit.cli import art
from nnkit.cli.console import Screen, print_json
from nnkit.cli.options import (
    DatasetArgument,
    Force,
    Json,
    ModelArgument,
    Plot,
    Threshold,
    for_reading,
    for_scoring,
    single,
    with_settings,
)
from nnkit.cli.report import show_score
from nnkit.errors import NnkitWarning
from nnkit.model import files
from nnkit.model.characters import NOT_SURE
from nnkit.model.model import Model, load
from nnkit.model.scores import Score
from nnkit.nn.base import Array
from nnkit.predictions import Predictions, predictions, save_csv, table_of, write_csv
from nnkit.registry.registry import Registry
from nnkit.views import plots

MAX_ROWS_ON_SCREEN = 2000
MAX_PICTURES_ON_SCREEN = 24


@with_settings(for_scoring)
def evaluate(
    model: ModelArgument,
    dataset: DatasetArgument,
    threshold: Threshold = None,
    json: Json = False,
    plot: Plot = None,
    force: Force = False,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    if plot:
        plots.check_destination(plot, force)
    loaded = load(model, registry)
    with warnings.catch_warnings(action="ignore", category=NnkitWarning):  # they are notes too
        score = loaded.evaluate(dataset, threshold=threshold, **single(flags))
    screen, shown = Screen(), list[views.View]()
    screen.notes(score.notes)
    if score.classes:
        shown.append(views.confusion(score))
        shown += [views.mistake_pictures(score, 12)] if score.data.image_shape else []
    elif score.data.reconstructs and score.data.image_shape:
        shown.append(views.reconstructions(score))
    if views.has_boundary(loaded):
        shown.append(views.boundary(loaded, score.data.take(score.rows)))
    if json:
        matrix = (
            {"classes": list(map(str, score.classes)), "confusion": score.confusion.tolist()}
            if score.classes
            else {}
        )
        print_json(score.figures() | matrix)
    else:
        show_score(screen, score)
        art.show_views(screen, shown)
        if not any(isinstance(view, views.Pictures) for view in shown):
            _list_mistakes(screen, loaded, score)
    if plot:
        plots.save_plot(shown or [views.errors(score)], plot, force)


def _list_mistakes(screen: Screen, model: Model, score: Score) -> None:
    rows = []
    for i in views.worst_mistakes(score, 5):
        row = int(score.rows[i])
        if score.classes and score.confidence is not None:
            answer = f"{score.classes[score.answers[i]]} ({score.confidence[i]:.0%})"
        else:
            answer = views.spelt(model.schema, model.head.rounded(score.answers[i]))
        rows.append(
            [
                score.data.ids[row] if score.data.ids else row + 1,
                views.label_of(score.data, row),
                answer,
            ]
        )
    if rows:
        screen.line(
            f"\nThe {'most confident mistakes' if score.classes else 'largest errors'}", "bold"
        )
        screen.table([score.data.id_name, "truth", "answer"], rows, "rll")


@with_settings(for_reading)
def predict(
    model: ModelArgument,
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Tables, pictures, folders or a data set."),
    ],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the answers here.")
    ] = None,
    header: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Column names, such as ImageId,Label.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    threshold: Threshold = None,
    json: Json = False,
    force: Force = False,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    if output:
        files.require_new(output, force)
    loaded, results = load(model, registry), list[Predictions]()
    for source in inputs:
        first_row = 1 + sum(len(result.ids) for result in results)
        results.append(predictions(loaded, source, first_row, threshold, **single(flags)))
    Screen(errors=True).notes(note for result in results for note in result.notes)
    table = table_of(loaded, results, header, probabilities)
    if output:
        save_csv(table, output)
        Screen(errors=True).verbatim(f"Wrote {len(table) - 1:,} rows to {output}")
    if json:
        print_json([entry for result in results for entry in result.entries(probabilities)])
    elif not output and sys.stdout.isatty() and probabilities:
        _show_table(Screen(), table[0], table[1:], "rl")
    elif not output and sys.stdout.isatty():
        _show_answers(Screen(), loaded, results, table)
    elif not output:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a file must lose no character
            sys.stdout.reconfigure(encoding="utf-8")
        write_csv(table, sys.stdout)


def _show_answers(
    screen: Screen, model: Model, results: list[Predictions], table: list[list[Any]]
) -> None:
    header, *rows = table
    if model.schema.reconstructs and (shape := model.schema.image_shape):
        rows, white = rows[:MAX_PICTURES_ON_SCREEN], 255 if model.schema.rescaled else 1
        answers = [np.reshape(row[1:], shape) * white for row in rows if row[1] is not None]
        art.show_pictures(
            screen, answers, [Path(row[0]).name for row in rows if row[1] is not None]
        )
        return
    if model.schema.multilabel:
        header, rows = [header[0], "labels"], [[i, views.spelt(model.schema, y)] for i, *y in rows]
    if (
        all(result.data.id_name == "file" and result.data.image_shape for result in results)
        and len(rows) <= MAX_PICTURES_ON_SCREEN
    ):
        tiles = [
            tile for r in results for i in range(len(r.ids)) for tile in _tiles(screen, model, r, i)
        ]
        art.show_pictures(screen, *zip(*tiles[:MAX_PICTURES_ON_SCREEN], strict=True))
        if all(len(own) == 1 for result in results for own in result.characters.values()):
            return
    if model.classes:
        entries = [entry for result in results for entry in result.entries()]
        header = [*header, "confidence"]
        rows = [[e["id"], e.get("note") or e["label"], f"{e['confidence']:.1%}"] for e in entries]
    _show_table(screen, header, rows, "" if model.schema.task == "regression" else "rl")


def _show_table(screen: Screen, header: list[Any], rows: list[list[Any]], align: str) -> None:
    if len(header) > (columns := max(screen.console.width // 13, 3)):
        screen.line(f"Of {len(header) - 1:,} values a row, these are the first. --output has all.")
        header, rows = header[:columns], [row[:columns] for row in rows]
    screen.table(header, rows[:MAX_ROWS_ON_SCREEN], align)
    if len(rows) > MAX_ROWS_ON_SCREEN:
        screen.line(
            f"... and {len(rows) - MAX_ROWS_ON_SCREEN:,} more. For all, use --output FILE.csv"
        )


def _tiles(
    screen: Screen, model: Model, result: Predictions, row: int
) -> Iterator[tuple[Array, str]]:
    """What the network saw of one picture, with a caption: each character, or the whole."""

    def caption(title: str, probabilities: Array) -> str:
        top = (
            f"{result.names[i]} {probabilities[i]:6.1%} {art.bar(screen, probabilities[i], 12)}"
            for i in np.argsort(-probabilities)[:3]
        )
        return "\n".join([title, *top])

    name, pixels = Path(result.ids[row]).name, result.data.x[row].reshape(result.data.image_shape)
    if characters := result.characters.get(row):
        for one in characters:
            is_sure = one.label is not None
            yield one.pixels, caption(name, one.probabilities) if is_sure else f"{name}\n{NOT_SURE}"
    elif row in result.data.skipped or result.probabilities is None or not model.classes:
        yield pixels, f"{name}\n{result.data.skipped.get(row, result.answers[row])}"
    else:
        yield pixels, caption(name, result.probabilities[row])


def export(
    model: ModelArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its extension names the format.")],
    json: Json = False,
    force: Force = False,
    *,
    registry: Registry,
) -> None:
    load(model, registry).save(file, force)
    Screen().verbatim(f"Wrote {file}")
    if json:
        print_json({"file": str(file)})
