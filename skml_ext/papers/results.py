"""The results of a reproduction."""

import pandas as pd

from skml_ext.experiment.reporting import formats, terminal
from skml_ext.experiment.results import Results
from skml_ext.experiment.storing.store import PathLike, Store, write_text
from skml_ext.papers import claims, published, tables


class Reproduction(Results):
    """`Results` whose verdict, tables and report set our figures beside the papers'."""

    _reports = {"published_vs_measured.csv": "_write_published", **Results._reports}

    def published_vs_measured(self) -> pd.DataFrame:
        """The reproduced papers' figures, with `measured` and `measured_sd` (over seeds)."""
        return published.beside_measured(self)

    def verdict(self) -> str:
        """The answer, in a sentence or two."""
        return claims.overall(claims.judge(self))

    def show(self) -> None:
        """Print the main tables and the verdict, as the command line does."""
        shown = [*self._main_tables(), claims.claims_table(claims.judge(self))]
        terminal.show(shown, self.record.remarks, self.verdict())

    def _main_tables(self) -> list[formats.Table]:
        return tables.paper_tables(self)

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
    """
    record, outcomes = Store(folder).load()
    return (Reproduction if record.papers else Results)(record, outcomes)
