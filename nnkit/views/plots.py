"""Views as one PNG or SVG file, drawn by matplotlib."""

import importlib.util
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nnkit.errors import NnkitError, missing_extra
from nnkit.model import files
from nnkit.views import Bars, Curves, Matrix, Pictures, View

PICTURES_PER_ROW = 6
MAKER = "nnkit plot"


def check_destination(path: Path, force: bool = False) -> None:
    """Refuse early what `save_plot` could not write. An earlier plot may be replaced."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise NnkitError(f"--plot writes .png or .svg, not '{path.name}'.")
    if not importlib.util.find_spec("matplotlib"):
        raise missing_extra("--plot", "plot")
    if path.is_file():
        with path.open("rb") as file:
            force = force or MAKER.encode() in file.read(2048)
    files.require_new(path, force)


def save_plot(views: Sequence[View], path: Path, force: bool = False) -> None:
    check_destination(path, force)
    views = [view for view in views if not isinstance(view, Pictures) or view.pictures]
    if not views:
        raise NnkitError("There is nothing to plot here: no pictures, curves or classes.")
    import matplotlib
    from matplotlib.figure import Figure

    heights = [_height(view) for view in views]
    # A class name with dollar signs is text, and one in a script that the font lacks is no fault.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(9, sum(heights)), layout="constrained")
        panels = figure.subfigures(len(views), height_ratios=heights, squeeze=False)[:, 0]
        for panel, view in zip(panels, views, strict=True):
            panel.suptitle(view.title)
            draw: Any = {Curves: _curves, Pictures: _pictures, Matrix: _matrix, Bars: _bars}[
                type(view)
            ]
            draw(panel, view)
        with files.replacing(path) as draft:
            figure.savefig(draft, metadata={"Title": MAKER})


def _height(view: View) -> float:
    if isinstance(view, Pictures):
        return 0.4 + 1.8 * math.ceil(len(view.pictures) / PICTURES_PER_ROW)
    if isinstance(view, Bars):
        return 1 + 0.25 * len(view.values)
    return 6 if isinstance(view, Matrix) else 3.5


def _curves(panel: Any, view: Curves) -> None:
    axes = panel.subplots()
    for name, (x, y) in view.curves.items():
        axes.plot(x, y, label=name, marker="." if len(x) < 40 else None)
    axes.grid(alpha=0.3)
    axes.legend()


def _bars(panel: Any, view: Bars) -> None:
    axes, places = panel.subplots(), range(len(view.values))
    axes.barh(places, [*view.values.values()])
    axes.set_yticks(places, [name[:40] for name in view.values])
    axes.set_ylim(len(places) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)


def _pictures(panel: Any, view: Pictures) -> None:
    grid = panel.subplots(
        math.ceil(len(view.pictures) / PICTURES_PER_ROW), PICTURES_PER_ROW
    ).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, picture, caption in zip(grid, view.pictures, view.captions, strict=False):
        axes.imshow(picture.clip(0, 255).astype("uint8"), cmap="gray", vmin=0, vmax=255)
        axes.set_title(caption, fontsize=8)


def _matrix(panel: Any, view: Matrix) -> None:
    axes, places = panel.subplots(), range(len(view.names))
    axes.imshow(view.counts**0.5, cmap="Blues")  # the root keeps small counts visible
    if len(places) <= 30:
        axes.set_xticks(places, view.names, rotation=45 if max(map(len, view.names)) > 3 else 0)
        axes.set_yticks(places, view.names)
        for row, column in zip(*view.counts.nonzero(), strict=True):
            count = view.counts[row, column]
            colour = "white" if count > view.counts.max() / 3 else "black"
            axes.text(column, row, count, ha="center", va="center", fontsize=8, color=colour)
