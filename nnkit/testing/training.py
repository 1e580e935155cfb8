"""Checks of schedules, initializers, metrics, callbacks, presets and commands.

The first line of each check's docstring is its title in the report.
"""

import contextlib
import inspect
import numbers
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnkit.errors import NnkitError
from nnkit.model.model import load
from nnkit.nn.base import Array
from nnkit.settings.files import read_preset
from nnkit.testing.base import Fault, Skip, Subject, normal, require
from nnkit.testing.wholes import run_with, some_data, train_with
from nnkit.training.checks import refuse_mistakes


def factors(subject: Subject) -> None:
    """Gives a factor of at least 0 from start to end."""
    schedule, places = subject.make(), np.linspace(0, 1, 201).tolist()
    found = [schedule.factor(progress) for progress in places]
    for progress, factor in zip(places, found, strict=True):
        is_right = _is_number(factor) and 0 <= factor < np.inf
        require(is_right, f"At the progress {progress:g} it gives {factor!r}.")
    require(any(found), "Its factor is always 0, so nothing is learned.")
    again = [schedule.factor(progress) for progress in reversed(places)]
    require(
        found == again[::-1], "factor must depend on the progress alone, or runs cannot resume."
    )


def starting_weights(subject: Subject) -> None:
    """Gives finite weights of any shape, and repeats with its seed."""
    activations = None, subject.registry.make("activation", "relu")
    for shape, activation in zip(
        [(5, 3), (2, 7), (1, 1), (3, 3, 2, 4)], activations * 2, strict=True
    ):
        first, second = (
            subject.make().weights(shape, int(np.prod(shape[:-1])), activation, rng)
            for rng in (np.random.default_rng(0), np.random.default_rng(0))
        )
        require(np.shape(first) == shape, f"For the shape {shape} it gives {np.shape(first)}.")
        require(np.isfinite(first).all(), f"For the shape {shape} it gives NaN or infinity.")
        require(np.array_equal(first, second), "One seed gives two results. Draw only from rng.")


def ranks_answers(subject: Subject) -> None:
    """Gives a number that prefers right answers to wrong ones."""
    metric, failures = subject.make(), list[Exception]()
    cases = [case for case in _answers() if metric.suits(case[0])]
    for task, targets, *answers in cases:
        try:
            right, wrong = (metric.value(targets.copy(), outputs) for outputs in answers)
        except (ValueError, IndexError, TypeError) as error:  # it need not take every case
            failures.append(error)
            continue
        require(_is_number(right) and np.isfinite(right), f"value gives {right!r}, not a number.")
        if right != wrong and (right > wrong) != metric.higher_is_better:
            failures.append(
                Fault(
                    f"For {task}, right answers score {right:.4g} and wrong ones {wrong:.4g}. "
                    f"Set higher_is_better = {not metric.higher_is_better}."
                )
            )
        elif right == wrong:
            failures.append(Skip("right and wrong answers scored alike"))
    if len(failures) == len(cases):
        raise min(
            failures, key=lambda error: (not isinstance(error, Fault), not isinstance(error, Skip))
        )


def _answers() -> list[tuple[str, Array, Array, Array]]:
    """Each task's targets, with nearly right and with wrong outputs."""
    values = normal(40).astype(float) + 5
    cases = [("regression", values, values + normal(40, seed=1) / 100, 10 - values)]
    for count in (2, 12):
        classes = np.arange(48) % count
        is_true = np.eye(count, dtype=np.float32)[classes]
        odds = 0.01 + is_true, 1.01 - is_true
        right, wrong = (one / one.sum(axis=1, keepdims=True) for one in odds)
        cases.append(("classification", classes, right, wrong))
    return cases


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and not value.ndim)


def survives_a_checkpoint(subject: Subject) -> None:
    """Runs, and a resumed run ends as the unbroken one does."""
    options = {"callbacks": subject.setting, "epochs": 12, "lr": 0.3, "validation": 0.3}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        unbroken = train_with(subject, some_data(), **options)
        run = run_with(subject, some_data(), **options)
        for _ in zip(
            range(max(len(unbroken.history) * 2 // 3, 1)), run.trainer.steps(), strict=False
        ):
            pass
        checkpoint = run.trainer.snapshot() | {"data": run.rows.fingerprints}
        try:
            replace(run.model, checkpoint=checkpoint).save(path := Path("checkpoint.json"))
        except (TypeError, AttributeError) as error:
            raise Fault(f"state and logs can hold only arrays and JSON values ({error}).") from None
        resumed = train_with(subject, some_data(), from_=load(path, subject.registry), **options)
    require(
        np.array_equal(unbroken.network.params, resumed.network.params),
        "The resumed run ends elsewhere. Keep all that it remembers in self.state.",
    )


def names_real_settings(subject: Subject) -> None:
    """Holds only settings, plugins and options that exist."""
    refuse_mistakes([read_preset(subject.setting, subject.registry)], subject.registry)


def has_typed_arguments(subject: Subject) -> None:
    """Has a summary, and arguments that a command line can give."""
    function = subject.entry.plugin
    require(inspect.getdoc(function), "Give it a docstring, which --help shows.")
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
    except NameError as error:
        raise NnkitError(f"A type of its arguments is not defined: {error}") from None
    for parameter in parameters:
        require(
            parameter.kind not in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY),
            f"typer passes arguments by name, which {parameter} does not allow.",
        )
        hint = getattr(parameter.annotation, "__origin__", parameter.annotation)
        require(hint not in (dict, set, np.ndarray), f"typer has no way to type {parameter}.")
