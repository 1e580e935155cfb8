"""The settings of a run. This one class serves flags, INI files and Python keywords."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from nnkit.errors import NnkitError, suggest
from nnkit.nn.base import Part
from nnkit.options import Flag, Option, convert, options_of
from nnkit.specs import normal_key

if TYPE_CHECKING:
    from nnkit.registry.registry import Registry


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the data or to the plugin concerned."""

    hidden: Annotated[
        str | None,
        Flag("Sizes such as 256,128; sqrt[:1-10], log2, geometric; or none.", "SIZES", "fixed"),
    ] = "128"
    activation: Annotated[str | None, Flag("Of every hidden layer.", "SPEC", "fixed")] = "relu"
    layers: Annotated[
        str | None, Flag('Hidden layers in full: "dense:256 relu dropout:0.2".', "SPECS", "fixed")
    ] = None
    output_activation: Annotated[str | None, Flag("Of the output layer.", "SPEC", "fixed")] = None
    prepare: Annotated[
        str | None, Flag("Transforms that prepare the inputs, or none.", "SPECS", "fixed")
    ] = None
    ensemble: Annotated[
        int, Flag("Train this many networks, and average them.", "N", "fixed", least=1, below=101)
    ] = 1

    loss: Annotated[
        str | None, Flag("cross-entropy for classes, squared-error for numbers.", "SPEC")
    ] = None
    optimizer: Annotated[str, Flag("Such as adam or sgd:momentum=0.9.", "SPEC")] = "adam"
    lr: Annotated[float | None, Flag("Learning rate at the schedule's peak.", "X", least=0)] = None
    schedule: Annotated[str, Flag("Course of the learning rate, such as cosine.", "SPEC")] = "ramp"
    epochs: Annotated[int, Flag("Passes over the training rows.", "N", least=0)] = 20
    batch_size: Annotated[int, Flag("Rows per step.", "N", least=1)] = 32
    shuffle: Annotated[bool, Flag("Whether each epoch takes the rows in a new order.")] = True
    seed: Annotated[int, Flag("The same seed gives the same result.", "N", least=0)] = 0
    augment: Annotated[str | None, Flag("Random variation of rows, or none.", "SPECS")] = None
    class_weights: Annotated[str | None, Flag("balanced, or spam=5,ham=1.", "WEIGHTS")] = None
    calibrate: Annotated[
        bool | None, Flag("Whether to calibrate probabilities; on with label smoothing.")
    ] = None
    metric: Annotated[
        str | None, Flag("Further figures, such as log-loss.", "SPECS", "run", many=True)
    ] = None
    callbacks: Annotated[
        str | None, Flag("Code to run in training, such as csv-log:FILE.", "SPECS", "run")
    ] = None
    engine: Annotated[str, Flag("auto, numpy, numba or loop.", "SPEC", "run")] = "auto"
    evolve: Annotated[
        int, Flag("Evolve the weights before backpropagation.", "GENERATIONS", "run", least=0)
    ] = 0
    search: Annotated[str, Flag("The method that --evolve uses.", "SPEC", "run")] = "genetic"

    validation: Annotated[Any, Flag("Rows to score after every epoch.", "FRACTION|DATASET")] = 0.0
    out_of_bag: Annotated[
        float,
        Flag(
            "Else each network validates on its own part of the training rows.",
            "FRACTION",
            least=0,
            below=1,
        ),
    ] = 0.0
    test: Annotated[Any, Flag("Rows to score at the end.", "DATASET", "local")] = None
    holdout: Annotated[
        float, Flag("Held out to test, if there are no test rows.", "FRACTION", least=0, below=1)
    ] = 0.2
    split_seed: Annotated[
        int | None, Flag("Seed for holding rows out, if not --seed.", "N", least=0)
    ] = None
    folds: Annotated[
        int | None, Flag("Cross-validate with this many folds.", "K", "run", least=2, below=101)
    ] = None
    limit: Annotated[
        int | None, Flag("Train on only this many of the rows.", "N", "run", least=1)
    ] = None

    preset: Annotated[str | None, Flag("A named config file; see presets.", "NAME", "local")] = None
    config: Annotated[str | None, Flag("Settings from a file.", "FILE.ini", "local")] = None
    suggestions: Annotated[
        bool, Flag("Whether to start from the data set's suggested settings.", scope="local")
    ] = True
    from_: Annotated[Any, Flag("A model to fine-tune, or to resume.", "MODEL", "local")] = None
    freeze: Annotated[
        int, Flag("With --from: keep the first layers that have weights.", "N", "run", least=0)
    ] = 0
    new_output: Annotated[
        bool, Flag("With --from: a new output layer, for new classes.", scope="local")
    ] = False
    save: Annotated[str | None, Flag("Save it as .json, .ini or .npz.", "MODEL", "local")] = None
    force: Annotated[bool, Flag("Let --save replace any file.", scope="local")] = False
    plugin: Annotated[
        Any, Flag("Load a plugin from a file; may be repeated.", "FILE.py", "local", many=True)
    ] = None

    options: Mapping[str, Any] = field(default_factory=dict)  # plugins' own, such as `target`

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("options", ()):
            return self.options[name]
        raise AttributeError(f"The setting '{name}' is not set.")

    @property
    def splits_validation(self) -> bool:
        return isinstance(self.validation, float) and self.validation > 0

    @property
    def seed_of_split(self) -> int:
        return self.seed if self.split_seed is None else self.split_seed

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS} | dict(self.options)


