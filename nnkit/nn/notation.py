"""A traced formula as a person would write it."""

from collections import Counter

from nnkit.nn.tracing import Formula, Node

# Each operator's sign, and how tightly it binds.
OPERATORS = {
    "logical_or": ("|", 1), "logical_and": ("&", 1), "greater": (">", 0), "less": ("<", 0),
    "greater_equal": (">=", 0), "less_equal": ("<=", 0), "equal": ("==", 0), "not_equal": ("!=", 0),
    "add": ("+", 2), "subtract": ("-", 2), "multiply": ("*", 3), "divide": ("/", 3),
    "power": ("**", 5),
}  # fmt: skip
NAMES = {"absolute": "abs", "maximum": "max", "minimum": "min", "logical_not": "not"}
NEGATIVE, TIGHTEST = 4, 6


def written(formula: Formula) -> list[str]:
    """Its first output, followed by a line for each longer part that it uses more than once."""
    uses = Counter(argument for node in formula.steps for argument in node.arguments)
    texts: dict[Node, tuple[str, int]] = {}
    named: list[str] = []
    for node in formula.steps:
        texts[node] = _text(node, [texts[argument] for argument in node.arguments])
        if uses[node] > 1 and len(texts[node][0]) > 12:
            named.append(f"t{len(named) + 1} = {texts[node][0]}")
            texts[node] = f"t{len(named)}", TIGHTEST
    return [texts[formula.outputs[0]][0], *named]


def _text(node: Node, arguments: list[tuple[str, int]]) -> tuple[str, int]:
    def operand(i: int, binding: int) -> str:
        text, own = arguments[i]
        return text if own >= binding else f"({text})"

    if node.operation == "input":
        return node.value, TIGHTEST
    if node.operation == "constant":
        text = f"{node.value:.6g}" if isinstance(node.value, float) else "[...]"
        return text, NEGATIVE if text[0] == "-" else TIGHTEST
    if node.operation == "negative":
        return f"-{operand(0, NEGATIVE + 1)}", NEGATIVE
    if node.operation in OPERATORS:
        sign, binding = OPERATORS[node.operation]
        left = operand(0, binding + (binding not in (2, 3)))
        return f"{left} {sign} {operand(1, binding + (sign not in '+*'))}", binding
    if node.operation == "where" and [text for text, _ in arguments[1:]] == ["1", "0"]:
        return arguments[0]
    name = NAMES.get(node.operation, node.operation)
    return f"{name}({', '.join(text for text, _ in arguments)})", TIGHTEST
