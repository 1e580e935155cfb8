"""What a dataset plugin provides."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from nnkit.nn.base import Array, Part, Shape, Task
from nnkit.specs import parse_specs
from nnkit.watcher import Watcher

Label: TypeAlias = str | int | float | bool
BY_ROW = ("x", "y", "identity", "keys", "weights", "groups", "times")


class Candidate(NamedTuple):
    """Some of a picture's ink that may be one character.

    The ink is numbered in slices, in reading order. A reading takes each slice exactly once.
    """

    pixels: Array  # as a raw row
    box: list[int]  # left, top, right and bottom, in the picture's own pixels
    start: int
    stop: int
    cost: float  # how unlikely its outline is, as -log(probability)
    begins_word: bool
    least_confidence: float  # that the model must have; above 1, the ink is no character


@dataclass(kw_only=True)
class Schema:
    """What rows and targets mean. A model keeps the schema of its training data."""

    classes: list[Label] | None = None  # None when the target is a number
    columns: list[str] | None = None
    width: int = 0  # values in a raw row; the core fills it in
    target: str | None = None  # the target's name
    targets: list[str] | None = None  # the names of several numbers, or of labels
    multilabel: bool = False  # each target is 1 or 0, as a row has that label or not
    reconstructs: bool = False  # the targets are the inputs, as for an autoencoder
    any_target: bool = False  # for a reader to match only the inputs; the target may be new
    image_shape: Shape | None = None  # (height, width[, channels]); pixels run from 0 to 255
    shape: Shape | None = None  # of a row that is no picture but has axes: (steps, features)
    single_output: bool = False  # two classes, told apart by one output
    rescaled: bool = False  # the reader changed the numbers, so arrays must pass through it too
    extent: list[list[float]] | None = None  # the range of each of up to two inputs, for drawing
    encoding: str = ""  # SPECs of the transforms without which the rows are not numbers
    details: dict[str, Any] = field(default_factory=dict)  # JSON values for the reader's own use

    @property
    def task(self) -> Task:
        if self.classes is not None:
            return "classification"
        return "multilabel" if self.multilabel else "regression"

    @property
    def row_shape(self) -> Shape:
        return self.image_shape or self.shape or (self.width,)

    @property
    def input_names(self) -> list[str]:
        return self.columns or [f"input {i + 1}" for i in range(self.width)]

    @property
    def encoders(self) -> int:
        """How many of a model's transforms are its encoding."""
        return len(parse_specs(self.encoding)) if self.encoding else 0


@dataclass
class Data(Schema):
    """Loaded rows with their targets."""

    x: Any  # an array, possibly memory-mapped, or a DataFrame for `encoding` to turn into one
    y: Array | None = None  # indices into `classes`, or numbers; None if there is no target
    test: Data | None = None
    validation: Data | None = None
    suggested: Mapping[str, Any] = field(default_factory=dict)  # settings that suit this data
    # Suggestions for this many rows and, if the last is true, for a network that the user states.
    suggest: Callable[[Data, int, bool], Mapping[str, Any]] | None = None
    weights: Array | None = None  # each row's sample weight
    groups: Array | None = None  # whole numbers; rows with the same one stay on one side of a split
    times: Array | None = None  # numbers; the rows with the highest are held out
    notes: list[str] = field(default_factory=list)  # what the reader decided
    identity: Array | None = None  # numbers that tell rows apart, where `x` will not do
    keys: Array | None = None  # a hash of each row; the core fills it in
    ids: list[str] | None = None  # what to call each row in predictions
    id_name: str = "row"
    skipped: dict[int, str] = field(default_factory=dict)  # rows with no answer, and why not
    candidates: dict[int, list[Candidate]] = field(default_factory=dict)  # of rows that hold text
    name: str = ""

    @classmethod
    def from_labels(cls, x: Any, labels: Any, **others: Any) -> Data:
        """Data whose classes are the distinct labels, sorted."""
        classes, y = np.unique(labels, return_inverse=True)
        return cls(x, y.ravel(), classes=classes.tolist(), **others)

    @property
    def outputs(self) -> int:
        """How many a network needs."""
        if self.classes is None:
            return 0 if self.y is None else int(self.y.shape[1])
        return 1 if self.single_output else len(self.classes)

    def strata(self) -> Array:
        """Each row's class, or 0 where the target is a number."""
        return self.y if self.classes and self.y is not None else np.zeros(len(self.x), np.intp)

    def take(self, index: Array) -> Data:
        """These rows, as a data set of their own."""
        arrays = {name: getattr(self, name) for name in BY_ROW}
        own = {name: a.take(index, axis=0) for name, a in arrays.items() if a is not None}
        return replace(self, **own, ids=None, test=None, validation=None)

    def schema(self) -> Schema:
        return Schema(**{item.name: getattr(self, item.name) for item in fields(Schema)})

    def __repr__(self) -> str:
        return f"Data({self.name}: {len(self.x):,} rows)"


class Dataset(Part):
    """A data set known by its name or, if it defines `recognises`, a reader of files."""

    fallback: ClassVar[bool] = False  # asked only when no other reader recognises the source
    downloads: ClassVar[bool] = False  # loading may use the network, so `nnkit check` does not
    options_are_settings: ClassVar[bool] = True  # else they are given only in its SPEC
    watcher = Watcher()  # the run's watcher, for the progress of a download
    wants_ids = False  # the first layer takes ids, so whole numbers that look like them are inputs
    needs_targets = True  # False for predictions, where every row counts and no target does

    @classmethod
    def recognises(cls, source: Any) -> bool:
        """Whether it reads `source`: a pathlib.Path that exists, or an object from Python."""
        return False

    @classmethod
    def is_named(cls) -> bool:
        return not any("recognises" in vars(base) for base in cls.__mro__ if base is not Dataset)

    def load(self, source: Any, like: Schema | None) -> Data:
        """Load `source`. `like` is the training data's schema when the rows must match it."""
        raise self.lacks("load")


def extent_of(rows: Any) -> list[list[float]] | None:
    """The lowest and highest of each input, if they are one or two numbers."""
    if not isinstance(rows, np.ndarray) or rows.shape[1] > 2:
        return None
    ends = np.column_stack([np.fmin.reduce(rows), np.fmax.reduce(rows)]).astype(float)
    return ends.tolist() if np.isfinite(ends).all() else None
