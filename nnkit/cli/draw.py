"""nnkit draw."""

import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from nnkit.cli.console import Screen
from nnkit.cli.options import ModelArgument, Plugins, registry_for
from nnkit.drawing import DrawingServer
from nnkit.model import load


def draw(
    model: ModelArgument,
    port: Annotated[int, typer.Option(metavar="N", help="The port; a free one if 0.")] = 0,
    browser: Annotated[bool, typer.Option(help="Whether to open the page.")] = True,
    handwriting: Annotated[
        bool | None,
        typer.Option(help="Whether drawings are cleaned up as handwriting.", show_default=False),
    ] = None,
    plugin: Plugins = None,
) -> None:
    with (
        DrawingServer(load(model, registry_for(plugin)), port, handwriting) as server,
        suppress(KeyboardInterrupt),
    ):
        Screen().verbatim(f"Draw at {server.url} (Ctrl-C ends it)")
        if browser and sys.stdout.isatty():  # in a thread, as some browsers wait until they close
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
