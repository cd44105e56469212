"""Warnings and errors, a line each."""

import sys
from typing import Any

from skml_ext._core.text import printable
from skml_ext.cli._reading import spelled_as_options


class OneLineWarnings:
    """Show each warning once, without its source code."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := " ".join(str(message).split())) not in self._shown:
            self._shown.add(text)
            say(f"Warning: {text}{_advice(message)}")


def show_error(error: Exception) -> None:
    """Only the readers' errors have several lines: elsewhere, a line break is in a user's name."""
    text = f"Error: {error}{_advice(error)}"
    for line in text.split("\n") if hasattr(error, "options") else [text]:
        say(line)


def _advice(problem: object) -> str:
    """The readers' messages advise Python keywords, and declare which."""
    options = spelled_as_options(getattr(problem, "options", ()))
    return f" On the command line: {', '.join(options)}." if options else ""


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)
