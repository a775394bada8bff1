"""Options mean the same from Python, TOML and the command line."""

from dataclasses import fields

import pytest
import typer
from typer.testing import CliRunner

from jaxreg.cli.data_options import with_data_options
from jaxreg.data import DataOptions
from jaxreg.errors import OptionError


def test_keywords_are_normalised():
    options = DataOptions.from_keywords(target="y", drop=[0, "id"], separator="tab", keep=None)
    assert (options.target, options.drop, options.separator) == (("y",), (0, "id"), "\t")


@pytest.mark.parametrize(
    "keywords",
    [{"targte": "y"}, {"drop": 1.5}, {"separator": ";;"}, {"header": 0}, {"format": "pdf"}],
)
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises(OptionError, match=next(iter(keywords))):
        DataOptions.from_keywords(**keywords)


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_named(read, encoding):
    with pytest.raises(OptionError, match=encoding):
        read("x,y\n1,2\n", encoding=encoding)


def test_a_command_gets_one_option_for_each_field():
    app, calls = typer.Typer(rich_markup_mode=None), []

    @app.command()
    @with_data_options
    def command(path: str, data_options: DataOptions, ridge: float = 0.0):
        calls.append((path, data_options, ridge))

    arguments = "f.csv --target y --drop a --drop 2 --no-header --missing -999 --ridge 2"
    CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    expected = DataOptions(target=("y",), drop=("a", "2"), header=False, missing=("-999",))
    assert calls == [("f.csv", expected, 2.0)]
    shown = CliRunner().invoke(app, ["--help"]).output
    assert all(f"--{field.name.replace('_', '-')}" in shown for field in fields(DataOptions))
