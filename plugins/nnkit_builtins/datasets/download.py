"""Fetching a data set's files, once."""

import logging
from pathlib import Path

import pooch

from nnkit import NnkitError, Watcher
from nnkit_builtins.cache import cache_folder


def fetch(name: str, hashes: dict[str, str], mirrors: list[str], watcher: Watcher) -> Path:
    """The folder that holds all the files. pooch keeps a download only once its hash is right."""
    folder = cache_folder() / name
    pooch.get_logger().setLevel(logging.ERROR)
    for file, digest in hashes.items():
        failures = []
        for mirror in mirrors:
            url = f"{mirror.rstrip('/')}/{file}"
            downloader = pooch.HTTPDownloader(
                _Progress(file, watcher), chunk_size=1 << 16, timeout=20
            )
            try:
                is_new = not (folder / file).exists()
                pooch.retrieve(url, digest, file, folder, downloader=downloader)
                if is_new:  # pooch's is private, which would spoil a cache that a class shares
                    (folder / file).chmod(folder.stat().st_mode & 0o666)
                break
            except (OSError, ValueError) as error:
                wrong_hash = "hash" in str(error)
                failures.append(f"  {url}: {'wrong hash' if wrong_hash else type(error).__name__}")
        else:
            raise NnkitError(
                "\n".join([f"Could not download {name}:", *failures])
                + f"\nGive another --mirror, or put these files in {folder} by hand: "
                + ", ".join(hashes)
                + "\nAny folder that holds them can also be given as the data set."
            )
    return folder


class _Progress:
    """The few methods of a tqdm bar that pooch calls."""

    def __init__(self, file: str, watcher: Watcher) -> None:
        self.task, self.watcher, self.done, self.total = f"Fetching {file}", watcher, 0, 0

    def update(self, count: int) -> None:
        self.done += count
        self.watcher.progress(self.task, min(self.done, self.total), self.total or None)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.watcher.progress(self.task, self.total, self.total)
