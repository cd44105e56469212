"""Warnings and errors, a line each."""

import sys
from typing import Any

from skml_ext._core.text import printable


class OneLineWarnings:
    """Show each warning once, without its source code."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := " ".join(str(message).split())) not in self._shown:
            self._shown.add(text)
            say(f"Warning: {text}")


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)
