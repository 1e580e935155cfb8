"""Views as one PNG or SVG file, drawn by matplotlib."""

from __future__ import annotations

import importlib.util
import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnkit.errors import NnkitError, missing_extra
from nnkit.model import files

if TYPE_CHECKING:
    from nnkit.views.kinds import Bars, Curves, Matrix, Pictures, Plane, Shades, View

PICTURES_PER_ROW = 6
COLOURS = "#2b7bd6", "#e8871e", "#2e9e5b", "#c84a8c", "#7a5cd0", "#a08a1a", "#1aa3b0", "#c93c2c"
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
    """Draw the views one below the other, as .png or .svg."""
    check_destination(path, force)
    with files.replacing(path) as draft:
        _write(views, draft)


def as_png(views: Sequence[View]) -> bytes:
    if not importlib.util.find_spec("matplotlib"):
        raise missing_extra("Showing a view", "plot")
    _write(views, content := io.BytesIO())
    return content.getvalue()


def _write(views: Sequence[View], file: Path | io.BytesIO) -> None:
    views = [view for view in views if getattr(view, "pictures", True)]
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
            DRAWERS[type(view).__name__](panel, view)
        figure.savefig(file, metadata={"Title": MAKER})


def _height(view: Any) -> float:
    if hasattr(view, "pictures"):
        return 0.4 + 1.8 * math.ceil(len(view.pictures) / PICTURES_PER_ROW)
    if hasattr(view, "values"):
        return 1 + 0.25 * len(view.values)
    return 3.5 if hasattr(view, "curves") else 6


def _curves(panel: Any, view: Curves) -> None:
    axes = panel.subplots()
    for name, (x, y) in view.curves.items():
        is_dotted = name in view.dotted
        marker = "." if is_dotted or len(x) < 40 else None
        axes.plot(x, y, label=name, marker=marker, linestyle="" if is_dotted else "-")
    axes.grid(alpha=0.3)
    axes.legend()


def _bars(panel: Any, view: Bars) -> None:
    axes, places = panel.subplots(), range(len(view.values))
    axes.barh(places, [*view.values.values()])
    axes.set_yticks(places, [name[:40] for name in view.values])
    axes.set_ylim(len(places) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.3)


def _plane(panel: Any, view: Plane) -> None:
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Patch

    palette = np.resize([to_rgb(colour) for colour in COLOURS], (len(view.names) + 8, 3))

    def coloured(shades: Shades, depth: float) -> Any:
        return 1 + (palette[shades.which % len(palette)] - 1) * depth * shades.strength[
            ..., None
        ].clip(0, 1)

    axes, ((across, xs), (up, ys)) = panel.subplots(), view.axes.items()
    axes.imshow(coloured(view.shades, 0.5), extent=(*xs, *ys), aspect="auto")
    size = 16 if len(view.points) > 30 else 90
    axes.scatter(
        *view.points.T, size, coloured(view.point_shades, 1), edgecolors="white", linewidths=0.5
    )
    axes.set(xlabel=across, ylabel=up, xlim=xs, ylim=ys, box_aspect=1)
    keys = [Patch(color=palette[i], label=name) for i, name in enumerate(view.names[:16])]
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1))


def _pictures(panel: Any, view: Pictures) -> None:
    grid = panel.subplots(
        math.ceil(len(view.pictures) / PICTURES_PER_ROW), PICTURES_PER_ROW
    ).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, picture, caption in zip(grid, view.pictures, view.captions, strict=False):
        colours = "RdBu_r" if view.signed else "gray"
        axes.imshow(picture.clip(0, 255).astype("uint8"), cmap=colours, vmin=0, vmax=255)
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


DRAWERS: dict[str, Any] = {
    "Curves": _curves,
    "Pictures": _pictures,
    "Matrix": _matrix,
    "Bars": _bars,
    "Plane": _plane,
}
