"""The groups of flags that several commands take."""

import argparse
from pathlib import Path
from typing import Any

from typing_extensions import override

from engine import Settings
from engine.core.settings import (
    ENDPOINT_TIMEOUT,
    PRECISIONS,
    SETTINGS,
    SETTINGS_BY_USE,
    SWEEPABLE,
)
from engine.measure.sweep.plan import (
    DEFAULT_SEEDS,
    DEFAULT_TOKENS,
    SWEPT_AXES,
)
from engine.measure.sweep.prompt_sets import PROMPT_SETS
from engine.models.catalogue import CATALOGUE, FAMILY_NAMES
from engine.uses import USE_OF_MODE


def add_hardware_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags for a model's device and precision."""
    # Suppressed defaults let a flag stand before the command's name as well as after it.
    group = parser.add_argument_group("hardware", argument_default=argparse.SUPPRESS)
    group.add_argument("--device", help="auto (the default), cpu, cuda, cuda:N or mps")
    group.add_argument(
        "--precision",
        choices=PRECISIONS,
        help="auto (the default) picks one that is fast on the device",
    )


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that choose a model and its hardware."""
    parser.add_argument(
        "--model",
        default=argparse.SUPPRESS,
        help=f"{', '.join(CATALOGUE)}, a hub id or a folder (default: builtin)",
    )
    parser.add_argument(
        "--family", choices=FAMILY_NAMES, default=argparse.SUPPRESS, help="default: detected"
    )
    parser.add_argument(
        "--mode",
        choices=[mode for mode, use in USE_OF_MODE.items() if use.takes_requests],
        default=argparse.SUPPRESS,
        help="chat (the default), code or math; the others choose their own models",
    )
    add_hardware_flags(parser)


def add_endpoint_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that name other servers, which can then stand for models."""
    add = parser.add_argument_group(
        "other servers", argument_default=argparse.SUPPRESS
    ).add_argument
    add(
        "--endpoint",
        action="append",
        metavar="NAME=URL[,MODEL]",
        help="an OpenAI-compatible server, whose NAME then stands for a model; its key is read "
        "from MERCURY_KEY_NAME",
    )
    add("--endpoint-timeout", type=float, metavar="SECONDS", help=f"default: {ENDPOINT_TIMEOUT:g}")


def add_baseline_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that choose what diffusion is raced against."""
    parser.add_argument(
        "--baseline-model",
        default="",
        metavar="MODEL",
        help="a causal model, an endpoint, same or lookup (default: one that suits the model)",
    )
    add_endpoint_flags(parser)


def add_settings_flags(parser: argparse.ArgumentParser, swept: bool = False) -> None:
    """A flag for each declared setting. In a sweep, those that it can vary take lists."""
    about = "The defaults shown are the built-in model's. Other models bring their own."
    add = parser.add_argument_group(
        "settings", about, argument_default=argparse.SUPPRESS
    ).add_argument
    defaults = Settings(max_tokens=DEFAULT_TOKENS) if swept else Settings()
    for name, setting in SETTINGS.items():
        flag, default = f"--{name.replace('_', '-')}", getattr(defaults, name)
        shown = "" if default is None or setting.kind is bool else f" Default: {default}."
        by_use = [
            f"With --mode {use}: {declared[name].help}"
            for use, declared in SETTINGS_BY_USE.items()
            if name in declared
        ]
        text = ((" ".join(by_use) or setting.help) + shown).replace("%", "%%")
        if swept and (name in SWEPT_AXES or name in SWEEPABLE):
            bare: dict[str, Any] = {"nargs": "?", "const": "on"} if setting.kind is bool else {}
            example = SWEPT_AXES.get(name, setting.sweep_example).replace(" ", "")
            add(
                flag, dest=f"{name}_list", metavar="LIST", help=f"{text} Such as {example}.", **bare
            )
        elif setting.kind is bool:
            add(flag, action="store_true", help=text)
        elif name != "mode":  # it is among the model's flags, since the page takes it too
            action = AddToList if setting.is_list else "store"
            add(flag, action=action, type=setting.kind, choices=setting.choices or None, help=text)
    if swept:
        add("--seeds", type=int, default=DEFAULT_SEEDS, help="how many (default: %(default)s)")


def add_column_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--column`, which any command with `--prompts` needs."""
    parser.add_argument("--column", metavar="NAME", help="the column of --prompts to read")


class AddToList(argparse.Action):
    """Joins the values of a repeated flag into one list, with commas between them."""

    @override
    def __call__(self, _: Any, arguments: argparse.Namespace, text: Any, flag: Any = None) -> None:
        earlier = getattr(arguments, self.dest, None)
        setattr(arguments, self.dest, f"{earlier}, {text}" if earlier else text)


def add_run_flags(parser: argparse.ArgumentParser, swept: bool = False) -> None:
    """Adds all the flags that a command needs to answer prompts."""
    source = parser.add_mutually_exclusive_group(required=not swept)
    source.add_argument("prompt", nargs="?", metavar="PROMPT")
    source.add_argument(
        "--prompts", type=Path, metavar="FILE", help="text, CSV, Excel, JSON or JSON Lines"
    )
    if swept:
        source.add_argument("--set", choices=PROMPT_SETS, help="default: one that suits the model")
    add_column_flag(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep it all, as JSON")
    add_model_flags(parser)
    add_settings_flags(parser, swept)
