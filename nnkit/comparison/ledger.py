"""Finished runs on disk, each under a hash of all that decided it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from nnkit.comparison.work import Common
from nnkit.data.hashing import fingerprint, row_keys
from nnkit.model import files
from nnkit.model.model import Model, load
from nnkit.registry.contracts import Record
from nnkit.registry.discovery import installed_source


class Ledger:
    """A folder with each run's figures and its model, which is tested only if the run wins."""

    def __init__(self, folder: Path, prepared: Common, lasts: bool) -> None:
        self.lasts = lasts
        self.folder, self.registry, shared = folder, prepared.registry, prepared.shared
        folder.mkdir(exist_ok=True)
        self.options, self.common = shared.options, hashlib.sha256()
        data = [
            (fingerprint(row_keys(d)), d.schema(), dict(d.suggested))
            for d in (shared.training, shared.validation)
            if d
        ]
        self.common.update(repr(data).encode())
        for content in (
            *shared.files.values(),
            shared.objects,
            *prepared.presets,
            *installed_source(),
        ):
            self.common.update(hashlib.sha256(content).digest())

    def advice(self) -> str:
        """For a comparison that could not end."""
        if self.lasts:
            return f"The finished runs are in {self.folder}. The same command goes on from them."
        return "To keep finished runs another time, give --output FILE.csv."

    def _path(self, settings: dict[str, Any], seed: int) -> Path:
        key = self.common.copy()
        key.update(json.dumps(self.options | settings | {"seed": seed}, sort_keys=True).encode())
        return self.folder / f"{key.hexdigest()[:24]}.json"

    def recall(self, settings: dict[str, Any], seed: int) -> dict[str, Any] | None:
        path = self._path(settings, seed)
        is_whole = path.exists() and path.with_suffix(".npz").exists()
        return json.loads(path.read_bytes()) if is_whole else None

    def keep(
        self, settings: dict[str, Any], seed: int, result: dict[str, Any], record: Record
    ) -> None:
        path = self._path(settings, seed)
        with files.replacing(path.with_suffix(".npz")) as draft:
            files.format_of(draft, self.registry).write(record, draft)
        with files.replacing(path) as draft:
            draft.write_text(json.dumps(result), "ascii")

    def model(self, settings: dict[str, Any], seed: int) -> Model:
        return load(self._path(settings, seed).with_suffix(".npz"), self.registry)
