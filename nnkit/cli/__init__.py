"""The command line. It parses and shows; all the work is a call into the rest of nnkit."""

import atexit
import gc
import inspect
import io
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import typer

from nnkit.cli.console import Screen, complain
from nnkit.errors import NnkitError
from nnkit.registry.discovery import blame, may_add_commands

COMMANDS = {
    "run": ("run.run", "Train a network and score it on test rows."),
    "eval": ("models.evaluate", "Score a model, with its confusion matrix and worst mistakes."),
    "predict": ("models.predict", "Answer rows or pictures: a table, or CSV in a pipe."),
    "explain": ("explain.explain", "Rank a table's columns by how much a model needs them."),
    "show": ("show.show", "Look at a data set, a model, or a sample inside a model."),
    "play": ("pages.play", "Watch a small network learn, in the browser."),
    "draw": ("pages.draw", "Draw in the browser, and watch the model answer."),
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


def make_app(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that is called is imported. The others are there to be listed."""
    app = typer.Typer(
        help="Small neural networks on plain NumPy. Start with: nnkit run mnist",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help starts in half the time
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands: dict[str, tuple[Any, str]] = dict(COMMANDS)
    # Loading plugins means importing NumPy, which the list of commands alone need not wait for.
    if set(arguments) <= {"-h", "--help"} and not may_add_commands():
        for name, (_, summary) in commands.items():
            app.command(name, help=summary)(_placeholder)
        return app
    from nnkit.cli.options import completed, registry_for
    from nnkit.specs import Spec

    registry = registry_for(arguments)
    notes = list(registry.problems)
    for entry in registry.of_kind("command"):
        commands[entry.name] = entry, (inspect.getdoc(entry.plugin) or "")
    wanted = next((word for word in arguments if word in commands), None)
    for name, (place, summary) in commands.items():
        function: Callable[..., Any] = _placeholder
        if name == wanted and isinstance(place, str):
            function = completed(pkgutil.resolve_name(f"nnkit.cli.{place}"), registry)
        elif name == wanted:
            function = completed(registry.find("command", Spec(name)).plugin, registry)
            if name in COMMANDS:
                notes.append(
                    f"The command '{name}' of {place.package} is used, not the built-in one."
                )
        app.command(name, help=summary)(function)
    if wanted not in arguments[:1]:  # --plugin may come first, as before --help
        app.callback()(completed(_placeholder, registry))
    for note in (*notes, *registry.notes):
        Screen(errors=True).verbatim(note, "yellow")
    return app


def _placeholder() -> None:
    pass


def main(given: list[str] | None = None) -> None:
    if given is None:
        # Searching the many objects of imported libraries for garbage takes a sixth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # OpenBLAS's idle threads then sleep at once, where they would spin on a busy core.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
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
