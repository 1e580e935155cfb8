"""The commands about plugins and presets."""

import inspect
import itertools
from typing import Annotated, Any

import typer

from nnkit import config, plots, scaffold, views
from nnkit.cli import art
from nnkit.cli.console import Screen, print_json
from nnkit.cli.options import Force, Json, Plot, Plugins, registry_for
from nnkit.errors import NnkitError, suggest
from nnkit.hooks import KINDS
from nnkit.registry import Entry
from nnkit.specs import REQUIRED, Spec, options_of, spell


def plugins(
    name: Annotated[
        str | None, typer.Argument(metavar="[SPEC]", help="Show only this one, in full.")
    ] = None,
    json: Json = False,
    plot: Plot = None,
    force: Force = False,
    plugin: Plugins = None,
) -> None:
    registry, screen = registry_for(plugin), Screen()
    entries = [entry for kind in KINDS for entry in registry.of_kind(kind)]
    shown: list[views.View] = []
    if name is not None:
        wanted = Spec.parse(name).name
        if not (found := [entry for entry in entries if entry.name == wanted]):
            raise NnkitError(
                f"There is no plugin '{wanted}'. {suggest(wanted, [e.name for e in entries])}"
            )
        entries = found
        if any(entry.kind == "activation" for entry in entries):
            shown.append(views.activation_curves(registry.make("activation", name)))
    if json:
        print_json(
            [
                {"kind": e.kind, "name": e.name, "options": _defaults(e), "provider": e.package}
                for e in entries
            ]
        )
    elif name is None:
        screen.table(
            ["kind", "name", "options", "provider"],
            ([e.kind, e.name, _options(e), e.package] for e in entries),
            "llll",
        )
    else:
        for entry in entries:
            screen.facts(
                [
                    (entry.kind.title(), entry.name),
                    ("Provider", entry.package),
                    ("Options", _options(entry) or "none"),
                ]
            )
            screen.line(f"\n{inspect.cleandoc(entry.plugin.__doc__ or '')}")
        art.show_views(screen, shown)
    if plot:
        plots.save_plot(shown, plot, force)


def _defaults(entry: Entry) -> dict[str, Any]:
    return {
        key: None if o.default is REQUIRED else o.default
        for key, o in options_of(entry.plugin).items()
    }


def _options(entry: Entry) -> str:
    return " ".join(
        key if value is None else f"{key}={spell(value)}" for key, value in _defaults(entry).items()
    )


def presets(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Print this one as an INI file.")
    ] = None,
    json: Json = False,
    plugin: Plugins = None,
) -> None:
    registry_for(plugin)
    texts = {key: path.read_text("utf-8") for key, path in config.presets().items()}
    if json:
        print_json(config.read_preset(name).values if name else list(texts))
    elif name:
        print(texts[config.preset_path(name).stem], end="")
    else:
        Screen().facts((key, text.splitlines()[0].lstrip("# ")) for key, text in texts.items())


def check(
    what: Annotated[
        str, typer.Argument(metavar="FILE_OR_NAME", help="A .py file, a SPEC or a package's name.")
    ],
    sample: Annotated[
        str | None, typer.Option(metavar="FILE", help="Data to try a dataset reader on.")
    ] = None,
    json: Json = False,
    plugin: Plugins = None,
) -> None:
    from nnkit import testing

    results, screen = testing.check(what, plugin, sample), Screen()
    styles = {"ok": "green", "skipped": "yellow", "failed": "red"}
    for (kind, spec), own in itertools.groupby(results, lambda result: result[:2]):
        screen.line(f"{kind} {spec}", "bold")
        for result in own:
            screen.line(
                f"  {result.status:8}{result.check}{result.detail and ': '}{result.detail}",
                styles[result.status],
            )
    counts = {status: sum(result.status == status for result in results) for status in styles}
    screen.line(f"\n{counts['ok']} ok, {counts['failed']} failed, {counts['skipped']} skipped")
    if not counts["ok"] + counts["failed"]:
        screen.line("Nothing could be checked, so this is no pass.", "yellow")
    if json:
        print_json([result._asdict() for result in results])
    raise typer.Exit(1 if counts["failed"] or not counts["ok"] else 0)


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help="activation, layer or dataset.")
    ] = "activation",
    json: Json = False,
    plugin: Plugins = None,
) -> None:
    folder = scaffold.new_plugin(name, kind.lower(), registry=registry_for(plugin))
    Screen().verbatim(
        f"Wrote {folder}. "
        f"Next:\n  pip install -e ./{folder} pytest\n  pytest {folder}\n  nnkit plugins"
    )
    if json:
        print_json({"folder": str(folder)})
