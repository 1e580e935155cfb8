"""nnkit explain."""

from typing import Any

from nnkit import explanation
from nnkit.cli import art
from nnkit.cli.console import Bar, Screen, print_json
from nnkit.cli.options import (
    DatasetArgument,
    Force,
    Json,
    ModelArgument,
    Plot,
    for_scoring,
    single,
    with_settings,
)
from nnkit.errors import readable
from nnkit.model.model import load
from nnkit.registry.registry import Registry
from nnkit.views import Bars, plots

MAX_BARS = 40


@with_settings(for_scoring)
def explain(
    model: ModelArgument,
    dataset: DatasetArgument,
    json: Json = False,
    plot: Plot = None,
    force: Force = False,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    if plot:
        plots.check_destination(plot, force)
    with Bar() as bar:
        found = explanation.explain(load(model, registry), dataset, watcher=bar, **single(flags))
    shown = {entry["column"]: entry["importance"] for entry in found.columns[:MAX_BARS]}
    view = Bars(f"How much worse the {found.metric} gets when a column is shuffled", shown)
    screen = Screen()
    screen.notes(found.notes)
    if json:
        print_json(found.columns)
    else:
        screen.line(f"The {found.metric} is {readable(found.score)} on {found.rows:,} rows.")
        art.show_views(screen, [view])
        if rest := len(found.columns) - len(shown):
            screen.line(f"... and {rest:,} more. For all, use --json.")
        screen.line("\nColumns that say the same stand in for each other, and so rank lower.")
    if plot:
        plots.save_plot([view], plot, force)
