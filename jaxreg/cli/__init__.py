"""The `jaxreg` command. Commands import what they need when they run, so `--help` is instant."""

from jaxreg.cli.app import main

__all__ = ["main"]
