"""The built-in callbacks. Each has a setting of its own that switches it on."""

import copy
from pathlib import Path
from typing import Annotated, Any

from nnkit import Callback, Flag, NnkitError, TrainingState
from nnkit.predictions import write_csv


class KeepsBest(Callback):
    """Ends the run with the weights that had the lowest validation loss, if there is one."""

    def on_train_begin(self, state: TrainingState) -> None:
        self.state = {"best": {}}

    def on_epoch_end(self, state: TrainingState) -> None:
        self.offer(state, state.logs.get("validation_loss"))

    def offer(self, state: TrainingState, loss: float | None) -> None:
        """Remember the present weights if their loss is the lowest yet."""
        network, best = state.model.network, self.state["best"]
        if loss is not None and (not best or loss < best["loss"]):
            states = copy.deepcopy([layer.state for layer in network.all_layers])
            best.update(loss=loss, epoch=state.epoch, params=network.params.copy(), states=states)

    def on_train_end(self, state: TrainingState) -> None:
        network, best = state.model.network, self.state["best"]
        if not best:
            return
        network.params[:] = best["params"]
        for layer, kept in zip(network.all_layers, best["states"], strict=True):
            layer.state.update(kept)
        entry = state.model.history[best["epoch"] - state.epoch - 1]
        if best["epoch"] < state.epoch and not entry.get("kept"):
            entry["kept"] = True
            state.note(f"Kept the weights of epoch {entry['epoch']}, the best on validation.")


class EarlyStopping(KeepsBest):
    """Stops after `patience` epochs without a lower validation loss."""

    needs_validation = True

    def __init__(
        self,
        patience: Annotated[
            int, Flag("Early stopping: epochs to wait for a lower validation loss.", "N", least=1)
        ] = 5,
    ) -> None:
        self.patience = patience

    def on_epoch_end(self, state: TrainingState) -> None:
        super().on_epoch_end(state)
        if state.epoch - self.state["best"]["epoch"] >= self.patience:
            state.stop(f"the validation loss did not improve for {self.patience} epochs")


class StopLoss(KeepsBest):
    """Stops when an epoch's or a generation's loss is this low."""

    def __init__(
        self, stop_loss: Annotated[float, Flag("Stop when the loss is this low.", "X", least=0)]
    ) -> None:
        self.limit = stop_loss

    def on_epoch_end(self, state: TrainingState) -> None:
        super().on_epoch_end(state)
        self._stop_if_reached(state, state.logs["loss"])

    def on_generation_end(self, state: TrainingState) -> None:
        self._stop_if_reached(state, state.logs["best"])

    def _stop_if_reached(self, state: TrainingState, loss: float) -> None:
        if loss <= self.limit:
            state.stop(f"the loss reached {self.limit:g}")


class TimeLimit(KeepsBest):
    """Stops after this many seconds of training."""

    def __init__(
        self, time_limit: Annotated[float, Flag("Stop after this long.", "SECONDS", least=0)]
    ) -> None:
        self.limit = time_limit

    def on_steps_end(self, state: TrainingState) -> None:
        if state.seconds >= self.limit:
            state.stop(f"the time limit of {self.limit:g} s was reached")

    on_generation_end = on_steps_end


class MovingAverage(KeepsBest):
    """Also validates a moving average of the weights, which gives `average` to the past.

    The better of the two counts as the epoch's result. Training itself goes on from the weights.
    """

    priority = 10  # the others go by its figures, and it alone holds the weights that had them

    def __init__(
        self,
        average: Annotated[
            float,
            Flag("Also validate a moving average of the weights.", "FRACTION", least=0, below=1),
        ] = 0.6,
    ) -> None:
        self.past, self.needs_validation = average, average > 0

    def on_epoch_end(self, state: TrainingState) -> None:
        if not (self.past and state.validate):
            return
        super().on_epoch_end(state)
        params = state.model.network.params
        latest = params.copy()
        if self.state.get("mean") is not None:
            params += self.past * (self.state["mean"] - params)
            figures = state.validate()
            self.offer(state, figures["validation_loss"])
            if figures["validation_loss"] < state.logs["validation_loss"]:
                state.logs |= figures
        self.state["mean"], params[:] = params.copy(), latest


class CsvLog(Callback):
    """Writes each epoch's figures to a CSV file as the epoch ends. It replaces only such a log."""

    priority = -10  # after those that add figures

    def __init__(
        self, csv_log: Annotated[str, Flag("Log each epoch to this file.", "FILE.csv", "local")]
    ) -> None:
        self.path = Path(csv_log)
        if self.path.is_dir() or not self.path.resolve().parent.is_dir():
            raise NnkitError(
                f"Cannot write {self.path}. Give a file's name in a folder that exists."
            )
        if self.path.is_file() and self.path.stat().st_size:
            with self.path.open("rb") as file:
                if file.read(18) != b"epoch,loss,seconds":
                    raise NnkitError(f"{self.path} exists and is no such log. Choose another name.")

    def on_train_begin(self, state: TrainingState) -> None:
        self.columns: list[str] = []

    def on_epoch_end(self, state: TrainingState) -> None:
        # It starts afresh from the history, so a resumed run neither loses nor repeats an epoch.
        entries: list[dict[str, Any]] = [state.logs]
        if afresh := not state.logs.keys() <= set(self.columns):
            entries = state.model.history
            names = (name for entry in entries for name in entry if name != "kept")
            self.columns = list(dict.fromkeys(["epoch", "loss", "seconds", *names]))
        rows = [self.columns] * afresh + [[e.get(name) for name in self.columns] for e in entries]
        with self.path.open("w" if afresh else "a", encoding="utf-8", newline="") as file:
            write_csv(rows, file)
