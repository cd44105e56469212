"""Find which of a CSV file's text columns are numbers after all, such as 1.234,5 and dashes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

from skml_ext.datasets.formats._csv_body import Block
from skml_ext.preprocessing.table._kinds import are_few
from skml_ext.preprocessing.table._numbers import decimal_mark, parse_amount, parse_number
from skml_ext.preprocessing.table._words import is_no_number

_GLIMPSE = 50


def holds_amounts(cells: Iterable[str]) -> bool:
    """Only such a column tells the file's decimal mark: a title like 8,5 or a list does not."""
    filled = (word for cell in cells if not is_no_number(word := cell.strip()))
    words = list(islice(filled, _GLIMPSE))
    return are_few(_count_others(words), len(words))


def _count_others(words: Iterable[str]) -> int:
    return sum(not (parse_amount(word, ".") or parse_amount(word, ",")) for word in words)


@dataclass
class NumberSurvey:
    """It sees every block before any is typed, so that all are typed alike.

    With `is_strict`, as between semicolons, 1.234 is in doubt just as 1,234 is.
    """

    decimal: str | None
    is_strict: bool
    # For each column, the marks under which all its cells so far are numbers.
    _marks: dict[int, set[str]] = field(default_factory=dict)
    _doubts: dict[int, tuple[str, int]] = field(default_factory=dict)

    def observe(self, block: Block, positions: Iterable[int]) -> None:
        for position in positions:
            marks = self._marks.setdefault(position, {".", ","})
            if not marks and self.decimal:
                continue
            words = (word for word in block.texts[position] if not is_no_number(word))
            glimpse = list(islice(words, _GLIMPSE))
            if 2 * _count_others(glimpse) > len(glimpse):
                marks.clear()
                continue
            every = [*glimpse, *words]
            marks -= {m for m in marks if any(parse_number(word, m) is None for word in every)}
            own = self.decimal or decimal_mark(every)
            self.decimal = own if holds_amounts(glimpse) else self.decimal
            if own is None and position not in self._doubts:
                for word in islice(filter(self._is_in_doubt, every), 1):
                    row = block.values(position).first_row(word)
                    self._doubts[position] = word, block.records[row or 0]

    def _is_in_doubt(self, word: str) -> bool:
        if self.is_strict:
            return parse_amount(word, ".") != parse_amount(word, ",")
        return "," in word and parse_number(word, ".") is not None

    @property
    def doubts(self) -> dict[int, tuple[str, int]]:
        """For a column, a number that could have either mark, and its record."""
        return {} if self.decimal else self._doubts

    @property
    def numbers(self) -> Collection[int]:
        return {p for p, marks in self._marks.items() if (self.decimal or ".") in marks}
