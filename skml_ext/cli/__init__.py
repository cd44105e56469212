"""The `skml-ext` command. Each subcommand imports what it needs, so that `--help` is quick."""

import io
import shlex
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer
from typer import Option

from skml_ext._version import __version__
from skml_ext.cli._compare import compare, list_methods
from skml_ext.cli._describe import describe
from skml_ext.cli._messages import OneLineWarnings, show_error
from skml_ext.cli._models import evaluate, fit, predict
from skml_ext.cli._papers import reproduce

app = typer.Typer(
    help="Train, apply and compare multi-label classifiers, or rerun two papers.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fit, predict, evaluate, compare, reproduce, describe):
    app.command()(command)
app.command("methods")(list_methods)


@app.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        print(f"skml-ext {__version__}")
        raise typer.Exit


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : list of str, optional
        By default, the arguments of this process.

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
            warnings.showwarning = OneLineWarnings()
            app(arguments, prog_name="skml-ext", obj=shlex.join(["skml-ext", *arguments]))
    except SystemExit as stop:
        return int(stop.code or 0)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        show_error(error)
        return 2
    return 0
