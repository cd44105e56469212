"""The outcome of a run, and every way to read it."""

from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.reporting import formats, tables, terminal, wording
from skml_ext.experiment.storing.store import PathLike, write_text


class Results(Analysis):
    """What `compare`, `reproduce` and `load_results` return.

    A method with a failed or unfinished job on a data set has NaN in that data set's summary and
    takes no part in its tests: a mean over other folds would not be comparable.

    Parameters
    ----------
    record : RunRecord
        What was run.
    outcomes : dict of str to Outcome
        The finished jobs, by key.
    metrics : dict of str to Metric, optional
        What to measure.

    Attributes
    ----------
    record : RunRecord
        The data sets, methods, seeds, versions and command of the run.
    metrics : dict of str to Metric
        `skml_ext.metrics.METRICS`, and any added by `with_metric`.
    datasets : list of str
        Their names.
    """

    # The files that a run writes to its folder, and the method that writes each.
    _reports = {
        "scores.csv": "to_csv",
        "summary.md": "to_markdown",
        "summary.tex": "to_latex",
        "report.html": "to_html",
    }

    def verdict(self) -> str:
        """Answer in a sentence or two.

        Returns
        -------
        str
            Which method is best, and whether that is clear.
        """
        return wording.verdict(self)

    def show(self) -> None:
        """Print the main tables and the verdict, as the command line does."""
        terminal.show(self._main_tables(), wording.notes(self), self.verdict())

    def to_csv(self, path: PathLike | None = None) -> str:
        """Export `scores`.

        Parameters
        ----------
        path : path, optional
            Where to write it as well.

        Returns
        -------
        str
            The CSV.
        """
        return write_text(path, formats.csv_text(self.scores))

    def to_markdown(self, path: PathLike | None = None) -> str:
        """Export the main tables.

        Parameters
        ----------
        path : path, optional
            Where to write it as well.

        Returns
        -------
        str
            The Markdown.
        """
        return write_text(path, "\n".join(map(formats.markdown, self._main_tables())))

    def to_latex(self, path: PathLike | None = None) -> str:
        """Export the main tables.

        Parameters
        ----------
        path : path, optional
            Where to write it as well.

        Returns
        -------
        str
            The LaTeX, which needs booktabs.
        """
        return write_text(path, "\n".join(map(formats.latex, self._main_tables())))

    def to_html(self, path: PathLike | None = None) -> str:
        """Make the report.

        Parameters
        ----------
        path : path, optional
            Where to write it as well.

        Returns
        -------
        str
            One self-contained page.
        """
        return write_text(path, self._page())

    def _main_tables(self) -> list[formats.TextTable]:
        return tables.main_tables(self)

    def _page(self) -> str:
        from skml_ext.experiment.reporting.page import comparison_page  # loads matplotlib

        return comparison_page(self)
