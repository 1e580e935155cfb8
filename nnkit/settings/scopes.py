"""Which settings a model file keeps, and which it hands on to a later run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nnkit.settings.fields import known_settings
from nnkit.specs import Spec, parse_specs

if TYPE_CHECKING:
    from nnkit.registry.registry import Registry


def in_scopes(values: Mapping[str, Any], registry: Registry, *scopes: str) -> dict[str, Any]:
    """The values with these scopes. One whose plugin is not loaded counts as the model's."""
    known = known_settings(registry) if values else {}
    return {
        name: value
        for name, value in values.items()
        if (known[name][1].scope if name in known else "model") in scopes
    }


def recipe(values: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """All that names no file and no address, so a model file can neither reveal nor touch one."""
    kept = in_scopes(values, registry, "model", "fixed", "run")
    if not isinstance(kept.get("validation"), float):
        kept["validation"] = 0.0
    specs = parse_specs(kept.get("callbacks"))
    kept["callbacks"] = " ".join(str(s) for s in specs if not is_local(s, registry)) or None
    return kept


def is_local(callback: Spec, registry: Registry) -> bool:
    """Whether a callback has an option that is never saved."""
    options = (
        o for entry in registry.named("callback", callback.name) for o in entry.options.values()
    )
    return any(option.flag and option.flag.scope == "local" for option in options)
