"""The public names, which `nnkit` itself hands on."""

from typing import TYPE_CHECKING, Any

from nnkit.checkpoints import Interrupted
from nnkit.data import Data, Dataset, Schema
from nnkit.engine import Engine, Job, Search, Span
from nnkit.errors import Diverged, NnkitError, NnkitWarning
from nnkit.hooks import hookimpl
from nnkit.model import Model, load
from nnkit.parts import (
    Activation,
    Array,
    Augmentation,
    Format,
    Layer,
    Loss,
    Optimizer,
    Part,
    Record,
    Shape,
    Transform,
)
from nnkit.registry import Registry
from nnkit.run import train
from nnkit.scores import Score
from nnkit.settings import Settings
from nnkit.textbook import Network
from nnkit.watcher import Watcher

if TYPE_CHECKING:
    from nnkit.comparison import Comparison

__all__ = [
    "Activation",
    "Array",
    "Augmentation",
    "Data",
    "Dataset",
    "Diverged",
    "Engine",
    "Format",
    "Interrupted",
    "Job",
    "Layer",
    "Loss",
    "Model",
    "Network",
    "NnkitError",
    "NnkitWarning",
    "Optimizer",
    "Part",
    "Record",
    "Registry",
    "Schema",
    "Score",
    "Search",
    "Settings",
    "Shape",
    "Span",
    "Transform",
    "Watcher",
    "compare",
    "hookimpl",
    "load",
    "train",
]


def compare(dataset: Any, **options: Any) -> "Comparison":
    """Rank every combination of the options given as lists; see `nnkit.comparison.compare`."""
    from nnkit import comparison  # its worker pool is slow to import

    return comparison.compare(dataset, **options)
