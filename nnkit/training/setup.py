"""From settings to what trains a model: the optimizer, schedule, engine, search and callbacks."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nnkit.data.dataset import Data
from nnkit.data.transform import Augmentation
from nnkit.engine import Engine, Job
from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.nn.base import Array
from nnkit.nn.ensemble import members_of
from nnkit.registry.contracts import Callback
from nnkit.registry.registry import Registry
from nnkit.settings.fields import Settings, flag
from nnkit.specs import Spec, parse_specs
from nnkit.training.batches import Feed
from nnkit.training.build import sample_to_fit
from nnkit.training.holdout import Division
from nnkit.training.reuse import first_trained
from nnkit.training.trainer import Member, Trainer
from nnkit.watcher import Watcher


def make_trainer(
    model: Model,
    rows: Division,
    watcher: Watcher,
    callbacks: dict[str, Callback] | None = None,
    validate: Callable[[], dict[str, float]] | None = None,
) -> Trainer:
    """It fills in the model's settings that plugins decide."""
    registry, settings = model.registry, model.settings
    optimizer = registry.make("optimizer", settings.optimizer)
    lr = optimizer.default_rate if settings.lr is None else settings.lr
    model.settings = replace(settings, lr=lr, loss=repr(model.loss))
    rng = np.random.default_rng([settings.seed, 1])
    feed = Feed(model, rows, _augmentations(model, rows.data, rows.index), rng)
    networks = members_of(model.network)
    indices = [np.setdiff1d(rows.index, fold, True) for fold in rows.member_folds]
    indices = indices or [rows.index] * len(networks)
    count, members = max(map(len, indices)), list[Member]()
    sizes = min(settings.batch_size, count), settings.epochs * count * len(networks)
    for network, index in zip(networks, indices, strict=True):
        first = first_trained(network, settings.freeze)
        trained, transforms = (network.tail(first), []) if first else (network, feed.transforms)
        own = copy.deepcopy(optimizer) if members else optimizer
        job = Job(trained, model.loss, own, *sizes, watcher, transforms, members=len(networks))
        search = None
        if settings.evolve:
            search = registry.make("search", settings.search, settings.options)
            search.state = {}
        spec = repr(members[0].engine) if members else settings.engine
        engine = choose_engine(spec, job, registry, settings.options)
        members.append(Member(job, engine, search, index, network.layers[:first]))
    return Trainer(
        model, feed, members, registry.make("schedule", settings.schedule), callbacks, validate
    )


def choose_engine(spec: str, job: Job, registry: Registry, options: Mapping[str, Any]) -> Engine:
    """The named engine or, if it declines, the one that `auto` takes. Never a matter of timing."""
    if spec.lower() != "auto":
        wanted: Engine = registry.make("engine", spec, options)
        if not (reason := wanted.declines(job)):
            return wanted
        job.watcher.note(f"The engine {wanted} is not used: {reason}")
    willing = (e for e in registry.engines(options) if e.repays(job) and not e.declines(job))
    return next(willing, Engine())


def _augmentations(model: Model, data: Data, index: Array) -> list[Augmentation]:
    made = [model.registry.make("transform", spec) for spec in parse_specs(model.settings.augment)]
    for augmentation in made:
        if not isinstance(augmentation, Augmentation):
            raise NnkitError(f"'{augmentation}' is no augmentation. Give it to --prepare.")
        rows = sample_to_fit(data, index)
        augmentation.fit(rows if augmentation.on_raw_rows else model.prepare(rows), model.schema)
    return made


def make_callbacks(
    settings: Settings, given: Settings, rows: Division, registry: Registry
) -> tuple[Settings, dict[str, Callback]]:
    """Those that are named, and those whose own setting is set, such as `patience`.

    One that lacks its validation rows is refused or, if it was only suggested, leaves the settings.
    """
    specs, options = parse_specs(settings.callbacks), dict(settings.options)
    switches = {
        entry.name: name
        for name, setting in registry.settings().items()
        for entry in setting.takers
        if entry.kind == "callback" and name in options
    }
    specs += [Spec(name) for name in switches if name not in (spec.name for spec in specs)]
    callbacks: dict[str, Callback] = {}
    for spec in specs:
        callback = registry.make("callback", spec, options)
        if rows.validates or not callback.needs_validation:
            names = (spec.name + "+" * i for i in range(len(specs)))
            callbacks[next(name for name in names if name not in callbacks)] = callback
        elif spec in parse_specs(given.callbacks):
            raise rows.lacks_validation(f"The callback {spec.name}")
        elif (switch := switches.get(spec.name, "")) in given.options:
            raise rows.lacks_validation(flag(switch))
        else:
            options.pop(switch, None)
    if given.splits_validation and not rows.validates:
        raise rows.lacks_validation("--validation")
    ranked = sorted(callbacks.items(), key=lambda item: -item[1].priority)
    return replace(settings, options=options), dict(ranked)
