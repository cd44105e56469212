"""Read numbers as spreadsheets write them, with either decimal mark and grouped thousands."""

import re
from collections.abc import Iterable

_PATTERNS = {
    decimal: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{grouping}'’\s]\d{{3}})+|\d*)(?:[{decimal}]\d*)?(?:e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, grouping in (".,", ",.")
}
_GROUPING = {".": re.compile(r"[,'’\s]"), ",": re.compile(r"[.'’\s]")}
# Amounts with a sign, currency or unit, and dates or times in digits.
_RESEMBLES_NUMBER = re.compile(
    r"(?:\W{0,3}|(?:[A-Z]{3}|R\$) )\d[\d\W]*+(?:e[-+]?\d+)?(?:[^\d\s]{1,5}\d?)?", re.IGNORECASE
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_IN_WORDS = re.compile(rf"(?:\d\d?\W*{_MONTH}|{_MONTH}\W*\d\d?)\W+\d\d", re.IGNORECASE)


def parse_number(text: str, decimal: str) -> float | None:
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _PATTERNS[decimal].fullmatch(text) and text.lstrip("+-").lower() != "inf":
        return None
    try:
        return float(_GROUPING[decimal].sub("", text).replace(decimal, "."))
    except ValueError:
        return None


def resembles_number(text: str) -> bool:
    return bool(_RESEMBLES_NUMBER.fullmatch(text) or _DATE_IN_WORDS.match(text))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark in the first text that is a number under one mark only: 0,5 is, 1,234 is not."""
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if parse_number(text.strip(), mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None
