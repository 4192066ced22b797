"""The one generator of frames behind every front end."""

import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from threading import Event

import torch

from engine.decoding.baseline import decode_baseline
from engine.decoding.classic import decode_classic
from engine.decoding.context import Context
from engine.decoding.verified import decode_verified
from engine.errors import PlaygroundError, explain_out_of_memory
from engine.frames import Canvas, Frame
from engine.messages import Message
from engine.models.foreign import ForeignContext
from engine.models.model import Model, Writer
from engine.modes import MODES
from engine.runs import FinishReason, Run
from engine.runtime.device import memory_in_use
from engine.settings import Settings

_MEMORY_REMEDY = (
    "Shorten the prompt, lower the look-ahead or block length, or close other programs."
)


def new_run(
    model: Writer,
    prompt: str | Sequence[Message],
    settings: Settings | None = None,
    *,
    baseline: bool = False,
    prefix_ids: Sequence[int] = (),
) -> Run:
    """A run with no frames yet, whose answer starts with `prefix_ids`. Bad input fails here."""
    settings = settings or Settings()
    messages = [Message("user", prompt)] if isinstance(prompt, str) else list(prompt)
    if not messages or not messages[-1].content.strip():
        raise PlaygroundError("The prompt is empty. Type a question or an instruction.")
    baseline = baseline or not isinstance(model, Model)
    if isinstance(model, Model) and not baseline:
        model.require_diffusion()
    tokenizer, messages = model.tokenizer, prompt_messages(messages, settings)
    prompt_ids = tokenizer.encode_chat(messages)
    given = len(prompt_ids) + len(prefix_ids)
    room = model.context - given
    if room < settings.max_tokens:
        lower = f", or lower the answer length (max tokens) to {room:,}" if room > 0 else ""
        raise PlaygroundError(
            f"The prompt's {given:,} tokens and an answer of {settings.max_tokens:,} do "
            f"not fit the model's context of {model.context:,}. Shorten the prompt{lower}."
        )
    return Run(
        messages=messages,
        settings=settings,
        model=model.identity,
        baseline=baseline,
        prompt_ids=prompt_ids,
        prefix_ids=list(prefix_ids),
        pieces={id_: tokenizer.piece(id_) for id_ in prefix_ids},
    )


def prompt_messages(messages: Sequence[Message], settings: Settings) -> list[Message]:
    """With the settings' system prompt and the mode's instruction, unless they bring their own."""
    system = "\n\n".join(filter(None, [settings.system, MODES[settings.mode].instruction]))
    if not system or messages[0].role == "system":
        return list(messages)
    return [Message("system", system), *messages]


def denoise(model: Writer, run: Run, cancel: Event | None = None) -> Generator[Frame, None, None]:
    """Yields a frame a pass, and records each in `run`.

    Setting `cancel`, closing the generator or an error leaves a whole run, marked cancelled.
    """
    if run.frames or run.finish_reason:
        raise PlaygroundError("This run has started already. Make another with new_run().")
    cancel = cancel or Event()
    started = time.perf_counter()
    canvas, given = Canvas(), run.prompt_ids + run.prefix_ids
    context = Context(model, given) if isinstance(model, Model) else ForeignContext(model, given)
    # Loops never end by themselves: they read the canvas, which is kept here.
    if run.baseline or isinstance(context, ForeignContext):
        passes = decode_baseline(context, canvas, run.settings)
    elif run.settings.sampler == "verified":
        passes = decode_verified(context, canvas, run.settings)
    else:
        passes = decode_classic(context, canvas, run.settings)
    try:
        with torch.inference_mode(), explain_out_of_memory("reading the prompt", _MEMORY_REMEDY):
            while not cancel.is_set() and context.read_prompt_chunk():
                pass
        while not run.finish_reason and not cancel.is_set():
            # Grad mode belongs to a thread, so it is never held across a yield.
            with torch.inference_mode(), explain_out_of_memory("generating", _MEMORY_REMEDY):
                frame = next(passes)
            canvas.apply(frame)
            for id_ in frame.token_ids - run.pieces.keys():
                run.pieces[id_] = model.tokenizer.piece(id_)
            run.finish_reason = _finish_reason(canvas, context.end_ids, run.settings)
            run.seconds = time.perf_counter() - started
            memory = memory_in_use(model.device)
            run.frames.append(replace(frame, seconds=run.seconds, memory_bytes=memory))
            yield run.frames[-1]
    finally:
        if not run.finish_reason:
            run.finish_reason, run.seconds = "cancelled", time.perf_counter() - started


def generate(
    model: Writer,
    prompt: str | Sequence[Message],
    settings: Settings | None = None,
    *,
    baseline: bool = False,
) -> Run:
    """A finished run."""
    run = new_run(model, prompt, settings, baseline=baseline)
    for _ in denoise(model, run):
        pass
    return run


def _finish_reason(
    canvas: Canvas, end_ids: frozenset[int], settings: Settings
) -> FinishReason | None:
    if canvas.front and canvas.settled[canvas.front - 1].id in end_ids:
        return "stop"
    return "length" if canvas.front == settings.max_tokens else None
