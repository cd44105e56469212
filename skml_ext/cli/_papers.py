"""`reproduce`."""

from typing import Annotated

import typer
from typer import Argument, Option

from skml_ext.cli._reading import DataHome, Download
from skml_ext.cli._running import Jobs, Out, Scheduler, Seed, report, running


def reproduce(
    context: typer.Context,
    paper: Annotated[
        str | None, Argument(metavar="[maxldbp|mlfam]", help="One paper; by default, both.")
    ] = None,
    out: Out = None,
    data_home: DataHome = None,
    download: Download = False,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Seeds for every method that has randomness.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Rerun the papers' tables, and say which published figures come out, and why others do not."""
    from skml_ext.papers import reproduction

    with running(context, scheduler, out, jobs, seed) as options:
        results = reproduction.reproduce(
            paper, data_home=data_home, download=download, repeats=repeats, **options
        )
    report(results, out)
