"""The readers' keywords as options, spelled out once for every command that reads a file."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

DataHome = Annotated[
    Path | None, Option(metavar="DIR", help="Where the catalogue's data sets are kept.")
]
Download = Annotated[bool, Option("--download", help="Fetch catalogue data sets that are absent.")]
Command = Callable[..., None]


def _option(kind: type, metavar: str, text: str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text)]


_NAME_LISTS = ("labels", "ignore", "categorical", "as_text")
_OPTIONS = {
    "labels": _option(str, "XML|NAME,NAME", "A MULAN XML file, or the label columns."),
    "label_count": _option(int, "N", "The number of label columns."),
    "label_location": _option(str, "start|end", "Where those are; by default, the end."),
    "ignore": _option(str, "NAME,NAME", "Columns to leave out."),
    "id": _option(str, "COLUMN", "The column that names the rows. It is not a feature."),
    "encoding": _option(str, "NAME", "The text encoding of the files; by default, UTF-8."),
    "categorical": _option(str, "NAME,NAME", "Columns of categories, whatever they look like."),
    "as_text": _option(str, "NAME,NAME", "Columns to keep as written, and not read as numbers."),
    "separator": _option(str, "CHAR", "Between the cells of a CSV file."),
    "decimal": _option(str, "CHAR", "A CSV file's decimal mark."),
    "day_first": Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")
    ],
    "tag_separator": _option(str, "CHAR", "Between tags in one column."),
    "header": Annotated[
        bool | None, Option("--header/--no-header", help="Whether a CSV file names its columns.")
    ],
    "sheet": _option(str, "NAME", "The sheet of an Excel workbook."),
    "data_home": DataHome,
    "download": Download,
}


def reads_data(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command the readers' options. Those that were set arrive as the dict `reading`."""
    names = [name for name in _OPTIONS if name not in without]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in names}
            reading = {k: _parsed(k, value) for k, value in given.items() if value is not None}
            command(**arguments, reading=reading)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(n, keyword, default=None, annotation=_OPTIONS[n]) for n in names]
        vars(run)["__signature__"] = inspect.Signature([*own, *added])
        run.__annotations__ = {p.name: p.annotation for p in [*own, *added]}
        return run

    return decorate


def _parsed(option: str, value: Any) -> Any:
    if option in _NAME_LISTS and not value.lower().endswith(".xml"):
        return [name.strip() for name in value.split(",")]
    return value


def spelled_as_options(keywords: Iterable[str]) -> list[str]:
    return [f"--{keyword.replace('_', '-')}" for keyword in keywords if keyword in _OPTIONS]
