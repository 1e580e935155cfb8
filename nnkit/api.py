"""The public names, which `nnkit` itself hands on."""

from typing import TYPE_CHECKING, Any

from nnkit.data.dataset import Candidate, Data, Dataset, Schema
from nnkit.data.transform import Augmentation, Transform
from nnkit.engine import Engine, Job, Span
from nnkit.errors import Diverged, NnkitError, NnkitWarning
from nnkit.explanation import explain
from nnkit.model.model import Model, load
from nnkit.model.scores import Score, r_squared
from nnkit.nn.base import (
    Activation,
    Array,
    Initializer,
    Layer,
    Layers,
    Loss,
    Metric,
    Operator,
    Optimizer,
    Part,
    Schedule,
    Shape,
)
from nnkit.nn.ensemble import Ensemble
from nnkit.nn.sequential import Chain
from nnkit.options import Flag
from nnkit.registry.contracts import Callback, Format, Record, Search, TrainingState
from nnkit.registry.hookspecs import hookimpl
from nnkit.registry.registry import Registry
from nnkit.settings.fields import Settings
from nnkit.threads import dot
from nnkit.training.checkpoints import Interrupted
from nnkit.training.network import Network
from nnkit.training.run import train
from nnkit.watcher import Watcher

if TYPE_CHECKING:
    from nnkit.comparison import Comparison

__all__ = [
    "Activation", "Array", "Augmentation", "Callback", "Candidate", "Chain", "Data", "Dataset",
    "Diverged", "Engine", "Ensemble", "Flag", "Format", "Initializer", "Interrupted", "Job",
    "Layer", "Layers", "Loss", "Metric", "Model", "Network", "NnkitError", "NnkitWarning",
    "Operator", "Optimizer", "Part", "Record", "Registry", "Schedule", "Schema", "Score", "Search",
    "Settings", "Shape", "Span", "TrainingState", "Transform", "Watcher", "compare", "dot",
    "explain", "hookimpl", "load", "r_squared", "train",
]  # fmt: skip


def compare(dataset: Any, **options: Any) -> "Comparison":
    """Rank every combination of the options given as lists; see `nnkit.comparison.compare`."""
    from nnkit import comparison  # its worker pool is slow to import

    return comparison.compare(dataset, **options)
