"""The compiled engine, for networks of dense and dropout layers. numba loads only when it runs."""

import importlib.util

import nnkit
from nnkit import Array, Job, Span
from nnkit.errors import missing_extra
from nnkit.nn.tracing import Untraceable, trace_slope, trace_update, trace_value
from nnkit_builtins.engines.one_sample import is_plain_one_sample
from nnkit_builtins.layers import Dense, Dropout
from nnkit_builtins.losses import CrossEntropy, SquaredError

# Loading numba takes most of a second and over 100 MiB, so it waits for a job of this length.
SECONDS_TO_REPAY = 4.5


class NumbaEngine(nnkit.Engine):
    """Compiled, on all cores, skipping zeros where that pays. Needs the extra `fast`."""

    priority, compiles = 20, True

    def declines(self, job: Job) -> str | None:
        if not importlib.util.find_spec("numba"):
            return str(missing_extra("it", "fast"))
        if type(job.loss) not in (CrossEntropy, SquaredError):
            return f"it does not know the loss '{job.loss}'."
        if job.optimizer.needs != "slices":
            return f"the optimizer '{job.optimizer}' is not elementwise."
        before = None
        for layer, name in zip(job.network.layers, job.network.names, strict=True):
            is_last = layer is job.network.layers[-1]
            if type(layer) is not Dense and not (
                type(layer) is Dropout and before is Dense and not is_last
            ):
                return f"it does not know the layer '{name}' in this place."
            before = type(layer)
        try:
            trace_update(job.optimizer)
            for layer in job.network.layers:
                if isinstance(layer, Dense) and layer.activation:
                    trace_value(layer.activation)
                    trace_slope(layer.activation)
        except Untraceable as error:
            return str(error)
        return None

    def repays(self, job: Job) -> bool:
        """By an estimate of NumPy's time from the job's size alone, so that a seed repeats."""
        weights, layers = job.network.params.size, len(job.network.layers)
        per_step = 12e-6 * layers
        if not is_plain_one_sample(job):
            per_step += 25e-6 + 0.5e-9 * weights * (1 + job.optimizer.slots)
        return job.total_rows * (3.3e-11 * weights + per_step / job.batch_size) > SECONDS_TO_REPAY

    def start(self, job: Job) -> None:
        from nnkit_numba.runner import Runner

        if not hasattr(self, "runner"):
            self.runner = Runner(job)
        self.runner.memory.load()

    def run(self, job: Job, span: Span) -> Array:
        return self.runner.run(span)

    def flush(self, job: Job) -> None:
        self.runner.memory.store()


@nnkit.hookimpl
def nnkit_engines() -> dict[str, type[nnkit.Engine]]:
    return {"numba": NumbaEngine}
