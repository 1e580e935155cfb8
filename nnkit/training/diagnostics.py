"""Why a run went badly, in plain words. A healthy run has nothing to say."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nnkit.data.dataset import Data
from nnkit.model.gradients import gradient_sizes
from nnkit.model.model import Model
from nnkit.model.scores import Score
from nnkit.nn.base import Array
from nnkit.nn.ensemble import members_of
from nnkit.training.giveaways import giveaway, neighbour_skill
from nnkit.training.holdout import Division

SAMPLE_ROWS = 512
VANISHING = 0.02  # the first layer's gradient over the last one's


def diagnose(model: Model, rows: Division) -> list[str]:
    settings, data, validation = model.settings, rows.data, rows.validation
    if not (settings.epochs or settings.evolve):
        return []
    assert data.y is not None
    if not (data.classes or data.reconstructs or np.ptp(y := data.y[rows.index])):
        return [f"The target is {y.flat[0]:g} in every training row. Is it the right one?"]
    sample = np.random.default_rng(0).permutation(rows.index)[:SAMPLE_ROWS]
    trained = replace(model, head=replace(model.head, calibration=None)).score_rows(data, sample)
    unseen = model.score or (
        model.score_rows(validation.data, validation.chosen) if validation else None
    )
    lower = f"Try --lr {(settings.lr or 0) / 10:.3g}."
    score, findings = unseen or trained, []
    is_useless = _no_better_than_guessing(score)
    if settings.epochs and _loss_rose(model, trained):
        findings.append(f"The loss grew, so the learning rate is too high. {lower}")
    if settings.epochs and (is_useless or _quality(trained) < 0.9):
        findings += _vanishing(model, data, sample) or _idle_units(
            model, data.x.take(sample, axis=0), lower
        )
    if is_useless:
        findings.insert(0, _why_useless(trained, score, explained=bool(findings)))
    if unseen and _overfits(trained, unseen):
        # Fewer epochs, smaller layers and dropout each cost as often as they gained.
        findings.append(
            f"The model is overfitting: it scores {_quality(trained):.0%} on rows it trained on "
            f"but {_quality(unseen):.0%} on new ones. More rows would help most."
        )
    skill = _skill(score)
    if skill > 0.7 and not score.on_training_rows and (names := giveaway(data)):
        findings.append(
            f"{' and '.join(names)} alone give{'s' * (len(names) == 1)} the target away. If that "
            "is not known in advance, the score is too good: train without it."
        )
    is_dealt = score.data is data and data.groups is None and data.times is None
    if is_dealt and unseen and neighbour_skill(data) > max(0.9 * skill, 0.6):
        findings.append(
            "Neighbouring rows give each other away: they have nearly the same inputs and target, "
            "and were dealt at random, so the score may be far too good. If the rows are in time "
            "order, give --time COLUMN; if several belong together, --group COLUMN."
        )
    return findings


def _why_useless(trained: Score, score: Score, explained: bool) -> str:
    guess = "the commonest class" if score.classes else "the mean"
    fact = f"The model is no better than always answering {guess}"
    if explained:
        return f"{fact}."
    if score.classes and np.bincount(score.truth).max() > 0.8 * score.total:
        return f"{fact}, as the others are rare. To catch more, give --class-weights balanced."
    if not _no_better_than_guessing(trained):
        return f"{fact}: what it learned holds for no new row. Check the target and the inputs."
    return f"{fact}, even on its training rows. Check the target, the layers and --lr."


def _skill(score: Score) -> float:
    """R², which for classes is that of the probabilities."""
    if score.probabilities is None:
        return score.r2
    truth = score.truth
    if score.classes:
        truth = np.equal(truth[:, None], np.arange(score.probabilities.shape[1]))
    variance = truth.var(axis=0).sum()
    error = ((truth - score.probabilities) ** 2).sum(axis=1).mean()
    return float(1 - error / variance) if variance else 0.0


def _quality(score: Score) -> float:
    return float(getattr(score, score.main_figure))


def _no_better_than_guessing(score: Score) -> bool:
    if not score.classes:
        return score.total > 1 and _skill(score) <= 0.01
    commonest = np.bincount(score.truth).max()
    return bool(score.correct < score.total and score.correct <= commonest + 0.005 * score.total)


def _loss_rose(model: Model, trained: Score) -> bool:
    """Whether an epoch was far worse than silence would be, or the loss climbed and stayed up."""
    losses = [entry["loss"] for entry in model.history[-model.settings.epochs :]]
    targets = model.head.targets(trained.truth)
    silent = float(model.loss.value(np.zeros_like(targets), targets).mean())
    return bool(losses) and (
        max(losses) > 5 * silent or losses[-1] > max(1.5 * min(losses), silent / 2)
    )


def are_vanishing(sizes: list[float]) -> bool:
    """Of each layer's gradient. A gradient of nothing at all has dead units for its cause."""
    return len(sizes) > 3 and 0 < sizes[0] < VANISHING * sizes[-1]


def _vanishing(model: Model, data: Data, sample: Array) -> list[str]:
    assert data.y is not None
    sizes = [size for _, size in gradient_sizes(model, data.x.take(sample, axis=0), data.y[sample])]
    if not are_vanishing(sizes):
        return []
    return [
        f"The gradients vanish: the first layer's is {sizes[-1] / sizes[0]:,.0f} times smaller "
        "than the last one's, so the early layers hardly learn. Each layer multiplies it by "
        "its activation's derivative. Use relu, fewer layers, batchnorm or residual(...)."
    ]


def _idle_units(model: Model, rows: Array, lower: str) -> list[str]:
    """Layers in which most units have no derivative for any row, or for nearly any."""
    findings = []
    network = members_of(model.network)[0]
    activations = network.forward(model.prepare(rows))
    for i, layer in enumerate(network.layers[:-1], start=1):
        activation, y = getattr(layer, "activation", None), activations[i].reshape(len(rows), -1)
        if activation is None or not activation.exact:
            continue
        with np.errstate(all="ignore"):
            low, near_low, near_high, high = activation.value(
                np.array([-1e4, -1e3, 1e3, 1e4], np.float32)
            )
        floor, ceiling = np.isclose([low, high], [near_low, near_high], atol=0.01)
        if floor and ceiling:
            fraction = (np.minimum(abs(y - low), abs(y - high)) < 0.01 * abs(high - low)).mean()
            if fraction > 0.9:
                findings.append(
                    f"Layer {i}'s units are saturated: {fraction:.0%} of their outputs lie where "
                    f"{activation} is flat, so they hardly learn. Scale the inputs, "
                    f"or lower the learning rate. {lower}"
                )
        # Weight decay silences most units that a table has no use for, at no cost.
        elif (fraction := (np.ptp(y, axis=0) < 1e-6).mean()) > 0.95:
            findings.append(
                f"{fraction:.0%} of layer {i}'s units are dead: "
                "they give the same output for every row. "
                f"A learning rate that is too high kills them. {lower}"
            )
    return findings


def _overfits(trained: Score, unseen: Score) -> bool:
    """A gap that is large, and beyond what so few rows could show by chance."""
    gap = _quality(trained) - _quality(unseen)
    return _quality(trained) > 0.6 and gap > max(0.15, 1.5 / unseen.total**0.5)
