"""From settings to a list of layers: --hidden, --activation, --layers and the output layer."""

import math
from dataclasses import replace

from nnkit.errors import NnkitError, suggest
from nnkit.options import convert
from nnkit.registry.registry import Registry
from nnkit.settings.fields import Settings
from nnkit.specs import Nested, Spec, parse_specs

DENSE = "dense"
RULES = ("sqrt", "log2", "geometric")


def hidden_sizes(hidden: str, inputs: int, outputs: int) -> list[int]:
    """Sizes separated by commas, each a number or a rule of thumb."""
    if hidden.strip().lower() == "none":
        return []
    return [_size(word.strip(), inputs, outputs) for word in hidden.split(",")]


def _size(word: str, inputs: int, outputs: int) -> int:
    rule = Spec.parse(word)
    if rule.name == "sqrt" and set(rule.options) <= {"", "a"}:
        extra: int = convert(next(iter(rule.options.values()), 5), int, "sqrt's a")
        if not 1 <= extra <= 10:
            raise NnkitError(f"In --hidden {word}, a must be from 1 to 10.")
        return round(math.sqrt(inputs + outputs)) + extra
    if word.lower() == "log2":
        return max(1, round(math.log2(inputs)))
    if word.lower() == "geometric":
        return round(math.sqrt(inputs * outputs))
    if word.isdecimal() and int(word) > 0:
        return int(word)
    raise NnkitError(
        f"hidden takes sizes such as 256,128 or a rule, not '{word}'. "
        f"{suggest(word, [*RULES, 'none'])}"
    )


def hidden_layers(settings: Settings, inputs: int, outputs: int, registry: Registry) -> list[Spec]:
    """`layers`, with the sizes from `hidden` and the activation from `activation`."""
    layers = parse_specs(settings.layers)
    if settings.hidden is not None:
        layers = _resized(layers, hidden_sizes(settings.hidden, inputs, outputs), registry)
    if settings.activation is not None:
        layers = _reactivated(layers, settings.activation, registry)
    return layers


def output_layer(settings: Settings, outputs: int) -> list[Spec]:
    return [Spec(DENSE, {"": outputs}), *parse_specs(settings.output_activation)]


def _resized(layers: list[Spec], sizes: list[int], registry: Registry) -> list[Spec]:
    """Each dense layer keeps what follows it. Further sizes repeat the last such block."""
    blocks: list[list[Spec]] = [[]]
    for spec in layers:
        if spec.name == DENSE:
            blocks.append([])
        blocks[-1].append(spec)
    result = blocks.pop(0)
    blocks = blocks or [[Spec(DENSE), Spec.parse(Settings.activation or "")]]
    first = next(iter(registry.find("layer", Spec(DENSE)).options), "")  # is the size
    for i, size in enumerate(sizes):
        dense, *rest = blocks[min(i, len(blocks) - 1)]
        others = {key: value for key, value in dense.options.items() if key not in ("", first)}
        result += [replace(dense, options={"": str(size)} | others), *rest]
    return result


def _reactivated(layers: list[Spec], activation: str, registry: Registry) -> list[Spec]:
    new = parse_specs(activation)
    for spec in new:
        if not _is_activation(spec, "activation", registry):
            raise NnkitError(f"'{spec.name}' is a layer, not an activation. Use it in --layers.")
    result, count = _replaced(layers, new, registry)
    if count:
        return result
    return [one for spec in layers for one in (spec, *new * (spec.name == DENSE))]


def _replaced(layers: list[Spec], new: list[Spec], registry: Registry) -> tuple[list[Spec], int]:
    """With `new` for each activation, also inside brackets; and how many there were."""
    result, total = list[Spec](), 0
    for spec in layers:
        if _is_activation(spec, "layer", registry):
            result, total = result + new, total + 1
            continue
        options = dict(spec.options)
        for key, value in options.items():
            if isinstance(value, Nested):
                inner, count = _replaced(parse_specs(value), new, registry)
                options[key], total = Nested(" ".join(map(str, inner))), total + count
        result.append(replace(spec, options=options))
    return result, total


def _is_activation(spec: Spec, kind: str, registry: Registry) -> bool:
    entry = registry.find(kind, spec)
    return entry.kind == "activation" or bool(entry.plugin.is_activation)
