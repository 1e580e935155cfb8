"""Data for an autoencoder, whose targets are its own inputs."""

from dataclasses import replace

import numpy as np

from nnkit.data.dataset import Data
from nnkit.errors import NnkitError

INPUTS = "inputs"  # as the target


def reconstructing(data: Data) -> Data:
    """Pixels stay bytes. Of a table, only the numbers are reconstructed, and a gap as the mean."""
    y, names = data.x, data.columns
    if not isinstance(y, np.ndarray):
        if not (names := [name for name in y if y[name].dtype.kind in "uif"]):
            raise NnkitError(f"{data.name} has no column of numbers to reconstruct.")
        y = y[names].to_numpy()
    if y.dtype.kind == "f" and (missing := np.isnan(y)).any():
        y = np.where(missing, np.nansum(y, axis=0) / (~missing).sum(axis=0).clip(1), y)
    return replace(
        data,
        y=y,
        classes=None,
        target=None,
        targets=None if data.image_shape else names,
        multilabel=False,
        single_output=False,
        reconstructs=True,
        suggested={name: value for name, value in data.suggested.items() if name != "loss"},
        test=data.test and reconstructing(data.test),
        validation=data.validation and reconstructing(data.validation),
    )
