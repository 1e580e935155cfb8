"""Export to one C99 header, which allocates nothing and needs only math.h."""

import json
import re
from pathlib import Path
from string import Template

from nnkit import Format, Model
from nnkit_builtins.formats.c_steps import Program
from nnkit_builtins.formats.exportable import MARK, Exportable, exportable

LOOKUP = Template("""\
static inline int ${name}_same(const char *a, const char *b, int any_case)
{
    for (; *a; a++, b++)
        if (*a != *b && !(any_case && (*a ^ *b) == 32 && (*a | 32) >= 'a' && (*a | 32) <= 'z'))
            return 0;
    return !*b;
}

/* An unknown category is -1, which counts as none. No text, or an empty one, is missing. */
static inline float ${name}_category(const char *column, const char *text)
{
    static const struct { const char *column, *text; long code; } known[] = {
$entries
    };
    if (!text || !*text) return NAN;
    for (int any_case = 0; any_case < 2; any_case++)
        for (unsigned long i = 0; i < sizeof known / sizeof *known; i++)
            if (${name}_same(known[i].text, text, any_case)
                && ${name}_same(known[i].column, column, any_case))
                return (float)known[i].code;
    return -1;
}
""")


class CHeader(Format):
    """A C99 header for a microcontroller. Every name in it starts with the file's own."""

    def export(self, model: Model, path: Path) -> None:
        name = re.sub(
            r"[^A-Za-z0-9_]", lambda c: "_" if c[0].isascii() else f"u{ord(c[0]):x}", path.stem
        )
        name = name if name[0].isalpha() else f"model_{name}"
        path.write_text(_header(name, exportable(model)), "ascii", newline="\n")

    def wrote(self, path: Path) -> bool:
        with path.open("rb") as file:
            return file.readline(100).startswith(f"/* {MARK}".encode())


def _header(name: str, plan: Exportable) -> str:
    upper, program = name.upper(), Program(name, plan.graph, plan.output)
    notes = [
        f" *   {f'{i}: ' * (len(plan.input_notes) > 1)}{_comment(note)}"
        for i, note in enumerate(plan.input_notes)
    ]
    classes = ", ".join(map(_string, plan.classes))
    meaning = f"the probabilities, and {name}_class_name(best) is the likeliest"
    lookup = _category_lookup(name, plan)
    lines = [
        f"/* {MARK}. Include it, and link with -lm.",
        " *",
        f" *   float output[{upper}_OUTPUTS];",
        f" *   int best = {name}_predict(input, output);",
        " *",
        f" * `output` gets {meaning if classes else 'the values'}.",
        f" * It needs {4 * program.floats} bytes of stack. "
        "`input` holds these (NAN marks a missing value):",
        *notes,
        *([f' * {name}_category("column", "text") gives a code.'] if lookup else []),
        " */",
        f"#ifndef NNKIT_{upper}_H\n#define NNKIT_{upper}_H\n\n#include <math.h>\n",
        f"#define {upper}_INPUTS {plan.inputs}",
        f"#define {upper}_OUTPUTS {plan.output.places.size}\n",
        *(definition for _, definition in program.tables.values()),
        f"static inline int {name}_predict(const float *input, float *output)\n{{",
        *([f"    float m[{program.floats}];"] if program.floats else []),
        "    int best = 0;",
        *(f"    {line}" for line in program.lines),
        f"    for (int i = 1; i < {upper}_OUTPUTS; i++) if (output[i] > output[best]) best = i;",
        "    return best;\n}\n",
    ]
    if classes:
        lines += [
            f"static inline const char *{name}_class_name(int index)\n{{",
            f"    static const char *const names[] = {{{classes}}};",
            "    return names[index];\n}\n",
        ]
    return "\n".join([*lines, *lookup, "#endif\n"])


def _category_lookup(name: str, plan: Exportable) -> list[str]:
    entries = [
        f"        {{{_string(column['name'])}, {_string(text)}, {code}}},"
        for column in plan.columns
        for text, code in column.get("categories", {}).items()
    ]
    return [LOOKUP.substitute(name=name, entries="\n".join(entries))] if entries else []


def _string(text: str) -> str:
    """A string literal of UTF-8. Octal keeps out quotes, trigraphs and anything else active."""
    safe = re.sub(rb"[^\w +.,:<=>()/-]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f'"{safe.decode()}"'


def _comment(text: str) -> str:
    """Text that can neither end the comment nor continue its line."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", json.dumps(text))
