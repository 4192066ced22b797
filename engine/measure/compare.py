"""Runs a race: one lane after the other, so that they never fight for cores."""

from collections.abc import Iterator, Sequence
from itertools import islice
from threading import Event

from engine.errors import PlaygroundError
from engine.frames import Frame
from engine.generation import denoise, new_run
from engine.measure.race import Race
from engine.messages import Message
from engine.models.foreign import load_foreign
from engine.models.hub import model_folder
from engine.models.model import Model, Writer, load_model
from engine.models.weights import is_supported
from engine.runs import Run
from engine.settings import Settings

_WARM_UP_PASSES = 4


def load_baseline(model: Model, name: str) -> Writer:
    """The model's own base if `name` is empty; else on our runtime if it can, or transformers'."""
    if name in ("", model.identity.name, model.base.name):
        return model
    placement = model.base.placement
    if is_supported(model_folder(name)):
        return load_model(name, device=str(placement.device), precision=placement.precision)
    return load_foreign(name, placement)


def new_race(
    model: Model, rival: Writer, prompt: str | Sequence[Message], settings: Settings
) -> Race:
    diffusion = new_run(model, prompt, settings)
    try:
        return Race(diffusion, new_run(rival, prompt, settings, baseline=True))
    except PlaygroundError as error:
        raise PlaygroundError(f"For the baseline {rival.identity.name}: {error}") from error


def warm_up(model: Writer, run: Run, cancel: Event | None = None) -> None:
    """Rehearses the run's first passes, so that no lane pays for first-use set-up."""
    rehearsal = new_run(model, run.messages, run.settings, baseline=run.baseline)
    list(islice(denoise(model, rehearsal, cancel), _WARM_UP_PASSES))


def run_race(model: Model, rival: Writer, race: Race, cancel: Event) -> Iterator[Run | Frame]:
    """Yields each lane's run as it starts, then its frames."""
    lanes: list[tuple[Writer, Run]] = [(model, race.diffusion), (rival, race.baseline)]
    for writer, run in lanes:
        warm_up(writer, run, cancel)
    for writer, run in lanes:
        yield run
        yield from denoise(writer, run, cancel)
