"""What the commands that run jobs share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from skml_ext._core.text import printable
from skml_ext.cli._messages import say

_INTERRUPTED = 130
_SCHEDULER_TIMEOUT = 10

Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="Save the jobs and reports here. A rerun reuses finished jobs."),
]
Seed = Annotated[int, Option(metavar="N", help="Seeds the splits and the methods.")]
Jobs = Annotated[int, Option(metavar="N", help="Jobs to run at once; -1 is one per core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


@contextmanager
def running(
    context: typer.Context, scheduler: str | None, out: Path | None, jobs: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield the options that `compare` and `reproduce` share, on the cluster if there is one."""
    from sklearn.exceptions import FitFailedWarning

    # `report` prints failures after the tables, where they are seen.
    warnings.filterwarnings("ignore", ".* failed on ", FitFailedWarning)
    options = {"out": out, "n_jobs": jobs, "random_state": seed, "verbose": 1}
    try:
        with _backend(scheduler):
            yield {**options, "command": context.obj}
    except KeyboardInterrupt:
        say(f"Stopped. {'Run it again to go on.' if out else 'With --out, a run can resume.'}")
        raise typer.Exit(_INTERRUPTED) from None


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
    with Client(scheduler, timeout=_SCHEDULER_TIMEOUT), parallel_config(backend="dask"):
        yield


def report(results: Any, out: Path | None) -> None:
    from skml_ext.experiment.reporting import wording

    results.show()
    print(printable(f"Report: {out / 'report.html'}") if out else "Add --out DIR for a report.")
    for line in (failures := wording.failure_lines(results)):
        say(f"Error: {line}")
    if failures:
        raise typer.Exit(1)
