"""Everything that nnkit comes with, registered through the same hooks as a stranger's plugin."""

import nnkit
from nnkit_builtins import (
    activations,
    genetic,
    layers,
    losses,
    one_sample,
    optimizers,
    pictures,
    tables,
)
from nnkit_builtins.datasets import arrays, idx, named
from nnkit_builtins.formats import c_header, onnx_model, stored
from nnkit_builtins.transforms import augmentations, columns, scaling


@nnkit.hookimpl
def nnkit_activations() -> dict[str, type[nnkit.Activation]]:
    return {
        "relu": activations.Relu,
        "sigmoid": activations.Sigmoid,
        "tanh": activations.Tanh,
        "step": activations.Step,
        "classic-sigmoid": activations.ClassicSigmoid,
    }


@nnkit.hookimpl
def nnkit_layers() -> dict[str, type[nnkit.Layer]]:
    return {"dense": layers.Dense, "dropout": layers.Dropout}


@nnkit.hookimpl
def nnkit_losses() -> dict[str, type[nnkit.Loss]]:
    return {"cross-entropy": losses.CrossEntropy, "squared-error": losses.SquaredError}


@nnkit.hookimpl
def nnkit_optimizers() -> dict[str, type[nnkit.Optimizer]]:
    return {"sgd": optimizers.Sgd, "adam": optimizers.Adam}


@nnkit.hookimpl
def nnkit_datasets() -> dict[str, type[nnkit.Dataset]]:
    return {
        "mnist": named.Mnist,
        "fashion-mnist": named.FashionMnist,
        "kmnist": named.Kmnist,
        "and": named.And,
        "or": named.Or,
        "xor": named.Xor,
        "idx": idx.IdxFolder,
        "arrays": arrays.Arrays,
        "pictures": pictures.Pictures,
        "table": tables.TableReader,
    }


@nnkit.hookimpl
def nnkit_transforms() -> dict[str, type[nnkit.Transform]]:
    return {
        "centre": scaling.Centre,
        "rescale": scaling.Rescale,
        "threshold": scaling.Threshold,
        "standardize": scaling.Standardize,
        "squash": scaling.Squash,
        "columns": columns.Columns,
        "distort": augmentations.Distort,
        "noise": augmentations.Noise,
    }


@nnkit.hookimpl
def nnkit_engines() -> dict[str, type[nnkit.Engine]]:
    return {"loop": nnkit.Engine, "numpy": one_sample.NumpyEngine}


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
