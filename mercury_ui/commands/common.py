"""What the commands that run a model share."""

import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from threading import Event
from typing import TypeVar

import engine
from engine import Model, PlaygroundError, Settings
from engine.files import check_writable
from engine.modes import MODES
from engine.prompts import read_prompts

Prepared = TypeVar("Prepared")


def settings_from(arguments: Namespace) -> Settings:
    given = vars(arguments)
    given.setdefault("max_tokens", MODES[arguments.mode].max_tokens)
    return Settings(**{f.name: given[f.name] for f in fields(Settings) if f.name in given})


def prompts_from(arguments: Namespace) -> list[str]:
    """Also finds a bad --save before the work that would be lost with it."""
    if arguments.save:
        check_writable(arguments.save)
    return read_prompts(arguments.prompts) if arguments.prompts else [arguments.prompt]


def model_from(arguments: Namespace) -> Model:
    return engine.load_model(
        arguments.model, device=arguments.device, precision=arguments.precision
    )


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
