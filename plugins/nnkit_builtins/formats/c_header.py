"""Export to one C99 header, which allocates nothing and needs only math.h."""

import json
import re
from pathlib import Path

import numpy as np

from nnkit import Array, Format, Loss, Model
from nnkit.nn.tracing import Node
from nnkit_builtins.formats.exportable import (
    MARK,
    Elementwise,
    Exportable,
    Normalize,
    Product,
    exportable,
)

EXPRESSIONS = {
    "add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}",
    "power": "powf({}, {})", "negative": "-{}", "absolute": "fabsf({})", "maximum": "fmaxf({}, {})",
    "minimum": "fminf({}, {})", "arctan": "atanf({})", "where": "{} ? {} : {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}", "less": "{} < {}", "less_equal": "{} <= {}", "equal": "{} == {}",
    "not_equal": "{} != {}", "isnan": "isnan({})", "logical_and": "{} && {}",
    "logical_or": "{} || {}", "logical_not": "!{}",
} | {
    name: name + "f({})"
    for name in ("sqrt", "erf", "exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "floor")
}  # fmt: skip


class CHeader(Format):
    """A C99 header for a microcontroller. Every name in it starts with the file's own."""

    def export(self, model: Model, path: Path) -> None:
        name = re.sub(
            r"[^A-Za-z0-9_]", lambda c: "_" if c[0].isascii() else f"u{ord(c[0]):x}", path.stem
        )
        name = name if name[0].isalpha() else f"model_{name}"
        path.write_text(_Header(name, exportable(model)).text(), "ascii", newline="\n")

    def wrote(self, path: Path) -> bool:
        with path.open("rb") as file:
            return file.readline(100).startswith(f"/* {MARK}".encode())


class _Header:
    def __init__(self, name: str, plan: Exportable) -> None:
        self.name, self.plan = name, plan
        self.tables: list[str] = []

    def text(self) -> str:
        name, upper, plan = self.name, self.name.upper(), self.plan
        # Two buffers take turns: a product reads one and writes the other.
        body, sizes, signal = [], {"a": 0, "b": 0}, "input"
        for step in plan.steps:
            if isinstance(step, Product):
                out, width = "b" if signal == "a" else "a", len(step.bias)
                body += self._product(step, signal, out)
            else:
                out, width = "a" if signal == "input" else signal, step.width
                body += (
                    self._elementwise(step, signal, out)
                    if isinstance(step, Elementwise)
                    else _normalized(step, out)
                )
            signal, sizes[out] = out, max(sizes[out], width)
        notes = [
            f" *   {f'{i}: ' * (len(plan.input_notes) > 1)}{_comment(note)}"
            for i, note in enumerate(plan.input_notes)
        ]
        classes = ", ".join(map(_string, plan.classes))
        meaning = f"the probabilities, and {name}_class_name(best) is the answer"
        lines = [
            f"/* {MARK}. Include it, and link with -lm.",
            " *",
            f" *   float output[{upper}_OUTPUTS];",
            f" *   int best = {name}_predict(input, output);",
            " *",
            f" * `output` gets {meaning if classes else 'the values'}.",
            f" * It needs {4 * sum(sizes.values())} bytes of stack. "
            "`input` holds these (NAN marks a missing value):",
            *notes,
            " */",
            f"#ifndef NNKIT_{upper}_H\n#define NNKIT_{upper}_H\n\n#include <math.h>\n",
            f"#define {upper}_INPUTS {plan.inputs}\n#define {upper}_OUTPUTS {plan.outputs}\n",
            *self.tables,
            f"static inline int {name}_predict(const float *input, float *output)\n{{",
            "    float "
            f"{', '.join(f'{buffer}[{size}]' for buffer, size in sizes.items() if size)};",
            "    int best = 0;",
            *(f"    {line}" for line in body),
            f"    for (long i = 0; i < {plan.outputs}; i++) {{",
            f"        output[i] = {signal}[i];",
            f"        if ({signal}[i] > {signal}[best]) best = (int)i;",
            "    }\n    return best;\n}\n",
        ]
        if classes:
            lines += [
                f"static inline const char *{name}_class_name(int index)\n{{",
                f"    static const char *const names[] = {{{classes}}};",
                "    return names[index];\n}\n",
            ]
        return "\n".join([*lines, "#endif\n"])

    def _table(self, values: Array) -> str:
        name = f"{self.name}_table{len(self.tables)}"
        numbers = list(map(_number, np.asarray(values, np.float32).ravel().tolist()))
        rows = (f"    {', '.join(numbers[i : i + 6])}," for i in range(0, len(numbers), 6))
        self.tables.append(
            "\n".join([f"static const float {name}[{len(numbers)}] = {{", *rows, "};\n"])
        )
        return name

    def _product(self, step: Product, signal: str, out: str) -> list[str]:
        fan_in, units = step.weights.shape
        return [
            f"for (long i = 0; i < {units}; i++) {{",
            f"    float sum = {self._table(step.bias)}[i];",
            f"    for (long j = 0; j < {fan_in}; j++) sum += {signal}[j] * "
            f"{self._table(step.weights.T)}[i * {fan_in} + j];",
            f"    {out}[i] = sum;",
            "}",
        ]

    def _elementwise(self, step: Elementwise, signal: str, out: str) -> list[str]:
        names: dict[Node, str] = {}
        lines = [f"for (long i = 0; i < {step.width}; i++) {{"]
        for node in step.formula.steps:
            if node.operation == "input":
                expression = f"{signal}[i]"
            elif node.operation != "constant":
                expression = EXPRESSIONS[node.operation].format(
                    *(names[one] for one in node.arguments)
                )
            elif isinstance(node.value, float):
                expression = _number(float(np.float32(node.value)))
            else:
                expression = f"{self._table(np.broadcast_to(node.value, (1, step.width)))}[i]"
            names[node] = f"v{len(names)}"
            lines.append(
                f"    const {'int' if node.is_truth else 'float'} {names[node]} = {expression};"
            )
        return [*lines, f"    {out}[i] = {names[step.formula.outputs[0]]};", "}"]


def _normalized(step: Normalize, signal: str) -> list[str]:
    each = f"    for (long i = 0; i < {step.width}; i++)"
    if step.softmax:
        positive = [
            f"    float top = {signal}[0];",
            f"{each} top = fmaxf(top, {signal}[i]);",
            f"{each} sum += {signal}[i] = expf({signal}[i] - top);",
        ]
    else:
        positive = [f"{each} sum += {signal}[i] = fmaxf({signal}[i], {_number(Loss.floor)});"]
    return ["{", "    float sum = 0.0f;", *positive, f"{each} {signal}[i] /= sum;", "}"]


def _number(value: float) -> str:
    return f"{value:.8e}f".replace("inff", "INFINITY").replace("nanf", "NAN")


def _string(text: str) -> str:
    """A string literal of UTF-8. Octal keeps out quotes, trigraphs and anything else active."""
    safe = re.sub(rb"[^\w +.,:<=>()/-]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f'"{safe.decode()}"'


def _comment(text: str) -> str:
    """Text that can neither end the comment nor continue its line."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", json.dumps(text))
