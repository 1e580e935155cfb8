"""The settings that a run takes from its data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnkit.data.dataset import Data
from nnkit.errors import NnkitError
from nnkit.nn.sequential import Chain
from nnkit.registry.registry import Registry
from nnkit.settings.fields import Settings, checked
from nnkit.settings.files import Source, resolve
from nnkit.training.build import make_parts


def suggested_for(data: Data, sources: Sequence[Source], registry: Registry) -> dict[str, Any]:
    """The data's suggestions, for the rows and targets that the user's `sources` ask for."""
    given, suggested = resolve(sources), data.suggested
    stated = {name for one in sources for name in one.values}
    cannot_stop = (
        isinstance(given.validation, float)
        and not given.validation
        and "validation" in stated
        and not given.out_of_bag
    )
    is_stated = bool(given.evolve or {"hidden", "layers"} & stated or cannot_stop)
    if data.suggest and (given.limit or data.reconstructs or is_stated):
        suggested = data.suggest(data, min(given.limit or len(data.x), len(data.x)), is_stated)
    values = checked(suggested if given.suggestions else {}, registry, data.name)
    if takes_ids(given, registry):
        values |= {"prepare": None, "augment": None, "vocabulary": _vocabulary(data)}
    return values


def takes_ids(given: Settings, registry: Registry) -> bool:
    return bool(given.layers) and Chain(make_parts(given, 1, 1, registry)).takes_ids


def _vocabulary(data: Data) -> int:
    parts = [part.x for part in (data, data.validation, data.test) if part]
    if data.encoding or not all(((x >= 0) & (x % 1 == 0)).all() for x in parts):
        raise NnkitError(
            f"The first layer takes ids, which are whole numbers from 0, but {data.name} holds "
            "other values. Number the words or categories first."
        )
    return int(max(np.max(x) for x in parts)) + 1
