"""From a request to the runs that answer it. Bad input fails here, before the queue."""

from dataclasses import dataclass, replace

from engine import Message, Model, Run, Settings, new_run
from engine.actions.editing import fill_blanks
from engine.actions.revision import fresh_seed
from engine.core.settings import LARGEST_SEED, auto_steps, quality_steps
from engine.models.catalogue import find_entry
from mercury_ui.api.schema import MOST_CHOICES, SHARED_FIELDS, ChatRequest, Request, TextRequest
from mercury_ui.server.errors import ApiError

FORMATS = {"chat": "text", "code": "code", "math": "latex"}
_EFFORT_LEVELS = {"none": 2, "minimal": 2, "instant": 2, "low": 3, "medium": 4, "high": 5}
_USUAL_TOKENS = 1024
_USUAL_GAP = 32
_SHORTEST_LANDMARK = 3


@dataclass(frozen=True)
class Order:
    """One choice of the reply."""

    run: Run
    stops: tuple[str, ...]
    prompt_tokens: int  # counted for a prompt's first choice only
    echo: str = ""
    skipped: str = ""  # white space that ends the prompt, and that the model writes again
    gap: int | None = None  # the answer is only this many positions; the suffix follows


def chat_orders(model: Model, request: ChatRequest) -> list[Order]:
    messages = [Message(t.role.replace("developer", "system"), t.content) for t in request.messages]
    settings = _settings(model, request)
    if len(messages) > 1 and messages[0].role == "system" and messages[0].content:
        settings = replace(settings, system=messages.pop(0).content)  # so that `format` adds to it
    run = _fitted(model, request, new_run(model, messages, _probe(request, settings)), settings)
    return _choices(request, Order(run, tuple(request.stop), len(run.prompt_ids)))


def text_orders(model: Model, request: TextRequest) -> list[Order]:
    if len(request.prompt) * request.n > MOST_CHOICES:
        raise ApiError(400, f"That is over {MOST_CHOICES} choices. Ask for fewer.", "n")
    if request.format != "text":
        message = "format needs a system prompt, which a completion lacks. Use the chat route."
        raise ApiError(400, message, "format", "unsupported_parameter")
    settings, orders = _settings(model, request), []
    for prompt in request.prompt:
        model.refuse_if_huge(len(prompt) + len(request.suffix))
        order = _text_order(model, request, prompt, settings)
        orders += _choices(request, replace(order, echo=prompt if request.echo else ""))
    return orders


def _text_order(model: Model, request: TextRequest, prompt: str, settings: Settings) -> Order:
    suffix, stops = request.suffix, tuple(request.stop)
    if not suffix:
        probe = new_run(model, prompt, _probe(request, settings), raw=True)
        return Order(_fitted(model, request, probe, settings), stops, len(probe.prompt_ids))
    if model.sees_all:
        gap = _length_asked(request) or _USUAL_GAP
        run = fill_blanks(model, [prompt, gap, suffix], "", settings)
        given = len(run.prompt_ids) + len(run.prefix_ids) + len(run.pinned)
        return Order(run, stops, given, skipped=" " * len(run.word_starts), gap=gap)
    # It cannot see far to its right, so it is told the ending, and stopped on reaching it.
    question = (
        f"Write the text that leads up to this ending, and then the ending:\n\n{suffix.strip()}"
    )
    kept = prompt[: max(len(prompt.rstrip()), len(prompt) - 64)]  # tokens carry leading space
    prefix = model.tokenizer.encode_plain(kept)
    probe = new_run(model, question, _probe(request, settings), prefix_ids=prefix)
    landmark = next((line for line in suffix.split("\n") if line.strip()), "").rstrip()
    if len(landmark.strip()) < _SHORTEST_LANDMARK:
        landmark = suffix
    led = suffix[: suffix.index(landmark) + len(landmark)]
    stops += (led, landmark.strip() or landmark, "\n```")
    run = _fitted(model, request, probe, settings)
    return Order(run, stops, len(run.prompt_ids + prefix), skipped=prompt[len(kept) :])


def _settings(model: Model, request: Request) -> Settings:
    entry = find_entry(request.model)
    if entry and entry != find_entry(model.identity.name):
        message = f"{request.model} is not loaded; {model.identity.name} is. Switch on the page."
        raise ApiError(404, message, "model", "model_not_found")
    if request.diffusing and not request.stream:
        raise ApiError(400, "diffusing needs stream: true.", "diffusing", "diffusing_not_supported")
    changes = {name: getattr(request, name) for name in SHARED_FIELDS}
    changes["creativity"] = (
        request.temperature if request.creativity is None else request.creativity
    )
    changes["seed"] = fresh_seed() if request.seed is None else request.seed & LARGEST_SEED
    changes["mode"] = next(mode for mode, name in FORMATS.items() if name == request.format)
    settings = model.settings(**{k: v for k, v in changes.items() if v is not None})

    level = request.quality_level or _EFFORT_LEVELS.get(request.reasoning_effort or "")
    if request.diffusion_steps == "auto":
        return replace(settings, steps=auto_steps(model.context, settings.block_length))
    if isinstance(request.diffusion_steps, int):
        return replace(settings, steps=request.diffusion_steps)
    if level:
        return replace(settings, steps=quality_steps(level, settings.steps_per_block))
    return settings


def _length_asked(request: Request) -> int | None:
    return request.max_completion_tokens or request.max_tokens


def _probe(request: Request, settings: Settings) -> Settings:
    return replace(settings, max_tokens=_length_asked(request) or 1)


def _fitted(model: Model, request: Request, run: Run, settings: Settings) -> Run:
    """With no length asked for, the answer takes what the context leaves, within reason."""
    if _length_asked(request):
        return run
    usual = settings.max_tokens if model.sees_all else _USUAL_TOKENS  # there every pass pays for it
    room = model.context - len(run.prompt_ids) - len(run.prefix_ids)
    return replace(run, settings=replace(settings, max_tokens=min(usual, room)))


def _choices(request: Request, first: Order) -> list[Order]:
    orders = [first]
    for index in range(1, request.n):
        settings = replace(
            first.run.settings, seed=(first.run.settings.seed + index) & LARGEST_SEED
        )
        run = replace(first.run, settings=settings, frames=[], pieces=dict(first.run.pieces))
        orders.append(replace(first, run=run, prompt_tokens=0))
    return orders
