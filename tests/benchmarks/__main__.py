"""Every figure in docs/performance.md, as Markdown.

python tests/benchmarks [SECTION...]
"""

import contextlib
import os
import platform
import sys
import tempfile
from importlib.metadata import version

import avx2
import busy
import commands
import epochs
import features
import loading
import options
import reuse
import runs
import suite

SECTIONS = {
    "runs": runs.whole_runs,
    "accuracy": runs.accuracy,
    "presets": runs.presets,
    "busy": busy.beside_other_work,
    "epochs": epochs.batches,
    "formulas": epochs.formulas,
    "one-thread": epochs.one_thread,
    "one-sample": epochs.one_sample,
    "layers": epochs.layers,
    "avx2": avx2.in_a_new_process,
    "reuse": reuse.thirty_pictures,
    "suite": suite.suite,
    "loading": loading.loading,
    "evolution": features.evolution,
    "equal-time": features.equal_time,
    "files": features.files,
    "prediction": features.prediction,
    "compare": features.compare,
    "photos": features.photos,
    "commands": commands.every_command,
    "options": options.every_option,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"No section {', '.join(unknown)}. Choose from: {', '.join(SECTIONS)}")
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "torch", "jax", "scikit-learn")
    )
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name]()
