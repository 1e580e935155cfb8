"""The neutral record of a model, which formats translate: JSON values and arrays, nothing else."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit.data import Schema
from nnkit.errors import NnkitError
from nnkit.migration import migrated
from nnkit.network import Stack
from nnkit.parts import Activation, Array, Layer, Part, Record, Transform
from nnkit.registry import Registry
from nnkit.seen import Cuts, Marks
from nnkit.settings import RECIPE, Settings, checked
from nnkit.specs import Spec, parse_specs

if TYPE_CHECKING:
    from nnkit.model import Model

VERSION = 2
# An activation's values here are saved, to notice a plugin whose formula has since been changed.
PROBES = np.array([-2.3, -0.7, 0.4, 1.9], np.float32)


def make_record(model: Model) -> Record:
    record = {
        "nnkit_format": VERSION,
        "checksum": "",
        "schema": asdict(model.schema),
        "settings": model.settings.record(),
        "history": model.history,
        "generations": model.generations,
        "loss": _describe(model.loss),
        "target_scale": model.target_scale,
        "target_floor": model.target_floor,
        "calibration": model.calibration,
        "in_shape": list(model.network.in_shape),
        "transforms": [_describe(transform) for transform in model.transforms],
        "layers": [_describe(part) for part in model.network.parts],
        "seen": [vars(one) for one in model.seen],
        "checkpoint": model.checkpoint,
    }
    return record | {"checksum": checksum(record)}


def _describe(part: Part) -> Record:
    entry = {"name": part.spec.name, "package": part.spec.package, "options": part.spec.options}
    if isinstance(part, Activation):
        return entry | {"probes": _probe(part).tolist()}
    if isinstance(part, Layer):
        return entry | {"params": part.params, "state": part.state}
    return entry | {"state": part.state} if isinstance(part, Transform) else entry


def _probe(activation: Activation) -> Array:
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.asarray(activation.value(PROBES.copy()), np.float32))


def checksum(record: Record) -> str:
    """A hash of the content, the same in every format."""

    def digest(array: Array) -> list[Any]:
        little_endian = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return [array.dtype.name, array.shape, hashlib.sha256(little_endian.tobytes()).hexdigest()]

    text = json.dumps(record | {"checksum": ""}, sort_keys=True, default=digest)
    return hashlib.sha256(text.encode()).hexdigest()


def restore_parts(record: Record, registry: Registry, name: str) -> dict[str, Any]:
    """The fields of a Model from its record. `name` is the file's, for messages."""
    version = record.get("nnkit_format")
    if not isinstance(version, int):
        raise NnkitError(
            f"{name} is truncated, or not an nnkit model. Give a file that --save wrote."
        )
    if version > VERSION:
        raise NnkitError(
            f"{name} has format version {version}, which is newer than this nnkit's {VERSION}. "
            "Upgrade nnkit to open it."
        )
    if record.get("checksum") not in ("none", checksum(record)):
        raise NnkitError(
            f"{name} was edited, truncated or damaged after it was saved. Use the original or, "
            'if the edit is yours, set its checksum to "none".'
        )
    try:
        return _restore(migrated(record), registry)
    except NnkitError as error:
        raise NnkitError(f"Cannot open {name}. {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise NnkitError(f"{name} was edited and no longer fits together: {error!r}") from error


def _restore(record: Record, registry: Registry) -> dict[str, Any]:
    def make(kind: str, entry: Record) -> Any:
        return registry.make(kind, Spec(entry["name"], entry["options"], entry["package"]))

    parts = [make("activation" if "probes" in e else "layer", e) for e in record["layers"]]
    network = Stack(tuple(record["in_shape"]), parts, np.random.default_rng(0))
    pairs = list(zip(parts, record["layers"], strict=True))
    for part, entry in pairs:
        if isinstance(part, Layer):
            if set(entry["params"]) != set(part.params) or set(entry["state"]) != set(part.state):
                raise NnkitError(f"Its layer '{part}' holds other arrays than the plugin now has.")
            part.state.update(entry["state"])
        elif not np.allclose(_probe(part), entry["probes"], rtol=1e-3, atol=1e-5):
            raise NnkitError(
                f"The activation '{part}' of {entry['package']} now gives other values than it "
                "did in training. Use the plugin as it was then."
            )
    network.set_weights(e["params"][key] for p, e in pairs if "params" in e for key in p.params)
    transforms = [make("transform", entry) for entry in record["transforms"]]
    for transform, entry in zip(transforms, record["transforms"], strict=True):
        transform.state = entry["state"]
    schema = Schema(**record["schema"])
    schema.image_shape = schema.image_shape and tuple(schema.image_shape)
    # Only the recipe is taken, so a model file can name no plugin to run and no file to touch.
    recipe = {key: value for key, value in record["settings"].items() if key in RECIPE}
    settings: dict[str, Any] = {key: None for key, value in recipe.items() if value is None}
    _require_consistent(record, network, transforms, schema)
    return {
        "network": network,
        "transforms": transforms,
        "loss": make("loss", record["loss"]),
        "schema": schema,
        "settings": Settings(**(settings | checked(recipe))),
        "seen": [(Marks if "marks" in one else Cuts)(**one) for one in record["seen"]],
    } | {key: record[key] for key in _KEPT_AS_THEY_ARE}


_KEPT_AS_THEY_ARE = (
    *("target_scale", "target_floor", "calibration"),
    *("history", "generations", "checkpoint"),
)


def _require_consistent(
    record: Record, network: Stack, transforms: list[Transform], schema: Schema
) -> None:
    """Refuse an edit that has changed one part and not those that depend on it."""

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise NnkitError(f"It was edited and no longer fits together: {fault}.")

    settings, (outputs,) = record["settings"], network.shapes[-1]
    encoding = parse_specs(schema.encoding)
    prepare = [spec for spec in parse_specs(settings["prepare"]) if spec not in encoding]
    layers = parse_specs(f"{settings['layers']} dense {settings['output_activation'] or ''}")
    for key, specs in ("layers", layers), ("transforms", encoding + prepare):
        has, stated = (
            " ".join(n) for n in ((e["name"] for e in record[key]), (s.name for s in specs))
        )
        require(has == stated, f"its {key} are '{has}', but its settings say '{stated}'")
    if schema.classes is not None:
        count = len(set(map(str, schema.classes)))
        require(
            len(schema.classes) == count == outputs + schema.single_output,
            f"it has {count} different classes for {outputs} outputs",
        )
    for key, shape in ("target_scale", (2,)), ("calibration", (2,)), ("target_floor", ()):
        fits = record[key] is None or record[key].shape == (*shape, outputs)
        require(fits, f"its {key} does not suit {outputs} outputs")
    width = len(transforms[len(encoding) - 1].describe()) if encoding else schema.width
    if width:  # an encoding need not describe itself
        rows = np.zeros((1, width), np.float32)
        for transform in transforms[len(encoding) :]:
            with np.errstate(all="ignore"):
                rows = transform.apply(rows)
        require(rows.size == np.prod(network.in_shape), f"its network takes no {rows.size} inputs")
    require(len(schema.columns or "") in (0, schema.width), "it has lost or gained a column")
