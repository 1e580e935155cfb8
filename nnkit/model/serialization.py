"""The neutral record of a model, which formats translate: JSON values and arrays, nothing else."""

from __future__ import annotations

import copy
import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit.data.dataset import Schema
from nnkit.data.seen import Cuts, Marks
from nnkit.data.transform import Transform
from nnkit.errors import NnkitError
from nnkit.model.head import Head
from nnkit.model.migration import migrated
from nnkit.nn.base import Activation, Array, Initializer, Layer, Part, all_parts
from nnkit.nn.sequential import Sequential
from nnkit.registry.contracts import Record
from nnkit.registry.discovery import OWN_PACKAGE
from nnkit.registry.registry import Registry
from nnkit.settings.fields import FIELDS, Settings, checked
from nnkit.settings.scopes import recipe
from nnkit.specs import Spec

if TYPE_CHECKING:
    from nnkit.model.model import Model

VERSION = 2
# An activation's values here are saved, to notice a plugin whose formula has since been changed.
PROBES = np.array([-2.3, -0.7, 0.4, 1.9], np.float32)
_HEAD = ("target_scale", "target_floor", "calibration")


def make_record(model: Model) -> Record:
    record = {
        "nnkit_format": VERSION,
        "checksum": "",
        "schema": asdict(model.schema),
        "settings": model.recipe(),
        "history": model.history,
        "generations": model.generations,
        "loss": describe(model.loss),
        **{key: getattr(model.head, key) for key in _HEAD},
        "parts": " ".join(part.spec.name for part in (*model.transforms, *model.network.parts)),
        "probe": _network_probe(model.network),
        "in_shape": list(model.network.in_shape),
        "transforms": [describe(transform) for transform in model.transforms],
        "layers": [describe(part) | _arrays(model.network, part) for part in model.network.parts],
        "seen": [vars(one) for one in model.seen],
        "checkpoint": model.checkpoint,
    }
    return record | {"checksum": checksum(record)}


def describe(part: Part) -> Record:
    entry: Record = {
        "name": part.spec.name,
        "package": part.spec.package,
        "options": part.spec.options,
    }
    if inner := part.inner_parts():
        entry["inner"] = {name: [*map(describe, parts)] for name, parts in inner.items()}
    if isinstance(part, Activation):
        return entry | {"probes": _probe(part).tolist()}
    return entry | {"state": part.state} if isinstance(part, Transform) else entry


def _arrays(network: Sequential, part: Part) -> Record:
    return {k: network.arrays(part, k) for k in ("params", "state") if isinstance(part, Layer)}


def _probe(activation: Activation) -> Array:
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.asarray(activation.value(PROBES.copy()), np.float32))


def _network_probe(network: Sequential) -> Array | None:
    """The outputs for one fixed row, by which outside layers are known under another provider."""
    if all(p.spec.package == OWN_PACKAGE for p in all_parts(network.parts) if isinstance(p, Layer)):
        return None
    with np.errstate(all="ignore"):
        values = np.zeros(1, np.float32) if network.layers[0].takes_ids else np.abs(PROBES[1:])
        row = np.resize(values, (1, *network.in_shape))
        return np.nan_to_num(np.asarray(network.forward(row)[-1], np.float32))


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
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        MemoryError,
    ) as error:
        raise NnkitError(f"{name} was edited and no longer fits together: {error!r}") from error


def _restore(record: Record, registry: Registry) -> dict[str, Any]:
    network = _restore_network(record, registry)
    transforms = [make_part("transform", entry, registry) for entry in record["transforms"]]
    for transform, entry in zip(transforms, record["transforms"], strict=True):
        transform.state = entry["state"]
    schema = Schema(**record["schema"])
    schema.image_shape = schema.image_shape and tuple(schema.image_shape)
    schema.shape = schema.shape and tuple(schema.shape)
    _require_consistent(record, network, transforms, schema)
    # Only the recipe is taken, so a model file can name no plugin to run and no file to touch.
    values = recipe(record["settings"], registry)
    own = {name: value for name, value in values.items() if name in FIELDS}
    options = {k: value for k, value in values.items() if k not in own and value is not None}
    return {
        "network": network,
        "transforms": transforms,
        "head": Head(make_part("loss", record["loss"], registry), schema, *map(record.get, _HEAD)),
        "settings": Settings(**(own | checked(own, registry)), options=options),
        "seen": [(Marks if "marks" in one else Cuts)(**one) for one in record["seen"]],
    } | {key: record[key] for key in ("history", "generations", "checkpoint")}


