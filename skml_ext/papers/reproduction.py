"""`reproduce`: rerun the comparisons of the two papers."""

from collections.abc import Iterable
from dataclasses import replace

from skml_ext._core.types import Seed
from skml_ext.experiment.methods import build
from skml_ext.experiment.reporting.phrases import listed
from skml_ext.experiment.runner import run_tasks
from skml_ext.experiment.running.options import check_options
from skml_ext.experiment.running.plan import Task
from skml_ext.experiment.running.problem import Problem
from skml_ext.experiment.storing.record import RunRecord
from skml_ext.experiment.storing.store import PathLike
from skml_ext.papers import mulan, published
from skml_ext.papers.results import Reproduction
from skml_ext.papers.settings import SETTINGS


def reproduce(
    paper: str | None = None,
    *,
    out: PathLike | None = None,
    data_home: PathLike | None = None,
    download: bool = False,
    repeats: int | None = None,
    n_jobs: int | None = -1,
    random_state: Seed = 0,
    verbose: int = 0,
    command: str | None = None,
) -> Reproduction:
    """Measure every row of the papers' result tables.

    The MaxLDBP paper's BR, CC, ECC and RAkEL run twice: over a network, as it describes them, and
    over C4.5 on MULAN's folds.

    Yeast is bundled. Human and Plant are left out, with a remark in `Results.record.remarks`,
    unless they are in the data home or `download` is set.

    Parameters
    ----------
    paper : {"maxldbp", "mlfam"}, optional
        Both by default.
    out : path, optional
        Save the jobs and the report here. A rerun reuses finished jobs.
    data_home : path, optional
        The folder that holds the data sets, as in `skml_ext.datasets.load_dataset`.
    download : bool, default=False
        Fetch the data sets that it lacks.
    repeats : int, optional
        Seeds for every method that has randomness, in place of each one's own number.
    n_jobs : int, default=-1
        Jobs to run at once; -1 is one per core.
    random_state : int, RandomState or None, default=0
        Seeds the methods and the ML-FAM paper's folds.
    verbose : int, default=0
        Show progress.
    command : str, optional
        What the report shows as the way to repeat the run.

    Returns
    -------
    Results
        See its `verdict`, `published_vs_measured` and `to_html`.

    See Also
    --------
    compare : The same harness, for your own methods and data.
    """
    seed = check_options(
        repeats=1 if repeats is None else repeats, n_jobs=n_jobs, random_state=random_state
    )
    if paper is not None and paper not in published.PAPERS:
        raise ValueError(f"Unknown paper {paper!r}. Choose {listed([*published.PAPERS], 'or')}.")
    papers = [paper] if paper else list(published.PAPERS)
    command = command or f"skml_ext.reproduce({paper!r}, repeats={repeats}, random_state={seed})"
    record = RunRecord("average_precision", seed, command, papers)

    tasks: dict[tuple[str, str], Task] = {}
    absent = []
    for source, dataset, protocol in published.designs(papers):
        name = published.run_name(dataset, protocol)
        try:
            once = _problem(dataset, protocol, seed, data_home, download)
        except FileNotFoundError:
            absent.append(dataset)
            continue
        for setting in SETTINGS[source, protocol]:
            problem = once.repeated((repeats or setting.seeds) if setting.seeds else 1)
            tasks[name, setting.method] = Task(
                problem, setting.method, build(setting.estimator), setting.note, threaded=True
            )
    if absent:
        record.remarks.append(_how_to_get(dict.fromkeys(absent)))
    return run_tasks(Reproduction, list(tasks.values()), record, out, n_jobs, verbose)


def _problem(
    dataset: str, protocol: str, seed: int, data_home: PathLike | None, download: bool
) -> Problem:
    from skml_ext.datasets import load_dataset

    def load(variant: str) -> Problem:
        data = load_dataset(dataset, variant, data_home=data_home, download=download)
        return Problem.of(published.run_name(dataset, protocol), data)

    if protocol == "split":
        return load("train").tested_on(load("test"))
    whole = load("undivided")
    if protocol != mulan.PROTOCOL:
        return whole.cross_validated(int(protocol.removeprefix("cv")), seed)
    folds = mulan.folds(mulan.file_order(dataset, len(whole.targets)))
    return replace(whole.cross_validated(folds, seed), protocol="MULAN's 10 folds")


def _how_to_get(datasets: Iterable[str]) -> str:
    return (
        f"Left out, because not found: {listed(list(datasets))}. Fetch with --download, or name "
        "the folder that holds the data with --data-home."
    )
