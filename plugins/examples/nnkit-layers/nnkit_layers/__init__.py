"""Two layers for sequences, written as any third party would write them.

A batch of sequences is (rows, steps, features). Neither layer has any code for exporting.
"""

import nnkit
from nnkit_layers.attention import Attention
from nnkit_layers.recurrent import Recurrent


@nnkit.hookimpl
def nnkit_layers() -> dict[str, type[nnkit.Layer]]:
    return {"rnn": Recurrent, "attention": Attention}
