"""nnkit: small neural networks on plain NumPy arrays, where everything is a plugin."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nnkit.api import *  # noqa: F403
else:
    # The names in api.py load on first use, so that `nnkit --help` does not wait for NumPy.
    def __getattr__(name: str) -> Any:
        if name.isidentifier() and name[0] != "_" and importlib.util.find_spec(f"nnkit.{name}"):
            return importlib.import_module(f"nnkit.{name}")
        if name not in (api := importlib.import_module("nnkit.api")).__all__ and name != "__all__":
            raise AttributeError(f"module 'nnkit' has no attribute '{name}'")
        globals()[name] = getattr(api, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
