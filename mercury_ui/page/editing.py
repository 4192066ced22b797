"""Changes an answer where it stands, and fills the gaps in a text."""

from contextlib import suppress
from functools import partial

from anyio import to_thread

from engine import Model, PlaygroundError, Run, Settings
from engine.actions.editing import branch, fill_blanks, fills_between, parse_blanks, renoise
from engine.actions.generation import decode
from engine.actions.pins import words_in
from engine.actions.restoring import USUAL_STEPS, noise
from engine.actions.revision import (
    REPAIR_TRIES,
    continuation,
    is_mended,
    repair,
    retry_settings,
    settings_on,
)
from engine.checks.base.blocks import find_code
from engine.core.settings import WIDE_LOOKAHEAD
from engine.uses import USE_OF_MODE, USES, use_of
from engine.uses.chat import CHAT
from engine.uses.gaps import GAPS
from engine.uses.use import Use
from mercury_ui.page.channel import PageRequest, Updates
from mercury_ui.page.form import editing_models, read_settings
from mercury_ui.page.stage import fetch_run, play, replay, result
from mercury_ui.views.answer import describe_repair
from mercury_ui.views.feed import LiveFeed, blank_preview
from mercury_ui.views.messages import Update, render
from mercury_ui.views.stage import empty_stage
from mercury_ui.views.token_board import describe_board


def gap_filler(request: PageRequest) -> Use:
    """The use whose model fills the text's blanks. Noise is always undone by the one for gaps."""
    has_blanks = len(parse_blanks(request.text("prompt"))) > 1
    return USES.get(request.text("filler"), GAPS) if has_blanks else GAPS


def run_with_gaps(request: PageRequest, model: Model, settings: Settings) -> Run:
    """A run that fills the text's blanks. If it has none, a share of it is masked and restored."""
    if model.use != GAPS:
        settings = model.settings(creativity=settings.creativity, seed=settings.seed)
    if len(parts := parse_blanks(request.text("prompt"))) > 1:
        return fill_blanks(model, parts, request.text("instruction"), settings)
    try:
        share = float(request.text("share"))
    except ValueError:
        raise PlaygroundError("Noise is empty. Choose a share above 0, up to 1.") from None
    return noise(model, request.text("prompt"), share, settings)


async def preview_noise(request: PageRequest) -> Updates:
    """Shows the masks that Generate would fill."""
    settings = read_settings(request.host, request.text("mode"), request.data)
    run = await to_thread.run_sync(run_with_gaps, request, await request.model(GAPS), settings)
    masks = run.settings.max_tokens - len(run.pinned)
    title = f"{masks} tokens are masked. Generate fills them."
    yield empty_stage(run) | {"frames": blank_preview(run, title)}


async def extend(request: PageRequest) -> Updates:
    """Goes on with an answer that was stopped or cut off."""
    old = await to_thread.run_sync(fetch_run, request.text("id"))
    model = await request.model(use_of(old.model))
    run = await to_thread.run_sync(continuation, model, old, _settings(request, model, old))
    async for update in play(request, run, partial(decode, model, run, from_start=True)):
        yield update
    yield await result(request, run) | {"conversation": "revised"}


async def repair_code(request: PageRequest) -> Updates:
    """Tries to mend the answer's syntax error. If no try does, the answer stays."""
    broken = await to_thread.run_sync(fetch_run, request.text("id"))
    model = await request.model(CHAT)
    length = _settings(request, model, broken).max_tokens
    work = partial(repair, model, broken, max_tokens=length)
    feed = LiveFeed(f"Repair, try {{}} of {REPAIR_TRIES}", broken)
    async for update in play(request, broken, work, feed):
        yield update
    mended = bool(feed.runs) and await to_thread.run_sync(is_mended, feed.runs[-1])
    report = describe_repair(broken, feed.runs, mended) if feed.runs else None
    if mended:
        revised = _revision(broken, feed.runs[-1])
        yield await result(request, feed.runs[-1], repair=report) | revised
    else:
        yield await replay(request, broken, from_start=False, repair=report)


async def denoise_again(request: PageRequest) -> Updates:
    """Denoises the chosen words again around the pins, or all that had not settled by a step."""
    old = await to_thread.run_sync(fetch_run, request.text("id"))
    words, step = words_in(old), request.data.get("step")
    pins = {words[int(index)].positions[0]: text for index, text in request.data["pins"].items()}
    positions = [at for index in request.data["noised"] for at in words[index].positions]
    use = USES[request.text("editor")]
    if step is None and use.chats and fills_between(old, positions, pins):
        use = GAPS
    model = await request.model(use)
    settings = retry_settings(_settings(request, model, old))
    if step is None:
        run = await to_thread.run_sync(renoise, model, old, positions, pins, settings)
    else:
        run = await to_thread.run_sync(branch, model, old, step, settings, pins)
    async for update in play(request, run, partial(decode, model, run, from_start=True)):
        yield update
    if run.finish_reason in ("stop", "length"):
        info = f"Denoised again with seed {settings.seed} at creativity {settings.creativity:g}."
        yield await result(request, run) | _revision(old, run) | {"notice": {"info": info}}
    else:  # gaps that are half filled would lose the text behind them
        stays = {"notice": {"info": "It did not finish, so the text is as it was."}}
        yield await replay(request, old, from_start=False) | stays


def _revision(old: Run, new: Run) -> Update:
    """The new answer takes the old one's place in a conversation, if it answers its message."""
    return {"conversation": "revised"} if new.messages[-1] == old.messages[-1] else {}


def _settings(request: PageRequest, model: Model, old: Run) -> Settings:
    """The form's settings if they are for this model, and else those that suit the old run."""
    if USE_OF_MODE[mode := request.text("mode")] == model.use:
        return read_settings(request.host, mode, request.data)
    return settings_on(model, old) if use_of(old.model) == model.use else model.settings()


def _show_board(request: PageRequest) -> Update:
    run = original = fetch_run(request.text("id"))
    with suppress(PlaygroundError):  # it has not been edited yet, or its original was deleted
        original = fetch_run(request.text("original"))
    use, code = use_of(run.model), next(iter(find_code(run.text)), None)
    board = render(
        "board",
        **describe_board(run, original),
        editors=editing_models(request.host),
        editor=use.name,
        sight=_describe_sight(request.host.models.get(use)),
        to_restore=code
        and {"prompt": f"```{code.language}\n{code.code}\n```", "steps": USUAL_STEPS},
        restoring_mode=GAPS.name,
    )
    return {"board": board}


def _describe_sight(model: Model | None) -> str:
    if model is None or model.sees_all:
        return ""
    if not model.fills_gaps:
        return f"{model.identity.name} cannot keep text to the right of a gap."
    reach = f"at most {WIDE_LOOKAHEAD} tokens" if model.writes_left_to_right else "one block"
    return f"{model.identity.name} sees {reach} to its right, so a gap may not fit what follows."


ACTIONS = {
    action.__name__: action for action in (preview_noise, extend, repair_code, denoise_again)
}
QUERIES = {"board": _show_board}
