"""Runs a race: one lane after the other, so that they never fight for cores."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from threading import Event

from engine.actions.generation import decode, denoise, new_run
from engine.actions.loading import is_downloaded, open_model
from engine.core.errors import PlaygroundError
from engine.core.frames import Frame
from engine.core.identity import ModelIdentity
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.scheduler import Work
from engine.measure.race.result import Race
from engine.models.catalogue import find_entry
from engine.models.hub import Report
from engine.models.model import Responder
from engine.runtime.device import Placement
from engine.uses.chat import BUILTIN, BUILTIN_BASE
from engine.uses.use import LOOKUP, SAME

_WARM_UP_PASSES = 4


@dataclass(frozen=True)
class Rival:
    """The model that writes the baseline, and whether it uses lookups."""

    model: Responder
    with_lookups: bool = False

    @property
    def identity(self) -> ModelIdentity:
        """The model's identity, under the name `lookup` if it uses lookups."""
        identity = self.model.identity
        return replace(identity, name=LOOKUP) if self.with_lookups else identity


def baseline_choice(model: Responder, name: str) -> tuple[str, bool]:
    """The model that the baseline of this name stands for, and whether that looks up drafts."""
    use, entry = model.use, find_entry(model.identity.name)
    if name == LOOKUP and use.baseline.looks_up:
        name = ""
    if name == LOOKUP and not model.has_lookups:
        raise PlaygroundError(
            f"{model.identity.name} has no {LOOKUP} baseline. Only a chat model with an adapter "
            "has one."
        )
    its_names = (LOOKUP, model.identity.name, model.identity.base_model)
    if model.writes_left_to_right and (name in its_names or not (name or use.baseline.model)):
        return SAME, name == LOOKUP
    usual = use.baseline.model or (entry and entry.baseline) or BUILTIN_BASE
    return name or usual, use.baseline.looks_up and not name


def open_baseline(
    model: Responder, name: str, placement: Placement, report: Report | None = None
) -> Rival:
    """Opens the baseline of this name, or the model's usual one if the name is empty.

    It runs on our runtime if it can, and else on transformers'.
    """
    wanted, with_lookups = baseline_choice(model, name)
    if wanted == SAME:
        return Rival(model, with_lookups)
    if not name and wanted not in (BUILTIN, BUILTIN_BASE) and not is_downloaded(wanted):
        raise PlaygroundError(
            f"The baseline for {model.identity.name} is {wanted}, which is not downloaded. Give "
            "that as the baseline model (--baseline-model) to download it, or give another."
        )
    return Rival(open_model(wanted, placement, baseline=True, report=report), with_lookups)


def new_race(
    model: Responder, rival: Rival, prompt: str | Sequence[Message], settings: Settings
) -> Race:
    """Makes a race whose runs have no frames yet. Bad input fails here."""
    diffusion = new_run(model, prompt, settings)
    settings = diffusion.settings
    try:
        baseline, third = baseline_run(model, rival, prompt, settings), None
        runs_both_ways = rival.model is model or model.use.baseline.runs_both_ways
        if runs_both_ways and rival.model.has_lookups:
            other_way = Rival(rival.model, not rival.with_lookups)
            third = baseline_run(model, other_way, prompt, settings)
        return Race(diffusion, baseline, third)
    except PlaygroundError as error:
        raise PlaygroundError(f"For the baseline {rival.identity.name}: {error}") from error


def baseline_run(
    model: Responder, rival: Rival, prompt: str | Sequence[Message], settings: Settings
) -> Run:
    """The run in which `rival` answers, left to right, what `model` is asked."""
    messages = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    if rival.model.use.chats:
        messages, settings = model.use.baseline.ask(messages, settings)
    run = new_run(rival.model, messages, settings, baseline=True)
    return replace(run, with_lookups=rival.with_lookups)


def warm_up(model: Responder, run: Run, cancel: Event | None = None) -> None:
    """Rehearses the run's first passes, so that no lane pays for loading or first-use set-up."""
    if rehearsal := model.rehearsal(run):
        with closing(denoise(model, rehearsal, cancel)) as frames:
            list(islice(frames, _WARM_UP_PASSES))


def run_race(model: Responder, rival: Rival, race: Race, cancel: Event) -> Work[Run | Frame]:
    """Yields each lane's run as it starts, then its frames."""
    for responder, run in zip((model, rival.model, rival.model), race.lanes, strict=False):
        warm_up(responder, run, cancel)
        yield from decode(responder, run, cancel, from_start=True)
