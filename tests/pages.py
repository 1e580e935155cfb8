"""Running a page of the manual as a reader would, and comparing what it prints with the page.

A `text` block is all that the Python block before it prints, or some lines of what the last command
printed. After `<!-- within 2 -->`, its numbers may be that far off.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")


def is_close(line, wanted, within):
    words, numbers = [], []
    for text in line, wanted:
        words.append(NUMBER.sub("#", text).replace("█", "").split())
        numbers.append([float(number.replace(",", "")) for number in NUMBER.findall(text)])
    return words[0] == words[1] and numbers[0] == pytest.approx(numbers[1], abs=within)


def outputs(page, cli, capfd):
    """Each `text` block, with what was really printed and whether it is to hold all of that."""
    names, installed, printed, is_whole = {}, [], "", True
    for block in BLOCK.finditer(page.read_text("utf-8")):
        language, title, body = block.groups()
        if title:
            Path(title).write_text(body, "utf-8")
        elif language == "python":
            capfd.readouterr()
            exec(body, names)
            printed, is_whole = capfd.readouterr().out, True
        elif language == "text":
            yield block, printed.splitlines(), is_whole
        for program, *words in map(shlex.split, body.splitlines() if language == "sh" else []):
            # A test must not change its environment, so a package is loaded as a file here.
            # CI installs and tests such packages for real.
            if program == "pip":
                installed = ["--plugin", str(next(Path(words[2]).glob("nnkit_*.py")))]
            elif program == "pytest":
                assert cli("check", installed[1:]).code == 0
            elif program == "nnkit":
                result = cli(words, installed)
                assert result.code == 0, result.text
                printed, is_whole = result.out + result.err, False
            else:
                printed, is_whole = subprocess.check_output([program, *words], text=True), True


def follow(page, cli, capfd):
    assert BLOCK.search(page.read_text("utf-8"))
    for block, printed, is_whole in outputs(page, cli, capfd):
        stated = re.search(r"<!-- within (\S+) -->\n$", block.string[: block.start()])
        within, wanted = float(stated[1]) if stated else 0, block[3].splitlines()
        assert wanted
        assert len(printed) == len(wanted) or not is_whole, printed
        remaining = iter(printed)
        for line in wanted:
            assert any(is_close(one, line, within) for one in remaining), (line, printed)
