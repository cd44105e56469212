"""Read numbers as spreadsheets write them: either decimal mark, grouped thousands, and units."""

import re
from collections.abc import Iterable
from itertools import islice

_PATTERNS = {
    decimal: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:(?:[{grouping}'’\s]\d{{3}})++|(?:,\d\d)+,\d{{3}})|\d*+)"
        rf"(?:[{decimal}]\d*+)?(?:e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, grouping in (".,", ",.")
}
_GROUPING = {".": re.compile(r"[,'’\s]"), ",": re.compile(r"[.'’\s]")}
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|Rs\.?|kr\.?)"
_AMOUNT = re.compile(
    rf"([-+]?)(?:({_CURRENCY})\s?)?([-+]?[.,]?\d(?:[\d.,'’]|\s\d)*+(?:[eE][-+]?\d+)?)"
    r"\s?([^\d\s.,:;|+\-/()<>=][^\d\s,;|]{0,11}[23]?|(?:sq\.?|square|fl\.?) \w{2,6}|years? old)?"
)
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?:\s?([ap])m)?", re.IGNORECASE)
# The full-width forms, and the minus sign.
_AS_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_DURATION = re.compile(r"(\d+) ?h(?:rs?|ours?)? ?(\d+) ?m(?:ins?|inutes?)?")
_MARK = re.compile("[.,．，]")
_LONGEST = 60
_MOST_VOTES, _CLEAR_LEAD = 1000, 100


def parse_number(text: str, decimal: str) -> float | None:
    text = text if text.isascii() else text.translate(_AS_ASCII)
    if text[-1:] == "-" and text[-2:-1].isdigit():  # As accounting systems write it.
        text = "-" + text[:-1]
    if not _PATTERNS[decimal].fullmatch(text) and text.lstrip("+-").lower() != "inf":
        return None
    try:
        return float(_GROUPING[decimal].sub("", text).replace(decimal, "."))
    except ValueError:
        return None


def parse_amount(text: str, decimal: str) -> tuple[float, str] | None:
    """The number in 5, $5, (5), 5% or 5 kg, and its unit. A time such as 1:30 is 1.5."""
    if (number := parse_number(text, decimal)) is not None:
        return number, ""
    if len(text) > _LONGEST:
        return None
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4] in "pP") if clock[4] else int(clock[1])
        return hours + int(clock[2]) / 60 + float(clock[3] or 0) / 3600, ":"
    if duration := _DURATION.fullmatch(text):
        return int(duration[1]) * 60.0 + int(duration[2]), "min"
    parts = _amount_parts(text)
    if parts is None or (number := parse_number(parts[3], decimal)) is None:
        return None
    suffix = (parts[4] or "").lower().rstrip(".")
    unit = (parts[2] or "") + (suffix.removesuffix("s") if len(suffix) > 2 else suffix)
    return -number if parts[1] == "-" else number, unit


def _amount_parts(text: str) -> re.Match[str] | None:
    if text[:1] + text[-1:] == "()":  # An accountant's minus.
        text = "-" + text[1:-1]
    return _AMOUNT.fullmatch(text.translate(_AS_ASCII))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that most telling texts have: 0,5 is a number under one mark only, 1,234 is not."""
    votes = {".": 0.0, ",": 0.0}
    for text in islice((text for text in texts if _MARK.search(text)), _MOST_VOTES):
        marks = [mark for mark in votes if parse_amount(text.strip(), mark) is not None]
        if len(marks) == 1:
            # 192.168.100.200 says less of the decimal mark than 0,5 does.
            votes[marks[0]] += 1 if marks[0] in text else 1 / _MOST_VOTES
            if abs(votes["."] - votes[","]) > _CLEAR_LEAD:
                break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def number_text(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
