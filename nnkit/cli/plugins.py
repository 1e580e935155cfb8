"""The commands about plugins and presets."""

import inspect
import itertools
import re
from typing import Annotated, Any

import typer

from nnkit import scaffold, views
from nnkit.cli import art
from nnkit.cli.console import Screen, print_json
from nnkit.cli.options import Force, Json, Plot
from nnkit.errors import NnkitError, suggest
from nnkit.options import REQUIRED
from nnkit.registry.entries import Entry
from nnkit.registry.hookspecs import HOOKS
from nnkit.registry.registry import Registry
from nnkit.settings.files import read_preset
from nnkit.specs import Spec, parse_specs, spell
from nnkit.views import plots


def plugins(
    name: Annotated[
        str | None, typer.Argument(metavar="[SPEC]", help="Show only this one, in full.")
    ] = None,
    json: Json = False,
    plot: Plot = None,
    force: Force = False,
    *,
    registry: Registry,
) -> None:
    screen, formulas = Screen(), list[tuple[str, str]]()
    entries = [entry for kind in HOOKS for entry in registry.of_kind(kind)]
    shown: list[views.View] = []
    if name is not None:
        wanted = Spec.parse(name).name
        if not (found := [entry for entry in entries if entry.name == wanted]):
            raise NnkitError(
                f"There is no plugin '{wanted}'. {suggest(wanted, [e.name for e in entries])}"
            )
        entries = found
        if any(entry.kind == "activation" for entry in entries):
            (spec,) = parse_specs(name)
            if spec.options or REQUIRED not in (o.default for o in entries[0].options.values()):
                shown.append(views.activation_curves(made := registry.make("activation", spec)))
                formulas = views.activation_formulas(made)
    if json:
        print_json(
            [
                {"kind": e.kind, "name": e.name, "options": _defaults(e), "provider": e.package}
                | {key.lower(): text for key, text in formulas}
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
                    *(formulas if entry.kind == "activation" else []),
                ]
            )
            screen.line(f"\n{_about(entry)}")
        art.show_views(screen, shown)
    if plot:
        plots.save_plot(shown, plot, force)


def _about(entry: Entry) -> str:
    if entry.kind == "preset":
        return str(entry.plugin.read_text("utf-8-sig")).partition("\n")[0].lstrip("#; ")
    return re.sub(r"(?<=\S)\n(?=\S)", " ", inspect.cleandoc(entry.plugin.__doc__ or ""))


def _defaults(entry: Entry) -> dict[str, Any]:
    return {
        key: o.default if isinstance(o.default, int | float | str) else None
        for key, o in entry.options.items()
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
    *,
    registry: Registry,
) -> None:
    entries = registry.of_kind("preset")
    if json:
        print_json(read_preset(name, registry).values if name else [e.name for e in entries])
    elif name:
        Screen().verbatim(
            registry.find("preset", Spec(name.lower())).plugin.read_text("utf-8-sig").rstrip()
        )
    else:
        Screen().facts((entry.name, _about(entry)) for entry in entries)


def check(
    what: Annotated[
        str, typer.Argument(metavar="FILE_OR_NAME", help="A .py file, a SPEC or a package's name.")
    ],
    sample: Annotated[
        str | None, typer.Option(metavar="FILE", help="Data to try a dataset reader on.")
    ] = None,
    shape: Annotated[
        str | None, typer.Option(metavar="SIZES", help="The rows to try a layer on, such as 50x8.")
    ] = None,
    json: Json = False,
    *,
    registry: Registry,
) -> None:
    from nnkit import testing

    if shape and not re.fullmatch(r"(?i) *[1-9]\d* *([x,] *[1-9]\d* *)*", shape):
        raise NnkitError(f"--shape takes sizes such as 20, 50x8 or 28x28x3, not '{shape}'.")
    sizes = tuple(map(int, re.findall(r"\d+", shape or "")))
    results, screen = testing.check(what, registry, sample, sizes or None), Screen()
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
        str, typer.Option("--kind", metavar="KIND", help=f"One of: {', '.join(scaffold.USAGE)}.")
    ] = "activation",
    json: Json = False,
    *,
    registry: Registry,
) -> None:
    folder = scaffold.new_plugin(name, kind.lower(), registry=registry)
    Screen().verbatim(
        f"Wrote {folder}. "
        f"Next:\n  pip install -e ./{folder} pytest\n  pytest {folder}\n  nnkit plugins"
    )
    if json:
        print_json({"folder": str(folder)})
