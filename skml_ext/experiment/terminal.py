"""Print results in the terminal."""

from rich.console import Console
from rich.text import Text

from skml_ext._core.text import printable
from skml_ext.experiment import claims, formats, tables, wording
from skml_ext.experiment.results import Results

_UNWRAPPED_WIDTH = 200


def show_results(results: Results) -> None:
    shown = tables.main_tables(results)
    lines = []
    if results.record.papers:
        shown.append(claims.claims_table(claims.judge(results)))
    else:
        for dataset in results.datasets:
            lines += [f"{dataset}: {caution}" for caution in wording.cautions(results, dataset)]
            if len(results.datasets) > 1:
                lines.append(wording.dataset_verdict(results, dataset))
    console = Console()
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    for table in shown:
        console.print(formats.terminal(table, console.width), "")
    for line in [*lines, *results.record.remarks]:
        console.print(Text(printable(line)), soft_wrap=True)
    console.print(Text(printable(results.verdict()), style="bold"), soft_wrap=True)
