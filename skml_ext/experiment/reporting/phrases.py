"""Small pieces of English."""

from collections.abc import Sequence


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_sentence(title: str) -> str:
    """A metric's title without the capital that it has only as a heading."""
    return title if title.startswith("Hamming") else title[:1].lower() + title[1:]
