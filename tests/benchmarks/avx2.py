"""The compiled engine and PyTorch, both held to AVX2 on a processor that has more."""

import os
import sys

import numpy as np
import peers
from measuring import FASHION, data, median, nnkit_epoch, process, race, row, speedup, table

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
CASES = [
    ("mnist", "conv:16,size=5 maxpool relu conv:32,size=5 maxpool relu dense:128 relu", 64),
    (
        "mnist",
        "conv:32,pad=1 batchnorm relu maxpool conv:64,pad=1 batchnorm relu maxpool dense:128 relu",
        64,
    ),
    ("mnist", "dense:256 prelu", 128),
    ("mnist", "dense:256 batchnorm relu", 128),
    ("mnist", "dense:256 relu", 128),
    (FASHION, "dense:256 relu", 128),
    (FASHION, "dense:512 tanh dense:512 tanh", 128),
]


def in_a_new_process():
    print(process(sys.executable, __file__, env=os.environ | AVX2), end="")


if __name__ == "__main__":
    table("An epoch with AVX2, in seconds", "layers", "data", "numba", "PyTorch", "speed-up")
    for name, specs, batch in CASES:
        x, y = data(name).x / np.float32(255), data(name).y
        shape = (1, 28, 28) if "conv" in specs else (784,)
        options = {"layers": specs, "batch_size": batch, "optimizer": "adam", "lr": 1e-3}
        contenders = {
            "own": nnkit_epoch(data(name), engine="numba", **options),
            "peer": peers.torch_epoch(
                x.reshape(-1, *shape), y, peers.torch_from(specs, shape), batch
            ),
        }
        times = race(contenders, 1 if "conv" in specs else 3)
        cells = median(times, "own"), median(times, "peer"), speedup(times, "own", "peer")
        row(f"`{specs}`, batch {batch}", "MNIST" if name == "mnist" else "Fashion-MNIST", *cells)
