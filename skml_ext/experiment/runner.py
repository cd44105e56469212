"""Run a plan: reuse what a folder holds, run the rest, and save each job as it finishes."""

import warnings
from collections.abc import Sequence
from contextlib import closing

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from sklearn.exceptions import FitFailedWarning

from skml_ext.experiment.dispatch import run_jobs
from skml_ext.experiment.formats import csv_text
from skml_ext.experiment.jobs import Failure, Outcome, one_native_thread
from skml_ext.experiment.plan import Task, plan_jobs
from skml_ext.experiment.record import RunRecord
from skml_ext.experiment.results import Results
from skml_ext.experiment.store import PathLike, Store, write_text
from skml_ext.experiment.wording import failure_lines

_REPORTS = {
    "scores.csv": Results.to_csv,
    "summary.md": Results.to_markdown,
    "summary.tex": Results.to_latex,
    "report.html": Results.to_html,
}
_PUBLISHED_REPORT = "published_vs_measured.csv"


def run_tasks(
    tasks: Sequence[Task],
    record: RunRecord,
    out: PathLike | None,
    n_jobs: int | None,
    verbose: int,
) -> Results:
    """Run `tasks`, fill in `record`, and write the reports if there is a folder."""
    jobs = plan_jobs(tasks, record)
    store = None if out is None else Store(out)
    outcomes: dict[str, Outcome] = {}
    if store:
        store.begin(record, [*_REPORTS, *([_PUBLISHED_REPORT] if record.papers else [])])
        outcomes = store.load_outcomes(record)
    pending = [job for job in jobs if job.key not in outcomes]
    with (
        one_native_thread(),
        _progress_bar(verbose) as progress,
        closing(run_jobs(pending, n_jobs)) as finished,
    ):
        title = f"Fitting ({len(outcomes)} reused)" if outcomes else "Fitting"
        bar = progress.add_task(title, total=len(jobs), completed=len(outcomes))
        for key, result in finished:
            if isinstance(result, Failure):
                for entry in record.jobs:
                    if entry.key == key:
                        entry.error, entry.traceback = result.error, result.traceback
            else:
                outcomes[key] = result
                if store:
                    store.save_outcome(key, result)
            progress.advance(bar)

    results = Results(record, outcomes)
    if store:
        _write_reports(results, store)
    for line in failure_lines(results):
        warnings.warn(line, FitFailedWarning, stacklevel=3)
    return results


def _progress_bar(verbose: int) -> Progress:
    return Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=2,
        disable=not verbose,
    )


def _write_reports(results: Results, store: Store) -> None:
    if results.record.papers:
        write_text(store.folder / _PUBLISHED_REPORT, csv_text(results.published_vs_measured()))
    else:
        store.discard(_PUBLISHED_REPORT)
    store.save_record(results.record)
    for name, write in _REPORTS.items():
        write(results, store.folder / name)
