"""The settings that data sets suggest. They depend on a set's kind and size, never on its name."""

from typing import Any

from nnkit import Data

HANDWRITING = {
    "prepare": "centre",
    "hidden": "256,128",
    "loss": "cross-entropy:0.1",
    "optimizer": "adam",
    "lr": 0.01,
    "epochs": 5,
    "batch_size": 256,
    "augment": "distort:0.6",
}


def suggest(data: Data, width: int) -> dict[str, Any]:
    if data.image_shape:
        return {"prepare": "centre"}
    return {"prepare": "standardize"}
