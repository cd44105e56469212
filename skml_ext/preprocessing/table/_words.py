"""Judge text that people typed: which spellings are one word, and which words say nothing."""

from collections.abc import Iterable
from unicodedata import normalize

MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
# These could be categories, so they count as missing only among numbers and dates.
_NO_NUMBER = frozenset(
    ["na", "n/a", "n.a.", "nan", "nat", "null", "none", "-", "–", "—", "--", "."]
)
# In codes as short as the genotypes AA, Aa and aa, letter case carries meaning.
_LONGEST_CODE = 2


def is_no_number(word: str) -> bool:
    return word in MISSING or word.lower() in _NO_NUMBER


def loosely(name: str) -> str:
    """What is left of a name when letter case, spacing and Unicode composition do not count."""
    return " ".join(normalize("NFKC", name).casefold().split())


def spelling_key(word: str) -> str:
    """The same for all spellings of one category or tag."""
    key = loosely(word).rstrip(".")
    return key if len(key) > _LONGEST_CODE else normalize("NFC", word)


def merge_spellings(words: Iterable[str]) -> dict[str, str]:
    """Map each word to one spelling of it, lower case for choice, in alphabetical order."""
    ordered = sorted(set(words), key=lambda word: (loosely(word), word))
    keys = {word: spelling_key(word) for word in ordered}
    by_preference = sorted(ordered, key=lambda word: (word.isascii(), -len(word), word))
    spellings = {keys[word]: normalize("NFC", word) for word in by_preference}
    return {word: spellings[key] for word, key in keys.items()}
