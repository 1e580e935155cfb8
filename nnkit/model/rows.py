"""Whatever a caller gives a model, as a matrix or a DataFrame of raw rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit.data.dataset import Candidate, Schema
from nnkit.errors import NnkitError
from nnkit.nn.base import Array

if TYPE_CHECKING:
    from nnkit.model.model import Model


def read_rows(model: Model, rows: Any) -> tuple[Any, dict[int, list[Candidate]]]:
    """With the candidates of any pictures that hold text."""
    is_array = isinstance(rows, np.ndarray) or (
        isinstance(rows, list | tuple) and not any(isinstance(row, dict) for row in rows[:1])
    )
    if is_array and not model.schema.encoding:
        rows = _as_matrix(model.schema, rows)
        return model.read((rows, None)).x if model.schema.rescaled and rows.size else rows, {}
    data = model.read(list(rows) if is_array else rows)
    if data.skipped:
        row, reason = next(iter(data.skipped.items()))
        raise NnkitError(f"{data.ids[row] if data.ids else row + 1} is {reason}.")
    return (data.test or data).x, data.candidates


def _as_matrix(schema: Schema, rows: Any) -> Array:
    """Rows of numbers, where one row or one picture alone is a matrix of one row."""
    try:
        matrix = np.asarray(rows)
        matrix = matrix if matrix.dtype.kind in "uif" else matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise NnkitError(f"The model takes equally long rows of numbers: {error}") from None
    width, shape = schema.width, schema.row_shape
    if matrix.shape == shape or (matrix.ndim < 2 and width > 1 and matrix.size):
        return matrix.reshape(1, -1)
    if schema.shape and matrix.ndim > 2 and matrix.shape[1:] != shape:
        raise NnkitError(f"The model takes rows of the shape {shape}, not {matrix.shape[1:]}.")
    return matrix.reshape(matrix.shape[0] if matrix.ndim else 1, -1 if matrix.size else width)
