"""The commands that serve a page: draw and play."""

import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated, Any

import typer

from nnkit.cli.console import Screen
from nnkit.cli.options import ModelArgument, single, with_settings
from nnkit.model.model import load
from nnkit.options import Flag
from nnkit.registry.registry import Registry
from nnkit.serving import PageServer

Port = Annotated[int, typer.Option(metavar="N", help="The port; a free one if 0.")]
Browser = Annotated[bool, typer.Option(help="Whether to open the page.")]


def _for_pictures(name: str, about: Flag, kinds: set[str]) -> bool:
    """Those that a model keeps for reading; the rest concern files."""
    return "dataset" in kinds and about.scope == "model"


@with_settings(_for_pictures)
def draw(
    model: ModelArgument,
    port: Port = 0,
    browser: Browser = True,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    from nnkit.drawing import DrawingServer

    _serve(DrawingServer(load(model, registry), port, **single(flags)), "Draw", browser)


@with_settings(lambda name, about, kinds: "dataset" in kinds)
def play(
    dataset: Annotated[
        str | None, typer.Argument(metavar="[DATASET]", help="A table of your own, for the menu.")
    ] = None,
    port: Port = 0,
    browser: Browser = True,
    *,
    registry: Registry,
    **flags: Any,
) -> None:
    from nnkit.playground import PlayServer

    _serve(PlayServer(dataset, port, registry, **single(flags)), "Play", browser)


def _serve(server: PageServer, verb: str, browser: bool) -> None:
    with server, suppress(KeyboardInterrupt):
        Screen().verbatim(f"{verb} at {server.url} (Ctrl-C ends it)")
        if browser and sys.stdout.isatty():  # in a thread, as some browsers wait until they close
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