def make_part(kind: str, entry: Record, registry: Registry) -> Any:
    """The part. Its initializer has done its work, so that plugin is no longer needed."""
    spec = Spec(entry["name"], entry["options"], entry["package"])
    kind = "activation" if "probes" in entry else kind
    known = registry.find(kind, spec).options
    spent = {k: v for k, v in spec.options.items() if k in known and known[k].type is Initializer}
    rest = {key: value for key, value in spec.options.items() if key not in spent}
    for name, entries in entry.get("inner", {}).items():
        rest[name] = [make_part("layer", one, registry) for one in entries]
    part = registry.make(kind, replace(spec, options=rest))
    vars(part)["spec"] = replace(part.spec, options=part.spec.options | spent)
    if "probes" in entry and not np.allclose(_probe(part), entry["probes"], rtol=1e-3, atol=1e-5):
        raise _changed(f"activation '{part}'", part, entry)
    return part


def remade(part: Part, registry: Registry) -> Any:
    """A new layer or activation like this one, with no weights yet."""
    return make_part("layer", describe(part), registry)


def copy_weights(source: Sequential, target: Sequential, layers: int | None = None) -> None:
    """The params and the state of the first `layers`, or of all."""
    for theirs, ours in zip(source.members[:layers], target.members, strict=False):
        for path, layer in theirs.items():
            ours[path].state.update(copy.deepcopy(layer.state))
            for name, array in layer.params.items():
                ours[path].params[name][...] = array


def _restore_network(record: Record, registry: Registry) -> Sequential:
    entries = record["layers"]
    parts = [make_part("layer", entry, registry) for entry in entries]
    network = Sequential(tuple(record["in_shape"]), parts, np.random.default_rng(0))
    weights = []
    for part, entry in zip(parts, entries, strict=True):
        own = _arrays(network, part)
        if any(set(entry[kind]) != set(arrays) for kind, arrays in own.items()):
            raise NnkitError(f"Its layer '{part}' holds other arrays than the plugin now has.")
        for path, layer in network.members_of(part).items() if own else []:
            layer.state.update({name: entry["state"][path + name] for name in layer.state})
            weights += [entry["params"][path + name] for name in layer.params]
    network.set_weights(weights)
    pairs = zip(all_parts(parts), _all_entries(entries), strict=True)
    moved = [(p, e) for p, e in pairs if isinstance(p, Layer) and p.spec.package != e["package"]]
    probe = _network_probe(network) if moved and record["probe"] is not None else None
    if probe is not None and not np.allclose(probe, record["probe"], rtol=1e-3, atol=1e-4):
        raise _changed(f"layer '{moved[0][0]}'", *moved[0])
    return network


def _all_entries(entries: list[Record]) -> Iterator[Record]:
    for entry in entries:
        yield entry
        for inner in entry.get("inner", {}).values():
            yield from _all_entries(inner)


def _changed(what: str, part: Part, entry: Record) -> NnkitError:
    return NnkitError(
        f"The {what} of {part.spec.package} now gives other values than it did in training. "
        f"Use the plugin {entry['package']} as it was then."
    )


def _require_consistent(
    record: Record, network: Sequential, transforms: list[Transform], schema: Schema
) -> None:
    """Refuse an edit that has changed one part and not those that depend on it."""

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise NnkitError(f"It was edited and no longer fits together: {fault}.")

    outputs = network.shapes[-1][0]
    names = [e["name"] for e in record["transforms"] + record["layers"]]
    require(names == record["parts"].split(), f"it has '{' '.join(names)}' for '{record['parts']}'")
    if schema.classes is not None:
        count = len(set(map(str, schema.classes)))
        require(
            len(schema.classes) == count == outputs + schema.single_output,
            f"it has {count} different classes for {outputs} outputs",
        )
    require(len(schema.targets or "") in (0, outputs), "it has lost or gained a target")
    for key, shape in ("target_scale", (2,)), ("calibration", (2,)), ("target_floor", ()):
        fits = record[key] is None or record[key].shape == (*shape, outputs)
        require(fits, f"its {key} does not suit {outputs} outputs")
    width = len(transforms[schema.encoders - 1].describe()) if schema.encoding else schema.width
    if width:  # an encoding need not describe itself
        rows = np.zeros((1, width), np.float32)
        for transform in transforms[schema.encoders :]:
            with np.errstate(all="ignore"):
                rows = transform.apply(rows)
        require(rows.size == np.prod(network.in_shape), f"its network takes no {rows.size} inputs")
    require(len(schema.columns or "") in (0, schema.width), "it has lost or gained a column")
