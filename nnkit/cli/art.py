"""Pictures and curves made of characters, in ASCII where the terminal has nothing better."""

import math
import string
from collections.abc import Sequence

import numpy as np

from nnkit.cli.console import Screen, one_line
from nnkit.errors import readable
from nnkit.nn.base import Array
from nnkit.views import Bars, Curves, Matrix, Pictures, Plane, View

SHADES = " .:-=+*#%@"
MARKS = "*o+x#@%&"
AREAS = ".+~/=^:!"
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


def show_curves(screen: Screen, view: Curves, height: int = 10) -> None:
    title, curves = view.title, view.curves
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
        points = enumerate(np.interp(at, x, y, np.nan, np.nan))
        dots = zip(np.searchsorted(at, x).clip(0, width - 1), y, strict=True)
        for column, value in dots if name in view.dotted else points:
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
            show_curves(screen, view)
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
        elif isinstance(view, Plane):
            screen.line(f"\n{view.title}", "bold")
            _show_plane(screen, view)
        elif isinstance(view, Pictures) and view.pictures:
            screen.line(f"\n{view.title}", "bold")
            show_pictures(screen, view.pictures[:MAX_PICTURES], view.captions[:MAX_PICTURES])


def _show_plane(screen: Screen, view: Plane, width: int = 56, height: int = 20) -> None:
    """Each name has a mark for where it is the answer, and a letter for the data's own rows."""
    from rich.text import Text

    def styled(which: int, marks: str, style: str) -> Text:
        return Text(marks[which % len(marks)], f"{style} {COLOURS[which % len(COLOURS)]}")

    (across, (left, right)), (up, (low, high)) = view.axes.items()
    width, side = min(width, screen.console.width - 12), len(view.shades.which)
    cells = np.ix_(*(((np.arange(n) + 0.5) * side / n).astype(int) for n in (height, width)))
    grid = [
        [styled(k, AREAS, "dim") if s > 0.2 else Text(" ") for k, s in zip(*row, strict=True)]
        for row in zip(view.shades.which[cells], view.shades.strength[cells], strict=True)
    ]
    for (x, y), which in zip(view.points[:150], view.point_shades.which, strict=False):
        row = int((high - y) / (high - low) * height)
        column = int((x - left) / (right - left) * width)
        grid[row][column] = styled(which, string.ascii_uppercase, "bold")
    for row, line in enumerate(grid):
        tick = {0: readable(high), height // 2: one_line(up), height - 1: readable(low)}.get(
            row, ""
        )
        screen.console.print(Text.assemble(f"{tick[:9]:>9} |", *line))
    screen.line(f"{'':>9} +{'-' * width}")
    middle = one_line(across)[:24].center(width - 24)
    screen.line(f"{'':>11}{readable(left):<12}{middle}{readable(right):>12}")
    legend = Text()
    for i, name in enumerate(view.names[:26]):
        letter = [Text(" "), styled(i, string.ascii_uppercase, "bold")] * bool(len(view.points))
        legend += Text.assemble("   ", styled(i, AREAS, "dim"), *letter, " ", one_line(name))
    screen.console.print(legend)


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
