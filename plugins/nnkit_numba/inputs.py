"""Pixels that stay bytes until compiled code prepares them."""

import math

import numpy as np

from nnkit import Array, Job
from nnkit.nn.tracing import Untraceable, trace_transform


def scale_and_blank(job: Job) -> tuple[float, Array] | None:
    """The preparation as raw * scale + blank, if it is that for every byte."""
    width, levels = math.prod(job.network.in_shape), np.arange(256)[:, None]
    if width > 2**16:  # the proof would take more memory than it spares
        return None
    rows = np.repeat(levels.astype(np.uint8), width, axis=1)
    try:
        for transform in job.transforms:
            trace_transform(transform, width)  # proves it elementwise
            rows = transform.apply(rows)
    except Untraceable:
        return None
    blank, scale = rows[0].astype(np.float32), float((rows[255] - rows[0]).mean(dtype=float)) / 255
    is_line = np.allclose(rows, levels * scale + blank, 1e-5, 2e-4 * abs(scale))
    return (scale, blank) if is_line else None
