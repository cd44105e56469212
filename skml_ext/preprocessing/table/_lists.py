"""Parse a cell that holds a list, in the notations that programs write."""

import ast
import csv
import html
import json
import math
import re
import warnings
from collections.abc import Collection
from typing import Any

from skml_ext.preprocessing.table._numbers import number_text

# A list's items are a tuple, as they are when a frame or a JSON file holds the list itself.
Cell = str | tuple[str, ...]

SEPARATORS = ",;|、｜"

_STRING = r"""[bu]?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_STRINGS = re.compile(_STRING, re.DOTALL)
_SPACED_STRINGS = re.compile(rf"\[\s*(?:(?:{_STRING})\s*)++\]", re.DOTALL)
_SPACED_NUMBERS = re.compile(r"\[\s*(?:(?:-?[\d.]++|True|False|nan),?\s*)++\]")
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_STRING}|[^()]*)\)")
_AROUND_A_LIST = re.compile(r"[\w.]+\(([\[{].*[\]}])(?:,\s+\w+=[^,()]*+)*+\)", re.DOTALL)
_AROUND_ITEMS = re.compile(
    r"(?:c|(?i:(?:wrapped)?array|(?:array)?seq|list|(?:frozen)?set|vector))\((.*)\)", re.DOTALL
)
_EACH_IN_BRACKETS = re.compile(r"(?:<[^<>]+>[\s,;|]*+)++|(?:\[[^\[\]]+\]\s*){2,}")
_OPENS_AN_ITEM = re.compile(r"(?:^|,) ?['{\[]")
_SHELTER = re.compile("[(\"']")
_NAME_KEYS = ("name", "label", "tag", "title", "display_name", "term", "text", "value")


class UnclearList(ValueError):
    """A cell is written as a list, but does not say what its items are."""


def is_bracketed(cell: Cell) -> bool:
    return isinstance(cell, tuple) or cell[:1] + cell[-1:] in ("[]", "{}", "<>")


def split(cell: str, separator: str) -> tuple[str, ...]:
    """The items of a cell. A separator in brackets or in quotes belongs to its item."""
    if len(separator) > 1 or not _SHELTER.search(cell):
        return tuple(item for part in cell.split(separator) if (item := part.strip()))
    other = f"[^{re.escape(separator)}]"
    in_quotes = rf"""\s*+(?:"([^"]++)"|'([^']++)')\s*(?!{other})"""
    found = re.findall(rf"{in_quotes}|((?:\([^()]*+\)|{other})++)", cell)
    return tuple(item for groups in found if (item := "".join(groups).strip()))


def literal_items(cell: Cell) -> tuple[str, ...] | None:
    """The items of a list that JSON, Python, NumPy, R or Spark wrote; None for any other cell."""
    if isinstance(cell, tuple):
        return cell
    if cell == "character(0)":
        return ()
    if call := _AROUND_A_LIST.fullmatch(cell):
        cell = call[1]
    elif call := _AROUND_ITEMS.fullmatch(cell):
        items = literal_items(f"[{call[1]}]")
        return bracketed_items(f"[{call[1]}]", None) if items is None else items
    if cell.startswith("&lt;") and _EACH_IN_BRACKETS.fullmatch(angled := html.unescape(cell)):
        return bracketed_items(angled, None)
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return None
    if _SPACED_NUMBERS.fullmatch(cell):
        if "..." in cell:
            raise UnclearList("it was cut short when it was saved")
        cell = f"[{','.join(cell[1:-1].replace(',', ' ').replace('nan', 'None').split())}]"
    elif _SPACED_STRINGS.fullmatch(cell):  # Python would join them into one.
        cell = f"[{','.join(_STRINGS.findall(cell))}]"
    value = _literal(_NUMPY_SCALAR.sub(r"\1", cell) if "np." in cell else cell)
    return _items(value) if isinstance(value, list | tuple | set | dict) else None


def bracketed_items(cell: str, separator: str | None) -> tuple[str, ...]:
    """The items of <a><b>, or of a list with no quotes to speak of, such as {a,"b c"}."""
    if _EACH_IN_BRACKETS.fullmatch(cell):
        return _items([part.partition(cell[-1])[0] for part in cell.split(cell[0])])
    inner = cell[1:-1].strip()
    if _OPENS_AN_ITEM.search(inner) or not inner.isprintable():
        raise UnclearList("its quotes or brackets do not match")
    marks = [separator] if separator else [mark for mark in ",;|" if mark in inner]
    if not marks or len(marks[0]) > 1:
        return split(inner.strip('"'), separator or ",")
    try:
        items = next(csv.reader([inner], delimiter=marks[0], skipinitialspace=marks[0] != " "))
    except (csv.Error, ValueError):
        raise UnclearList("it is too long, or its quotes do not match") from None
    return _items(items)


def as_cell(value: Any) -> Cell:
    """A value of a frame or of a JSON file as text, or as a tuple of texts."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set | frozenset | dict):
        try:
            return _items(value)
        except UnclearList:
            return json.dumps(value, default=str, ensure_ascii=False)
    return number_text(value) if isinstance(value, float) else str(value)


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a backslash that escapes nothing.
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
        return None


def _items(value: Collection[Any]) -> tuple[str, ...]:
    if isinstance(value, dict):
        if not all(isinstance(amount, int | float | None) for amount in value.values()):
            return (_name_in(value),)
        if None in value.values():
            raise UnclearList("a null in it could mean no or unknown")
        if any(0 < amount < 0.5 for amount in value.values()):
            raise UnclearList("it holds scores, and a low one could mean no")
        value = [key for key, amount in value.items() if amount > 0]
    elif {type(item) for item in value} - {int, float, bool} == {type(None)} and len(value) > 1:
        value = [math.nan if item is None else item for item in value]  # A gap keeps its place.
    items = []
    for item in value:
        if isinstance(item, dict):
            item = _name_in(item)
        elif isinstance(item, list | tuple | set) or item is ...:
            raise UnclearList("it holds lists within a list, or was cut short")
        if item is not None and (text := as_cell(item)):
            items.append(str(text))
    return tuple(sorted(items) if isinstance(value, set | frozenset) else items)


def _name_in(record: dict[Any, Any]) -> str:
    texts = {str(key).lower(): value for key, value in record.items() if isinstance(value, str)}
    if key := next((key for key in _NAME_KEYS if key in texts), None):
        return texts[key].strip()
    # Beside true or false, a lone text is another answer and not a name.
    if len(texts) == 1 and len(record) > 1 and bool not in map(type, record.values()):
        return next(iter(texts.values())).strip()
    raise UnclearList('it holds an object with no "name"')
