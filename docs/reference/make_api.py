"""Writes api.md from the source's docstrings: python docs/reference/make_api.py"""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import nnkit
from nnkit import comparison, predictions, testing, views
from nnkit.views import plots

INTRO = """# Python reference

Every public name, with its docstring. [Python](python.md) shows how they are used together, and
[Settings](settings.md) has the keywords of `train`. `make_api.py` writes this page from the source.
"""
SKIPPED = ("Settings", "compare", "hookimpl")  # the first has a page, and the second only hands on


def entry(name, thing):
    source = textwrap.dedent(inspect.getsource(thing))
    (node,), lines = ast.parse(source).body, source.splitlines()
    parts = [f"### {name}", f"```py\n{heading(node)}\n```", prose(ast.get_docstring(node))]
    rows = [row for one in node.body if inspect.isclass(thing) and (row := member(one, lines))]
    if rows:
        parts.append("\n".join(["| member | is |", "|---|---|", *rows]))
    return "\n\n".join(filter(None, parts))


def heading(node):
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {node.name}({bases})" if bases else f"class {node.name}"
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
    returns = ast.unparse(node.returns).strip("'")
    return f"{node.name}({arguments})" + f" -> {returns}" * (returns != "None")


def member(node, lines):
    """A table's row for a public method, or for a field with the comment beside it."""
    if isinstance(node, ast.FunctionDef) and (node.name[0] != "_" or node.name == "__init__"):
        is_property = any("property" in ast.unparse(one) for one in node.decorator_list)
        name = node.name if is_property else heading(node).partition(" -> ")[0]
        returns = ast.unparse(node.returns).replace(" | ", " or ")
        about = ast.get_docstring(node) or f"Gives `{returns}`." * (returns != "None")
    elif isinstance(node, ast.AnnAssign) and node.target.id[0] != "_":
        name, about = node.target.id, lines[node.end_lineno - 1].partition("  # ")[2]
        about = about or f"`{ast.unparse(node.annotation).replace(' | ', ' or ')}`"
    else:
        return None
    return f"| `{name}` | {' '.join(prose(about).split())} |"


def prose(text):
    return (text or "").replace(":\n- ", ":\n\n- ").replace("<", "&lt;")


def page():
    own = {name: getattr(nnkit, name) for name in nnkit.__all__ if name not in SKIPPED}
    modules = {
        "nnkit": own | {"compare": comparison.compare},
        "nnkit.views": {name: getattr(views, name) for name in views.__all__},
        "nnkit.views.plots": {"save_plot": plots.save_plot},
        "nnkit.predictions": {n: getattr(predictions, n) for n in ("predictions", "Predictions")},
        "nnkit.comparison": {name: getattr(comparison, name) for name in ("Comparison", "Trial")},
        "nnkit.testing": {name: getattr(testing, name) for name in ("check", "assert_sound")},
    }
    parts = [INTRO.strip()]
    for module, things in modules.items():
        parts.append(f"## {module}")
        for name, thing in sorted(things.items(), key=lambda item: (item[0][0].isupper(), item[0])):
            if type(thing).__name__ != "GenericAlias" and thing.__module__.startswith("nnkit"):
                parts.append(entry(name, thing))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
