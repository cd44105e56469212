"""The `skml-ext` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from skml_ext._core.text import printable
from skml_ext._version import __version__

_INTERRUPTED = 130
_SCHEDULER_TIMEOUT = 10
_MOST_NAMES = 10
_NAME_LISTS = ("labels", "ignore", "categorical")
_READING_OPTIONS = (
    *("label_count", "label_location", "encoding", "data_home", "download"),
    *("separator", "decimal", "tag_separator", "header"),
)

app = typer.Typer(
    help="Compare multi-label classifiers, or rerun the MaxLDBP and ML-FAM papers.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="Save the jobs and reports here. A rerun reuses finished jobs."),
]
Seed = Annotated[int, Option(metavar="N", help="Seeds the splits and the methods.")]
Jobs = Annotated[int, Option(metavar="N", help="Jobs to run at once; -1 is one per core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
DataHome = Annotated[
    Path | None, Option(metavar="DIR", help="Where the catalogue's data sets are kept.")
]
Download = Annotated[bool, Option("--download", help="Fetch catalogue data sets that are absent.")]
Labels = Annotated[
    str | None, Option(metavar="XML|NAME,NAME", help="A MULAN XML file, or the label columns.")
]
LabelCount = Annotated[int | None, Option(metavar="N", help="The number of label columns.")]
LabelLocation = Annotated[
    str | None, Option(metavar="start|end", help="Where those are; by default, the end.")
]
Ignore = Annotated[
    str | None, Option(metavar="NAME,NAME", help="Columns to leave out, such as an identifier.")
]
Encoding = Annotated[str, Option(metavar="NAME", help="The text encoding of the files.")]
Categorical = Annotated[
    str | None,
    Option(metavar="NAME,NAME", help="CSV columns to one-hot encode, whatever they hold."),
]
Separator = Annotated[str | None, Option(metavar="CHAR", help="Between the cells of a CSV file.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="A CSV file's decimal mark.")]
TagSeparator = Annotated[str | None, Option(metavar="CHAR", help="Between tags in one column.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a CSV file names its columns.")
]


@app.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        print(f"skml-ext {__version__}")
        raise typer.Exit


@app.command()
def compare(
    context: typer.Context,
    data: Annotated[list[str], Argument(help="ARFF or CSV files, or catalogue names.")],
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
        str, Option(metavar="NAME", help="The metric that the answer is about.")
    ] = "average_precision",
    out: Out = None,
    labels: Labels = None,
    label_count: LabelCount = None,
    label_location: LabelLocation = None,
    ignore: Ignore = None,
    encoding: Encoding = "utf-8",
    categorical: Categorical = None,
    separator: Separator = None,
    decimal: Decimal = None,
    tag_separator: TagSeparator = None,
    header: Header = None,
    data_home: DataHome = None,
    download: Download = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Compare methods on your data, and say whether the differences are real."""
    from skml_ext import datasets, experiment
    from skml_ext.experiment.methods import DEFAULT_METHODS, named_methods

    if bool(test) + split + (cv is not None) > 1:
        raise ValueError("Give only one of --test, --split and --cv.")
    if test and len(test) != len(data):
        raise ValueError(f"Give --test once per data set: got {len(test)} for {len(data)}.")
    # An import path may name a module in the working folder, as under `python -m`.
    sys.path.append(str(Path.cwd()))
    estimators = named_methods(methods or DEFAULT_METHODS)
    names = _dataset_names(data)
    reading = _reading_options(context)
    training, testing = {}, {}
    for name, source, other in zip(names, data, test or data, strict=True):
        if split and source.lower() not in datasets.available_datasets():
            raise ValueError(f"--split is for catalogue names. Give {source} its rows with --test.")
        if test and Path(source).resolve() == Path(other).resolve():
            raise ValueError(f"--test must not be the training data, {source}.")
        if test or split:
            training[name], testing[name] = datasets.load_pair(source, other, **reading)
        else:
            training[name] = datasets.load(source, **reading)
    with _running(context, scheduler, out, jobs, seed) as options:
        results = experiment.compare(
            estimators,
            training,
            test=testing or None,
            cv=cv,
            repeats=repeats,
            metric=metric,
            **options,
        )
    _report(results, out)


@app.command()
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
    """Rerun the papers' tables, and print each measured figure beside the published one."""
    from skml_ext import experiment

    with _running(context, scheduler, out, jobs, seed) as options:
        results = experiment.reproduce(
            paper, data_home=data_home, download=download, repeats=repeats, **options
        )
    _report(results, out)


