"""The tutorials run as they are written, and the reference leaves nothing out."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from helpers import ROOT

import nnkit
from nnkit.cli import COMMANDS, make_app
from nnkit.config import presets, read_config
from nnkit.hooks import Hooks
from nnkit.specs import options_of

DOCS = ROOT / "docs"
PAGES = [*sorted(DOCS.glob("tutorials/*.md")), DOCS / "reference" / "python.md"]
REFERENCE = "\n".join(page.read_text("utf-8") for page in DOCS.glob("reference/*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_and_code_run(page, cli, capfd):
    names, installed, blocks = {}, [], BLOCK.findall(page.read_text("utf-8"))
    assert blocks
    for language, title, body in blocks:
        if title:
            Path(title).write_text(body, "utf-8")
        elif language == "python":
            capfd.readouterr()
            exec(body, names)
        elif language == "text":
            assert capfd.readouterr().out.splitlines() == body.splitlines()
        for program, *words in map(shlex.split, body.splitlines() if language == "sh" else []):
            # A test must not change its environment, so a package is loaded as a file here.
            # CI installs and tests such packages for real.
            if program == "pip":
                installed = ["--plugin", str(next(Path(words[2]).glob("*.py")))]
            elif program == "pytest":
                assert cli("check", installed[1:]).code == 0
            else:
                result = cli(words, installed)
                assert (program, result.code) == ("nnkit", 0), result.text


def test_the_reference_names_every_command_and_flag():
    wanted = []
    for name, command in typer.main.get_command(make_app(COMMANDS)).commands.items():
        wanted.append(f"## nnkit {name}")
        flags = (
            flag for option in command.params for flag in (*option.opts, *option.secondary_opts)
        )
        wanted += [f"`{flag}" for flag in flags if flag.startswith("--")]
    assert len(wanted) > 100
    assert [word for word in wanted if not re.search(rf"{word}(?![\w-])", REFERENCE)] == []


def test_the_reference_names_every_hook_preset_and_built_in():
    wanted = [*(name for name in vars(Hooks) if name.startswith("nnkit_")), *presets()]
    for entry in nnkit.Registry().entries:
        if entry.package == "nnkit-core":
            wanted += [entry.name, *options_of(entry.plugin)]
    spellings = {
        word: (f"`{word}`", f"`--{word.replace('_', '-')}`", f":{word}=") for word in wanted
    }
    assert [
        word for word, forms in spellings.items() if not any(form in REFERENCE for form in forms)
    ] == []


def test_the_references_config_file_is_valid():
    Path("my.ini").write_text(
        next(body for language, _, body in BLOCK.findall(REFERENCE) if language == "ini")
    )
    assert read_config(Path("my.ini")).values["batch_size"] == 64


def test_the_readmes_links_lead_somewhere():
    links = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text("utf-8"))
    assert links
    assert [link for link in links if not (ROOT / link).exists()] == []
