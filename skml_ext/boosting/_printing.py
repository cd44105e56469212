"""Boosted rules as text."""

from collections import defaultdict

import numpy as np

from skml_ext._core.text import printable
from skml_ext._core.types import Array


def format_rules(
    parents: Array,
    features: Array,
    thresholds: Array,
    outputs: Array,
    feature_names: list[str],
    label_names: list[str],
    max_labels: int | None,
) -> str:
    """A line per node, numbered by round, with each rule indented under its precondition."""

    def votes(node: int) -> str:
        largest = np.argsort(-abs(outputs[node]), kind="stable")[:max_labels]
        return ", ".join(f"{printable(label_names[j])} {outputs[node, j]:+.3g}" for j in largest)

    children: dict[int, list[int]] = defaultdict(list)
    for rule, parent in enumerate(parents):
        children[parent] += [2 * rule + 1, 2 * rule + 2][: 1 + int(np.isfinite(thresholds[rule]))]
    lines = [f"always: {votes(0)}"] if outputs[0].any() else []
    pending = [(node, 0) for node in reversed(children[0])]
    while pending:
        node, depth = pending.pop()
        rule, above = divmod(node - 1, 2)
        test = "always"
        if np.isfinite(thresholds[rule]):
            name = printable(feature_names[features[rule]])
            test = f"if {name} {'>' if above else '<='} {thresholds[rule]:.15g}"
        lines.append(f"{'    ' * depth}({rule + 1}) {test}: {votes(node)}")
        pending += [(child, depth + 1) for child in reversed(children[node])]
    return "\n".join(lines)
