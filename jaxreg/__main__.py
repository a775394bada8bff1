"""Run the command line as `python -m jaxreg`."""

from jaxreg.cli import main

main()
