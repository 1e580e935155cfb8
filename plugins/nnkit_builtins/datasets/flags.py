"""The options that several readers take."""

from typing import Annotated, Literal, TypeAlias

from nnkit import Flag

Task: TypeAlias = Annotated[
    Literal["classification", "regression", "multilabel"] | None,
    Flag("classification, regression or multilabel.", "NAME", "fixed"),
]
ImageShape: TypeAlias = Annotated[
    str | None, Flag("Treat rows as pictures of this size, or none.", "HxW", "fixed")
]
Handwriting: TypeAlias = Annotated[
    bool | None, Flag("Whether pictures are cleaned up as handwriting.")
]
