"""The kinds of view: plain values for a terminal or a plot. A notebook shows them by itself."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nnkit.nn.base import Array


@dataclass
class View:
    """Something to look at."""

    title: str

    def _repr_png_(self) -> bytes:
        from nnkit.views import plots

        return plots.as_png([self])


@dataclass
class Curves(View):
    """Lines on shared axes."""

    curves: dict[str, tuple[Array, Array]]  # by name: x, y
    dotted: list[str] = field(default_factory=list)  # the names of those that are only points


@dataclass
class Pictures(View):
    """Small pictures side by side."""

    pictures: list[Array]  # from 0 to 255
    captions: list[str]
    signed: bool = False  # mid-grey is zero


@dataclass
class Matrix(View):
    """Counts, with the same names for the rows and the columns."""

    names: list[str]
    counts: Array


@dataclass
class Bars(View):
    """A bar for each name."""

    values: dict[str, float]


class Shades(NamedTuple):
    """For each place, the index of a name, and how strongly it holds, from 0 to 1."""

    which: Array
    strength: Array


@dataclass
class Plane(View):
    """Answers over two inputs. The first row of `shades` is the top one."""

    axes: dict[str, list[float]]  # across, then up: each one's name and ends
    names: list[str]
    shades: Shades
    points: Array  # some rows of the data
    point_shades: Shades
