"""Everything that nnkit comes with, registered through the same hooks as a stranger's plugin."""

from pathlib import Path

import nnkit
from nnkit_builtins import callbacks, genetic, initializers, metrics, schedules
from nnkit_builtins.activations import ClassicSigmoid, Relu, Sigmoid, Step, Tanh
from nnkit_builtins.datasets import arrays, idx, images, named, shapes
from nnkit_builtins.datasets.arrays import from_arrays
from nnkit_builtins.datasets.recipes import suggest
from nnkit_builtins.datasets.tables import TableReader
from nnkit_builtins.engines.numpy_engine import NumpyEngine
from nnkit_builtins.formats import c_header, onnx_model, stored
from nnkit_builtins.formula import TextFormula
from nnkit_builtins.layers import (
    AvgPool,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Embedding,
    LayerNorm,
    MaxPool,
    Parallel,
    Residual,
)
from nnkit_builtins.losses import (
    AbsoluteError,
    BinaryCrossEntropy,
    CrossEntropy,
    Huber,
    SquaredError,
)
from nnkit_builtins.optimizers import Adam, Sgd
from nnkit_builtins.transforms import augmentations, columns, ramps, scaling

__all__ = [
    "Adam", "AvgPool", "BatchNorm", "ClassicSigmoid", "Conv", "CrossEntropy", "Dense", "Dropout",
    "Embedding", "LayerNorm", "MaxPool", "Parallel", "Relu", "Residual", "Sgd", "Sigmoid",
    "SquaredError", "Step", "TableReader", "Tanh", "TextFormula", "from_arrays", "suggest",
]  # fmt: skip


@nnkit.hookimpl
def nnkit_activations() -> dict[str, type[nnkit.Activation]]:
    return {
        "relu": Relu,
        "sigmoid": Sigmoid,
        "tanh": Tanh,
        "step": Step,
        "classic-sigmoid": ClassicSigmoid,
        "formula": TextFormula,
    }


@nnkit.hookimpl
def nnkit_layers() -> dict[str, type[nnkit.Layer]]:
    return {
        "dense": Dense,
        "dropout": Dropout,
        "conv": Conv,
        "maxpool": MaxPool,
        "avgpool": AvgPool,
        "batchnorm": BatchNorm,
        "layernorm": LayerNorm,
        "embedding": Embedding,
        "chain": nnkit.Chain,
        "ensemble": nnkit.Ensemble,
        "residual": Residual,
        "parallel": Parallel,
    }


@nnkit.hookimpl
def nnkit_losses() -> dict[str, type[nnkit.Loss]]:
    return {
        "cross-entropy": CrossEntropy,
        "binary-cross-entropy": BinaryCrossEntropy,
        "squared-error": SquaredError,
        "absolute-error": AbsoluteError,
        "huber": Huber,
    }


@nnkit.hookimpl
def nnkit_optimizers() -> dict[str, type[nnkit.Optimizer]]:
    return {"sgd": Sgd, "adam": Adam}


@nnkit.hookimpl
def nnkit_datasets() -> dict[str, type[nnkit.Dataset]]:
    return {
        "mnist": named.Mnist,
        "fashion-mnist": named.FashionMnist,
        "kmnist": named.Kmnist,
        "and": named.And,
        "or": named.Or,
        "xor": named.Xor,
        "circles": shapes.Circles,
        "moons": shapes.Moons,
        "spirals": shapes.Spirals,
        "wave": shapes.Wave,
        "idx": idx.IdxFolder,
        "arrays": arrays.Arrays,
        "pictures": images.Pictures,
        "table": TableReader,
    }


@nnkit.hookimpl
def nnkit_transforms() -> dict[str, type[nnkit.Transform]]:
    return {
        "centre": scaling.Centre,
        "rescale": scaling.Rescale,
        "threshold": scaling.Threshold,
        "standardize": scaling.Standardize,
        "squash": scaling.Squash,
        "ramps": ramps.Ramps,
        "columns": columns.Columns,
        "distort": augmentations.Distort,
        "flip": augmentations.Flip,
        "noise": augmentations.Noise,
    }


@nnkit.hookimpl
def nnkit_engines() -> dict[str, type[nnkit.Engine]]:
    return {"loop": nnkit.Engine, "numpy": NumpyEngine}


@nnkit.hookimpl
def nnkit_formats() -> dict[str, type[nnkit.Format]]:
    return {
        "json": stored.Json,
        "ini": stored.Ini,
        "npz": stored.Npz,
        "onnx": onnx_model.Onnx,
        "h": c_header.CHeader,
    }


@nnkit.hookimpl
def nnkit_searches() -> dict[str, type[nnkit.Search]]:
    return {"genetic": genetic.Genetic}


@nnkit.hookimpl
def nnkit_schedules() -> dict[str, type[nnkit.Schedule]]:
    return {"ramp": schedules.Ramp, "cosine": schedules.Cosine, "constant": schedules.Constant}


@nnkit.hookimpl
def nnkit_initializers() -> dict[str, type[nnkit.Initializer]]:
    return {
        "auto": initializers.Auto,
        "uniform": initializers.Uniform,
        "triangular": initializers.Triangular,
        "zeros": initializers.Zeros,
    }


@nnkit.hookimpl
def nnkit_metrics() -> dict[str, type[nnkit.Metric]]:
    return {
        "accuracy": metrics.Accuracy,
        "auc": metrics.Auc,
        "precision": metrics.Precision,
        "recall": metrics.Recall,
        "f1": metrics.F1,
        "log-loss": metrics.LogLoss,
        "r2": metrics.R2,
        "rmse": metrics.Rmse,
        "mae": metrics.Mae,
    }


@nnkit.hookimpl
def nnkit_callbacks() -> dict[str, type[nnkit.Callback]]:
    return {
        "early-stopping": callbacks.EarlyStopping,
        "stop-loss": callbacks.StopLoss,
        "time-limit": callbacks.TimeLimit,
        "moving-average": callbacks.MovingAverage,
        "csv-log": callbacks.CsvLog,
    }


@nnkit.hookimpl
def nnkit_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.ini"))}