@app.command()
def describe(
    context: typer.Context,
    data: Annotated[str, Argument(help="An ARFF or CSV file, or a catalogue name.")],
    labels: Labels = None,
    label_count: LabelCount = None,
    label_location: LabelLocation = None,
    ignore: Ignore = None,
    encoding: Encoding = "utf-8",
    categorical: Categorical = None,
    separator: Separator = None,
    decimal: Decimal = None,
    tag_separator: TagSeparator = None,
    header: Header = None,
    data_home: DataHome = None,
    download: Download = False,
) -> None:
    """Print a data set's size, label statistics and missing values."""
    from skml_ext import datasets

    found = datasets.describe(datasets.load(data, **_reading_options(context)))
    empty = found.empty_labels
    shown = ", ".join(empty[:_MOST_NAMES]) + ", ..." * (len(empty) > _MOST_NAMES)
    lines = {
        "Rows": f"{found.n_rows:,}",
        "Features": f"{found.n_features:,} ({'sparse' if found.is_sparse else 'dense'})",
        "Labels": f"{found.n_labels:,}",
        "Cardinality": f"{found.cardinality:.3f} labels per row",
        "Density": f"{found.density:.3f}",
        "Distinct label sets": f"{found.n_label_sets:,}",
        "Imbalance": f"mean {found.mean_imbalance:.2f}, max {found.max_imbalance:.2f} "
        "(count of the commonest label / a label's own)",
        "Empty labels": f"{len(empty):,}" + f" ({shown})" * bool(empty),
        "Rows with no label": f"{found.n_empty_rows:,}",
        "Missing values": f"{found.n_missing_values:,}",
    }
    for name, value in lines.items():
        print(f"{name:<21}{printable(value)}")


@app.command("methods")
def list_methods() -> None:
    """List the short names that --methods takes."""
    from skml_ext.experiment.methods import DEFAULT_METHODS, SHORT_NAMES

    for name, (_, path) in SHORT_NAMES.items():
        print(f"{name:<18}{path}{'  (default)' * (name in DEFAULT_METHODS.split(','))}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Returns
    -------
    int
        0 on success, 1 if a method failed, 2 for bad input, and 130 after Ctrl-C.
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _OneLineWarnings()
            app(arguments, prog_name="skml-ext", obj=shlex.join(["skml-ext", *arguments]))
    except SystemExit as stop:
        return int(stop.code or 0)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        _say(f"Error: {error}{_options_named_in(str(error))}")
        return 2
    return 0


def _options_named_in(message: str) -> str:
    """The readers' advice names Python keywords: spell them as options too."""
    options = [
        f"--{name.replace('_', '-')}"
        for name in (*_NAME_LISTS, *_READING_OPTIONS)
        if re.search(rf"\b([Pp]ass|as) {name}\b|\b{name}=", message) and f"--{name}" not in message
    ]
    return f" On the command line: {', '.join(options)}." if options else ""


class _OneLineWarnings:
    """Show each warning once, without its source code."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def __call__(self, message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := " ".join(str(message).split())) not in self._shown:
            self._shown.add(text)
            _say(f"Warning: {text}")


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _reading_options(context: typer.Context) -> dict[str, Any]:
    """The command's options that are keywords of `datasets.load`."""
    options = {name: context.params[name] for name in (*_NAME_LISTS, *_READING_OPTIONS)}
    for option in _NAME_LISTS:
        text = options[option]
        if text is not None and not text.lower().endswith(".xml"):
            options[option] = [name.strip() for name in text.split(",")]
    return options


def _dataset_names(sources: list[str]) -> list[str]:
    """File names without their endings, or the whole paths where those would clash."""
    if len({Path(source).resolve() for source in sources}) < len(sources):
        raise ValueError("A data set is given twice.")
    stems = [Path(source.removesuffix(".gz")).stem for source in sources]
    return stems if len(set(stems)) == len(stems) else sources


@contextmanager
def _running(
    context: typer.Context, scheduler: str | None, out: Path | None, jobs: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield the options that `compare` and `reproduce` share, on the cluster if there is one."""
    from sklearn.exceptions import FitFailedWarning

    # `_report` prints failures after the tables, where they are seen.
    warnings.filterwarnings("ignore", ".* failed on ", FitFailedWarning)
    options = {"out": out, "n_jobs": jobs, "random_state": seed, "verbose": 1}
    try:
        with _backend(scheduler):
            yield {**options, "command": context.obj}
    except KeyboardInterrupt:
        _say(f"Stopped. {'Run it again to go on.' if out else 'With --out, a run can resume.'}")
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


def _report(results: Any, out: Path | None) -> None:
    from skml_ext.experiment import terminal, wording

    terminal.show_results(results)
    print(printable(f"Report: {out / 'report.html'}") if out else "Add --out DIR for a report.")
    for line in (failures := wording.failure_lines(results)):
        _say(f"Error: {line}")
    if failures:
        raise typer.Exit(1)
