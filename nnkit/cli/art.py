"""Pictures and curves made of characters, in ASCII where the terminal has nothing better."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from nnkit.cli.console import Screen, one_line
from nnkit.errors import readable
from nnkit.nn.base import Array
from nnkit.views import Bars, Curves, Matrix, View

SHADES = " .:-=+*#%@"
MARKS = "*o+x#@%&"
COLOURS = ("cyan", "yellow", "green", "magenta", "red", "blue")
WIDEST = 38
MAX_PICTURES = 6  # in a terminal; a plot has room for more


def show_pictures(screen: Screen, pictures: Sequence[Array], captions: Sequence[str]) -> None:
    """Pictures with values from 0 to 255, side by side, each above its caption."""
    from rich.columns import Columns
    from rich.console import Group
    from rich.text import Text

    tiles = []
    for picture, caption in zip(pictures, captions, strict=True):
        step = math.ceil(max(picture.shape[:2]) / WIDEST)
        pixels = np.atleast_3d(picture)[::step, ::step, :3].clip(0, 255).astype(int)
        pixels = np.pad(pixels, [(0, len(pixels) % 2), (0, 0), (0, 0)])
        art = Text(no_wrap=True)
        # A character is twice as tall as it is wide, so each shows two pixels.
        for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
            for top, bottom in zip(upper, lower, strict=True):
                if (
                    screen.unicode
                    and screen.console.color_system in ("256", "truecolor")
                    and not screen.console.no_color
                ):
                    art.append("▀", f"{_colour(top)} on {_colour(bottom)}")
                else:
                    art.append(SHADES[int((top.mean() + bottom.mean()) / 512 * len(SHADES))])
            art.append("\n")
        art.right_crop(1)
        lines = [Text(one_line(line), overflow="fold") for line in caption.split("\n")]
        tiles.append(Group(art, *lines, ""))
    width = max(16, min(WIDEST, max((p.shape[1] for p in pictures), default=0)))
    screen.console.print(Columns(tiles, width=width, padding=(0, 2)))


def _colour(pixel: Array) -> str:
    return "#{:02x}{:02x}{:02x}".format(*np.resize(pixel, 3))


def show_curves(
    screen: Screen, title: str, curves: Mapping[str, tuple[Array, Array]], height: int = 10
) -> None:
    """Curves, each a pair of x and y, on shared axes."""
    from rich.text import Text

    width = min(screen.console.width, 80) - 14
    xs, ys = (np.concatenate([curve[i] for curve in curves.values()]) for i in (0, 1))
    ys = ys[np.isfinite(ys)]
    left, right, low, high = xs.min(), xs.max(), ys.min(initial=np.inf), ys.max(initial=-np.inf)
    grid = [[Text(" ")] * width for _ in range(height)]
    legend = Text()
    for i, (name, (x, y)) in enumerate(curves.items()):
        mark = Text(MARKS[i % len(MARKS)], COLOURS[i % len(COLOURS)])
        legend += Text.assemble("  ", mark, " ", one_line(name))
        at = np.linspace(left, right, width if right > left else 1)
        for column, value in enumerate(np.interp(at, x, y, np.nan, np.nan)):
            if np.isfinite(value):
                grid[round((high - value) / (high - low or 1) * (height - 1))][column] = mark
    screen.line(title, "bold")
    for row, cells in enumerate(grid):
        tick = {0: f"{high:.3g}", height - 1: f"{low:.3g}"}.get(row, "")
        screen.console.print(Text.assemble(f"{tick:>9} |", *cells))
    screen.line(f"{'':>9} +{'-' * width}\n{'':>11}{left:<10g}{right:>{width - 10}g}")
    screen.console.print(legend)


def bar(screen: Screen, fraction: float, width: int = 20) -> str:
    return ("█" if screen.unicode else "#") * round(fraction * width)


def show_views(screen: Screen, views: Sequence[View]) -> None:
    for view in views:
        if isinstance(view, Curves):
            screen.line()
            show_curves(screen, view.title, view.curves)
        elif isinstance(view, Matrix):
            screen.line(f"\n{view.title}", "bold")
            _show_matrix(screen, view)
        elif isinstance(view, Bars):
            screen.line(f"\n{view.title}", "bold")
            longest = max(*view.values.values(), 1e-30)
            places = len(readable(longest).partition(".")[2][:7])  # so that the points line up
            rows = (
                [name, f"{value:z,.{places}f}", bar(screen, max(value, 0) / longest, 30)]
                for name, value in view.values.items()
            )
            screen.table([], rows, "lrl")
        elif view.pictures:
            screen.line(f"\n{view.title}", "bold")
            show_pictures(screen, view.pictures[:MAX_PICTURES], view.captions[:MAX_PICTURES])


def _show_matrix(screen: Screen, view: Matrix) -> None:
    """With names as headings where they fit, else with numbers, else not at all."""
    cell = len(str(view.counts.max()))
    numbers = [str(i + 1) for i in range(len(view.names))]
    for heads, names in (
        (view.names, view.names),
        (numbers, [f"{i} {n}" for i, n in zip(numbers, view.names, strict=True)]),
    ):
        if (
            max(map(len, names)) + sum(max(cell, len(head)) + 2 for head in heads)
            <= screen.console.width
        ):
            rows = (
                [name, *(count or "." for count in row)]
                for name, row in zip(names, view.counts, strict=True)
            )
            screen.table(["", *heads], rows, "l")
            return
    screen.line(
        f"{len(view.names)} classes are too many for this window. Use --plot FILE.png or --json."
    )
