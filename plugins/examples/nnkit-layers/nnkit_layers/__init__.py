"""Three more layers, written as any third party would write them.

Pictures are (rows, height, width, channels). A grey picture may come without its last axis.
"""

import nnkit
from nnkit_layers.batch_norm import BatchNorm
from nnkit_layers.convolution import Conv
from nnkit_layers.pooling import MaxPool


@nnkit.hookimpl
def nnkit_layers() -> dict[str, type[nnkit.Layer]]:
    return {"batchnorm": BatchNorm, "conv": Conv, "maxpool": MaxPool}
