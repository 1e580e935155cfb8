"""What a run refuses before it trains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.nn.base import Activation, all_parts
from nnkit.nn.ensemble import members_of
from nnkit.nn.gradcheck import require_right_slope, require_slope
from nnkit.registry.discovery import OWN_PACKAGE
from nnkit.registry.registry import Registry
from nnkit.settings.fields import FLAGS, Settings, flag, known_settings
from nnkit.settings.files import Source, resolve
from nnkit.settings.scopes import in_scopes
from nnkit.specs import Spec, parse_specs, spell
from nnkit.training.build import layer_options, make_parts, make_transforms
from nnkit.training.holdout import Division
from nnkit.training.trainer import Trainer

# The settings that hold SPECs, other than the layers', and the kind of plugin that they name.
KIND_NAMED_BY = {
    **{kind: kind for kind in ("loss", "optimizer", "schedule", "metric", "search", "engine")},
    **{"prepare": "transform", "augment": "transform", "callbacks": "callback"},
}


def refuse_mistakes(sources: Sequence[Source], registry: Registry) -> None:
    """Refuse names and options that no plugin has, and contradictions within one source."""
    options = resolve(sources).options
    for values, origin in sources:
        for key, value in values.items():
            try:
                _try_out(key, value, options, registry)
            except NnkitError as error:
                where = f"{origin}: {flag(key)[2:]}: " if origin else ""
                raise NnkitError(f"{where}{error}") from error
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


def _try_out(key: str, value: Any, options: Any, registry: Registry) -> None:
    if key in KIND_NAMED_BY:
        kind, specs = KIND_NAMED_BY[key], parse_specs(value)
        if FLAGS[key].metavar == "SPEC" and len(specs) != 1:
            raise NnkitError(f"{flag(key)} takes one {kind}, not '{value}'.")
        for spec in [] if (kind, value.lower()) == ("engine", "auto") else specs:
            registry.make(kind, spec, options if kind in ("search", "engine", "callback") else {})
    elif (key in FLAGS and FLAGS[key].scope == "fixed") or layer_options({key: value}, registry):
        if "softmax" in str(value).lower().split() and not registry.named("layer", "softmax"):
            raise NnkitError("Leave softmax out: it is part of the loss cross-entropy.")
        make_parts(resolve([Source({key: value})]), 1, 1, registry)


def _specs(settings: Settings, inputs: int, outputs: int, registry: Registry) -> list[Spec]:
    return [part.spec for part in make_parts(settings, inputs, outputs, registry)]


def refuse_reuse(given: Settings, earlier: Model | None) -> None:
    if not earlier and (given.freeze or given.new_output):
        name = "--freeze" if given.freeze else "--new-output"
        raise NnkitError(f"{name} needs a trained model. Give one with --from.")
    if earlier and given.folds and not earlier.checkpoint:
        raise NnkitError("--folds trains new models, so it cannot go with --from.")
    if earlier and earlier.checkpoint and given.new_output:
        raise NnkitError("--from names an unfinished run. Leave out --new-output to resume it.")


def refuse_changes(model: Model, sources: Sequence[Source]) -> None:
    """Refuse a setting that would change a model's network, or an unfinished run's recipe."""
    own, winning = model.recipe(), resolve(sources).values()
    own = {key: value for key, value in model.schema.details.items() if value is True} | own
    for values, origin in sources:
        for key, value in values.items():
            is_fixed = key != "task" and in_scopes({key: value}, model.registry, "fixed")
            if winning["new_output"] and not is_fixed:
                continue
            if value is winning.get(key) and value != own.get(key) and _changes(model, key, value):
                what = "an unfinished run" if model.checkpoint else "the model"
                has = own.get("layers" if key == "activation" else key)
                raise NnkitError(
                    f"{origin and origin + ': '}{flag(key)} {spell(value)} conflicts with --from, "
                    f"which keeps {what} as it is ({'not set' if has is None else spell(has)}). "
                    "Leave one of them out."
                )


def _changes(model: Model, key: str, value: Any) -> bool:
    """Whether a value that is spelt otherwise than the model's changes what must stay."""
    network, registry, own = members_of(model.network)[0], model.registry, model.recipe()
    scope = known_settings(registry)[key][1].scope
    kinds = set() if key in FLAGS else {entry.kind for entry in registry.settings()[key].takers}
    if scope == "local" or key == "engine" or kinds == {"engine"}:
        return False
    if (key in FLAGS and scope == "fixed" and key != "ensemble") or "layer" in kinds:
        changed = resolve([Source(own), Source({key: value})])
        new = [part.spec for part in make_transforms(changed, model.schema, registry)]
        new += _specs(changed, math.prod(network.in_shape), network.shapes[-1][0], registry)
        return new != [part.spec for part in (*model.transforms, *network.parts)]
    if not model.checkpoint:  # rows that were read in another way would not be known again
        return scope == "fixed" or (scope == "model" and kinds == {"dataset"})
    if key in ("loss", "optimizer", "schedule"):
        return bool(registry.make(key, value).spec != registry.make(key, own[key]).spec)
    # What only watches or stops a run may change, and data is judged by its fingerprint.
    is_dataset = key == "validation" and not isinstance(value, float)
    return not (key in ("callbacks", "metric") or kinds == {"callback"} or is_dataset)


def refuse_changed_data(model: Model, rows: Division) -> None:
    if model.checkpoint and model.checkpoint["data"] != rows.fingerprints:
        raise NnkitError(
            "The data has changed since the checkpoint was made, so its run cannot resume. "
            f"Give the same {rows.data.name}, and any --test or --validation data, as then."
        )


def refuse_unfit(model: Model, rows: Division) -> None:
    """Refuse rows that do not suit the model, and outside parts that would train it wrongly."""
    model.check(rows.data.x)
    for part in (rows.validation, rows.test):
        if part and part.data is not rows.data:
            model.check(part.data.x)
    if not model.settings.epochs:
        return
    for one in all_parts(model.network.parts):
        if isinstance(one, Activation):
            (require_slope if one.spec.package == OWN_PACKAGE else require_right_slope)(one)


def idle_settings(given: Settings, trainer: Trainer) -> Iterator[str]:
    """A note for each of the user's settings that belongs to a search or engine not in use."""
    known = trainer.model.registry.settings() if given.options else {}
    used = {type(trainer.engine), type(trainer.search)}
    for name in given.options:
        takers = known[name].takers
        if any(given.engine.lower().partition(":")[0] == entry.name for entry in takers):
            continue  # an engine that declines has said so
        if all(e.kind in ("search", "engine") and e.plugin not in used for e in takers):
            needs = f"--{takers[0].kind} {takers[0].name}"
            needs = "--evolve" if takers[0].kind == "search" and not trainer.search else needs
            yield f"{flag(name)} has no effect without {needs}."
