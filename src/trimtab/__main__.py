"""Lets `python -m trimtab` stand in for the `trimtab` command."""

from trimtab.cli.main import main

main()
