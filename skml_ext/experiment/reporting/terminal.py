"""Print results in the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from skml_ext._core.text import printable
from skml_ext.experiment.reporting import formats


def show(tables: Sequence[formats.TextTable], lines: Sequence[str], verdict: str) -> None:
    console = Console()
    for table in tables:
        for part in formats.fitted_to(table, console.width):
            console.print(formats.terminal(part, console.width), "")
    for line in lines:
        console.print(Text(printable(line)))
    console.print(Text(printable(verdict), style="bold"))
