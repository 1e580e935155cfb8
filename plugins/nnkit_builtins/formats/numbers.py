"""Arrays in a record, as the formats need them: set apart from the rest, and spelt as text."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from nnkit import Array

ARRAY_KEY = "$array"


def take_arrays(value: Any, arrays: dict[str, Array], path: str = "") -> Any:
    """`value` with each array moved into `arrays`, and {"$array": its name} left in its place."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {ARRAY_KEY: path}
    if isinstance(value, dict):
        return {k: take_arrays(v, arrays, f"{path}.{k}" if path else k) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [take_arrays(item, arrays, f"{path}.{i}") for i, item in enumerate(value)]
    return value


def array_hook(find: Callable[[str], Array]) -> Callable[[dict[str, Any]], Any]:
    """An `object_hook` for json that puts the arrays back."""
    return lambda item: find(item[ARRAY_KEY]) if list(item) == [ARRAY_KEY] else item


def spell_array(array: Array, indent: str) -> str:
    """A JSON list with a line for each row, which restores the array bit for bit."""
    if array.ndim > 1 and len(array):
        rows = ",\n".join(indent + spell_array(row, indent) for row in array)
        return f"[\n{rows}]"
    values = array.tolist()
    # Nine digits identify a float32. But %g spells -0.0, NaN and infinity in ways that JSON loses.
    if array.dtype == np.float32 and array.ndim == 1:
        text = ", ".join(["%.9g"] * len(values)) % tuple(values) + ","
        if "n" not in text and "-0," not in text:
            return f"[{text[:-1]}]"
    return json.dumps(values)


def parse_array(dtype: str, shape: list[int], values: Any) -> Array:
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"an array cannot hold {dtype}")
    return np.array(values, dtype).reshape(shape)
