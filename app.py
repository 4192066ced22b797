"""Starts Mercury Playground: `python app.py --help` lists the commands."""

import sys

from mercury_ui.cli import main

if __name__ == "__main__":
    sys.exit(main())
