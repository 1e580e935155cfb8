import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import animals, digits, write_table

import nnkit
from nnkit.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def text(self):
        """Both streams, with the line breaks of wrapping undone."""
        return " ".join((self.out + self.err).split())


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["NNKIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _in_a_folder_with_spaces_and_accents(tmp_path, monkeypatch):
    (folder := tmp_path / "mes données").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process. Words are split at spaces; lists and paths are not."""

    def run(*parts):
        words = [
            w
            for p in parts
            for w in (p.split() if isinstance(p, str) else p if isinstance(p, list) else [str(p)])
        ]
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(words)
        return Outcome(ended.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def command():
    """The command line as a program of its own."""
    return [sys.executable, "-m", "nnkit"]


@pytest.fixture
def table():
    return write_table(Path("animals.csv"), animals())


@pytest.fixture(scope="session")
def digit_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "digits.npz"
    nnkit.train("mnist", epochs=3, engine="numpy", save=path)
    return path


@pytest.fixture
def few_digits():
    x, y = digits()
    return write_table(Path("digits.csv"), [[label, *row] for label, row in zip(y, x, strict=True)])
