"""ARFF's words, as Weka reads them, and the header that they make up."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skml_ext.datasets._files import file_error
from skml_ext.preprocessing.table._problems import quoted

# A bare ? is a missing value. This stands for the one in quotes, which is a question mark.
QUESTION_MARK = "\0?"

# Only ASCII spaces part words: a no-break space belongs to its word.
_SPACES = " \t\r\n\f\v"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%])*+""")
_QUOTED_ONLY = re.compile(_QUOTED)
_WORD = re.compile(rf"""({_QUOTED}|[^\s,'"{{}}][^\s,]*+)\s*+,?\s*+|(.)""", re.ASCII)
_DECLARATION = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.ASCII)
_KEYWORD = re.compile(r"@(relation|attribute|data)\b\s*(.*)", re.IGNORECASE | re.ASCII)
_TYPE = re.compile(r"([a-z]*)\s*(.*)", re.IGNORECASE)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))

# Java's date fields, in which Weka declares a format, as strptime's.
_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_DATE_FIELDS = {
    "yyyy": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d",
    "HH": "%H", "H": "%H", "mm": "%M", "ss": "%S", "SSS": "%f",
    "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "%": "%%",
}  # fmt: skip
_DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"


class Attribute(NamedTuple):
    """`kind` is numeric, string, date, nominal or hierarchical. The last two list `values`."""

    name: str
    kind: str
    line: int
    values: tuple[str, ...] = ()
    date_format: str = ""


def content_lines(file: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that say something, with their numbers and without their comments."""
    for number, line in enumerate(file, 1):
        if "%" in line and (content := _BEFORE_COMMENT.match(line)):
            line = content[0]
        if line := line.strip(_SPACES):
            yield number, line


def words(text: str) -> list[str]:
    """The values in a row or a list, which commas, spaces or tabs separate."""
    if not any(mark in text for mark in "'\" \t{}"):
        found = text.rstrip(",").split(",")
        if "" not in found:
            return found
    found = []
    for word, stray in _WORD.findall(text.rstrip(_SPACES + ",").lstrip(_SPACES)):
        if stray == ",":
            raise ValueError("a value is empty. A missing value is written ?.")
        if stray:
            raise ValueError(f"cannot read {quoted(text)}. Check its quotes and braces.")
        found.append(QUESTION_MARK if word in ("'?'", '"?"') else _unquote(word))
    return found


def read_header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[Attribute]]:
    """The relation and the attributes. Consumes `lines` up to and including @data."""
    relation = None
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        keyword = _KEYWORD.fullmatch(line.lstrip("\ufeff"))
        if keyword is None:
            # Anything above @relation is a title.
            if relation is not None or attributes or line.startswith("@"):
                raise file_error(path, f"expected @attribute or @data, not {quoted(line)}.", number)
        elif keyword[1].lower() == "relation":
            relation = _unquote(keyword[2])
        elif keyword[1].lower() == "attribute":
            try:
                attribute = _attribute(keyword[2], number)
            except ValueError as error:
                raise file_error(path, str(error), number) from None
            if (first := attributes.setdefault(attribute.name, attribute)) is not attribute:
                cause = f"attribute {quoted(first.name)} was already declared on line {first.line}."
                raise file_error(path, cause, number)
        elif keyword[2].strip(", \t"):
            raise file_error(path, "the rows must start on the line after @data.", number)
        elif attributes:
            return relation or "", list(attributes.values())
    absent = "@data" if attributes else "@attribute"
    raise file_error(path, f"there is no {absent} line, so this is not a complete ARFF file.")


def _attribute(declaration: str, line: int) -> Attribute:
    parts = _DECLARATION.fullmatch(declaration)
    if parts is None:
        raise ValueError(f"@attribute needs a name and a type, but has {quoted(declaration)}.")
    name, kind = _unquote(parts[1]), parts[2]
    if kind == "{0,1}":
        return Attribute(name, "nominal", line, ("0", "1"))
    if kind.startswith("{"):
        return Attribute(name, "nominal", line, _values(name, kind[1:-1] * kind.endswith("}")))
    word, detail = _TYPE.findall(kind)[0]
    word = word.lower()
    # Weka takes a range after a number's type, and does not round an integer.
    if word in ("numeric", "real", "integer") and detail[:1] in ("", "[", "("):
        return Attribute(name, "numeric", line)
    if word in ("string", "key") and not detail:
        return Attribute(name, "string", line)
    if word == "date":
        return Attribute(name, "date", line, date_format=_unquote(detail) or _DEFAULT_DATE)
    if word == "hierarchical":
        return Attribute(name, "hierarchical", line, _values(name, detail) if detail else ())
    raise ValueError(
        f"attribute {quoted(name)} has the type {quoted(kind)}. The supported types are numeric, "
        "real, integer, string, date, hierarchical and {a,b}. A name with spaces needs quotes."
    )


def _values(name: str, text: str) -> tuple[str, ...]:
    with suppress(ValueError):
        if values := words(text.lstrip(", ")):
            return tuple(dict.fromkeys(values))
    raise ValueError(f"the values of {quoted(name)} are not a list like {{a,b,'c d'}}.")


def _unquote(text: str) -> str:
    if text[:1] not in "'\"" or not _QUOTED_ONLY.fullmatch(text):
        return text
    return _ESCAPE.sub(_unescape, text[1:-1])


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED.get(code, code)


def strptime_format(java_format: str) -> str | None:
    """None if the format has a field that is ambiguous, like a two-digit year, or unknown."""
    try:
        return _DATE_FIELD.sub(lambda field: field[1] or _DATE_FIELDS[field[0]], java_format)
    except KeyError:
        return None
