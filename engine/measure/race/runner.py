"""Runs a race: one lane after the other, so that they never fight for cores."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from threading import Event

from engine.actions.generation import denoise, new_run
from engine.actions.loading import is_downloaded, open_model
from engine.core.errors import PlaygroundError
from engine.core.frames import Frame
from engine.core.identity import ModelIdentity
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.measure.race.result import Race
from engine.models.catalogue import BUILTIN_BASE, LOOKUP
from engine.models.hub import Report
from engine.models.model import Writer
from engine.runtime.device import Placement

_WARM_UP_PASSES = 4


@dataclass(frozen=True)
class Rival:
    """Who writes the baseline, and how."""

    writer: Writer
    with_lookups: bool = False

    @property
    def identity(self) -> ModelIdentity:
        """The writer's, under the name `lookup` if it uses lookups."""
        own = self.writer.identity
        return replace(own, name=LOOKUP) if self.with_lookups else own


def open_baseline(
    model: Writer, name: str, placement: Placement, report: Report | None = None
) -> Rival:
    """Opens the baseline of this name, or the model's default if the name is empty.

    It runs on our runtime if it can, and else on transformers'.
    """
    if name == LOOKUP:
        if not (model.judge and model.judge.has_lookups):
            raise PlaygroundError(
                f"{model.identity.name} has no {LOOKUP} baseline. Only a chat model with an "
                "adapter has one."
            )
        return Rival(model, with_lookups=True)
    usual = model.default_baseline
    own_names = ("", model.identity.name, model.identity.base_model)
    if usual is None and name in own_names:
        return Rival(model)
    if not name and usual and usual != BUILTIN_BASE and not is_downloaded(usual):
        raise PlaygroundError(
            f"The baseline for {model.identity.name} is {usual}, which is not downloaded. Give "
            "that as the baseline model (--baseline-model) to download it, or give another."
        )
    return Rival(open_model(name or usual or "", placement, baseline=True, report=report))


def new_race(
    model: Writer, rival: Rival, prompt: str | Sequence[Message], settings: Settings
) -> Race:
    """Makes a race whose two runs have no frames yet. Bad input fails here."""
    diffusion = new_run(model, prompt, settings)
    settings = diffusion.settings
    try:
        return Race(diffusion, baseline_run(model, rival, prompt, settings))
    except PlaygroundError as error:
        raise PlaygroundError(f"For the baseline {rival.identity.name}: {error}") from error


def baseline_run(
    model: Writer, rival: Rival, prompt: str | Sequence[Message], settings: Settings
) -> Run:
    """The run in which `rival` answers, left to right, what `model` is asked."""
    messages = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    run = new_run(rival.writer, model.messages_for_baseline(messages), settings, baseline=True)
    return replace(run, with_lookups=rival.with_lookups)


def warm_up(model: Writer, run: Run, cancel: Event | None = None) -> None:
    """Rehearses the run's first passes, so that no lane pays for loading or first-use set-up."""
    if model.identity.is_remote:  # it may charge, and would cache the prompt
        return
    rehearsal = replace(run, frames=[], pieces=dict(run.pieces))
    with closing(denoise(model, rehearsal, cancel)) as frames:
        list(islice(frames, _WARM_UP_PASSES))


def run_race(model: Writer, rival: Rival, race: Race, cancel: Event) -> Iterator[Run | Frame]:
    """Yields each lane's run as it starts, then its frames."""
    for writer, run in ((model, race.diffusion), (rival.writer, race.baseline)):
        warm_up(writer, run, cancel)
        yield run
        yield from denoise(writer, run, cancel)
