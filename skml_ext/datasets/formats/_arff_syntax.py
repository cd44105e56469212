"""Rewrite what Weka accepts into the narrower ARFF that liac-arff parses."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from skml_ext.datasets._files import file_error, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%])*+""")
_GAP = re.compile(rf"({_QUOTED})|\s*+,\s*+|\s+")
_QUOTED_ONLY = re.compile(_QUOTED)
_VALUE = rf"""(?:{_QUOTED}|[^\s,'"{{}}]++)"""
_VALUE_LIST = re.compile(rf"{_VALUE}(?:,{_VALUE})*+")
_DECLARATION = re.compile(rf"({_QUOTED}|[^\s{{]++)\s*(\S.*)")
_KEYWORD = re.compile(r"@(relation|attribute|data)\b\s*(.*)", re.IGNORECASE)
_TYPE = re.compile(r"([a-z]*)\s*(.*)", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*([\d.eE+-]+)\s*\}$")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}

# Java's date fields, in which Weka declares a format, as strptime's.
_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_DATE_FIELDS = {
    "yyyy": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d",
    "HH": "%H", "H": "%H", "mm": "%M", "ss": "%S", "SSS": "%f",
    "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "%": "%%",
}  # fmt: skip
_DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"


class Attribute(NamedTuple):
    """`kind` is numeric, string, date or a list in braces. Only a date has a format."""

    name: str
    kind: str
    line: int
    date_format: str = ""


def content_lines(file: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that say something, with their numbers and without their comments."""
    for number, line in enumerate(file, 1):
        if "%" in line and (content := _BEFORE_COMMENT.match(line)):
            line = content[0]
        if line := line.lstrip("\ufeff").strip():
            yield number, line


def read_header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[Attribute]]:
    """The relation and the attributes. Consumes `lines` up to and including @data."""
    relation = None
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        keyword = _KEYWORD.fullmatch(line)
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
    if kind.startswith("{"):
        values = _comma_separated(kind[1:-1].strip()).strip(",")
        # liac-arff can take exponential time to reject a malformed list.
        if not kind.endswith("}") or not _VALUE_LIST.fullmatch(values):
            raise ValueError(f"the values of {quoted(name)} are not a list like {{a,b,'c d'}}.")
        return Attribute(name, f"{{{values}}}", line)
    word, detail = _TYPE.findall(kind)[0]
    word = word.lower()
    # Weka takes a range after a number's type, and does not round an integer as liac-arff does.
    if word in ("numeric", "real", "integer") and detail[:1] in ("", "[", "("):
        return Attribute(name, "numeric", line)
    if word == "string" and not detail:
        return Attribute(name, "string", line)
    if word == "date":
        return Attribute(name, "date", line, _unquote(detail) or _DEFAULT_DATE)
    raise ValueError(
        f"attribute {quoted(name)} has the type {quoted(kind)}. The supported types are numeric, "
        "real, integer, string, date and {a,b}. A name with spaces needs quotes."
    )


def _unquote(text: str) -> str:
    if not _QUOTED_ONLY.fullmatch(text):
        return text
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text[1:-1])


def _comma_separated(values: str) -> str:
    """To Weka, a space or a tab separates values as a comma does."""
    if " " in values and "'" not in values and '"' not in values:
        values = values.replace(", ", ",")
    if " " not in values and "\t" not in values:
        return values
    return _GAP.sub(lambda gap: gap[1] or ",", values)


def tidy_row(line: str, width: int) -> str:
    """A row as liac-arff takes it; empty if the line holds nothing but separators."""
    if (
        line[-1] == "}"
        and (start := line.rfind("{")) > 0
        and (weight := _WEIGHT.match(line, start))
    ):
        if float(weight[1]) != 1:
            raise ValueError(
                f"the row has the instance weight {weight[1]}, which would be lost. "
                "Remove the weights, or repeat the rows."
            )
        line = line[:start].rstrip().removesuffix(",").rstrip()
    if line.startswith("{"):
        return line.rstrip(", \t")
    line = _comma_separated(line)
    if line.endswith(","):
        values = line.rstrip(",")
        return values and (values + "," * (width - count_values(values)))[: len(line)]
    return line


def count_values(row: str) -> int:
    if "'" in row or '"' in row:
        row = _QUOTED_ONLY.sub("", row)
    return row.count(",") + 1


def strptime_format(java_format: str) -> str | None:
    """None if the format has a field that is ambiguous, like a two-digit year, or unknown."""
    try:
        return _DATE_FIELD.sub(lambda field: field[1] or _DATE_FIELDS[field[0]], java_format)
    except KeyError:
        return None
