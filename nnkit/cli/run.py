"""nnkit run."""

import math
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import typer

from nnkit import storage
from nnkit.checkpoints import Interrupted
from nnkit.cli.console import Bar, Screen, outliving_its_reader, print_json
from nnkit.cli.options import DatasetArgument, Json, single, with_settings
from nnkit.cli.report import describe_data, describe_training, show_score
from nnkit.run import Run
from nnkit.settings import Settings, flag

MOST_EPOCH_LINES = 30
MOST_GENERATION_LINES = 10


@with_settings()
@outliving_its_reader()
def run(dataset: DatasetArgument, json: Json = False, **flags: Any) -> None:
    options, screen = single(flags), Screen()
    try:
        with Narrator(screen) as narrator:
            job = Run(dataset, options, narrator)
            model = job.finish()
    except Interrupted as stopped:
        path = stopped.path or storage.rescue(stopped.model, "nnkit.checkpoint")
        command = _resuming_command(dataset, stopped.model.settings, path)
        Screen(errors=True).verbatim(
            f"Interrupted. The work so far is in {path}. To go on:\n{command}"
        )
        raise typer.Exit(130) from None
    score, seconds = model.score, job.training.tally.seconds
    screen.line()
    if score:
        screen.notes(note for note in score.notes if note not in job.data.notes)
        show_score(screen, score)
        screen.line()
    else:
        screen.line("There are no test rows, so there is no score. Give some with --test.")
    tested = f", testing {score.seconds:.2f} s" if score else ""
    saved = f" Saved as {model.settings.save}" if model.settings.save else ""
    screen.verbatim(f"Training took {seconds:.2f} s{tested}.{saved}")
    screen.notes(model.findings)
    if json:
        print_json(
            (score.figures() if score else {"total": 0})
            | {"settings": model.settings.record(), "engine": repr(job.training.engine)}
            | {
                "epochs": model.history,
                "generations": model.generations,
                "findings": model.findings,
            }
        )


def _resuming_command(dataset: str, settings: Settings, checkpoint: Path) -> str:
    """The checkpoint holds the recipe, so only the files are repeated."""
    words = ["nnkit", "run", dataset, "--from", str(checkpoint)]
    for name in ("save", "test", "validation", "mirror"):
        if isinstance(value := getattr(settings, name), str):
            words += [flag(name), value]
    words += [word for path in settings.plugin or () for word in ("--plugin", path)]
    words += ["--force"] if settings.force else []
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


class Narrator(Bar):
    """Shows a run as it goes."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self.screen, self.headed = screen, ""

    def started(self, run: Run) -> None:
        self.clear()
        self.run, self.settings = run, run.model.settings
        counts = {"training": run.index, "validation": run.validation, "test": run.test}
        rows = ", ".join(
            f"{len(part):,} {name}" for name, part in counts.items() if part is not None
        )
        self.screen.facts(
            [
                ("Data", f"{run.data.name}: {rows} rows; {describe_data(run.model.schema)}"),
                *(("", note) for note in run.data.notes),
                ("Network", run.model.network),
                *describe_training(run.model),
                ("Engine", run.training.engine),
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
        cells["seconds"] = f"{entry['seconds']:.2f}"
        self._row(cells, self.run.training.tally.epochs, self.settings.epochs, MOST_EPOCH_LINES)

    def generation(self, entry: dict[str, Any]) -> None:
        count = self.run.training.tally.generations
        cells = {
            "generation": count,
            "best loss": f"{entry['best']:.4f}",
            "mean loss": f"{entry['mean']:.4f}",
        }
        self._row(cells, count, self.settings.evolve, MOST_GENERATION_LINES)

    def _row(self, cells: dict[str, Any], count: int, total: int, most: int) -> None:
        if count not in (1, total) and count % math.ceil(total / most):
            return
        self.clear()
        heading = "  ".join(f"{name:>8}" for name in cells)
        if heading != self.headed:
            self.screen.line(f"\n{heading}", "bold")
            self.headed = heading
        self.screen.line("  ".join(f"{cell:>{max(len(name), 8)}}" for name, cell in cells.items()))
