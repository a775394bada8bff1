"""The command-line options that say how to read a data file, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from jaxreg.data.options import FORMATS, SEPARATORS, DataOptions

_COLUMNS, _TEXT, _SWITCH = list[str] | None, str | None, bool | None
# For each field of DataOptions: its type, what its value is called, and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "target": (
        _COLUMNS,
        "COLUMN",
        "Column to predict, by name or 0-based position; repeatable. Default: the last.",
    ),
    "drop": (_COLUMNS, "COLUMN", "Column to leave out; repeatable."),
    "row_weights": (_TEXT, "COLUMN", "Column that holds each row's weight."),
    "keep": (_COLUMNS, "COLUMN", "Use a column that looks like row numbers, names or dates."),
    "categorical": (_COLUMNS, "COLUMN", "Turn a column into indicators, whatever it holds."),
    "missing": (_COLUMNS, "MARK", "A further mark for a missing value, such as -999; repeatable."),
    "usual_missing": (_SWITCH, None, "Whether NA, ?, - and the like mean missing. Default: yes."),
    "format": (_TEXT, "NAME", f"One of {', '.join(FORMATS)}. Default: detected."),
    "separator": (_TEXT, "MARK", f"A character, or {', '.join(SEPARATORS)}. Default: detected."),
    "decimal": (_TEXT, "MARK", "Decimal mark, '.' or ','. Default: detected."),
    "encoding": (_TEXT, "NAME", "Text encoding, such as cp1252. Default: detected."),
    "header": (_SWITCH, None, "Whether the table starts with column names. Default: detected."),
    "skip_rows": (int | None, "N", "Number of rows above the table. Default: detected."),
    "sheet": (_TEXT, "NAME", "Sheet of a workbook, by name or 0-based position."),
}


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `data_options` parameter with one option for each of its fields."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [
        inspect.Parameter(
            name,
            keyword,
            default=None,
            annotation=Annotated[kind, typer.Option(metavar=value, help=text, show_default=False)],
        )
        for name, (kind, value, text) in _OPTIONS.items()
    ]
    parameters = []
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        parameters += options if name == "data_options" else [parameter.replace(kind=keyword)]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name, None) for name in _OPTIONS}
        command(**arguments, data_options=DataOptions.from_keywords(**given))

    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
