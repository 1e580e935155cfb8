"""The command line. It parses and shows; all the work is a call into the rest of nnkit."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

import typer

from nnkit.cli import compare, draw, models, plugins, run, show
from nnkit.cli.console import complain
from nnkit.errors import NnkitError
from nnkit.loading import blame

app = typer.Typer(
    help="Small neural networks on plain NumPy. Start with: nnkit run mnist",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help starts in half the time
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "eval": models.evaluate,
    "predict": models.predict,
    "show": show.show,
    "draw": draw.draw,
    "compare": compare.compare,
    "export": models.export,
    "presets": plugins.presets,
    "plugins": plugins.plugins,
    "check": plugins.check,
    "new-plugin": plugins.new_plugin,
}
for name, function in COMMANDS.items():
    app.command(name)(function)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console that lacks a character must not crash
            stream.reconfigure(errors="backslashreplace")
    try:
        # With --json, even what a plugin prints must stay off standard output.
        with redirect_stdout(sys.stderr if "--json" in (arguments or sys.argv) else sys.stdout):
            app(arguments, prog_name="nnkit")
    except Exception as error:
        message = _explain(error)
        if message is None or os.environ.get("NNKIT_TRACEBACK"):
            raise
        complain(f"Error: {message}")
        sys.exit(1)


def _explain(error: Exception) -> str | None:
    """The message for a mistake of the user or of a plugin; None for a fault in nnkit."""
    if isinstance(error, NnkitError):
        return str(error)
    if blamed := blame(error):
        return blamed
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'a file'}: {error.strerror or error}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use smaller layers, a smaller --batch-size or less data."
    return None
