"""Run a plan: reuse what a folder holds, run the rest, and save each job as it finishes."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from sklearn.exceptions import FitFailedWarning

from skml_ext._compute.native import one_native_thread
from skml_ext.experiment.reporting.wording import failure_lines
from skml_ext.experiment.results import Results
from skml_ext.experiment.running.dispatch import run_jobs
from skml_ext.experiment.running.jobs import Failure
from skml_ext.experiment.running.plan import Task, plan_jobs
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.experiment.storing.record import RunRecord
from skml_ext.experiment.storing.store import PathLike, Store

Kind = TypeVar("Kind", bound=Results)


def run_tasks(
    kind: type[Kind],
    tasks: Sequence[Task],
    record: RunRecord,
    out: PathLike | None,
    n_jobs: int | None,
    verbose: int,
) -> Kind:
    """Run `tasks`, fill in `record`, and write the reports if there is a folder."""
    jobs = plan_jobs(tasks, record, reusable=out is not None)
    store = None if out is None else Store(out)
    outcomes: dict[str, Outcome] = {}
    if store:
        store.begin(record, list(kind._reports))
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

    results = kind(record, outcomes)
    if store:
        store.finish(record, {name: getattr(results, m) for name, m in kind._reports.items()})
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
