"""The flags that Extract adds to the commands."""

import argparse
from pathlib import Path
from typing import Any

from typing_extensions import override


class _AsTable(argparse.Action):
    """With this flag, `table_command` runs in place of `generate`."""

    @override
    def __call__(self, _: Any, arguments: argparse.Namespace, path: Any, flag: Any = None) -> None:
        arguments.csv, arguments.module = path, f"{__package__}.table_command"


def extend(commands: Any) -> None:
    """`commands` is what `add_subparsers` returned."""
    commands.choices["generate"].add_argument(
        "--csv", action=_AsTable, type=Path, metavar="FILE", help="write the fields as a table"
    )
    commands.choices["convert"].add_argument(
        "--fields", help="the form of the labelled documents in --prompts"
    )
