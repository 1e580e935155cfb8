"""Records of earlier format versions, brought up to date."""

from nnkit.parts import Record


def migrated(record: Record) -> Record:
    return _from_version_1(record) if record["nnkit_format"] == 1 else record


def _from_version_1(record: Record) -> Record:
    schema = record["schema"]
    if decimal := record["settings"].get("decimal"):
        schema = schema | {"details": schema["details"] | {"decimal": decimal}}
    return record | {
        "schema": schema,
        "seen": [record["split"] | {"trained_on": record["trained_on"]}],
        "target_floor": None,
        "calibration": None,
    }
