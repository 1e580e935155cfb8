"""Text as people save and type it: a file's encoding, and a command's quoting."""

import sys

# Left to choose among all it knows, chardet takes a few Western accents for Central European ones.
ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
)


def command_line(words: list[str]) -> str:
    """A command as this system's shell takes it."""
    import shlex
    import subprocess

    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def encoding_of(content: bytes) -> str:
    import chardet

    # The first accent may come on the last line.
    length = 10_000 if content.isascii() else len(content)
    found = chardet.detect(content, max_bytes=length, include_encodings=ENCODINGS)
    return found["encoding"] or "utf-8"
