"""Judge text that people typed: which spellings are one word, and which columns are prose."""

import re
from collections.abc import Iterable
from unicodedata import normalize

# In codes as short as the genotypes AA, Aa and aa, letter case carries meaning.
_LONGEST_CODE = 2
_IDENTIFIER_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|name|filename))$|[a-z](?:Id|ID)$")


def loosely(name: str) -> str:
    """What is left of a name when letter case, spacing and Unicode composition do not count."""
    return " ".join(normalize("NFKC", name).casefold().split())


def merge_spellings(words: Iterable[str]) -> dict[str, str]:
    """Map each word to one spelling of it, lower case for choice, in alphabetical order."""
    ordered = sorted(set(words), key=lambda word: (loosely(word), word))
    keys = {w: loosely(w).rstrip(".") if len(w) > _LONGEST_CODE else w for w in ordered}
    by_preference = sorted(ordered, key=lambda word: (word.isascii(), -len(word), word))
    spellings = {keys[word]: normalize("NFC", word) for word in by_preference}
    return {word: spellings[key] for word, key in keys.items()}


def is_named_like_identifier(name: str) -> bool:
    return _IDENTIFIER_NAME.search(name) is not None


def is_prose(name: str, n_distinct: int, n_rows: int) -> bool:
    """Whether a text column's values repeat too seldom to be categories."""
    if n_distinct == n_rows and (n_rows >= 10 or is_named_like_identifier(name)):
        return True
    return n_distinct > max(20, n_rows / 2)
