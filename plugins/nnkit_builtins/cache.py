"""Where downloads and compiled code are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("NNKIT_CACHE") or platformdirs.user_cache_dir("nnkit"))
