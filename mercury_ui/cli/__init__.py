"""The command line."""

from mercury_ui.cli.parser import main

__all__ = ["main"]
