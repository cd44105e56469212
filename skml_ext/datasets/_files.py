"""Open a data file, and say where in it something is wrong."""

import gzip
import inspect
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

from skml_ext._core.memory import require_memory
from skml_ext._core.text import printable

PathLike: TypeAlias = str | os.PathLike[str]

# Estimates: a number of a few characters is held as 8 bytes, and copied once.
_PEAK_BYTES_PER_CHARACTER = 4
_GZIP_RATIO = 4


def file_error(path: Path, cause: str, line: int | None = None) -> ValueError:
    return ValueError(_locate(path, cause, line))


def warn_about(path: Path, cause: str, line: int | None = None) -> None:
    """Warn at the line of the caller's own code, however deep the reader is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(_locate(path, cause, line), stacklevel=level)


def _locate(path: Path, cause: str, line: int | None) -> str:
    return printable(f"{path}: {cause}" if line is None else f"{path}, line {line}: {cause}")


def quoted(*texts: object) -> str:
    """The first few texts, quoted and cut short, for a message."""
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in map(str, texts[:6])]
    return ", ".join(shown) + (f" and {len(texts) - 6} more" if len(texts) > 6 else "")


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def without_gzip_suffix(path: Path) -> Path:
    return path.with_suffix("") if is_gzip(path) else path


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Open plain or gzipped text, and explain the errors that reading it raises."""
    require_memory(
        _PEAK_BYTES_PER_CHARACTER * path.stat().st_size * (_GZIP_RATIO if is_gzip(path) else 1),
        f"Reading {printable(path)}",
        "Split the file, or take a sample of its rows.",
    )
    try:
        with _open(path, encoding, "strict") as file:
            yield file
    except UnicodeError as error:
        raise file_error(
            path,
            f"this is not {encoding} text. Name its encoding, such as encoding='cp1252' "
            "(Windows), 'latin-1' or 'utf-16'.",
            _line_of_bad_byte(path, encoding),
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise file_error(path, f"this is not a complete gzip file ({error}).") from error


def _open(path: Path, encoding: str, errors: str) -> IO[str]:
    if is_gzip(path):
        return gzip.open(path, "rt", encoding=encoding, errors=errors)
    return path.open(encoding=encoding, errors=errors)


def _line_of_bad_byte(path: Path, encoding: str) -> int | None:
    with suppress(UnicodeError), _open(path, encoding, "replace") as file:
        return next((n for n, line in enumerate(file, 1) if "\ufffd" in line), None)
    return None
