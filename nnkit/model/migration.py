"""Records of earlier format versions, brought up to date."""

import numpy as np

from nnkit.registry.contracts import Record
from nnkit.registry.discovery import OWN_PACKAGE
from nnkit.specs import Spec, parse_specs


def migrated(record: Record) -> Record:
    return _from_version_1(record) if record["nnkit_format"] == 1 else record


def _from_version_1(record: Record) -> Record:
    schema, settings = dict(record["schema"]), record["settings"]
    schema["details"] = schema["details"] | {"handwriting": schema.pop("handwriting")}
    if decimal := settings.get("decimal"):
        schema["details"]["decimal"] = decimal
    lists = schema["encoding"], settings["prepare"], settings["layers"], "dense"
    specs = [spec for text in (*lists, settings["output_activation"]) for spec in parse_specs(text)]
    return record | {
        "schema": schema,
        "layers": [*map(_built_in, record["layers"])],
        "parts": " ".join(spec.name for spec in specs),
        "probe": None,
        "seen": [record["split"] | {"trained_on": record["trained_on"]}],
        "target_floor": None,
        "calibration": None,
        "checkpoint": record["checkpoint"] and _checkpoint(record["checkpoint"], record),
    }


def _built_in(layer: Record) -> Record:
    """Three layers have moved from an example package into nnkit itself."""
    moved = "conv", "maxpool", "batchnorm"
    has_moved = layer["package"] == "nnkit-layers" and layer["name"] in moved
    return layer | {"package": OWN_PACKAGE} if has_moved else layer


def _checkpoint(old: Record, record: Record) -> Record:
    """One tally held what the callbacks now keep, and Adam's state was sums, not means."""
    tally, settings, state = old["tally"], record["settings"], old["optimizer"]
    if (optimizer := Spec.parse(settings["optimizer"])).name == "adam":
        options = {"beta1": optimizer.options.get("", 0.9), "beta2": 0.999} | dict(
            optimizer.options
        )
        state = state * np.array([[1 - float(options[key])] for key in ("beta1", "beta2")], "f4")
    best = {}
    if tally["best_params"] is not None:
        best = {key: tally[f"best_{key}"] for key in ("loss", "epoch", "params", "states")}
    callbacks = {
        "early-stopping": {"best": best},
        "stop-loss": {"best": best},
        "time-limit": {"best": best},
        "moving-average": {"best": best, "mean": tally["mean_params"]},
    }
    return old | {
        "optimizer": state,
        "searches": [old["search"]],
        "callbacks": callbacks,
        "epoch_so_far": {"loss": tally["epoch_loss"], "seconds": tally["epoch_seconds"]},
        "state": {
            "lr": settings["lr"],
            "epoch": tally["epochs"] + (old["step"] > 0),
            "generation": tally["generations"],
            "seconds": tally["seconds"],
            "stopped": tally["stopped"],
        },
    }
