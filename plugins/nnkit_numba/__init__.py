"""The compiled engine. LLVM loads only when it runs, and numba only to fill an empty cache."""

import importlib.util
from collections.abc import Callable
from typing import Any

import nnkit
from nnkit import Array, Job, Layer, Shape, Span
from nnkit.errors import missing_extra
from nnkit.nn.sequential import Sequential
from nnkit.nn.tracing import Untraceable, trace_update
from nnkit.threads import begin
from nnkit_builtins.layers import Dense, Dropout
from nnkit_builtins.losses import CrossEntropy, SquaredError
from nnkit_numba.costs import is_mostly_foreign, numpy_seconds, numpy_seconds_per_row

# Of NumPy's estimated time. The first run on a machine also compiles, for several seconds.
SECONDS_TO_REPAY, SECONDS_TO_REPAY_PREDICTION = 1.0, 0.3


class NumbaEngine(nnkit.Engine):
    """Compiled, on all cores, skipping zeros where that pays. Needs the extra `fast`."""

    priority = 20
    runner: Any = None

    def declines(self, job: Job) -> str | None:
        if reason := _unavailable():
            return reason
        if job.optimizer.needs != "slices":
            return f"the optimizer '{job.optimizer}' is not elementwise."
        try:
            trace_update(job.optimizer)
        except Untraceable as error:
            return str(error)
        return None

    def repays(self, job: Job) -> bool:
        return numpy_seconds(job) > SECONDS_TO_REPAY and not is_mostly_foreign(job.network)

    def compiles(self, layer: Layer, in_shape: Shape) -> bool:
        if _unavailable():
            return False
        from nnkit_numba.general import layers

        return layers.compiles(layer, in_shape)

    def start(self, job: Job) -> None:
        from nnkit_numba.threads import Pace

        if not self.runner:
            self.pace, self.runners = Pace(), dict[int, Any]()
        self.runner = self._runner_for(job)
        self.runner.load()

    def run(self, job: Job, span: Span) -> Array:
        if (runner := self._runner_for(job)) is not self.runner:
            self.runner.store()
            self.runner = runner
            runner.load()
        outputs: Array = runner.run(span)
        self.pace.watch(runner.team)
        return outputs

    def _runner_for(self, job: Job) -> Any:
        """There is one for each number of threads, which decides how its memory is laid out."""
        if (threads := self.pace.threads) not in self.runners:
            from nnkit_numba.dense import runner as dense
            from nnkit_numba.general import runner as general

            self.runners[threads] = (dense if self._is_dense(job) else general).Runner(job, threads)
        return self.runners[threads]

    def submit(self, job: Job, span: Span) -> Callable[[], Array]:
        """Small networks gain more from a core each than from sharing every step."""
        if job.members == 1 or not hasattr(self.runner, "prepared"):
            return super().submit(job, span)
        return begin(self.runner.prepared(span)).result

    def flush(self, job: Job) -> None:
        self.runner.store()

    def predictor(self, network: Sequential, rows: int) -> Callable[[Array], Array] | None:
        """Dense layers alone are no faster here than in NumPy's BLAS."""
        is_flat = all(len(shape) == 1 for shape in network.all_shapes[1:])
        is_short = rows * numpy_seconds_per_row(network) / 3 < SECONDS_TO_REPAY_PREDICTION
        if is_flat or is_short or is_mostly_foreign(network) or _unavailable():
            return None
        from nnkit_numba.general.runner import Predictor

        return Predictor(network)

    def _is_dense(self, job: Job) -> bool:
        """Whether it has only dense layers, with any dropout between them."""
        layers, kinds = job.network.layers, [type(layer) for layer in job.network.layers]
        pairs = zip([None, *kinds], kinds, strict=False)
        return (
            type(job.loss) in (CrossEntropy, SquaredError)
            and kinds[-1] is Dense
            and all(kind is Dense or (before, kind) == (Dense, Dropout) for before, kind in pairs)
            and all(map(self.compiles, layers, job.network.shapes))
        )


def _unavailable() -> str | None:
    if not importlib.util.find_spec("numba"):
        return str(missing_extra("it", "fast"))
    try:
        importlib.import_module("nnkit_numba.machine")
    except (ImportError, OSError, RuntimeError) as error:
        return f"LLVM does not start: {error}"
    return None


@nnkit.hookimpl
def nnkit_engines() -> dict[str, type[nnkit.Engine]]:
    return {"numba": NumbaEngine}
