"""A table of text, and its forms in Markdown, LaTeX, CSV and the terminal. Names stay text."""

import re
from dataclasses import dataclass, replace

import pandas as pd
import rich.box
import rich.table
from rich.cells import cell_len
from rich.text import Text

from skml_ext._core.text import printable

_GAP, _LONGEST_NAME = 2, 24
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a line break, LaTeX reads [ and * as options of the break.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)


@dataclass(frozen=True)
class Cell:
    """`spread` and `reference` follow the figure in `text`, less prominently."""

    text: str
    spread: str = ""
    reference: str = ""
    best: bool = False

    @property
    def tail(self) -> str:
        spread = f" ±{self.spread}" if self.spread else ""
        return spread + (f" ({self.reference})" if self.reference else "")


@dataclass(frozen=True)
class TextTable:
    """The first column holds names; `prose` says that the others hold text, not figures.

    A narrow terminal leaves out the columns whose headings are `dispensable`, in that order.
    """

    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    prose: bool = False
    dispensable: tuple[str, ...] = ()


def markdown(table: TextTable) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text))

    rows = [
        [escape(name) for name in table.header],
        [":--", *["--:"] * (len(table.header) - 1)],
        *(
            [(f"**{escape(c.text)}**" if c.best else escape(c.text)) + c.tail for c in row]
            for row in table.rows
        ),
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"### {escape(table.title)}", "", *lines, "", escape(table.note), ""])


def latex(table: TextTable) -> str:
    def escape(text: str) -> str:
        return printable(text).translate(_LATEX)

    def figure(cell: Cell) -> str:
        text = rf"\textbf{{{escape(cell.text)}}}" if cell.best else escape(cell.text)
        return text + (rf"{{\scriptsize{escape(cell.tail)}}}" if cell.tail else "")

    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{escape(f'{table.title}. {table.note}')}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"\toprule",
            " & ".join(map(escape, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(figure, row)) + r" \\" for row in table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
            "",
        ]
    )


def fitted_to(table: TextTable, width: int) -> list[TextTable]:
    """A table of figures for a terminal. If too wide it loses its spreads, and then is split."""
    if table.prose or sum(_widths(table)) <= width:
        return [table]
    rows = [[replace(cell, spread="") for cell in row] for row in table.rows]
    table = replace(table, rows=rows, note=table.note.replace(" ± standard deviation", ""))
    for heading in table.dispensable:
        if sum(_widths(table)) > width:
            table = _columns(table, [i for i, h in enumerate(table.header) if i and h != heading])
    names, *widths = _widths(table)
    parts: list[list[int]] = [[]]
    for position, own in enumerate(widths, start=1):
        if parts[-1] and names + own + sum(widths[i - 1] for i in parts[-1]) > width:
            parts.append([])
        parts[-1].append(position)
    return [
        replace(
            _columns(table, part),
            title=table.title if part is parts[0] else "",
            note=table.note if part is parts[-1] else "",
        )
        for part in parts
    ]


def _columns(table: TextTable, positions: list[int]) -> TextTable:
    """The names, and these columns."""
    rows = [[row[i] for i in (0, *positions)] for row in table.rows]
    return replace(table, header=[table.header[i] for i in (0, *positions)], rows=rows)


def _widths(table: TextTable) -> list[int]:
    """Each column's, with its gap. A heading may wrap, and so may a long name."""
    widths = []
    for position, heading in enumerate(table.header):
        texts = [*heading.split(), *(row[position].text + row[position].tail for row in table.rows)]
        widths.append(max((cell_len(printable(text)) for text in texts), default=0) + _GAP)
    return [min(widths[0], _LONGEST_NAME + _GAP) - _GAP, *widths[1:]]


def terminal(table: TextTable, width: int) -> rich.table.Table:
    """Headings wrap if they must, to leave `width` for the figures."""
    widths = _widths(table)
    spare = width - sum(widths)
    is_narrow = not table.prose and spare < sum(map(cell_len, table.header))
    shown = rich.table.Table(
        title=Text(printable(table.title), style="bold") or None,
        caption=Text(printable(table.note), style="dim") or None,
        title_justify="left",
        caption_justify="left",
        box=rich.box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for position, name in enumerate(table.header):
        is_text = table.prose or position == 0
        shown.add_column(
            Text(printable(name)),
            justify="left" if is_text else "right",
            overflow="fold",
            width=widths[position] - _GAP * bool(position) if is_narrow else None,
        )
    for row in table.rows:
        shown.add_row(
            *(
                Text.assemble((printable(cell.text), "bold" * cell.best), (cell.tail, "dim"))
                for cell in row
            )
        )
    return shown


def csv_text(frame: pd.DataFrame) -> str:
    """CSV in which an apostrophe keeps a spreadsheet from reading a name as a formula."""

    def inert(value: object) -> object:
        if not isinstance(value, str):
            return value
        return re.sub(r"^(?=\s*[=+\-@])", "'", printable(value))

    names = frame.select_dtypes(exclude="number")
    safe = {
        column: frame[column].map({v: inert(v) for v in set(frame[column])}) for column in names
    }
    return str(frame.assign(**safe).to_csv(index=False, lineterminator="\n"))
