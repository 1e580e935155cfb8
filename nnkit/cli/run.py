"""nnkit run."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from nnkit.cli.console import Bar, Screen, outliving_its_reader, print_json
from nnkit.cli.options import DatasetArgument, Json, Plot, single, with_settings
from nnkit.cli.report import (
    describe_data,
    describe_network,
    describe_training,
    show_boundary,
    show_folds,
    show_reconstructions,
    show_score,
)
from nnkit.errors import readable
from nnkit.model import files
from nnkit.model.model import Model
from nnkit.registry.registry import Registry
from nnkit.settings.fields import flag
from nnkit.settings.scopes import in_scopes
from nnkit.text import command_line
from nnkit.training.checkpoints import Interrupted
from nnkit.training.run import Run, prepare

MAX_EPOCH_LINES = 30
MAX_GENERATION_LINES = 10


@with_settings(lambda *_: True)
@outliving_its_reader()
def run(
    dataset: DatasetArgument,
    json: Json = False,
    plot: Plot = None,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    options, screen = single(flags) | {"plugin": registry}, Screen()
    if plot:
        from nnkit.views import plots

        plots.check_destination(plot, "force" in flags)
    try:
        with Narrator(screen) as narrator:
            job = Run(prepare(dataset, options, narrator), narrator)
            model = job.fit()
    except Interrupted as stopped:
        path = stopped.path or files.rescue(stopped.model, "nnkit.checkpoint")
        command = _resuming_command(dataset, stopped.model, path)
        Screen(errors=True).verbatim(
            f"Interrupted. The work so far is in {path}. To resume:\n{command}"
        )
        raise typer.Exit(130) from None
    score, seconds = model.score, job.trainer.state.seconds
    screen.line()
    if model.folds:
        show_folds(screen, model.folds)
    if score:
        screen.notes(note for note in score.notes if note not in job.data.notes)
        show_score(screen, score, "Test" if job.rows.test else "Cross-validated")
        show_reconstructions(screen, score)
        if screen.console.is_terminal and model.schema.extent:
            show_boundary(screen, model, job.data)
        screen.line()
    else:
        screen.line("There are no test rows, so there is no score. Give some with --test.")
    tested = f", testing {score.seconds:.2f} s" if score else ""
    saved = f" Saved as {model.settings.save}" if model.settings.save else ""
    screen.verbatim(f"Training took {seconds:.2f} s{tested}.{saved}")
    screen.notes(model.findings)
    if plot:
        plots.save_plot(_views_of(job), plot, "force" in flags)
    if json:
        print_json(
            (score.figures() if score else {"total": 0, "metrics": {}})
            | {"settings": model.recipe(), "engine": repr(job.trainer.engine)}
            | {
                "epochs": model.history,
                "generations": model.generations,
                "folds": [fold.figures() for fold in model.folds],
                "findings": model.findings,
            }
        )


def _views_of(job: Run) -> list[Any]:
    from nnkit import views

    model, rows = job.model, job.data.take(job.rows.index[:: 1 + len(job.rows.index) // 5000])
    shown = views.learning_curves(model)
    shown += [views.boundary(model, rows)] if views.has_boundary(model) else []
    return shown + ([views.gradients(model, rows)] if model.settings.epochs else [])


def _resuming_command(dataset: str, model: Model, checkpoint: Path) -> str:
    """The checkpoint holds the recipe, so only the files are repeated."""
    words = ["nnkit", "run", dataset, "--from", str(checkpoint)]
    settings, recipe = model.settings, model.recipe()
    local = in_scopes(settings.options, model.registry, "local")
    changed = ["callbacks"] if settings.callbacks != recipe["callbacks"] else []
    for name in ("save", "test", "validation", *local, *changed):
        if isinstance(value := getattr(settings, name), str):
            words += [flag(name), value]
    words += [word for path in model.registry.files for word in ("--plugin", path)]
    words += ["--force"] if settings.force else []
    return command_line(words)


def _judging(run: Run) -> Iterator[str]:
    if folds := run.rows.member_folds:
        yield f"Each network leaves out its own {len(folds[0]):,} training rows, to validate on."
    if count := run.model.settings.folds:
        yield f"The score comes from {count} folds, each with a model of its own."


class Narrator(Bar):
    """Shows a run as it goes."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self.screen, self.headed = screen, ""

    def started(self, run: Run) -> None:
        self.clear()
        self.run, self.settings = run, run.model.settings
        counts = {
            "training": run.rows.index,
            "validation": run.rows.validation,
            "test": run.rows.test,
        }
        rows = ", ".join(
            f"{len(part):,} {name}" for name, part in counts.items() if part is not None
        )
        self.screen.facts(
            [
                ("Data", f"{run.data.name}: {rows} rows; {describe_data(run.model.schema)}"),
                *(("", note) for note in run.data.notes),
                *describe_network(run.model),
                *(("", line) for line in _judging(run)),
                *describe_training(run.model),
                ("Engine", run.trainer.engine),
            ]
        )

    def epoch(self, entry: dict[str, Any]) -> None:
        cells = {"epoch": entry["epoch"], "loss": f"{entry['loss']:.4f}"}
        if "validation_loss" in entry:
            cells["validation loss"] = f"{entry['validation_loss']:.4f}"
        if "validation_accuracy" in entry:
            cells["validation accuracy"] = f"{entry['validation_accuracy']:.2%}"
        if "validation_r2" in entry:
            cells["validation R²"] = f"{entry['validation_r2']:.4f}"
        if "validation_f1" in entry:
            cells["validation F1"] = f"{entry['validation_f1']:.4f}"
        for name in self.run.metrics:
            if f"validation_{name}" in entry and name not in ("accuracy", "r2", "f1"):
                cells[name] = readable(entry[f"validation_{name}"])
        if self.run.metrics:  # to make room for them
            cells = {name.replace("validation", "val."): cell for name, cell in cells.items()}
        cells["seconds"] = f"{entry['seconds']:.2f}"
        self._row(cells, self.run.trainer.state.epoch, self.settings.epochs, MAX_EPOCH_LINES)

    def generation(self, entry: dict[str, Any]) -> None:
        count = self.run.trainer.state.generation
        cells = {
            "generation": count,
            "best loss": f"{entry['best']:.4f}",
            "mean loss": f"{entry['mean']:.4f}",
        }
        self._row(cells, count, self.settings.evolve, MAX_GENERATION_LINES)

    def _row(self, cells: dict[str, Any], count: int, total: int, most: int) -> None:
        if count not in (1, total) and count % math.ceil(total / most):
            return
        self.clear()
        heading = "  ".join(f"{name:>8}" for name in cells)
        if heading != self.headed:
            self.screen.line(f"\n{heading}", "bold")
            self.headed = heading
        self.screen.line("  ".join(f"{cell:>{max(len(name), 8)}}" for name, cell in cells.items()))
