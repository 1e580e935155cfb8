"""The command line. It parses and shows; all the work is a call into the rest of nnkit."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Collection
from contextlib import redirect_stdout

import typer

from nnkit.cli.console import complain
from nnkit.errors import NnkitError
from nnkit.loading import blame

COMMANDS = {
    "run": ("run.run", "Train a network and score it on test rows."),
    "eval": ("models.evaluate", "Score a model, with its confusion matrix and worst mistakes."),
    "predict": ("models.predict", "Answer rows or pictures: a table, or CSV in a pipe."),
    "show": ("show.show", "Look at a data set, a model, or a sample inside a model."),
    "draw": ("draw.draw", "Draw in the browser, and watch the model answer."),
    "compare": ("compare.compare", "Rank every combination of the flags that are repeated."),
    "export": ("models.export", "Write a model as .json, .ini, .npz, .onnx or a C header (.h)."),
    "presets": ("plugins.presets", "List the presets, or print one to start a config file from."),
    "plugins": ("plugins.plugins", "List every plugin with its options and provider, or show one."),
    "check": ("plugins.check", "Test a plugin: gradients, types, extremes, saving."),
    "new-plugin": (
        "plugins.new_plugin",
        "Write a plugin package that installs and passes its tests.",
    ),
}


def make_app(wanted: Collection[str]) -> typer.Typer:
    """Only the wanted commands are imported. The others are there to be listed in the help."""
    app = typer.Typer(
        help="Small neural networks on plain NumPy. Start with: nnkit run mnist",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help starts in half the time
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (place, summary) in COMMANDS.items():
        function = pkgutil.resolve_name(f"nnkit.cli.{place}") if name in wanted else lambda: None
        app.command(name, help=summary)(function)
    return app


def main(given: list[str] | None = None) -> None:
    if given is None:
        # Searching the many objects of imported libraries for garbage takes a sixth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    arguments = sys.argv[1:] if given is None else given
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console that lacks a character must not crash
            stream.reconfigure(errors="backslashreplace")
    try:
        # With --json, even what a plugin prints must stay off standard output.
        with redirect_stdout(sys.stderr if "--json" in arguments else sys.stdout):
            make_app(arguments)(given, prog_name="nnkit")
    except Exception as error:
        if os.environ.get("NNKIT_TRACEBACK"):
            raise
        complain(f"Error: {_explain(error)}")
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, NnkitError):
        return str(error)
    if blamed := blame(error):
        return blamed
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'a file'}: {error.strerror or error}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use smaller layers, a smaller --batch-size or less data."
    return (
        f"{type(error).__name__}: {error}\nThis is a fault in a plugin or in nnkit. "
        "Try nnkit check "
        "on any plugin in use, or set NNKIT_TRACEBACK=1 to see where it arose."
    )
