"""Hand jobs to joblib, and outlive a worker that crashes."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skml_ext.experiment.running.cluster import dask_backend_that_returns_errors
from skml_ext.experiment.running.jobs import Failure, Job, run_job
from skml_ext.experiment.storing.outcome import Outcome

Finished = Generator[tuple[str, Outcome | Failure], None, None]


def run_jobs(jobs: Sequence[Job], n_jobs: int | None) -> Finished:
    """Yield each job's key and result as it finishes.

    Our estimators run in threads, which start at once and compile each kernel once. Others may
    hold the GIL or crash, and get processes. A backend that the caller chose overrides both.
    """
    for threaded in (True, False):
        if batch := [job for job in jobs if job.threaded == threaded]:
            yield from _run_or_find_culprit(batch, n_jobs)


def _run_or_find_culprit(jobs: Sequence[Job], n_jobs: int | None) -> Finished:
    """A crash loses every running job, so try each method alone to see whose fault it was."""
    left = {job.key: job for job in jobs}
    try:
        for key, result in _run(jobs, n_jobs):
            del left[key]
            yield key, result
    except Exception as error:
        by_method = _by_method(left.values())
        if len(by_method) == 1:
            yield from ((key, Failure.of(error)) for key in left)
        else:
            for group in by_method:
                yield from _run_or_find_culprit(group, n_jobs)


def _by_method(jobs: Iterable[Job]) -> list[list[Job]]:
    groups: dict[int, list[Job]] = {}
    for job in jobs:
        groups.setdefault(id(job.method), []).append(job)
    return list(groups.values())


def longest_first(jobs: Sequence[Job], took: Mapping[str, float]) -> Iterator[Job]:
    """One job of each method, then the rest by what that one `took`, so no core idles at the end.

    `took` fills up meanwhile. A job that is not in it yet is still running, and so is long.
    """
    queues = {group[0].key: deque(group) for group in _by_method(jobs)}
    for queue in queues.values():
        yield queue.popleft()
    while waiting := [key for key, queue in queues.items() if queue]:
        yield queues[max(waiting, key=lambda key: took.get(key, math.inf))].popleft()


def _run(jobs: Sequence[Job], n_jobs: int | None) -> Finished:
    parallel = Parallel(
        n_jobs=n_jobs,
        backend=dask_backend_that_returns_errors(),
        prefer="threads" if jobs[0].threaded else "processes",
        batch_size=1,
        return_as="generator_unordered",
    )
    shares_machine = effective_n_jobs(n_jobs) > 1
    lost = None
    took: dict[str, float] = {}
    calls = (delayed(run_job)(job, shares_machine) for job in longest_first(jobs, took))
    for result in parallel(calls):
        if isinstance(result, BaseException):
            lost = result
        else:
            key, outcome = result
            took[key] = outcome.facts["fit_time"] if isinstance(outcome, Outcome) else 0
            yield result
    if lost:
        raise lost
