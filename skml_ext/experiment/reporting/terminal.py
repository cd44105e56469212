"""Print results in the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from skml_ext._core.text import printable
from skml_ext.experiment.reporting import formats

_UNWRAPPED_WIDTH = 200


def show(tables: Sequence[formats.Table], lines: Sequence[str], verdict: str) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    for table in tables:
        console.print(formats.terminal(table, console.width), "")
    for line in lines:
        console.print(Text(printable(line)), soft_wrap=True)
    console.print(Text(printable(verdict), style="bold"), soft_wrap=True)
