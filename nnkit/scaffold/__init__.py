"""Writing a new plugin package from the templates."""

import json
import re
from pathlib import Path
from string import Template

from nnkit.errors import NnkitError, suggest
from nnkit.registry.registry import Registry

TEMPLATES = Path(__file__).with_name("templates")
USAGE = {
    "activation": "mnist --activation {}",
    "layer": 'mnist --layers "dense:128 relu {}"',
    "dataset": "{}",
    "loss": "mnist --loss {}",
    "optimizer": "mnist --optimizer {}",
    "schedule": "mnist --schedule {}",
    "initializer": "mnist --init {}",
    "metric": "mnist --metric {}",
    "callback": "mnist --callbacks {}",
    "preset": "mnist --preset {}",
    "command": "",
}


def _own_files(kind: str, module: str) -> dict[str, str]:
    """What is installed, with the template of each."""
    return {f"{module}.py": f"{kind}.py"} | (
        {f"{module}.ini": "preset.ini"} if kind == "preset" else {}
    )


def new_plugin(
    name: str, kind: str = "activation", parent: Path = Path(), registry: Registry | None = None
) -> Path:
    """Write the package nnkit-NAME in `parent`, and return its folder."""
    name = name.lower().replace("_", "-").removeprefix("nnkit-")
    if kind not in USAGE:
        raise NnkitError(f"--kind cannot be '{kind}'. {suggest(kind, USAGE)}")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise NnkitError(
            f"'{name}' cannot name a package. Use letters, digits and hyphens, as in my-swish."
        )
    if name in ("core", "builtins", "numba", "none") or (registry or Registry()).named(kind, name):
        raise NnkitError(f"The name '{name}' is taken. Choose another, such as my-{name}.")
    folder, module = parent / f"nnkit-{name}", f"nnkit_{name.replace('-', '_')}"
    if folder.exists():
        raise NnkitError(f"{folder} exists. Choose another name, or move it away.")
    words = {
        "name": name,
        "kind": kind,
        "package": folder.name,
        "module": module,
        "usage": f"run {USAGE[kind].format(name)}" if USAGE[kind] else f"{name} --help",
        "function": name.replace("-", "_") + "_command",
        "files": json.dumps(list(own := _own_files(kind, module))),
    }
    words["title"] = name.title().replace("-", "") + kind.title()
    (folder / "tests").mkdir(parents=True)
    for file, template in {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        **own,
        f"tests/test_{module}.py": "test.py",
    }.items():
        text = Template((TEMPLATES / f"{template}.txt").read_text("utf-8")).substitute(words)
        (folder / file).write_text(text, "utf-8")
    return folder
