"""Open a data file, see that it fits in memory, and say where in it something is wrong."""

import bz2
import codecs
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, TypeAlias

from skml_ext._core import memory
from skml_ext._core.text import printable
from skml_ext.preprocessing.table._problems import DataError, warn_caller

PathLike: TypeAlias = str | os.PathLike[str]

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SCAN_BYTES = 2**22
# A value is 8 bytes, held twice while the parts of a table are joined, or X is copied out of it.
_BYTES_PER_VALUE = 20
# A line's parser keeps it in several forms, and Python keeps some text at 4 bytes a character.
_BYTES_PER_BYTE_OF_A_LINE = 60


def locate(path: Path, line: int | None = None) -> str:
    return str(path) if line is None else f"{path}, line {line}"


def file_error(path: Path, cause: str, line: int | None = None, *options: str) -> DataError:
    return DataError(printable(f"{locate(path, line)}: {cause}"), options)


def warn_about(path: Path, cause: str, line: int | None = None, *options: str) -> None:
    warn_caller(f"{locate(path, line)}: {cause}", options)


def without_compression(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        advice = f"pip install 'skml-ext[{extra}]'"
        raise ImportError(f"Reading this file needs {module}. Run: {advice}") from error


def require_room(path: Path, n_bytes: float, part: str = "") -> None:
    remedy = "Split the file, or take a sample of its rows."
    memory.require_memory(n_bytes, f"Reading {part}{printable(path)}", remedy)


def check_size(path: Path, separators: bytes, *, whole: bool) -> None:
    """Refuse a file whose values, or whose longest line, cannot be held.

    It counts them in the unpacked bytes, of which a compressed file's size says nothing.
    """
    is_plain = path == without_compression(path)
    if is_plain and _BYTES_PER_BYTE_OF_A_LINE * path.stat().st_size < memory.available_bytes():
        return
    n_values = line_length = 0
    with open_bytes(path) as file:
        while block := file.read(_SCAN_BYTES):
            n_lines = block.count(b"\n") or block.count(b"\r")
            line_length = 0 if n_lines else line_length + len(block)
            if whole:
                n_values += n_lines + max(map(block.count, separators), default=0)
            needed = _BYTES_PER_VALUE * n_values + _BYTES_PER_BYTE_OF_A_LINE * line_length
            is_all = len(block) < _SCAN_BYTES
            require_room(path, needed, "" if is_all else f"the first {file.tell() >> 20} MiB of ")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or compressed file, and explain the errors that unpacking it raises."""
    with _open(path, "rb") as file:
        try:
            yield file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if path == without_compression(path):
                raise
            kind = "gzip" if path.suffix.lower() == ".gz" else path.suffix[1:]
            raise file_error(path, f"this is not a complete {kind} file ({error}).") from error


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as file:
            yield TextIOWrapper(file, _dropping_bom(encoding))
    except UnicodeError as error:
        raise file_error(
            path,
            f"this is not {encoding} text. Name its encoding, such as encoding='cp1252' "
            "(Windows), 'latin-1' or 'utf-16'.",
            _line_of_bad_byte(path, encoding),
            "encoding",
        ) from error


def _dropping_bom(encoding: str) -> str:
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _open(path: Path, mode: str, **options: str) -> Any:
    return _OPENERS.get(path.suffix.lower(), open)(path, mode, **options)


def _line_of_bad_byte(path: Path, encoding: str) -> int | None:
    with suppress(UnicodeError), _open(path, "rt", encoding=encoding, errors="replace") as file:
        return next((n for n, line in enumerate(file, 1) if "\ufffd" in line), None)
    return None
