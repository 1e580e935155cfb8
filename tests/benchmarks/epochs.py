"""Warm epochs of 60,000 rows."""

import ctypes
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
import threadpoolctl
from measuring import FASHION, HERE, data, median, nnkit_epoch, process, race, row, speedup, table

import nnkit

SOFTSIGN = HERE.parent / "fixtures" / "softsign.py"
ENGINES = ("numpy", "numba")


def batches():
    names = [*ENGINES, "PyTorch", "JAX", "scikit-learn", "products"]
    table(
        "An epoch with Adam, in seconds",
        "work",
        *names,
        "numpy vs PyTorch",
        "numba vs the faster peer",
    )
    rng = np.random.default_rng(0)
    small = rng.standard_normal((60_000, 16), np.float32)
    small = (
        small,
        (np.tanh(small @ rng.standard_normal((16, 32))) @ rng.standard_normal((32, 10))).argmax(
            axis=1
        ),
    )
    mnist, fashion = (data().x, data().y), (data(FASHION).x, data(FASHION).y)
    noisy = (
        mnist[0] / np.float32(255) + rng.normal(0, 0.1, mnist[0].shape).astype(np.float32),
        mnist[1],
    )
    for name, (x, y), hidden, batch, activation in [
        ("MNIST", mnist, [256], 128, "ReLU"),
        ("MNIST", mnist, [512, 512], 128, "ReLU"),
        ("random", small, [64, 64], 32, "ReLU"),
        ("Fashion-MNIST", fashion, [256], 128, "ReLU"),
        ("Fashion-MNIST", fashion, [512, 512], 128, "Tanh"),
        ("MNIST", mnist, [256], 128, "Softsign"),
        ("no zeros", noisy, [256, 128], 128, "Tanh"),
    ]:
        sizes, floats = [x.shape[1], *hidden, 10], x / np.float32(255) if x.dtype == np.uint8 else x
        options = {
            "hidden": hidden,
            "batch_size": batch,
            "activation": activation,
            "plugin": SOFTSIGN,
        }
        options |= {
            "optimizer": "adam",
            "lr": 1e-3,
            "loss": "cross-entropy",
            "validation": 0,
            "suggestions": False,
        }
        options["prepare"] = "centre" if x.dtype == np.uint8 else "none"
        contenders = {engine: nnkit_epoch((x, y), engine=engine, **options) for engine in ENGINES}
        contenders["PyTorch"] = peers.torch_epoch(
            floats, y, peers.torch_layers(sizes, activation), batch
        )
        contenders["JAX"] = peers.jax_epoch(floats, y, sizes, batch, activation)
        if activation == "ReLU":
            contenders["scikit-learn"] = peers.sklearn_epoch(floats, y, sizes, batch)
        contenders["products"] = peers.bare_products(x, sizes, batch)
        times = race(contenders)
        cells = [median(times, one) if one in times else "" for one in names]
        work = f"{'-'.join(map(str, sizes))} {activation}, batch {batch}, {name}"
        row(
            work,
            *cells,
            speedup(times, "numpy", "PyTorch"),
            speedup(times, "numba", "PyTorch", "JAX"),
        )


def formulas():
    """Each typed formula beside a plugin whose derivative was written by hand."""
    table(
        "784-256-10 with a typed formula, in seconds",
        "formula",
        "engine",
        "typed",
        "by hand",
        "ratio",
    )
    options = {
        "hidden": 256,
        "batch_size": 128,
        "optimizer": "adam",
        "lr": 1e-3,
        "plugin": SOFTSIGN,
    }
    for text, name in (
        ("max(z,0)", "relu"),
        ("1/(1+exp(-z))", "sigmoid"),
        ("z/(1+abs(z))", "softsign"),
        ("z*sigmoid(z)", "silu"),
    ):
        for engine in reversed(ENGINES):
            specs = {"typed": f"formula:{text}", "by hand": name}
            times = race(
                {
                    k: nnkit_epoch(data(), engine=engine, activation=v, **options)
                    for k, v in specs.items()
                },
                9,
            )
            row(
                f"`{text}`",
                engine,
                *(median(times, k) for k in specs),
                speedup(times, "by hand", "typed"),
            )


