"""nnkit compare."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from nnkit import comparison
from nnkit.cli import art
from nnkit.cli.console import Bar, Screen, complain, outliving_its_reader, print_json
from nnkit.cli.options import DatasetArgument, Json, Plot, with_settings
from nnkit.errors import NnkitError, counted, listing, readable
from nnkit.registry.registry import Registry
from nnkit.settings.fields import flag
from nnkit.views import Curves, plots

MAX_CURVES = 6


@with_settings(lambda name, *_: name not in ("save", "from_"))
@outliving_its_reader()
def compare(
    dataset: DatasetArgument,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs of each combination.")] = 1,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write the table, and keep finished runs beside it."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Processes to use; one for each core if not given."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    json: Json = False,
    plot: Plot = None,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    if plot:
        plots.check_destination(plot, "force" in flags)
    options = {name: values if len(values) > 1 else values[0] for name, values in flags.items()}
    with Bar() as bar, _ending_tidily(output):
        result = comparison.compare(
            dataset,
            seeds=seeds,
            output=output,
            workers=workers,
            cluster=cluster,
            watcher=bar,
            plugin=registry,
            **options,
        )
    screen = Screen()
    _show_ranking(screen, result, seeds)
    best = [trial for trial in result.trials[:MAX_CURVES] if trial.curve]
    curves = {one.name: (np.arange(1, len(one.curve) + 1), np.array(one.curve)) for one in best}
    views = [Curves(f"Validation {result.measure} by epoch", curves)] if curves else []
    if json:
        print_json([trial.entry() for trial in result.trials])
    else:
        art.show_views(screen, views)
    if plot:
        plots.save_plot(views, plot, "force" in flags)
    if not result.winner:
        raise NnkitError("Every combination failed.")


@contextmanager
def _ending_tidily(output: Path | None) -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that the workers and the copy of the rows go too."""

    def end(number: int, _: object) -> None:
        kept = f" The finished runs are in {output.with_suffix('.runs')}." if output else ""
        complain(f"The comparison was told to stop.{kept}")
        raise SystemExit(128 + number)

    before = signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _show_ranking(screen: Screen, result: comparison.Comparison, seeds: int) -> None:
    def spelt(score: float | None) -> str:
        if score is None:
            return ""
        if result.measure == "accuracy":
            return f"{score:.2%}"
        return f"{score:.4f}" if 1e-3 < abs(score) < 10 or not score else readable(score)

    names = [flag(name)[2:] for name in result.trials[0].settings]
    rows = [
        [
            i,
            *trial.settings.values(),
            *(
                ["failed", "", ""]
                if trial.error
                else [spelt(trial.mean()), spelt(trial.spread), f"{trial.mean('seconds'):.2f}"]
            ),
        ]
        for i, trial in enumerate(result.trials, 1)
    ]
    judges = f"rows in {result.folds} folds" if result.folds else "validation rows"
    screen.line(
        f"Ranked by {result.measure} on {result.validation_rows:,} {judges}, "
        f"{counted(seeds, 'seed')} each\n"
    )
    screen.table(["rank", *names, "mean", "spread", "seconds"], rows, "r" + "l" * len(names))
    screen.line()
    screen.notes(
        f"Rank {i} failed: {trial.error}" for i, trial in enumerate(result.trials, 1) if trial.error
    )
    if winner := result.winner:
        tested = (
            "" if winner.test is None else f", with a test {result.measure} of {spelt(winner.test)}"
        )
        screen.line(f"Best: {winner.name}{tested}", "bold green")
    if close := [i for i, trial in enumerate(result.trials, 1) if trial.within_noise]:
        screen.line(
            f"Its lead over rank {listing(close)} is within the noise, so the order may be chance."
        )
