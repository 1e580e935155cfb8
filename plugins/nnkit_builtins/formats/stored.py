"""The formats that store a whole model: JSON and INI, which a person can read, and NPZ."""

import configparser
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from nnkit import Array, Format, Record
from nnkit_builtins.formats.numbers import (
    ARRAY_KEY,
    array_hook,
    parse_array,
    spell_array,
    take_arrays,
)


class Json(Format):
    """One JSON object. An array is an object with its dtype, shape and values."""

    def write(self, record: Record, path: Path) -> None:
        with path.open("w", encoding="ascii", newline="\n") as file:
            file.writelines([*self._pieces(record, "\n"), "\n"])

    def _pieces(self, value: Any, newline: str) -> list[str]:
        """Like json.dumps with an indent, but a plain list or an array's row keeps to one line."""
        inner = newline + "  "
        if isinstance(value, np.ndarray):
            head = json.dumps({"dtype": value.dtype.name, "shape": value.shape})[:-1]
            return [head, ', "values": ', spell_array(value, inner[1:]), "}"]
        if isinstance(value, dict) and value:
            items, ends = [(f"{json.dumps(key)}: ", item) for key, item in value.items()], "{}"
        elif isinstance(value, list) and any(isinstance(v, dict | np.ndarray) for v in value):
            items, ends = [("", item) for item in value], "[]"
        else:
            return [json.dumps(value)]
        pieces = []
        for i, (key, item) in enumerate(items):
            pieces += ["," if i else ends[0], inner, key, *self._pieces(item, inner)]
        return [*pieces, newline, ends[1]]

    def read(self, path: Path) -> Record:
        def restore(item: Record) -> Any:
            return parse_array(**item) if set(item) == {"dtype", "shape", "values"} else item

        record: Record = json.loads(path.read_bytes(), object_hook=restore)
        return record


class Ini(Format):
    """A section for each part and each array. Every value is JSON, so text stays text."""

    def write(self, record: Record, path: Path) -> None:
        arrays: dict[str, Array] = {}
        sections: dict[str, Record] = {"nnkit": {}}
        for key, value in take_arrays(record, arrays).items():
            if isinstance(value, dict) and ARRAY_KEY not in value:
                sections[key] = value
            elif key in ("layers", "transforms", "seen") and value:
                sections |= {f"{key} {i}": part for i, part in enumerate(value)}
            else:
                sections["nnkit"][key] = value
        with path.open("w", encoding="ascii", newline="\n") as file:
            for name, values in sections.items():
                file.writelines([f"[{name}]\n", *(_line(k, v) for k, v in values.items()), "\n"])
            for name, array in arrays.items():
                file.writelines(
                    [f"[array {json.dumps(name)[1:-1]}]\n", _line("dtype", array.dtype.name)]
                )
                file.writelines(
                    [_line("shape", array.shape), "values = ", spell_array(array, "  "), "\n\n"]
                )

    def read(self, path: Path) -> Record:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(path.read_text("utf-8-sig"))

        def array(name: str) -> Array:
            section = parser[f"array {json.dumps(name)[1:-1]}"]
            return parse_array(**{key: json.loads(text) for key, text in section.items()})

        record: Record = {}
        for name in parser.sections():
            if not name.startswith("array "):
                values = {
                    k: json.loads(v, object_hook=array_hook(array)) for k, v in parser[name].items()
                }
                if listed := re.fullmatch(r"(\w+) \d+", name):
                    record.setdefault(listed[1], []).append(values)
                else:
                    record |= values if name == "nnkit" else {name: values}
        return record


def _line(key: str, value: Any) -> str:
    # Escaped, these mean nothing to a parser that interpolates or that strips inline comments.
    text = re.sub(r"[%;#]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(value))
    return f"{key} = {text}\n"


class Npz(Format):
    """NumPy's zip of arrays, with the rest as JSON. The smallest and the quickest."""

    def write(self, record: Record, path: Path) -> None:
        arrays: dict[str, Any] = {}
        text = json.dumps(take_arrays(record, arrays))
        with path.open("wb") as file:
            np.savez(file, nnkit_record=np.frombuffer(text.encode(), np.uint8), **arrays)

    def read(self, path: Path) -> Record:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            text = archive["nnkit_record"].tobytes()
            record: Record = json.loads(text, object_hook=array_hook(archive.__getitem__))
        return record
