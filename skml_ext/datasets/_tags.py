"""Turn one column of tags into a label per tag."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, takewhile
from unicodedata import category

import numpy as np
import scipy.sparse as sp

from skml_ext._core.memory import require_memory
from skml_ext._core.types import Matrix
from skml_ext.datasets._contents import Contents
from skml_ext.datasets._labels import label_value
from skml_ext.preprocessing.table._columns import Values
from skml_ext.preprocessing.table._flags import flag_value
from skml_ext.preprocessing.table._kinds import are_few
from skml_ext.preprocessing.table._lists import (
    SEPARATORS,
    Cell,
    UnclearList,
    bracketed_items,
    is_bracketed,
    literal_items,
    split,
)
from skml_ext.preprocessing.table._numbers import parse_amount
from skml_ext.preprocessing.table._problems import DataError, quoted
from skml_ext.preprocessing.table._words import MISSING, loosely, merge_spellings

_Tags = dict[Cell, tuple[str, ...]]

# A column of tags is not prose, so the commas of Chinese and Arabic prose part it too.
_TAG_SEPARATORS = SEPARATORS + "\n，；،؛"
# These occur inside names too, so they are never taken for the separator unasked.
_SUSPECTS = "/+&#@:>\\\t·"
_MOST_SIGNS = 40
_OPENS_A_LIST = re.compile(r"""[\[{]\s*['"{\[]|\[[\d., ]+$|<[^<>]+><""")
_INDICATORS = {
    **dict.fromkeys(["1", "1.0", "True", "true"], 1.0),
    **dict.fromkeys(["0", "0.0", "-1", "False", "false"], 0.0),
    **dict.fromkeys(["nan", "?", "NA"], np.nan),
}
_WEIGHTED = re.compile(r"(.*?\w) ?[:=(] ?(?:0?\.\d+|[01](?:\.0+)?|\d+%|(?i:yes|no|true|false))\)?")
_QUOTE_AT_AN_END = re.compile(r'^\\?["“”„‘]|(?<!\d)\\?["”]$')
_SCORE = re.compile(r"-?[01]?\.\d+|[01]|-1")


def hold_tags(parts: Sequence[Contents], separator: str | None) -> bool:
    """False for a lone label with a typo, or a feature asked for by mistake: both are errors."""
    if parts[0].tag_names is not None:
        return True
    columns = [column for part in parts for column in part.labels.columns]
    if len(columns) > len(parts) or any(c.declared in ("category", "date") for c in columns):
        if separator is not None:
            cause = "tag_separator needs exactly one label column, which holds text."
            raise DataError(cause, ["tag_separator"])
        return False
    cells = [cell for column in columns for cell in column.values or () if cell not in MISSING]
    # 1,5 can be a number, unlike 1,5,7 and 1|5.
    if separator or any(
        is_bracketed(cell) or "|" in cell or ";" in cell or cell.count(",") > 1 for cell in cells
    ):
        return True
    words = [str(cell) for cell in cells]
    flags = [word for word in words if flag_value(word) is not None]
    others = {loosely(word) for word in words if word not in flags}.difference("-")
    is_marked = any(label_value(word, columns[0].name) is not None for word in others)
    if is_marked and len(others) == 1 and not any(flag_value(w) and w.isalpha() for w in flags):
        return False
    if not is_marked and ((len(flags) > 1 and len(words) < 10) or 2 * len(flags) >= len(words)):
        return False
    return not all(parse_amount(word, ".") or parse_amount(word, ",") for word in words)


def decode_tags(parts: Sequence[Contents], separator: str | None) -> tuple[list[Matrix], list[str]]:
    """A sparse y for each file, and the tags of all of them."""
    column = _TagColumn(parts)
    tags = column.parse(separator)
    is_declared = parts[0].tag_names is not None
    if width := 0 if is_declared else column.indicator_width(tags):
        names = [f"{column.name}_{place}" for place in range(width)]
        entries = {
            cell: {i: _INDICATORS[item] for i, item in enumerate(items) if _INDICATORS[item]}
            for cell, items in tags.items()
        }
    else:
        if not is_declared:
            spellings = merge_spellings(tag for items in tags.values() for tag in items)
        else:
            spellings = {name: name for part in parts for name in part.tag_names or ()}
        names = list(dict.fromkeys(spellings.values()))
        index = {name: i for i, name in enumerate(names)}
        entries = {
            cell: dict.fromkeys(sorted(index[spellings[tag]] for tag in items), 1.0)
            for cell, items in tags.items()
        }
    if not names and not any(part.errors for part in parts):
        parts[0].problems().add(f"column {quoted(column.name)} has no tags.")
    # Where "no tags" is written as [] or [0, 0], a blank says something else.
    blank_is_unknown = (
        is_declared
        or width > 0
        or any(is_bracketed(cell) and not items for cell, items in tags.items())
    )
    ys = [
        _matrix(part, values, entries, len(names), blank_is_unknown)
        for part, values in zip(parts, column.values, strict=True)
    ]
    return ys, names


def _matrix(
    part: Contents,
    values: Values,
    entries: Mapping[Cell, dict[int, float]],
    n_labels: int,
    blank_is_unknown: bool,
) -> Matrix:
    sets = [entries.get(cell, {}) for cell in values.distinct]
    is_unknown = [cell in MISSING for cell in values.distinct] + [blank_is_unknown]
    codes = np.where(np.array(is_unknown)[values.codes], len(sets) + 1, values.codes)
    if (unknown := np.flatnonzero(codes > len(sets))).size:
        what = f"Marking all {n_labels:,} labels of {unknown.size:,} rows as unknown"
        require_memory(24 * n_labels * unknown.size, what, "Drop the rows that have no tags yet.")
        if part.tag_names is None:
            part.problems().warn(
                f"the tags of {unknown.size:,} of {len(codes):,} rows are missing, so all their "
                "labels are unknown.",
                unknown[0],
            )
    sets += [{}, dict.fromkeys(range(n_labels), np.nan)]
    starts = np.cumsum([0, *map(len, sets)])
    cells = np.fromiter(chain.from_iterable(map(dict.values, sets)), float)
    columns = np.fromiter(chain.from_iterable(sets), int)
    by_value = sp.csr_matrix((cells, columns, starts), shape=(len(sets), n_labels))
    return by_value[np.where(codes < 0, len(sets) - 2, codes)]


class _TagColumn:
    """The distinct cells of the tag column in all the files, which are parsed by one rule."""

    def __init__(self, parts: Sequence[Contents]) -> None:
        self._parts, self.name = parts, parts[0].labels.names[0]
        self.values = [part.labels.values(part.labels.columns[0]) for part in parts]

    def parse(self, separator: str | None) -> _Tags:
        cells = dict.fromkeys(c for values in self.values for c in values.distinct)
        tags: _Tags = {}
        plain = []
        for cell in (cell for cell in cells if cell not in MISSING):
            try:
                if (items := literal_items(cell)) is not None:
                    tags[cell] = items
                elif _OPENS_A_LIST.match(str(cell)) and not is_bracketed(cell):
                    raise UnclearList("it is not closed")
                else:
                    plain.append(str(cell))
            except UnclearList as error:
                self._refuse_list(cell, error)
        literal = set(tags)
        # [deleted] among plain tags is a name.
        bracketed = [cell for cell in plain if is_bracketed(cell) and not _joins_names(cell)]
        if all(cell[0] + cell[-1] == "()" and ")" not in cell[:-1] for cell in plain):
            bracketed = plain if any("," in cell for cell in plain) else []
        if bracketed and (len(tags) + len(bracketed)) * 2 > len(tags) + len(plain):
            for cell in bracketed:
                try:
                    tags[cell] = bracketed_items(cell, separator)
                except UnclearList as error:
                    self._refuse_list(cell, error)
            plain = sorted(set(plain).difference(bracketed))
            if not separator and all(len(tags.get(cell, ())) < 2 for cell in bracketed):
                self._refuse_joined({c: "".join(tags.get(c, ())) for c in bracketed}, " ")
        marks = [separator] if separator else self._find_separators(plain, bool(tags))
        for cell in plain:
            joined = cell.replace(marks[1], marks[0]) if len(marks) > 1 else cell
            tags[cell] = split(joined, marks[0])
        self._refuse_weighted(tags)
        if not separator:
            self._refuse_remnants({cell: tags[cell] for cell in tags if cell not in literal})
        return tags

    def _refuse_remnants(self, tags: _Tags) -> None:
        """A list in a notation that is not known leaves its quotes and brackets in the tags."""
        torn = [cell for cell, items in tags.items() if any(map(_is_torn, items))]
        if 2 * len(torn) > len(tags):
            doubt = f"keep quotes or brackets of an unknown kind of list, as in {quoted(torn[0])}"
            self._ask_for_separator(torn[0], doubt, ",")

    def _refuse_weighted(self, tags: _Tags) -> None:
        """In oak:0.9|elm:0.2, every weight would make a label of its own."""
        items = {item for items in tags.values() for item in items}
        found = [*takewhile(bool, map(_WEIGHTED.fullmatch, items))]
        is_weighted = len(found) == len(items) > len({match[1] for match in found if match}) > 1
        # Objects that all name every tag differ only in their scores.
        objects = [set(tags[cell]) for cell in tags if isinstance(cell, str) and "{" in cell]
        if is_weighted or (len(items) > 1 and len(tags) == objects.count(items) > 1):
            cell = next(cell for cell in tags if tags[cell])
            cause = "seem to carry weights. Keep the names of those that apply."
            self._refuse(cell, f"the tags in {quoted(self.name)}, such as {quoted(cell)}, {cause}")

    def _refuse_joined(self, texts: Mapping[Cell, str], spaces: str = "") -> bool:
        """Every row would have one tag, and the tags are made of each other."""
        signs = sorted(sign for sign in set().union(*texts.values()) if category(sign)[0] in "PS")
        for mark in dict.fromkeys([*spaces, *_SUSPECTS, *signs[:_MOST_SIGNS]]):
            if _are_made_of_each_other(list(texts.values()), mark):
                cell = next(cell for cell, text in texts.items() if mark in text)
                self._ask_for_separator(cell, f"seem to be joined by {quoted(mark)}", mark)
                return True
        return False

    def _ask_for_separator(self, cell: Cell, doubt: str, likely: str) -> None:
        self._refuse(
            cell,
            f"the tags in {quoted(self.name)} {doubt}. Say what separates them, such as "
            f"tag_separator={likely!r}; or tag_separator='|' if each cell is one tag.",
            "tag_separator",
        )

    def _find_separators(self, cells: Sequence[str], among_lists: bool) -> list[str]:
        counts = Counter(mark for cell in cells for mark in _TAG_SEPARATORS if mark in cell)
        found = [mark for mark, _ in counts.most_common()]
        if len(found) == 2 and len(cells) > 20 and are_few(counts[found[1]], counts[found[0]]):
            # A rare second mark is a slip if it parts known tags, and else belongs to a name.
            tags = {tag for cell in cells for tag in split(cell, found[0])}
            slips = {tags.issuperset(split(tag, found[1])) for tag in tags if found[1] in tag}
            if len(slips) == 1:
                return found if slips.pop() else found[:1]
        if len(found) > 1:
            cell = next(cell for cell in cells if found[-1] in cell)
            self._ask_for_separator(cell, f"contain {quoted(*found)}", found[0])
        elif not (found or among_lists or self._refuse_joined({c: c for c in cells})):
            for cell in [cell for cell in cells if " " in cell][:1]:
                self._ask_for_separator(cell, "contain spaces, but no comma, semicolon or |", " ")
        return found[:1] or ["|"]

    def indicator_width(self, tags: _Tags) -> int:
        """The length of the lists, if they are of one length and hold only 0 and 1; else 0."""
        items = {item for items in tags.values() for item in items}
        lengths = Counter(len(items) for items in tags.values())
        if max(lengths, default=0) < 2:
            return 0
        are_flags = items <= _INDICATORS.keys()
        if are_flags and len(lengths) == 1 and not {"0", "-1"} <= items:
            return next(iter(lengths))
        # Tags numbered 0 and 1 would not repeat within a row.
        repeats = any(len(set(items)) < len(items) > 2 for items in tags.values())
        are_scores = len(lengths) == 1 and all(map(_SCORE.fullmatch, items))
        if are_scores or (are_flags and repeats):
            usual = lengths.most_common(1)[0][0]
            cell = next((cell for cell in tags if len(tags[cell]) != usual), next(iter(tags)))
            self._refuse(
                cell,
                f"{quoted(cell)} in {quoted(self.name)} is neither a list of tags, nor one of "
                "lists of one length that hold only 0 and 1.",
            )
        return 0

    def _refuse_list(self, cell: Cell, error: UnclearList) -> None:
        self._refuse(cell, f"cannot read the tags in {quoted(cell)}: {error}.")

    def _refuse(self, cell: Cell, cause: str, *options: str) -> None:
        for part, values in zip(self._parts, self.values, strict=True):
            if cell in values.distinct:
                return part.problems().add(cause, values.first_row(cell), *options)
        return None


def _is_torn(tag: str) -> bool:
    is_open = any(tag.count(opens) != tag.count(closes) for opens, closes in ("[]", "{}"))
    return is_open or _QUOTE_AT_AN_END.search(tag) is not None


def _joins_names(cell: str) -> bool:
    """Whether the brackets belong to the first and the last tag, as in [a]|[b]."""
    return cell[0] != "<" and cell[-1] in cell[1:-1].replace(cell[-1] + cell[0], "")


def _are_made_of_each_other(cells: Sequence[str], mark: str) -> bool:
    lists = [split(cell, mark) for cell in cells]
    seen = Counter(piece for pieces in lists for piece in set(pieces))
    pieces = [piece for pieces in lists if len(pieces) > 1 for piece in pieces]
    # B-PER and I-PER share pieces too, but none of them stands alone.
    if mark not in _SUSPECTS + " " and set(cells).isdisjoint(pieces):
        return False
    return 2 * sum(seen[piece] > 1 for piece in pieces) > len(pieces)
