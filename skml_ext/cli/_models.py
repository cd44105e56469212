"""`fit`, `predict` and `evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from skml_ext.cli._reading import reads_data

Model = Annotated[Path, Argument(help="A model file that `fit` wrote.")]
Threads = Annotated[int, Option(metavar="N", help="Threads to use; -1 is one per core.")]


@reads_data()
def fit(
    data: Annotated[str, Argument(help="A file of labelled rows, or a catalogue name.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="One that `skml-ext methods` lists, with any parameters: 'mlfam(vigilance=0.8)'.",
        ),
    ] = "softvoting",
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What the predicted labels aim at; by default, f1_micro."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=KIND",
            help="Read a column as a number, date, category, list or text. Give it once for each.",
        ),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the method.")] = 0,
    jobs: Threads = -1,
    *,
    reading: dict[str, Any],
) -> None:
    """Train a model on a labelled file, and save it."""
    from skml_ext.cli._fitting import build_model, fit_file

    fit_file(build_model(method, metric, column or [], seed, jobs), data, out, reading)


@reads_data()
def predict(
    model: Model,
    data: Annotated[str, Argument(help="A file with the model's columns. It needs no labels.")],
    out: Annotated[
        Path | None, Option(metavar="CSV", help="The file to write; by default, standard output.")
    ] = None,
    top_k: Annotated[
        int | None, Option(metavar="K", min=1, help="Give each row its K best labels.")
    ] = None,
    scores: Annotated[bool, Option("--scores", help="Add a column for each label.")] = False,
    explain: Annotated[
        bool, Option("--explain", help="Add the words or columns behind each label.")
    ] = False,
    jobs: Threads = -1,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a saved model's labels for each row of a file."""
    from skml_ext.cli._predicting import Wanted, predict_file
    from skml_ext.cli._saved import SavedModel

    predict_file(SavedModel(model, jobs), data, out, Wanted(top_k, scores, explain), reading)


@reads_data()
def evaluate(
    model: Model,
    data: Annotated[str, Argument(help="A file of labelled rows that the model has not seen.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write report.html and its full tables here.")
    ] = None,
    jobs: Threads = -1,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a saved model on a labelled file, and show its mistakes."""
    from skml_ext.cli._evaluating import evaluate_file
    from skml_ext.cli._saved import SavedModel

    evaluate_file(SavedModel(model, jobs), data, out, reading)
