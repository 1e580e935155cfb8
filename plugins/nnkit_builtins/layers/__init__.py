"""The built-in layers. Pictures are (rows, height, width, channels); if grey, without the last."""

from nnkit_builtins.layers.combinators import Parallel, Residual
from nnkit_builtins.layers.convolution import Conv
from nnkit_builtins.layers.dense import Dense
from nnkit_builtins.layers.dropout import Dropout
from nnkit_builtins.layers.embedding import Embedding
from nnkit_builtins.layers.normalization import BatchNorm, LayerNorm
from nnkit_builtins.layers.pooling import AvgPool, MaxPool

__all__ = [
    "AvgPool", "BatchNorm", "Conv", "Dense", "Dropout", "Embedding", "LayerNorm", "MaxPool",
    "Parallel", "Residual",
]  # fmt: skip
