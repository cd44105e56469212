"""What is wrong with a table, said once, with the options that would put it right."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from skml_ext._core.text import printable

_MOST_SHOWN = 12
_PACKAGE = Path(__file__).parents[2]


class _NamesOptions(Exception):
    def __init__(self, message: str, options: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.options = tuple(dict.fromkeys(options))


class DataError(_NamesOptions, ValueError):
    """Data that cannot be read without guessing. The message has a line for each problem.

    Parameters
    ----------
    message : str
        Where each problem is, its cause, and the remedy.
    options : iterable of str, default=()
        The keywords that the message advises, kept as a tuple in the attribute `options`.
    """


class DataWarning(_NamesOptions, UserWarning):
    """Something in the data was left out, or read as missing.

    Parameters
    ----------
    message : str
        Where it is, and why.
    options : iterable of str, default=()
        The keywords that the message advises, kept as a tuple in the attribute `options`.
    """


def quoted(*texts: object) -> str:
    """The first few texts, quoted and cut short, for a message."""
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in map(str, texts[:6])]
    return ", ".join(shown) + (f" and {len(texts) - 6} more" if len(texts) > 6 else "")


def warn_caller(message: str, options: Iterable[str] = ()) -> None:
    """Warn at the line of the caller's own code, however deep the reader is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and _PACKAGE in Path(frame.f_code.co_filename).parents:
        frame, level = frame.f_back, level + 1
    warnings.warn(DataWarning(printable(message), options), stacklevel=level)


def _row_of_table(row: int | None) -> str:
    return "The table" if row is None else f"Row {row}"


@dataclass
class Problems:
    """Gathers a table's errors, to raise them together. `locate` says where a row is."""

    locate: Callable[[int | None], str] = _row_of_table
    errors: list[DataError] = field(default_factory=list)
    is_quiet: bool = False

    def add(self, cause: str, row: int | None = None, *options: str) -> None:
        # Finding a row's line can take a pass over the file.
        place = self.locate(row if len(self.errors) < _MOST_SHOWN else None)
        self.errors.append(DataError(printable(f"{place}: {cause}"), options))

    def warn(self, cause: str, row: int | None = None, *options: str) -> None:
        if not self.is_quiet:
            warn_caller(f"{self.locate(row)}: {cause}", options)

    def raise_any(self) -> None:
        if self.errors:
            raise joined(self.errors)


def joined(errors: list[DataError]) -> DataError:
    shown = errors[:_MOST_SHOWN]
    lines = [str(error) for error in shown]
    if len(errors) > len(shown):
        lines.append(f"There are {len(errors) - len(shown):,} more problems, at least.")
    return DataError("\n".join(lines), (option for error in shown for option in error.options))
