"""Parses the command line. Commands are imported late, so --help never waits for torch."""

import argparse
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from typing_extensions import override

from engine import PlaygroundError, Settings
from engine.core.errors import notices
from engine.core.modes import MODES
from engine.core.settings import ENDPOINT_TIMEOUT, LOSSES
from engine.measure.sweep.plan import (
    BENCH_TOKENS,
)
from engine.uses import USE_OF_MODE, uses_with
from mercury_ui import __version__
from mercury_ui.cli.flags import (
    add_baseline_flags,
    add_column_flag,
    add_endpoint_flags,
    add_hardware_flags,
    add_model_flags,
    add_run_flags,
)
from mercury_ui.cli.proxies import mend_proxy_settings
from mercury_ui.uses import front_end_plug_ins

_DEFAULTS: dict[str, Any] = {
    "module": None,  # whose `run` does the command, where a use brings it
    "model": None,
    "family": None,
    "device": "auto",
    "precision": "auto",
    "mode": None,
    "endpoint": [],
    "endpoint_timeout": ENDPOINT_TIMEOUT,
}


class _Stderr(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


_TO_THE_TERMINAL = _Stderr()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PlaygroundError(f"{message}. See --help.")


def build_parser() -> argparse.ArgumentParser:
    """Builds the parser of every command and flag."""
    parser = _Parser(
        description="Watch a diffusion language model write. Alone, serves the page and the API."
    )
    parser.add_argument("--version", action="version", version=f"Mercury Playground {__version__}")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=7860, help="default: %(default)s")
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")
    parser.add_argument("--no-auth", action="store_true", help="need no key or login on any host")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="another host name"
    )
    add_model_flags(parser)
    add_endpoint_flags(parser)
    commands = parser.add_subparsers(dest="command", title="commands")

    generate = commands.add_parser("generate", help="answer a prompt in the terminal")
    generate.add_argument("--baseline", action="store_true", help="decode left to right")
    add_endpoint_flags(generate)
    add_run_flags(generate)

    edit = commands.add_parser("edit", help="fill each [mask] or [mask N] in a text")
    edit.add_argument("--instruction", default="", help="what the text is to be")
    add_run_flags(edit)

    restore = commands.add_parser(
        "restore", help="mask a share of a text, and denoise it", conflict_handler="resolve"
    )
    add_run_flags(restore)
    restore.add_argument(  # in place of any setting of that name
        "--noise", dest="share", type=float, default=0.5, help="default: %(default)s"
    )

    compare = commands.add_parser("compare", help="race diffusion against a baseline")
    add_baseline_flags(compare)
    add_run_flags(compare)

    sweep = commands.add_parser("sweep", help="measure speed and quality for each step count")
    sweep.add_argument("--limit", type=int, metavar="N", help="use only the first N prompts")
    sweep.add_argument("--csv", type=Path, metavar="FILE", help="write a row for each answer")
    sweep.add_argument("--run-tests", action="store_true", help="run the model's code; no sandbox")
    add_baseline_flags(sweep)
    add_run_flags(sweep, swept=True)

    bench = commands.add_parser(
        "bench", help="time diffusion against its baselines, or an encoder's passes"
    )
    bench.add_argument(
        "--prompts",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a set; repeatable",
    )
    add_column_flag(bench)
    bench.add_argument("--limit", type=int, metavar="N", help="use only each set's first N")
    bench.add_argument("--llama-server", metavar="PROGRAM", help="time llama.cpp too")
    bench.add_argument("--no-transformers", action="store_true", help="skip the slowest entrant")
    bench.add_argument(
        "--random-weights", action="store_true", help="time passes alone, with no download"
    )
    bench.add_argument(
        "--features", action="store_true", help="time the page, the API and the command line"
    )
    bench.add_argument("--json", action="store_true", help="print one JSON object a row")
    for flag, usual in (
        ("--max-tokens", BENCH_TOKENS),
        ("--lookahead", Settings().lookahead),
    ):
        bench.add_argument(flag, type=int, default=usual, help="default: %(default)s")
    add_model_flags(bench)

    export = commands.add_parser(
        "export", help="turn a saved run, race or sweep into HTML and more"
    )
    export.add_argument("file", type=Path, metavar="FILE.json", help="or the word tour")
    export.add_argument(
        "--output", required=True, type=Path, metavar="FILE", help=".html, .gif, .svg, .png or .csv"
    )

    check = commands.add_parser("check", help="check the code or the maths in a file")
    check.add_argument("file", type=Path, metavar="FILE", help="source code or a Markdown answer")
    kind = check.add_mutually_exclusive_group()
    kind.add_argument("--language", default="", help="of the file, or of its untagged blocks")
    kind.add_argument("--math", action="store_true", help="check every equality, and no code")
    check.add_argument("--prompt", default="", help="the question, to test solutions against")
    check.add_argument("--json", action="store_true", help="print one JSON object a finding")

    doctor = commands.add_parser("doctor", help="check this machine, for a bug report")
    doctor.add_argument("--json", action="store_true", help="print one JSON object a check")
    doctor.add_argument("--model", default=argparse.SUPPRESS, help="default: all that are here")
    add_hardware_flags(doctor)

    convert = commands.add_parser("convert", help="train a diffusion adapter, or one of our models")
    convert.add_argument(
        "--input",
        required=True,
        metavar="MODEL",
        help="a hub id, a folder, an adapter, or our model's name",
    )
    convert.add_argument("--output", required=True, type=Path, metavar="DIR")
    convert.add_argument("--prompts", type=Path, metavar="FILE", help="questions to train on too")
    add_column_flag(convert)
    convert.add_argument(
        "--mode",
        choices=[use.name for use in uses_with("training.conversion")],
        default=argparse.SUPPRESS,
        help="what to train it for, where the model can learn several things",
    )
    convert.add_argument("--minutes", type=float, default=60.0, help="default: %(default)g")
    convert.add_argument("--loss", choices=LOSSES, default=LOSSES[0], help="default: %(default)s")
    add_hardware_flags(convert)

    for plug_in in front_end_plug_ins("cli").values():
        plug_in.extend(commands)
    return parser


def _resolve_mode(arguments: argparse.Namespace) -> None:
    """Splits `--mode` into `page_mode`, which the page opens in, and the setting `mode`."""
    arguments.page_mode = arguments.mode
    if arguments.mode not in (None, *MODES) and arguments.command not in (None, "convert"):
        arguments.model = arguments.model or USE_OF_MODE[arguments.mode].model_name
    arguments.mode = arguments.mode if arguments.mode in MODES else "chat"


def _import_command(name: str) -> ModuleType:
    """Imports make many objects that live for ever, which the collector need never scan."""
    if "torch" in sys.modules:  # we are part of a larger program
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns the exit code."""
    for stream in (sys.stdout, sys.stderr):  # a Windows pipe would otherwise choke on emoji
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    notices.addHandler(_TO_THE_TERMINAL)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    mend_proxy_settings(os.environ)
    try:
        arguments = build_parser().parse_args(argv, argparse.Namespace(**_DEFAULTS))
        _resolve_mode(arguments)
        usual = f"mercury_ui.cli.commands.{arguments.command or 'serve'}"
        command = _import_command(arguments.module or usual)
        return int(command.run(arguments))
    except PlaygroundError as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
