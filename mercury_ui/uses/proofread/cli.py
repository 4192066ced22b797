"""The `proofread` command's flags."""

import argparse
from pathlib import Path
from typing import Any

from engine.uses.proofread import PROOFREAD
from mercury_ui.cli.flags import AddToList, add_model_flags


def extend(commands: Any) -> None:
    """`commands` is what `add_subparsers` returned."""
    command = commands.add_parser("proofread", help="print a file with its mistakes mended")
    command.add_argument("file", type=Path, metavar="FILE", help="or - for standard input")
    command.add_argument("--diff", action="store_true", help="print a unified diff")
    command.add_argument(
        "--json", action="store_true", help="print one JSON object, with the edits"
    )
    add = command.add_argument_group("settings", argument_default=argparse.SUPPRESS).add_argument
    for name in ("steps", "creativity", "threshold", "seed", "pin", "noise"):
        setting = PROOFREAD.declaration(name)
        action = AddToList if setting.is_list else "store"
        add(f"--{name}", action=action, type=setting.kind, help=setting.help)
    add_model_flags(command)
    command.set_defaults(module=f"{__package__}.command")
