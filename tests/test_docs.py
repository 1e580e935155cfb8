"""The tutorials run as they are written, and the reference leaves nothing out."""

import ast
import itertools
import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
import typer
from helpers import ROOT
from pages import BLOCK, follow

import nnkit
from nnkit.cli import COMMANDS, make_app
from nnkit.playground import PlayServer
from nnkit.registry.hookspecs import Hooks
from nnkit.settings.files import user_sources

DOCS = ROOT / "docs"
LESSONS = sorted(DOCS.glob("tutorials/*.md"))
PAGES = [*LESSONS, *sorted(DOCS.glob("guides/*.md"))]
PAGES += [DOCS / "reference" / name for name in ("python.md", "classic-recipes.md")]
REFERENCE = "\n".join(
    page.read_text("utf-8") for page in DOCS.glob("reference/*.md") if page.stem != "api"
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_and_code_run(page, cli, capfd):
    if page.stem == "export":
        pytest.importorskip("onnxruntime")
        if not shutil.which("cc"):
            pytest.skip("no C compiler")
    follow(page, cli, capfd)


def test_a_result_beyond_its_tolerance_fails(cli, capfd):
    page = Path("page.md")
    page.write_text("```python\nprint('94.1%')\n```\n<!-- within 0.5 -->\n```text\n95.0%\n```\n")
    with pytest.raises(AssertionError):
        follow(page, cli, capfd)


def test_the_lessons_links_into_the_playground_work():
    text = "".join(page.read_text("utf-8") for page in LESSONS)
    addresses = re.findall(r"\(http://127.0.0.1:8123/#(\S+)\)", text)
    assert len(addresses) > 5
    with PlayServer() as server:
        for address, steps in itertools.product(addresses, (0, 2)):
            frame = server.step(
                json.dumps({"address": address, "run": "", "steps": steps}).encode()
            )
            assert frame["command"].startswith("nnkit run")


def test_the_python_reference_is_that_of_the_source():
    page = runpy.run_path(str(DOCS / "reference" / "make_api.py"))["page"]()
    assert page == (DOCS / "reference" / "api.md").read_text("utf-8")


def test_the_reference_names_every_command_and_flag():
    wanted = []
    own = [entry for entry in nnkit.Registry().entries if entry.package == "nnkit-core"]
    others = set(nnkit.Registry().settings()) - {name for entry in own for name in entry.options}
    for name in COMMANDS:
        command = typer.main.get_command(make_app([name])).commands[name]
        wanted.append(f"## nnkit {name}")
        flags = (
            flag
            for option in command.params
            if option.name not in others
            for flag in (*option.opts, *option.secondary_opts)
        )
        wanted += [f"`{flag}" for flag in flags if flag.startswith("--")]
    assert len(wanted) > 100
    assert [word for word in wanted if not re.search(rf"{word}(?![\w-])", REFERENCE)] == []


def test_the_reference_names_every_hook_preset_and_built_in():
    wanted = [
        *(name for name in vars(Hooks) if name.startswith("nnkit_")),
    ]
    for entry in nnkit.Registry().entries:
        if entry.package == "nnkit-core":
            wanted += [entry.name, *entry.options]
    spellings = {
        word: (f"`{word}`", f"`--{word.replace('_', '-')}", f":{word}=") for word in wanted
    }
    assert [
        word for word, forms in spellings.items() if not any(form in REFERENCE for form in forms)
    ] == []


def test_the_built_ins_import_only_documented_names():
    files = [path for package in ROOT.glob("plugins/nnkit_*") for path in package.rglob("*.py")]
    imports = {
        (node.module, alias.name)
        for path in files
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "nnkit"
        for alias in node.names
    }
    assert len(imports) > 30
    assert [pair for pair in imports if not all(f"`{word}`" in REFERENCE for word in pair)] == []


def test_the_references_config_file_is_valid():
    Path("my.ini").write_text(
        next(body for language, _, body in BLOCK.findall(REFERENCE) if language == "ini")
    )
    assert user_sources({"config": "my.ini"}, nnkit.Registry())[1].values["batch_size"] == 64


def test_the_readmes_links_lead_somewhere():
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text("utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []
