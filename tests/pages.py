"""Running a page of the manual as a reader would."""

import re
import shlex
from pathlib import Path

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def follow(page, cli, capfd):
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