def one_thread():
    import torch

    table("784-256-10 on one thread, in seconds", *ENGINES, "PyTorch", "numba vs PyTorch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpoolctl.threadpool_limits(1):
        options = {"hidden": 256, "batch_size": 128, "optimizer": "adam", "lr": 1e-3}
        contenders = {engine: nnkit_epoch(data(), engine=engine, **options) for engine in ENGINES}
        contenders["PyTorch"] = peers.torch_epoch(
            data().x / np.float32(255), data().y, peers.torch_layers([784, 256, 10]), 128
        )
        times = race(contenders)
    torch.set_num_threads(threads)
    row(*(median(times, name) for name in times), speedup(times, "numba", "PyTorch"))


def one_sample():
    x = (data().x / 255 * 0.99 + 0.01).astype(np.float32)
    targets = np.eye(10, dtype=np.float32)[data().y] * np.float32(0.98) + np.float32(0.01)
    with tempfile.TemporaryDirectory() as folder:
        # Linked apart, or -ffast-math would change the whole process's floating-point mode.
        compiled, shared = Path(folder, "one.o"), Path(folder, "one.so")
        process(
            "cc",
            "-O3",
            "-march=native",
            "-ffast-math",
            "-fPIC",
            "-c",
            HERE / "one_sample.c",
            "-o",
            compiled,
        )
        process("cc", "-shared", compiled, "-o", shared, "-lfloatfann", "-lm")
        library = ctypes.CDLL(str(shared))
    library.start()
    arguments = x.ctypes, targets.ctypes, len(x)
    contenders = {
        engine: nnkit_epoch(data(), preset="textbook", feedback="gradient", engine=engine)
        for engine in ENGINES
    }
    contenders |= {
        "plain NumPy loop, float64": peers.numpy_one_sample(x.astype(float), targets.astype(float)),
        "plain NumPy loop, float32": peers.numpy_one_sample(x, targets),
        "FANN": partial(library.fann_epoch, *arguments),
        "JAX": peers.jax_one_sample(x, targets),
        "C loop": partial(library.c_epoch, *arguments),
    }
    times = race(contenders, 3)
    table(
        "784-100-10 sigmoid, one sample at a time",
        "contender",
        "seconds",
        "numpy's speed-up",
        "numba's speed-up",
    )
    for name in times:
        row(name, median(times, name), *(speedup(times, engine, name) for engine in ENGINES))


class SoftmaxGate(nnkit.Layer):
    """A stranger's layer that is no elementwise formula."""

    def forward(self, x, training):
        grown = np.exp(x - x.max(axis=1, keepdims=True))
        self.p = grown / grown.sum(axis=1, keepdims=True)
        return self.p * x

    def backward(self, x, y, dy):
        return dy * (self.p + y) - self.p * (dy * y).sum(axis=1, keepdims=True)


def layers():
    names = [*ENGINES, "PyTorch", "torch.compile", "JAX", "PyTorch, bfloat16"]
    table("An epoch with other layers, in seconds", "layers", *names, "numba vs the fastest")
    x, y = data().x / np.float32(255), data().y
    for specs, batch in [
        ("conv:16,size=5 maxpool relu conv:32,size=5 maxpool relu dense:128 relu", 64),
        (
            "conv:32,pad=1 batchnorm relu maxpool conv:64,pad=1 batchnorm relu maxpool "
            "dense:128 relu",
            64,
        ),
        *((f"dense:256 {one}", 128) for one in ("prelu", "batchnorm relu", "softmax-gate")),
    ]:
        options = {"layers": specs, "batch_size": batch, "optimizer": "adam", "lr": 1e-3}
        contenders = {
            e: nnkit_epoch(data(), engine=e, plugin=SoftmaxGate, **options) for e in ENGINES
        }
        shape = (1, 28, 28) if "conv" in specs else (784,)
        for name, way in (names[2], "eager"), (names[3], "compiled"), (names[5], "bfloat16"):
            own = peers.torch_from(specs, shape)
            contenders[name] = peers.torch_epoch(x.reshape(-1, *shape), y, own, batch, way)
        if "conv" in specs:
            contenders["JAX"] = peers.jax_convolution_epoch(
                x.reshape(-1, 28, 28, 1), y, specs, batch
            )
        times = race(contenders, 2 if "conv" in specs else 3)
        cells = [median(times, one) if one in times else "" for one in names]
        rivals = [name for name in names[2:5] if name in times]
        row(f"`{specs}`, batch {batch}", *cells, speedup(times, "numba", *rivals))
