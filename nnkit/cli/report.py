"""Data, settings and scores, as several commands show them."""

from dataclasses import replace

import numpy as np

from nnkit.cli.console import Screen
from nnkit.data.dataset import Data, Schema
from nnkit.errors import counted, readable
from nnkit.model.model import Model
from nnkit.model.scores import Score
from nnkit.nn.ensemble import members_of

MAX_CLASS_ROWS = 30


def describe_data(schema: Schema) -> str:
    sizes = "x".join(map(str, schema.row_shape))
    inputs = f"{sizes} inputs" if schema.shape else f"{schema.width:,} inputs"
    inputs = f"{sizes} pictures" if schema.image_shape else inputs
    outputs = f"{len(schema.classes)} classes" if schema.classes else "a number"
    if schema.reconstructs:
        outputs = "to be reconstructed"
    elif schema.targets:
        outputs = counted(len(schema.targets), "label" if schema.multilabel else "number")
    return f"{inputs}, {f'target {schema.target}: ' if schema.target else ''}{outputs}"


def describe_network(model: Model) -> list[tuple[str, object]]:
    first, *others = members_of(model.network)
    ensemble = [("", f"An ensemble: the mean of {len(others) + 1} such networks.")] * bool(others)
    return [("Network", first), *ensemble]


def describe_training(model: Model) -> list[tuple[str, str]]:
    settings = model.settings
    inputs = [" ".join(map(repr, model.transforms)) or "as they are"]
    if settings.augment and settings.augment.lower() != "none":
        inputs.append(f"in training, {settings.augment}")
    training = [
        f"{settings.evolve:,} generations of {settings.search}" if settings.evolve else "",
        f"{counted(settings.epochs, 'epoch')}",
        f"batch {settings.batch_size:,}" if settings.epochs else "",
        f"{settings.optimizer} at {settings.lr:g} ({settings.schedule})" if settings.epochs else "",
        f"{model.loss}",
        f"class weights {settings.class_weights}" if settings.class_weights else "",
        f"{counted(settings.freeze, 'layer')} frozen" if settings.freeze else "",
        "" if settings.shuffle else "in file order",
        "early stopping" * ("patience" in settings.options),
        settings.callbacks or "",
        f"seed {settings.seed}",
    ]
    return [("Inputs", "; ".join(inputs)), ("Training", ", ".join(filter(None, training)))]


def show_score(screen: Screen, score: Score, title: str = "Test") -> None:
    """The result, its metrics beside a constant answer's, then each class's or target's."""
    screen.line(f"{'Score' if score.on_training_rows else title}: {score}", "bold green")
    if not score.on_training_rows and score.total > 1:
        name = {"r2": "R²", "f1": "F1"}.get(score.main_figure, score.main_figure)
        margin = f"{score.margin:.2%}" if score.classes else f"{score.margin:.4f}"
        screen.line(f"The {name}'s margin of error is {margin} either way, at 95% confidence.")
    _show_metrics(screen, score)
    if score.classes:
        _show_classes(screen, score)
    elif score.data.targets and not score.data.shape:
        _show_targets(screen, score, score.data.targets)


def _show_metrics(screen: Screen, score: Score) -> None:
    figures = score.figures()
    rows = [
        [name, *(_spelt(figures[key].get(name), score) for key in ("metrics", "baseline"))]
        for name in figures["metrics"]
    ]
    screen.line()
    screen.table(["metric", "model", "constant baseline"], rows, "l")
    if len(classes := score.classes or []) == 2:
        screen.line(f"Precision, recall and F1 are those of the class {classes[1]}.")


def _spelt(value: float | None, score: Score) -> str:
    if value is None:
        return ""
    is_plain = score.probabilities is not None or abs(value) < 1e-9 * np.abs(score.truth).max()
    return f"{value:z.4f}" if is_plain else readable(value)


def show_folds(screen: Screen, folds: list[Score]) -> None:
    figures = [fold.figure(fold.main_figure) for fold in folds]
    form = ".2%" if folds[0].classes else ".4f"
    each = ", ".join(f"{figure:{form}}" for figure in figures)
    mean, deviation = np.mean(figures), np.std(figures, ddof=1)
    screen.line(f"Folds: {each} (mean {mean:{form}}, standard deviation {deviation:{form}})")


def show_reconstructions(screen: Screen, score: Score) -> None:
    if score.data.reconstructs and score.data.image_shape:
        from nnkit import views
        from nnkit.cli import art

        art.show_views(screen, [views.reconstructions(score)])


def show_boundary(screen: Screen, model: Model, data: Data) -> None:
    from nnkit import views
    from nnkit.cli import art

    if views.has_boundary(model):
        art.show_views(screen, [views.boundary(model, data)])


def _show_targets(screen: Screen, score: Score, names: list[str]) -> None:
    rows = []
    for i, name in enumerate(names[:MAX_CLASS_ROWS]):
        own = replace(score, truth=score.truth[:, [i]], answers=score.answers[:, [i]])
        if score.data.multilabel:
            counts = (
                (own.truth * own.answers).sum(),
                own.truth.sum(),
                (own.answers > own.truth).sum(),
            )
            rows.append(
                [name, *(f"{count:,.0f}" for count in counts), f"{own.f1:.3f}" * any(counts)]
            )
        else:
            rows.append([name, f"{own.r2:.4f}", readable(own.rmse), readable(own.mae)])
    heads = ["label", "found", "of", "false alarms", "F1"]
    screen.line()
    screen.table(heads if score.data.multilabel else ["target", "R²", "RMSE", "MAE"], rows, "l")
    if len(names) > len(rows):
        screen.line(f"... and {len(names) - len(rows):,} more.")


def _show_classes(screen: Screen, score: Score) -> None:
    confusion, names = score.confusion, score.classes or []
    totals, right = confusion.sum(axis=1), confusion.diagonal()
    shown = np.flatnonzero(totals)
    if hidden := max(0, len(shown) - MAX_CLASS_ROWS):
        shown = shown[np.argsort(right[shown] / totals[shown], kind="stable")[:MAX_CLASS_ROWS]]
    rows = []
    for i in shown:
        others = [j for j in np.argsort(-confusion[i], kind="stable") if j != i and confusion[i, j]]
        mistakes = ", ".join(f"{names[j]} ({confusion[i, j]:,})" for j in others[:3])
        precision = f"{right[i] / given:.1%}" if (given := confusion[:, i].sum()) else ""
        counts = f"{right[i]:,}", f"{totals[i]:,}", f"{right[i] / totals[i]:.1%}"
        rows.append([names[i], *counts, precision, mistakes])
    screen.line()
    screen.table(
        ["class", "correct", "of", "recall", "precision", "most often taken for"], rows, "lrrrrl"
    )
    if hidden:
        screen.line(f"These are the worst classes; {hidden} more did better.")
