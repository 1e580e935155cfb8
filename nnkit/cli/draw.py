"""nnkit draw."""

import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated, Any

import typer

from nnkit.cli.console import Screen
from nnkit.cli.options import ModelArgument, single, with_settings
from nnkit.drawing import DrawingServer
from nnkit.model.model import load
from nnkit.options import Flag
from nnkit.registry.registry import Registry


def _for_pictures(name: str, about: Flag, kinds: set[str]) -> bool:
    """Those that a model keeps for reading; the rest concern files."""
    return "dataset" in kinds and about.scope == "model"


@with_settings(_for_pictures)
def draw(
    model: ModelArgument,
    port: Annotated[int, typer.Option(metavar="N", help="The port; a free one if 0.")] = 0,
    browser: Annotated[bool, typer.Option(help="Whether to open the page.")] = True,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    with (
        DrawingServer(load(model, registry), port, **single(flags)) as server,
        suppress(KeyboardInterrupt),
    ):
        Screen().verbatim(f"Draw at {server.url} (Ctrl-C ends it)")
        if browser and sys.stdout.isatty():  # in a thread, as some browsers wait until they close
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
