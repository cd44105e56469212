"""`compare` and `methods`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from skml_ext.cli._reading import reads_data
from skml_ext.cli._running import Jobs, Out, Scheduler, Seed, report, running


@reads_data()
def compare(
    context: typer.Context,
    data: Annotated[list[str], Argument(help="Data files, or catalogue names.")],
    methods: Annotated[
        list[str] | None,
        Option(
            metavar="LIST",
            help="Short names or import paths, with parameters and optional names: "
            "'mlfam(vigilance=0.8),svm=br(sklearn.svm.SVC)'. `skml-ext methods` lists the short "
            "names and the defaults.",
        ),
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Test rows, in place of --cv. Give it once per DATA."),
    ] = None,
    split: Annotated[
        bool, Option("--split", help="Use the catalogue's own train/test split, in place of --cv.")
    ] = False,
    cv: Annotated[int | None, Option(metavar="N", help="Number of folds; by default, 10.")] = None,
    repeats: Annotated[int, Option(metavar="N", help="Run it all N times, with new seeds.")] = 1,
    metric: Annotated[
        str,
        Option(
            metavar="NAME", help="The metric that the answer is about; by default, one to suit."
        ),
    ] = "auto",
    out: Out = None,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Compare methods on your data, and say whether the differences are real."""
    from skml_ext.datasets import available_datasets, load_table, load_table_pair
    from skml_ext.experiment import comparison
    from skml_ext.experiment.methods import named_methods

    if bool(test) + split + (cv is not None) > 1:
        raise ValueError("Give only one of --test, --split and --cv.")
    if test and len(test) != len(data):
        raise ValueError(f"Give --test once per data set: got {len(test)} for {len(data)}.")
    # An import path may name a module in the working folder, as under `python -m`.
    sys.path.append(str(Path.cwd()))
    estimators = named_methods(methods) if methods else None
    names = _dataset_names(data)
    training, testing = {}, {}
    for name, source, other in zip(names, data, test or data, strict=True):
        if split and source.lower() not in available_datasets():
            raise ValueError(f"--split is for catalogue names. Give {source} its rows with --test.")
        if test and Path(source).resolve() == Path(other).resolve():
            raise ValueError(f"--test must not be the training data, {source}.")
        if test or split:
            training[name], testing[name] = load_table_pair(source, other, **reading)
        else:
            training[name] = load_table(source, require_labels=True, **reading)
    with running(context, scheduler, out, jobs, seed) as options:
        results = comparison.compare(
            estimators,
            training,
            test=testing or None,
            cv=cv,
            repeats=repeats,
            metric=metric,
            **options,
        )
    report(results, out)


def list_methods() -> None:
    """List the short names that --methods takes."""
    from skml_ext.experiment.methods import DEFAULT_METHODS, SHORT_NAMES

    for name, (_, path) in SHORT_NAMES.items():
        print(f"{name:<18}{path}{'  (default)' * (name in DEFAULT_METHODS.split(','))}")


def _dataset_names(sources: list[str]) -> list[str]:
    """File names without their endings, or the whole paths where those would clash."""
    if len({Path(source).resolve() for source in sources}) < len(sources):
        raise ValueError("A data set is given twice.")
    stems = [Path(source.removesuffix(".gz")).stem for source in sources]
    return stems if len(set(stems)) == len(stems) else sources
