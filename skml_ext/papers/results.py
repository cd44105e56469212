"""The results of a reproduction."""

import pandas as pd

from skml_ext.experiment.reporting import formats, terminal
from skml_ext.experiment.results import Results
from skml_ext.experiment.storing.store import PathLike, Store, write_text
from skml_ext.papers import agreement, claims, published, tables


class Reproduction(Results):
    """`Results` whose verdict, tables and report set our figures beside the papers'."""

    _reports = {"published_vs_measured.csv": "_write_published", **Results._reports}

    def published_vs_measured(self) -> pd.DataFrame:
        """Set each published figure beside ours.

        Returns
        -------
        DataFrame
            A row per figure, with `published`, `measured` and `measured_sd` (over seeds). `c45` is
            the same method over C4.5 on MULAN's folds, where that was run. Beside each micro F1
            stand `measured_example_f1` and `c45_example_f1`.
        """
        return published.beside_measured(self)

    def verdict(self) -> str:
        """Say how many figures came out as published, and how the claims fare.

        Returns
        -------
        str
            A few sentences.
        """
        figures = agreement.compared(self)
        lines = agreement.headline(figures), *agreement.findings(figures)
        return " ".join([*lines, claims.overall(claims.judge(self))])

    def show(self) -> None:
        """Print the main table and the summary, as the command line does."""
        shown = [*tables.main_table(self), agreement.groups_table(agreement.compared(self))]
        terminal.show(shown, self.record.remarks, self.verdict())

    def _main_tables(self) -> list[formats.TextTable]:
        return [*agreement.tables(agreement.compared(self)), *tables.paper_tables(self)]

    def _page(self) -> str:
        from skml_ext.papers.page import reproduction_page  # loads matplotlib

        return reproduction_page(self)

    def _write_published(self, path: PathLike) -> None:
        write_text(path, formats.csv_text(self.published_vs_measured()))


def load_results(folder: PathLike) -> Results:
    """Read the results that `compare` or `reproduce` saved, finished or not, without refitting.

    Parameters
    ----------
    folder : path
        The `out` of the run.

    Returns
    -------
    Results
        As the run returned them.

    See Also
    --------
    compare, reproduce : Make such a folder.
    """
    record, outcomes = Store(folder).load()
    return (Reproduction if record.papers else Results)(record, outcomes)