FIELDS = {name: option for name, option in options_of(Settings).items() if option.flag}
FLAGS = {name: option.flag for name, option in FIELDS.items() if option.flag}


def known_settings(registry: "Registry") -> dict[str, tuple[Option, Flag]]:
    """The core's settings, then the plugins'. Where both have a name, it is the core's."""
    plugins = {name: setting[:2] for name, setting in registry.settings().items()}
    own = {name: (FIELDS[name], FLAGS[name]) for name in FIELDS}
    return own | {name: setting for name, setting in plugins.items() if name not in own}


def flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


def checked(values: Mapping[str, Any], registry: "Registry", origin: str = "") -> dict[str, Any]:
    """One source's settings under their proper names and types. None means 'not given'.

    A part that is given as an object joins the registry, and its SPEC takes its place.
    """
    known = known_settings(registry) if values else {}
    names = {normal_key(name): name for name in known}
    prefix = f"{origin}: " if origin else ""
    result: dict[str, Any] = {}
    for key, value in values.items():
        word = normal_key(key)
        negated = word not in names and word.startswith("no_") and word[3:] in names
        name = names.get(word[3:] if negated else word)
        if name is None:
            problems = "".join(f"\n{problem}" for problem in registry.problems)
            raise NnkitError(
                f"{prefix}There is no setting '{key}'. {suggest(word, names)}{problems}"
            )
        if value is None:
            continue
        what = prefix + key if origin else flag(name)
        if name in result:
            raise NnkitError(f"{what} is given twice. Give it once.")
        value = not convert(value, bool, what) if negated else value
        if name == "validation" and isinstance(value, str | int | float) and not _is_name(value):
            value = FIELDS["holdout"].convert(value, what)
        elif (option := known[name][0]).hint is not Any:
            value = option.convert(_as_text(value, known[name][1], registry), what)
        result[name] = value
    return result


def _as_text(value: Any, about: Flag, registry: "Registry") -> Any:
    """Python's objects and lists, as they would be typed."""
    if isinstance(value, Mapping):
        value = [f"{key}={weight}" for key, weight in value.items()]
    if isinstance(value, list | tuple):
        items = (str(_as_text(item, about, registry)) for item in value)
        return (" " if about.metavar == "SPECS" else ",").join(items) or "none"
    if isinstance(value, Part) or (isinstance(value, type) and issubclass(value, Part)):
        return str(registry.adopt(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_name(value: str | float) -> bool:
    try:
        float(value)
    except ValueError:
        return True
    return False
