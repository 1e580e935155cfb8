"""Data, settings and scores, as several commands show them."""

from dataclasses import replace

import numpy as np

from nnkit.cli.console import Screen
from nnkit.data.dataset import Schema
from nnkit.errors import counted
from nnkit.model.model import Model
from nnkit.model.scores import Score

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
        settings.callbacks or "",
        f"seed {settings.seed}",
    ]
    return [("Inputs", "; ".join(inputs)), ("Training", ", ".join(filter(None, training)))]


def show_score(screen: Screen, score: Score) -> None:
    """The result, then each class's with its commonest confusions."""
    screen.line(f"{'Score' if score.on_training_rows else 'Test'}: {score}", "bold green")
    if score.metrics:
        screen.line(", ".join(f"{name} {value:.4g}" for name, value in score.metrics.items()))
    if score.classes:
        _show_classes(screen, score)
    elif score.data.targets and not score.data.shape:
        _show_targets(screen, score, score.data.targets)


def show_reconstructions(screen: Screen, score: Score) -> None:
    if score.data.reconstructs and score.data.image_shape:
        from nnkit import views
        from nnkit.cli import art

        art.show_views(screen, [views.reconstructions(score)])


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
            rows.append([name, f"{own.r2:.4f}", f"{own.rmse:.4g}", f"{own.mae:.4g}"])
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
        rows.append(
            [names[i], f"{right[i]:,}", f"{totals[i]:,}", f"{right[i] / totals[i]:.1%}", mistakes]
        )
    screen.line()
    screen.table(["class", "correct", "of", "accuracy", "most often taken for"], rows, "lrrrl")
    if hidden:
        screen.line(f"These are the worst classes; {hidden} more did better.")
