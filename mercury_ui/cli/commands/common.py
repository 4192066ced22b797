"""What the commands that run a model share."""

import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from threading import Event
from typing import TypeVar

from engine import Model, PlaygroundError, Settings
from engine.actions.loading import open_model
from engine.core.files import check_writable
from engine.core.modes import MODES
from engine.core.prompts import read_prompts
from engine.measure.race.runner import Rival, open_baseline
from engine.models.model import Writer
from engine.models.remote import Endpoint, RemoteModel, parse_endpoint
from engine.runtime.device import choose_placement
from engine.uses.chat import BUILTIN

Prepared = TypeVar("Prepared")


def settings_from(arguments: Namespace, model: Writer | None = None) -> Settings:
    """The settings that the flags give.

    With no model, it serves to find a bad flag before one is loaded.
    """
    given = vars(arguments)
    changes = {field.name: given[field.name] for field in fields(Settings) if field.name in given}
    if arguments.mode != "chat" and not (model and model.traits.use.has_one_block):
        changes.setdefault("max_tokens", MODES[arguments.mode].max_tokens)
    return (model.settings if model else Settings)(**changes)


def prompts_from(arguments: Namespace) -> list[str]:
    """The prompts that the flags give.

    Also finds a bad setting or --save before the work that would be lost with it.
    """
    settings_from(arguments)
    if arguments.save:
        check_writable(arguments.save)
    return read_prompts(arguments.prompts) if arguments.prompts else [arguments.prompt]


def endpoints_from(arguments: Namespace) -> dict[str, Endpoint]:
    """The --endpoint flags, by name."""
    parsed = [parse_endpoint(text, arguments.endpoint_timeout) for text in arguments.endpoint]
    if len({endpoint.key_variable for endpoint in parsed}) < len(parsed):
        raise PlaygroundError("Two endpoints share a name. Give each its own.")
    return {endpoint.name: endpoint for endpoint in parsed}


def model_from(arguments: Namespace, baseline: bool = False) -> Model:
    """The model that the flags name, loaded."""
    placement = choose_placement(arguments.device, arguments.precision)
    model = open_model(arguments.model or BUILTIN, placement, arguments.family, baseline=baseline)
    model.load()
    return model


def writer_from(arguments: Namespace) -> Writer:
    """The model or the endpoint that --model names."""
    endpoint = endpoints_from(arguments).get(arguments.model)
    return RemoteModel(endpoint) if endpoint else model_from(arguments)


def rival_from(arguments: Namespace, model: Writer) -> Rival:
    """The baseline that the flags name."""
    if endpoint := endpoints_from(arguments).get(arguments.baseline_model):
        return Rival(RemoteModel(endpoint))
    placement = choose_placement(arguments.device, arguments.precision)
    return open_baseline(model, arguments.baseline_model, placement)


def each_prompt(
    arguments: Namespace, prompts: list[str], prepare: Callable[[str], Prepared]
) -> Iterator[tuple[Prepared, Path | None]]:
    """Refuses any bad prompt first. Then gives each one's work, and where to save it."""
    for number, prompt in enumerate(prompts, 1):
        try:
            prepare(prompt)
        except PlaygroundError as error:
            place = f"{arguments.prompts}, prompt {number}: " if arguments.prompts else ""
            raise PlaygroundError(f"{place}{error}") from error
    for number, prompt in enumerate(prompts, 1):
        path = arguments.save
        if path and len(prompts) > 1:
            path = path.with_stem(f"{path.stem}-{number:0{len(str(len(prompts)))}}")
        yield prepare(prompt), path


@contextmanager
def cancel_on_interrupt() -> Iterator[Event]:
    """Ctrl-C ends the work after its current pass, so what is done is printed and saved."""
    cancel = Event()
    previous = signal.signal(signal.SIGINT, lambda *_: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
