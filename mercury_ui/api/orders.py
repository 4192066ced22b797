"""From a request to the runs that answer it. Bad input fails here, before the queue."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from engine import Message, Model, Run, Settings, new_run
from engine.actions.editing import fill_blanks
from engine.actions.revision import fresh_seed
from engine.core.runs import MOST_BLANKS
from engine.core.settings import LARGEST_SEED, auto_steps, quality_steps
from mercury_ui.api.schema import (
    EFFORT_LEVELS,
    FORMATS,
    MOST_CHOICES,
    SHARED_FIELDS,
    ChatRequest,
    Request,
    TextRequest,
)
from mercury_ui.server.errors import ApiError
from mercury_ui.uses import front_end_plug_ins

_USUAL_TOKENS = 1024
# Editors ask for 4,096 tokens as a ceiling. Every pass of LLaDA or Dream would read them all.
_WIDEST_CANVAS = 1024
_USUAL_GAP = 32
_SHORTEST_LANDMARK = 3


class Conformed(NamedTuple):
    """A finished answer as a schema allows it."""

    text: str
    refusal: str | None  # with one, there is no text
    extras: dict[str, Any]  # that its choice of the reply carries too


Conform = Callable[[Run], Conformed]


@dataclass(frozen=True)
class Order:
    """One choice of the reply."""

    run: Run
    stops: tuple[str, ...]
    prompt_tokens: int  # counted for a prompt's first choice only
    echo: str = ""
    skipped: str = ""  # white space that ends the prompt, and that the model writes again
    gap: int | None = None  # the answer is only this many positions; the suffix follows
    conform: Conform | None = None
    tool: str | None = None  # the answer is the arguments of a call to this


def chat_orders(model: Model, request: ChatRequest) -> list[Order]:
    """One for each choice of a chat completion."""
    messages = [Message(t.role.replace("developer", "system"), t.content) for t in request.messages]
    settings, conform, tool = _settings(model, request), None, None
    if plug_in := front_end_plug_ins("api").get(model.use):
        messages, conform = plug_in.request_in(messages), plug_in.conform
        if demand := request.demanded_schema():
            tool = demand.tool
            settings, conform = plug_in.keep_to_schema(demand.schema, demand.place, settings)
    else:
        _refuse_any_schema(model, request)
    if len(messages) > 1 and messages[0].role == "system" and messages[0].content:
        settings = replace(settings, system=messages.pop(0).content)  # so that `format` adds to it
    run = _with_answer_length(
        model, request, new_run(model, messages, _probe(model, settings)), settings
    )
    first = Order(run, tuple(request.stop), len(run.prompt_ids), conform=conform, tool=tool)
    return _choices(request, first)


def _refuse_any_schema(model: Model, request: ChatRequest) -> None:
    """Only a use with an `api.py` keeps to one. Tools that are merely offered need no call."""
    if request.response_format or request.tool_choice not in ("auto", "none"):
        param = "response_format" if request.response_format else "tool_choice"
        advice = " ".join(plug_in.ADVICE for plug_in in front_end_plug_ins("api").values())
        message = f"{param} is not supported by {model.identity.name}. {advice or 'Leave it out.'}"
        raise ApiError(400, message, param, "unsupported_parameter")


def text_orders(model: Model, request: TextRequest) -> list[Order]:
    """One for each choice of each prompt of a text completion."""
    if len(request.prompt) * request.n > MOST_CHOICES:
        raise ApiError(400, f"That is over {MOST_CHOICES} choices. Ask for fewer.", "n")
    if request.format != "text":
        message = "format needs a system prompt, which a completion lacks. Use the chat route."
        raise ApiError(400, message, "format", "unsupported_parameter")
    settings, orders = _settings(model, request), []
    for prompt in request.prompt:
        order = _text_order(model, request, prompt, settings)
        orders += _choices(request, replace(order, echo=prompt if request.echo else ""))
    return orders


def _text_order(model: Model, request: TextRequest, prompt: str, settings: Settings) -> Order:
    suffix, stops = request.suffix, tuple(request.stop)
    if not suffix:
        probe = new_run(model, prompt, _probe(model, settings), raw=True)
        return Order(
            _with_answer_length(model, request, probe, settings), stops, len(probe.prompt_ids)
        )
    if model.sees_all or not model.use.chats:
        gap = _gap_length(model, request)
        run = fill_blanks(model, [prompt, gap, suffix], "", settings)
        given = len(run.prompt_ids) + len(run.prefix_ids) + len(run.pinned)
        return Order(run, stops, given, skipped=" " * len(run.edits.word_starts), gap=gap)
    model.prompts.refuse_if_huge(prompt, suffix)
    # It cannot see far to its right, so it is told the ending, and stopped on reaching it.
    question = (
        f"Write the text that leads up to this ending, and then the ending:\n\n{suffix.strip()}"
    )
    kept = prompt[: max(len(prompt.rstrip()), len(prompt) - 64)]  # tokens carry leading space
    prefix = model.tokenizer.encode_plain(kept)
    probe = new_run(model, question, _probe(model, settings), prefix_ids=prefix)
    landmark = next((line for line in suffix.split("\n") if line.strip()), "").rstrip()
    if len(landmark.strip()) < _SHORTEST_LANDMARK:
        landmark = suffix
    led = suffix[: suffix.index(landmark) + len(landmark)]
    stops += (led, landmark.strip() or landmark, "\n```")
    run = _with_answer_length(model, request, probe, settings)
    return Order(run, stops, len(run.prompt_ids + prefix), skipped=prompt[len(kept) :])


def _settings(model: Model, request: Request) -> Settings:
    if request.diffusing and not request.stream:
        raise ApiError(400, "diffusing needs stream: true.", "diffusing", "diffusing_not_supported")
    changes = {name: getattr(request, name) for name in SHARED_FIELDS}
    changes["creativity"] = (
        request.temperature if request.creativity is None else request.creativity
    )
    changes["seed"] = fresh_seed() if request.seed is None else request.seed & LARGEST_SEED
    changes["mode"] = next(mode for mode, name in FORMATS.items() if name == request.format)
    use, asked = model.use, _length_asked(request)
    if use.has_one_block and asked:  # it is a ceiling, and the canvas is the most that fits
        changes["max_tokens"] = min(asked, use.limits.longest_answer)
    settings = model.settings(**{k: v for k, v in changes.items() if v is not None})

    level = request.quality_level or EFFORT_LEVELS.get(request.reasoning_effort or "")
    if request.diffusion_steps == "auto":
        return replace(settings, steps=auto_steps(model.context, settings.block_length))
    if isinstance(request.diffusion_steps, int):
        return replace(settings, steps=request.diffusion_steps)
    if level:
        full = settings.block_length if use.has_one_block else settings.steps_per_block
        return replace(settings, steps=quality_steps(level, full, use.limits.quality_shares))
    return settings


def _length_asked(request: Request) -> int | None:
    return request.max_completion_tokens or request.max_tokens


def _gap_length(model: Model, request: TextRequest) -> int:
    """Every blank of a gap is filled, so a length that cannot be meant is taken as a ceiling."""
    asked = _length_asked(request) or _USUAL_GAP
    return asked if asked <= min(MOST_BLANKS, model.use.limits.longest_answer // 2) else _USUAL_GAP


def _probe(model: Model, settings: Settings) -> Settings:
    """Settings with which to find out how long the prompt is."""
    return settings if model.use.has_one_block else replace(settings, max_tokens=1)


def _with_answer_length(model: Model, request: Request, run: Run, settings: Settings) -> Run:
    """The length asked for is a ceiling: the answer takes no more than the context leaves."""
    if model.use.has_one_block:
        return run
    usual = settings.max_tokens if model.sees_all else _USUAL_TOKENS  # there every pass pays for it
    room = model.context - len(run.prompt_ids) - len(run.prefix_ids)
    room = min(room, _WIDEST_CANVAS) if model.sees_all else room
    length = min(_length_asked(request) or usual, room)
    return replace(run, settings=replace(settings, max_tokens=length))


def _choices(request: Request, first: Order) -> list[Order]:
    orders = [first]
    for index in range(1, request.n):
        settings = replace(
            first.run.settings, seed=(first.run.settings.seed + index) & LARGEST_SEED
        )
        run = replace(first.run, settings=settings, frames=[], pieces=dict(first.run.pieces))
        orders.append(replace(first, run=run, prompt_tokens=0))
    return orders
