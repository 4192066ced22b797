"""The one generator of frames behind every front end."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from threading import Event

import torch

from engine.decoding.context import TextCache
from engine.decoding.loops import start_loop
from engine.errors import ContextError, PlaygroundError, explain_out_of_memory
from engine.frames import Canvas, Frame
from engine.messages import Message
from engine.models.model import Model
from engine.models.remote import RemoteModel
from engine.modes import MODES
from engine.runs import FinishReason, Run
from engine.runtime.device import memory_in_use
from engine.settings import Settings

Writer = Model | RemoteModel

_MEMORY_REMEDY = (
    "Shorten the prompt, lower the look-ahead or block length, or close other programs."
)
_MOST_LETTERS_A_TOKEN = 64  # on average; so a huge prompt is refused without being tokenised


def new_run(
    model: Writer,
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
    settings = settings or model.defaults
    messages = [Message("user", prompt)] if isinstance(prompt, str) else list(prompt)
    if not messages or not (raw or messages[-1].content.strip()):
        raise PlaygroundError("The prompt is empty. Type a question or an instruction.")
    messages = messages if raw else prompt_messages(messages, settings)
    if isinstance(model, RemoteModel):
        return Run(
            messages=messages,
            settings=settings,
            model=model.identity,
            baseline=baseline,
            prompt_ids=[],
        )
    model.check(settings, baseline)
    prompt_ids = encode_prompt(model, messages, raw)
    given = len(prompt_ids) + len(prefix_ids)
    room = model.context - given
    if room < settings.max_tokens:
        lower = f", or lower the answer length (max tokens) to {room:,}" if room > 0 else ""
        raise ContextError(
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
        raw=raw,
        block_offset=given % settings.block_length if model.prompt_shares_a_block else 0,
        pieces={id_: model.tokenizer.piece(id_) for id_ in prefix_ids},
    )


def encode_prompt(model: Model, messages: Sequence[Message], raw: bool = False) -> list[int]:
    refuse_if_huge(model, sum(len(message.content) + 16 for message in messages))
    if raw:
        return model.tokenizer.encode_document("\n\n".join(m.content for m in messages))
    return model.tokenizer.encode_chat(messages)


def refuse_if_huge(model: Model, letters: int) -> None:
    if letters > _MOST_LETTERS_A_TOKEN * model.context:
        raise ContextError(
            f"The text's {letters:,} characters do not fit the model's context of "
            f"{model.context:,} tokens. Shorten the prompt."
        )


def prompt_messages(messages: Sequence[Message], settings: Settings) -> list[Message]:
    """With the settings' system prompt and the mode's instruction, unless they bring their own."""
    system = "\n\n".join(filter(None, [settings.system, MODES[settings.mode].instruction]))
    if not system or messages[0].role == "system":
        return list(messages)
    return [Message("system", system), *messages]


def denoise(
    model: Writer, run: Run, cancel: Event | None = None, *, cache: TextCache | None = None
) -> Generator[Frame, None, None]:
    """Yields a frame a pass, and records each in `run`.

    Setting `cancel`, closing the generator or an error leaves a whole run, marked cancelled.
    Runs that share a `cache`, one after another, do not read again what they begin with.
    """
    if run.frames or run.finish_reason:
        raise PlaygroundError("This run has started already. Make another with new_run().")
    cancel, started = cancel or Event(), time.perf_counter()
    try:
        if not cancel.is_set():
            model.load()
        started = time.perf_counter()
        if isinstance(model, RemoteModel):
            frames = model.stream(run, cancel)
        else:
            frames = _passes(model, run, cancel, cache)
        with closing(frames):
            for frame in frames:
                run.seconds = time.perf_counter() - started
                run.frames.append(replace(frame, seconds=run.seconds))
                yield run.frames[-1]
    finally:
        if not run.finish_reason:
            run.finish_reason, run.seconds = "cancelled", time.perf_counter() - started


def _passes(
    model: Model, run: Run, cancel: Event, cache: TextCache | None
) -> Generator[Frame, None, None]:
    if cancel.is_set():
        return
    canvas = run.blank_canvas()
    read_prompt_chunk, passes = start_loop(model, run, canvas, cancel, cache)
    with closing(passes):
        with _working(model, "reading the prompt"):
            while not cancel.is_set() and read_prompt_chunk(run.settings.chunk_size):
                pass
        while not run.finish_reason and not cancel.is_set():
            with _working(model, "generating"):
                frame = next(passes, None)
            if frame is None:
                return
            canvas.apply(frame)
            for id_ in frame.token_ids - run.pieces.keys():
                run.pieces[id_] = model.tokenizer.piece(id_)
            run.finish_reason = _finish_reason(canvas, model.tokenizer.end_ids, run.settings)
            yield replace(frame, memory_bytes=memory_in_use(model.device))


@contextmanager
def _working(model: Model, activity: str) -> Iterator[None]:
    """These modes belong to a thread, so they are never held across a yield."""
    with torch.inference_mode(), model.working(), explain_out_of_memory(activity, _MEMORY_REMEDY):
        yield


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
