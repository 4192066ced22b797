"""The flags that Extract adds to the commands."""

from pathlib import Path
from typing import Any


def extend(commands: Any) -> None:
    """`commands` is what `add_subparsers` returned."""
    commands.choices["generate"].add_argument(
        "--csv", type=Path, metavar="FILE", help="write the fields as a table"
    )
    commands.choices["convert"].add_argument(
        "--fields", help="the form of the labelled documents in --prompts"
    )
