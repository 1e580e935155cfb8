"""What a run refuses before it trains."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nnkit.assembly import make_parts, make_transforms
from nnkit.config import Source, resolve
from nnkit.division import Division
from nnkit.errors import NnkitError
from nnkit.gradients import require_right_slope
from nnkit.loading import OWN_PACKAGE
from nnkit.model import Model
from nnkit.parts import Activation
from nnkit.registry import Registry
from nnkit.settings import FIELDS, Settings, flag
from nnkit.specs import Spec, parse_specs, spell

KIND_NAMED_BY = {
    "loss": "loss",
    "optimizer": "optimizer",
    "search": "search",
    "engine": "engine",
    "prepare": "transform",
    "augment": "transform",
}


def refuse_mistakes(sources: Sequence[Source], registry: Registry) -> None:
    """Refuse names and options that no plugin has, and contradictions within one source."""
    for values, origin in sources:
        for key, value in values.items():
            try:
                _try_out(key, value, registry)
            except NnkitError as error:
                raise NnkitError(
                    f"{origin}: {flag(key)[2:]}: {error}" if origin else str(error)
                ) from error
        for key in ("hidden", "activation"):
            if key in values and "layers" in values:
                alone = resolve([Source({"layers": values["layers"]})])
                before, after = (
                    _specs(one, 1, 1, registry)
                    for one in (alone, replace(alone, **{key: values[key]}))
                )
                only_adds = key == "activation" and len(after) > len(before)
                if before != after and not only_adds:
                    raise NnkitError(
                        f"{origin and origin + ': '}{flag(key)} {values[key]} contradicts "
                        f'--layers "{values["layers"]}". Give only one of them.'
                    )


def _try_out(key: str, value: Any, registry: Registry) -> None:
    if KIND_NAMED_BY.get(key) == "transform":
        for spec in parse_specs(value):
            registry.make("transform", spec)
    elif key in KIND_NAMED_BY and value != "auto":
        registry.make(KIND_NAMED_BY[key], value)
    elif "softmax" in str(value).lower().split() and not registry.named("layer", "softmax"):
        raise NnkitError("Leave softmax out: it is part of the loss cross-entropy.")
    elif FIELDS[key].metadata["group"] == "network":
        make_parts(resolve([Source({key: value})]), 1, 1, registry)


def _specs(settings: Settings, inputs: int, outputs: int, registry: Registry) -> list[Spec]:
    return [part.spec for part in make_parts(settings, inputs, outputs, registry)]


def refuse_changes(model: Model, sources: Sequence[Source]) -> None:
    """Refuse a setting that would change a model's network, or an unfinished run's recipe."""
    own, winning = model.settings.record(), resolve(sources)
    for values, origin in sources:
        for key, value in values.items():
            counts = key in own and value is getattr(winning, key)
            if counts and value != own[key] and _changes(model, key, value):
                what = "an unfinished run" if model.checkpoint else "the model"
                has = own["layers" if key == "activation" else key]
                raise NnkitError(
                    f"{origin and origin + ': '}{flag(key)} {spell(value)} conflicts with --from, "
                    f"which keeps {what} as it is ({'not set' if has is None else spell(has)}). "
                    "Leave one of them out."
                )


def _changes(model: Model, key: str, value: Any) -> bool:
    """Whether a value that is spelt otherwise than the model's changes what must stay."""
    group, network, registry = FIELDS[key].metadata["group"], model.network, model.registry
    if group == "network":
        changed = resolve([Source(model.settings.record()), Source({key: value})])
        new = [part.spec for part in make_transforms(changed, model.schema, registry)]
        new += _specs(changed, math.prod(network.in_shape), network.shapes[-1][0], registry)
        return new != [part.spec for part in (*model.transforms, *network.parts)]
    if not model.checkpoint:
        return group == "columns" or key in ("handwriting", "missing")
    if key in ("loss", "optimizer"):
        return bool(
            registry.make(key, value).spec != registry.make(key, getattr(model.settings, key)).spec
        )
    is_dataset = key == "validation" and not isinstance(value, float)
    return key not in ("engine", "time_limit") and not is_dataset


def refuse_validating(given: Settings, goes_on: bool) -> None:
    """Where there are no validation rows, refuse the user's own settings that need them."""
    cause = "There are none. Give --validation with a share such as 0.2"
    if goes_on:
        cause = "The model may have trained on all of them. Give --validation DATASET"
    for key in ("patience", "average", "validation"):
        if getattr(given, key):
            raise NnkitError(f"{flag(key)} needs validation rows. {cause}.")


def refuse_unfit(model: Model, division: Division) -> None:
    """Refuse rows that do not suit the model, and an outside activation with a wrong slope."""
    model.check(division.data.x)
    for rows in (division.validation, division.test):
        if rows and rows.data is not division.data:
            model.check(rows.data.x)
    for part in model.network.parts if model.settings.epochs else []:
        if isinstance(part, Activation) and part.spec.package != OWN_PACKAGE:
            require_right_slope(part)
