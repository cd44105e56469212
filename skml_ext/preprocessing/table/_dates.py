"""Read dates as people write them, without guessing whether the day or the month comes first."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from skml_ext._core.types import Array

# In English, French, German, Spanish, Portuguese, Italian and Dutch.
_MONTH_NAMES = """\
jan january janvier januar enero janeiro gennaio januari
feb february février februar febrero fevereiro febbraio februari
mar march mars märz marzo março maart
apr april avril abril aprile
may mai mayo maio maggio mei
jun june juin juni junio junho giugno
jul july juillet juli julio julho luglio
aug august août agosto augustus
sep sept september septembre septiembre setembro settembre
oct october octobre oktober octubre outubro ottobre
nov november novembre noviembre novembro
dec december décembre dezember diciembre dezembro dicembre"""
_MONTHS = {
    name: number
    for number, names in enumerate(_MONTH_NAMES.splitlines(), 1)
    for name in names.split()
}
_MONTH = r"(?P<month>[^\W\d]{3,9}+)\.?"
# Only the names that stand for one zone everywhere.
_ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "JST": 9, "EST": -5, "EDT": -4, "MDT": -6,
    "PST": -8, "PDT": -7,
}  # fmt: skip
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:,? |[T:]| at )(?P<hour>\d\d?)(?:(?P<minutes>:\d\d(?::\d\d(?:\.\d+)?)?)|(?= ?[ap]m))"
    rf" ?(?P<half>[ap]m)? ?(?P<place>{'|'.join(_ZONES)})?(?P<zone>[-+]\d\d:?\d\d)?)?"
)
_FORMS = [
    re.compile(form if _TIME in form else form + _TIME, re.IGNORECASE)
    for form in (
        rf"(?P<first>\d\d?)(?P<mark>[-/]|\.(?=\d\d\.| ?\d\. ?\d{{4}}| \d)) ?(?P<second>\d\d?)"
        rf"(?P=mark) ?{_YEAR}",
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[.日일]?",
        r"(?P<month>\d\d)/(?P<year>(?:19|20)\d\d)",
        rf"(?P<year>\d{{4}})[- ]{_MONTH}[- ]{_DAY}",
        rf"{_WEEKDAY}{_MONTH} +{_DAY}{_TIME} (?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        rf"{_WEEKDAY}{_DAY}(?: of | de |[-/ ]?){_MONTH}(?: de |,?[-/ ]?){_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ]{_YEAR}",
        rf"{_MONTH},?[- ](?P<year>\d{{4}})",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}T")
_SERIAL_OF_1970 = 25569
_LAST_YEAR_OF_2000S = 68  # As in POSIX.


def seconds_since_1970(moment: datetime) -> float:
    """Without a time zone a date is in UTC, the same on every machine."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_date(text: str, day_first: bool) -> float | None:
    """Seconds since 1970. `day_first` matters only to a date like 01/02/2024."""
    if _ISO.match(text):
        try:
            return seconds_since_1970(datetime.fromisoformat(text))
        except (ValueError, OverflowError):
            pass
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if found is None:
        return None
    parts = found.groupdict()
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["second"])[:: 1 if day_first else -1]
    year, month, hour = int(parts["year"]), parts["month"].casefold(), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year <= _LAST_YEAR_OF_2000S else 1900
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    try:
        number = int(month) if month.isdigit() else _MONTHS[month]
        day = f"{year:04}-{number:02}-{int(parts.get('day', 1)):02}"
        zone = parts["zone"] or f"{_ZONES[(parts['place'] or 'Z').upper()]:+03}:00"
        time = f"{hour:02}{parts['minutes'] or ':00'}{zone}"
        return seconds_since_1970(datetime.fromisoformat(f"{day}T{time}"))
    except (ValueError, OverflowError, KeyError):
        return None


def from_serial(days: Array) -> Array:
    """Seconds for a spreadsheet's day numbers of 1970 to 2069, and NaN for any other number."""
    days = days - _SERIAL_OF_1970
    return np.where((days >= 0) & (days < 36525), days * 86400, np.nan)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """What most of the telling dates say, such as 31/01/2024; None if the order is in doubt."""
    votes, matters = 0, False
    for found in filter(None, map(_FORMS[0].fullmatch, texts)):
        first, second = int(found["first"]), int(found["second"])
        # Nobody puts the month first between dots.
        votes += (first > 12 or found["mark"] == ".") - (second > 12)
        matters = matters or first != second
    return None if matters and not votes else votes >= 0
