"""The one generator of frames behind every front end."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Event
from typing import Any

from engine.actions.best_of import best_of_frames, load_chooser
from engine.core.errors import PlaygroundError
from engine.core.frames import Frame
from engine.core.messages import Message
from engine.core.modes import MODES
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Decoding, Work, run_inline
from engine.models.model import Model, Responder


def new_run(
    model: Responder,
    prompt: str | Sequence[Message],
    settings: Settings | None = None,
    *,
    baseline: bool = False,
    prefix_ids: Sequence[int] = (),
    raw: bool = False,
) -> Run:
    """A run with no frames yet, whose answer starts with `prefix_ids`. Bad input fails here.

    `raw` continues the prompt as it stands, with no chat template and no system prompt.
    """
    settings = settings or model.use.limits.defaults
    messages = [Message("user", prompt)] if isinstance(prompt, str) else list(prompt)
    if not messages or not (raw or messages[-1].content.strip()):
        raise PlaygroundError("The prompt is empty. Type a question or an instruction.")
    if prefix_ids and not model.use.writes_text:
        raise PlaygroundError(f"{model.identity.name} cannot continue a text. Start it again.")
    messages = messages if raw else prompt_messages(messages, settings)
    return model.blank_run(messages, settings, baseline, prefix_ids, raw)


def prompt_messages(messages: Sequence[Message], settings: Settings) -> list[Message]:
    """Adds the system prompt and the mode's instruction, unless the messages have their own."""
    system = "\n\n".join(filter(None, [settings.system, MODES[settings.mode].instruction]))
    if not system or messages[0].role == "system":
        return list(messages)
    return [Message("system", system), *messages]


def decode(
    model: Responder,
    run: Run,
    cancel: Event,
    cache: PromptCache | None = None,
    *,
    from_start: bool = False,
) -> Work[Any]:
    """Does what `denoise` does, but leaves the passes to the scheduler that iterates over it.

    With `from_start` it first yields what a player needs: the run, and any frames that it has.
    """
    if from_start:
        yield from [run, *run.frames]
    if run.finish_reason:
        raise PlaygroundError("This run has started already. Make another with new_run().")
    started = time.perf_counter() - run.seconds
    try:
        if cancel.is_set():
            return
        model.load()
        if run.candidates > 1 and isinstance(model, Model):
            frames = best_of_frames(model, load_chooser(model), run, cancel)
        else:
            frames = model.frames(run, cancel, cache)
        started = time.perf_counter() - run.seconds  # a continued run's clock goes on
        with closing(frames) as items:
            for item in items:
                if isinstance(item, Frame):
                    # A server's frames were timed as they arrived, so our work is not in them.
                    run.seconds = time.perf_counter() - started if run.has_passes else item.seconds
                    run.frames.append(item := replace(item, seconds=run.seconds))
                yield item
    finally:
        if not run.finish_reason:
            run.finish_reason, run.seconds = "cancelled", time.perf_counter() - started


def denoise(
    model: Responder, run: Run, cancel: Event | None = None, *, cache: PromptCache | None = None
) -> Generator[Frame, None, None]:
    """Yields a frame a pass, and records each in `run`.

    Setting `cancel`, closing the generator or an error leaves a whole run, marked cancelled.
    Runs that share a `cache`, one after another, do not prefill their common start again.
    """
    return run_inline(decode(model, run, cancel or Event(), cache))


def generate(
    model: Responder,
    prompt: str | Sequence[Message],
    settings: Settings | None = None,
    *,
    baseline: bool = False,
) -> Run:
    """Answers a prompt, and returns the finished run."""
    run = new_run(model, prompt, settings, baseline=baseline)
    for _ in denoise(model, run):
        pass
    return run


def decode_quietly(model: Responder, run: Run, cancel: Event) -> Work[Any]:
    """Does what `decode` does, but yields no frames."""
    with closing(decode(model, run, cancel)) as items:
        yield from (item for item in items if not isinstance(item, Frame))


def decode_together(model: Model, runs: Sequence[Run], cancel: Event) -> Work[Any]:
    """Decodes runs in the same passes, and yields no frames. Their `batch_share`s must fit in 1."""
    with ExitStack() as stack:
        works = [stack.enter_context(closing(decode_quietly(model, run, cancel))) for run in runs]
        while needs := [need for work in works if isinstance(need := next(work, None), Decoding)]:
            needs[0].companions = needs[1:]
            yield needs[0]
            needs[0].companions = ()
