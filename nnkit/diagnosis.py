"""Why a run went badly, in plain words. A healthy run has nothing to say."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nnkit.model import Model
from nnkit.parts import Array
from nnkit.scores import Score

if TYPE_CHECKING:
    from nnkit.run import Run

SAMPLE_ROWS = 512


def diagnose(run: Run) -> list[str]:
    model, settings = run.model, run.model.settings
    if not (settings.epochs or settings.evolve):
        return []
    sample = np.random.default_rng(0).permutation(run.index)[:SAMPLE_ROWS]
    trained = model.score_rows(run.data, sample)
    unseen = model.score or (run.score(run.validation) if run.validation else None)
    lower = f"Try --lr {(settings.lr or 0) / 10:.3g}."
    findings = []
    if is_useless := _no_better_than_guessing(unseen or trained):
        guess = "answering the commonest class" if model.classes else "answering the mean"
        findings.append(
            f"The model is no better than always {guess}. Check the target, and try another --lr, "
            "more --epochs or a larger --hidden."
        )
    if settings.epochs and _loss_rose(model, trained):
        findings.append(f"The loss grew instead of falling, so the rate is too high. {lower}")
    if settings.epochs and (is_useless or _quality(trained) < 0.9):
        findings += _idle_units(model, run.data.x.take(sample, axis=0), lower)
    if unseen and _overfits(trained, unseen):
        findings.append(
            "The model is overfitting: "
            f"it scores {_quality(trained):.0%} on rows it trained on but "
            f"{_quality(unseen):.0%} on new ones. Try more rows, fewer --epochs, "
            "a smaller --hidden "
            "or dropout."
        )
    return findings


def _quality(score: Score) -> float:
    return score.accuracy if score.classes else score.r2


def _no_better_than_guessing(score: Score) -> bool:
    if not score.classes:
        return score.total > 1 and score.r2 <= 0.01
    commonest = np.bincount(score.truth).max()
    return bool(score.correct < score.total and score.correct <= commonest + 0.005 * score.total)


def _loss_rose(model: Model, trained: Score) -> bool:
    """Whether an epoch was far worse than silence would be, or the loss climbed and stayed up."""
    losses = [entry["loss"] for entry in model.history[-model.settings.epochs :]]
    targets = model.targets_of(trained.truth)
    silent = float(model.loss.value(np.zeros_like(targets), targets).mean())
    return bool(losses) and (
        max(losses) > 5 * silent or losses[-1] > max(1.5 * min(losses), silent / 2)
    )


def _idle_units(model: Model, rows: Array, lower: str) -> list[str]:
    """Layers in which most units have no slope for any row, or for nearly any."""
    findings = []
    signals = model.network.forward(model.prepare(rows))
    for i, layer in enumerate(model.network.layers[:-1], start=1):
        activation, y = getattr(layer, "activation", None), signals[i].reshape(len(rows), -1)
        if activation is None or not activation.exact:
            continue
        with np.errstate(all="ignore"):
            low, near_low, near_high, high = activation.value(
                np.array([-1e4, -1e3, 1e3, 1e4], np.float32)
            )
        floor, ceiling = np.isclose([low, high], [near_low, near_high], atol=0.01)
        if floor and ceiling:
            share = (np.minimum(abs(y - low), abs(y - high)) < 0.01 * abs(high - low)).mean()
            if share > 0.9:
                findings.append(
                    f"Layer {i}'s units are saturated: {share:.0%} of their outputs lie where "
                    f"{activation} is flat, so they hardly learn. Scale the inputs, "
                    f"or lower the rate. {lower}"
                )
        elif (share := (np.ptp(y, axis=0) < 1e-6).mean()) > 0.6:
            findings.append(
                f"{share:.0%} of layer {i}'s units are dead: "
                "they give the same output for every row. "
                f"A rate that is too high kills them. {lower}"
            )
    return findings


def _overfits(trained: Score, unseen: Score) -> bool:
    """A gap that is large, and beyond what so few rows could show by chance."""
    gap = _quality(trained) - _quality(unseen)
    return _quality(trained) > 0.6 and gap > max(0.15, 1.5 / unseen.total**0.5)
