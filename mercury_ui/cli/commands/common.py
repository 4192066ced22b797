"""What the commands that run a model share."""

import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TypeVar

from engine import Model, PlaygroundError, Settings
from engine.actions.loading import open_model
from engine.core.files import check_writable
from engine.core.modes import MODES
from engine.core.prompts import Task, read_tasks
from engine.core.settings import SETTINGS
from engine.measure.race.runner import Rival, open_baseline
from engine.models.model import Responder
from engine.models.remote import Endpoint, RemoteModel, parse_endpoint
from engine.runtime.device import choose_placement
from engine.uses import answer_columns
from engine.uses.chat import BUILTIN

Prepared = TypeVar("Prepared")


def settings_from(arguments: Namespace, model: Responder | None = None) -> Settings:
    """The settings that the flags give.

    With no model, it serves to find a bad flag before one is loaded.
    """
    given = vars(arguments)
    changes = {name: given[name] for name in SETTINGS if name in given}
    if arguments.mode != "chat" and not (model and model.use.has_one_block):
        changes.setdefault("max_tokens", MODES[arguments.mode].max_tokens)
    return (model.settings if model else Settings)(**changes)


def tasks_from(arguments: Namespace) -> list[Task]:
    """The prompts that the flags give.

    Also finds a bad setting or --save before the work that would be lost with it.
    """
    names = answer_columns(settings_from(arguments))
    if arguments.save:
        check_writable(arguments.save)
    if not arguments.prompts:
        return [Task(arguments.prompt)]
    return read_tasks(arguments.prompts, names, arguments.column)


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


def responder_from(arguments: Namespace, baseline: bool = False) -> Responder:
    """The model or the endpoint that --model names."""
    endpoint = endpoints_from(arguments).get(arguments.model)
    return RemoteModel(endpoint) if endpoint else model_from(arguments, baseline)


def rival_from(arguments: Namespace, model: Responder) -> Rival:
    """The baseline that the flags name."""
    if endpoint := endpoints_from(arguments).get(arguments.baseline_model):
        return Rival(RemoteModel(endpoint))
    placement = choose_placement(arguments.device, arguments.precision)
    return open_baseline(model, arguments.baseline_model, placement)


def each_task(
    arguments: Namespace,
    model: Responder,
    tasks: list[Task],
    prepare: Callable[[str, Settings], Prepared],
) -> Iterator[tuple[Prepared, Path | None]]:
    """Checks every prompt first. Then gives each one's work, and where to save it."""
    settings = settings_from(arguments, model)

    def prepared(task: Task) -> Prepared:
        return prepare(task.prompt, model.use.prompt_files.settings_for_task(task, settings))

    tasks = model.use.prompt_files.regroup(tasks) if arguments.prompts else tasks
    paths = save_paths(arguments, len(tasks))
    for number, (task, path) in enumerate(zip(tasks, paths, strict=True), 1):
        if path:
            check_writable(path)
        try:
            prepared(task)
        except PlaygroundError as error:
            place = f"{arguments.prompts}, prompt {number}: " if arguments.prompts else ""
            raise PlaygroundError(f"{place}{error}") from error
    yield from zip(map(prepared, tasks), paths, strict=True)


def save_paths(arguments: Namespace, count: int) -> list[Path | None]:
    """Where each of so many results is saved. Several are numbered."""
    path: Path | None = arguments.save
    if not path or count == 1:
        return [path] * count
    return [path.with_stem(f"{path.stem}-{n:0{len(str(count))}}") for n in range(1, count + 1)]


@contextmanager
def cancel_on_interrupt() -> Iterator[Event]:
    """Ctrl-C ends the work after its current pass, so what is done is printed and saved."""
    cancel = Event()
    previous = signal.signal(signal.SIGINT, lambda *_: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
