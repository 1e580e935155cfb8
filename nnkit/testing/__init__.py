"""Checks for plugins, the same for `nnkit check` and for pytest.

def test_softsign():
    nnkit.testing.assert_sound("softsign:scale=2", plugin="softsign.py")
"""

import os
import unittest
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nnkit.errors import NnkitError, suggest
from nnkit.nn.base import Layers, Shape
from nnkit.options import REQUIRED
from nnkit.registry.discovery import blame
from nnkit.registry.entries import Entry
from nnkit.registry.hookspecs import kind_of
from nnkit.registry.registry import Registry, as_registry
from nnkit.specs import Nested, Spec, parse_specs
from nnkit.testing import layers, numeric, training, wholes
from nnkit.testing.base import IDS, Fault, Skip, Subject

__all__ = ["Result", "assert_sound", "check"]

CHECKS: dict[str, list[Callable[[Subject], str | None]]] = {
    "activation": [
        numeric.activation_types,
        numeric.slope,
        numeric.activation_extremes,
        wholes.save_and_restore,
    ],
    "layer": [
        layers.types,
        layers.gradients,
        layers.short_batch,
        layers.extremes,
        wholes.save_and_restore,
        wholes.exports,
        wholes.compiles,
    ],
    "loss": [
        numeric.loss_types,
        numeric.loss_gradient,
        numeric.loss_extremes,
        wholes.save_and_restore,
    ],
    "optimizer": [
        numeric.descends,
        numeric.elementwise,
        numeric.optimizer_extremes,
        wholes.save_and_restore,
    ],
    "dataset": [wholes.claims_only_its_own, wholes.loads],
    "format": [wholes.round_trip],
    "transform": [wholes.transforms_rows],
    "engine": [wholes.agrees_with_the_loop],
    "search": [wholes.improves],
    "schedule": [training.factors, wholes.save_and_restore],
    "initializer": [training.starting_weights, wholes.save_and_restore],
    "metric": [training.ranks_answers],
    "callback": [training.survives_a_checkpoint],
    "preset": [training.names_real_settings],
    "command": [training.has_typed_arguments],
}


class Result(NamedTuple):
    kind: str
    spec: str
    check: str
    status: str  # ok, failed or skipped
    detail: str = ""


class NothingChecked(unittest.SkipTest, AssertionError):
    """Every check was skipped."""


def check(
    what: Any, plugin: object = None, sample: Any = None, shape: Shape | None = None
) -> list[Result]:
    """Check a SPEC, a part or its class, or all that a file, module or package provides.

    `sample` is a file for a dataset reader to be tried on, and `shape` that of a layer's rows.
    """
    is_file = isinstance(what, os.PathLike) or (isinstance(what, str) and what.endswith(".py"))
    registry = as_registry(plugin)
    if kind := kind_of(what):
        spec = registry.adopt(what)
        entries = [registry.find(kind, spec)]
    elif is_file or not isinstance(what, str):
        registry = Registry([registry, what])
        spec = Spec(Path(what).name if is_file else what.__name__)
        entries = [entry for entry in registry.entries if entry.package == spec.name]
    else:
        spec, *_ = *parse_specs(what), Spec("none")
        entries = [e for e in registry.entries if spec.name in (e.name, e.package.lower())]
    if not entries:
        known = {name for entry in registry.entries for name in (entry.name, entry.package)}
        near = "" if is_file else suggest(spec.name, sorted(known))
        raise NnkitError(
            "\n".join([f"There is nothing to check in '{spec.name}'. {near}", *registry.problems])
        )
    subjects = (Subject(e.kind, _filled(e, spec), registry, sample, shape) for e in entries)
    return [result for subject in subjects for result in _check_all(subject)]


def assert_sound(
    what: Any, plugin: object = None, sample: Any = None, shape: Shape | None = None
) -> None:
    """Like `check`, but raises AssertionError with everything that is wrong.

    If no check could run, a test that calls it is skipped, and does not pass.
    """
    results = check(what, plugin, sample, shape)
    if all(result.status == "skipped" for result in results):
        raise NothingChecked("; ".join(result.detail for result in results))
    failed = [result for result in results if result.status == "failed"]
    if failed:
        raise AssertionError("\n".join(f"{r.kind} {r.spec}, {r.check}: {r.detail}" for r in failed))


def _filled(entry: Entry, given: Spec) -> Spec:
    """With a stand-in for each required option that is not given."""
    options, own = entry.options, dict(given.options) if given.name == entry.name else {}
    if "" in own:
        own[next(iter(options), "")] = own.pop("")
    needed = {k: STAND_INS.get(o.hint) for k, o in options.items() if o.default is REQUIRED}
    needed |= {"vocabulary": IDS} if "vocabulary" in options else {}
    return Spec(entry.name, {k: v for k, v in needed.items() if v} | own, entry.package)


def _check_all(subject: Subject) -> Iterator[Result]:
    for function in CHECKS[subject.kind]:
        yield _run(function, subject, (function.__doc__ or "").splitlines()[0].rstrip(".").lower())
    # A derivative that forgets an option is right at the default, so each number is also changed.
    spec, gradient = subject.spec, GRADIENT_CHECKS.get(subject.kind)
    for key, option in subject.entry.options.items():
        if gradient and key not in spec.options and type(option.default) is float:
            options = {**spec.options, key: option.default * 0.75 or 0.25}
            varied = subject._replace(spec=replace(spec, options=options))
            try:
                varied.make()
            except NnkitError:
                continue  # outside the option's range
            yield _run(gradient, varied, f"gradient with another {key}")._replace(spec=str(spec))


STAND_INS: dict[Any, Any] = {
    int: 3,
    float: 0.5,
    bool: True,
    str: "z",
    Layers: Nested("layernorm tanh"),
}
GRADIENT_CHECKS = {
    "activation": numeric.slope,
    "layer": layers.gradients,
    "loss": numeric.loss_gradient,
}


def _run(function: Callable[[Subject], str | None], subject: Subject, title: str) -> Result:
    status, detail = "ok", ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            detail = function(subject) or ""
    except Skip as reason:
        status, detail = "skipped", str(reason)
    except (Fault, NnkitError) as fault:
        status, detail = "failed", str(fault)
    except Exception as error:
        status, detail = "failed", blame(error) or f"{type(error).__name__}: {error}"
    return Result(subject.kind, str(subject.spec), title, status, detail)
