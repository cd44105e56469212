"""The ways in which tables spell 0 and 1."""

from collections.abc import Iterable

_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")]
_VALUES = {word: value for pair in _PAIRS for value, word in enumerate(pair)}


def _plain(word: str) -> str:
    word = word.strip().lower()
    return word[0] if word[1:2] in (".", ",") and not word[2:].strip("0") else word


def flag_value(word: str) -> int | None:
    """0 or 1, or None if the word spells neither."""
    return _VALUES.get(_plain(word))


def word_for_one(words: Iterable[str]) -> str | None:
    """The word that means 1, if all these belong to one pair such as no and yes."""
    spellings = {_plain(word): word for word in words}
    for zero, one in _PAIRS:
        if spellings and spellings.keys() <= {zero, one}:
            return spellings.get(one, one)
    return None
