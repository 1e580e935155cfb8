"""The built-in layers, one in each file."""

from nnkit_builtins.layers.dense import Dense
from nnkit_builtins.layers.dropout import Dropout

__all__ = ["Dense", "Dropout"]
