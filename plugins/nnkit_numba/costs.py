"""What a network costs, from its sizes alone, so that no choice depends on a clock."""

import math

from nnkit import Job
from nnkit.nn.sequential import Sequential
from nnkit_builtins.engines.one_sample import is_plain_one_sample
from nnkit_builtins.layers import Conv


def products_per_row(network: Sequential) -> int:
    convolutions = (layer for layer in network.all_layers if isinstance(layer, Conv))
    reused = (conv.params["W"].size * math.prod(conv.out_shape[:2]) for conv in convolutions)
    return network.params.size + sum(reused)


def is_mostly_foreign(network: Sequential) -> bool:
    """Whether outside layers hold most weights. Then compiling the rest gains nothing."""
    foreign = {
        id(member): sum(array.size for array in member.params.values())
        for layer in network.all_layers
        if not type(layer).__module__.startswith(("nnkit.", "nnkit_builtins."))
        for member in layer.members().values()
    }
    return sum(foreign.values()) > products_per_row(network) / 2


def numpy_seconds_per_row(network: Sequential) -> float:
    """In training, with large batches."""
    values = sum(math.prod(shape) for shape in network.all_shapes[1:] if len(shape) > 1)
    return 3.3e-11 * products_per_row(network) + 3e-9 * values


def numpy_seconds(job: Job) -> float:
    per_step = 12e-6 * len(job.network.layers)
    if not is_plain_one_sample(job):
        per_step += 25e-6 + 0.5e-9 * job.network.params.size * (1 + job.optimizer.slots)
    return job.total_rows * (numpy_seconds_per_row(job.network) + per_step / job.batch_size)
