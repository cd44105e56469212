"""Treat the spellings of one typed word as one category or tag."""

from collections.abc import Iterable

from skml_ext.datasets._selection import loosely

# In codes as short as the genotypes AA, Aa and aa, letter case carries meaning.
_LONGEST_CODE = 2


def merge_spellings(words: Iterable[str]) -> dict[str, str]:
    """Map each word to the first spelling met of it, in alphabetical order."""
    keys = {word: loosely(word) if len(word) > _LONGEST_CODE else word for word in words}
    first: dict[str, str] = {}
    for word, key in keys.items():
        first.setdefault(key, word)
    ordered = sorted(keys, key=lambda word: (loosely(word), word))
    return {word: first[keys[word]] for word in ordered}
