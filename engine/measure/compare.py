"""Runs a race: one lane after the other, so that they never fight for cores."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from threading import Event

from engine.errors import PlaygroundError
from engine.frames import Frame
from engine.generation import Writer, denoise, new_run
from engine.measure.race import Race
from engine.messages import Message
from engine.models.catalogue import BUILTIN_BASE, find_entry
from engine.models.hub import Report
from engine.models.loading import is_downloaded, open_model
from engine.models.model import Model
from engine.models.remote import RemoteModel
from engine.runs import Run
from engine.runtime.device import Placement
from engine.settings import Settings

_WARM_UP_PASSES = 4


def default_baseline(model: Writer) -> str | None:
    """None where the model is its own. One outside the catalogue meets the built-in's base."""
    if isinstance(model, Model) and model.writes_left_to_right:
        return None
    entry = find_entry(model.identity.name)
    return entry.baseline if entry and isinstance(model, Model) else BUILTIN_BASE


def open_baseline(
    model: Writer, name: str, placement: Placement, report: Report | None = None
) -> Model:
    """The default if `name` is empty. It runs on our runtime if it can, and else transformers'."""
    usual = default_baseline(model)
    own_names = ("", model.identity.name, model.identity.base_model)
    if isinstance(model, Model) and usual is None and name in own_names:
        return model
    if not name and usual and usual != BUILTIN_BASE and not is_downloaded(usual):
        raise PlaygroundError(
            f"The baseline for {model.identity.name} is {usual}, which is not downloaded. Give "
            "that as the baseline model (--baseline-model) to download it, or give another."
        )
    return open_model(name or usual or "", placement, baseline=True, report=report)


def new_race(
    model: Writer, rival: Writer, prompt: str | Sequence[Message], settings: Settings
) -> Race:
    diffusion = new_run(model, prompt, settings)
    try:
        return Race(diffusion, new_run(rival, prompt, settings, baseline=True))
    except PlaygroundError as error:
        raise PlaygroundError(f"For the baseline {rival.identity.name}: {error}") from error


def warm_up(model: Writer, run: Run, cancel: Event | None = None) -> None:
    """Rehearses the run's first passes, so that no lane pays for loading or first-use set-up."""
    if isinstance(model, RemoteModel):  # it may charge, and would cache the prompt
        return
    rehearsal = replace(run, frames=[], pieces=dict(run.pieces))
    with closing(denoise(model, rehearsal, cancel)) as frames:
        list(islice(frames, _WARM_UP_PASSES))


def run_race(model: Writer, rival: Writer, race: Race, cancel: Event) -> Iterator[Run | Frame]:
    """Yields each lane's run as it starts, then its frames."""
    for writer, run in ((model, race.diffusion), (rival, race.baseline)):
        warm_up(writer, run, cancel)
        yield run
        yield from denoise(writer, run, cancel)
