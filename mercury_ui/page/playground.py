"""The first tab: one prompt, which is answered, raced or varied on one stage."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from anyio import to_thread

from engine import Model, PlaygroundError, Run, Settings
from engine.actions.conversation import next_turn
from engine.actions.generation import decode, new_run
from engine.actions.languages import language_warning
from engine.actions.loading import is_downloaded
from engine.actions.revision import rerun, retry_settings, settings_on
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import Work
from engine.measure.experiments import run_side_by_side
from engine.measure.insights import measure_clashes
from engine.measure.race.result import Race
from engine.measure.race.runner import new_race, run_race
from engine.measure.side_by_side import SideBySide, variations
from engine.measure.sweep.plan import Sweep
from engine.models.model import Responder
from engine.uses import PAGE_MODES, USE_OF_MODE, use_of
from engine.uses.offers import offer_for
from engine.uses.use import LOOKUP, SAME
from mercury_ui.page.channel import PageRequest, Updates
from mercury_ui.page.editing import gap_filler, run_with_gaps
from mercury_ui.page.form import describe_form, leftover_notice, read_settings
from mercury_ui.page.stage import fetch_run, play, replay, result
from mercury_ui.server import library
from mercury_ui.views.answer import byline
from mercury_ui.views.markdown import render_markdown
from mercury_ui.views.messages import Update, render
from mercury_ui.views.stage import Played

_CACHE = PromptCache()  # of conversations. All visitors share it, so that memory has a bound.


async def enter(request: PageRequest) -> Updates:
    """Shows what the mode had on its stage, and loads its model."""
    with suppress(PlaygroundError):  # there was nothing, or it has been deleted
        shown = await to_thread.run_sync(_fetch_played, request.text("id"))
        yield await replay(request, shown, from_start=False) | _known_by(request)
    await _responder(request)


async def generate(request: PageRequest) -> Updates:
    """Answers the prompt. One that the mode's model would turn to nonsense is not run at once."""
    mode, settings, offer = request.text("mode"), _settings(request), _offer(request)
    if offer and PAGE_MODES[mode].is_narrow:
        offer["choices"].append({"label": "Write anyway", "do": "generate", "insists": "yes"})
        yield {"notice": offer}
        return
    model = await _responder(request, settings)
    run = await to_thread.run_sync(_blank_run, request, model, settings)
    yield {"notice": offer or {"info": language_warning(run) or leftover_notice(mode, run)}}
    async for update in play(request, run, partial(decode, model, run, from_start=True)):
        yield update
    if _has_output(run):
        yield await result(request, run) | {"conversation": "begun"}


async def follow_up(request: PageRequest) -> Updates:
    """Answers the next message of the conversation. With none, it answers the last one again."""
    turns = await to_thread.run_sync(_fetch_turns, request.data["turns"])
    prompt, settings, retried, notices = request.text("message"), _settings(request), None, []
    if not prompt and turns:
        retried, settings = turns.popitem()[1], retry_settings(settings)
        prompt = retried.messages[-1].content
        notices.append(f"Retried with seed {settings.seed} at creativity {settings.creativity:g}.")
    model = await _responder(request)
    run, dropped = await to_thread.run_sync(next_turn, model, [*turns.values()], prompt, settings)
    if dropped:
        oldest = "oldest turn was" if dropped == 1 else f"{dropped} oldest turns were"
        notices.append(f"The conversation outgrew the model's context, so the {oldest} dropped.")
    yield {"notice": {"info": " ".join(notices)}, "thread": _thread(turns, pending=prompt)}
    work = partial(decode, model, run, from_start=True, cache=_CACHE)
    async for update in play(request, run, work):
        yield update
    if retried and run.finish_reason == "cancelled":
        stays = {"notice": {"info": "Stopped, so the earlier answer stays."}}
        yield await replay(request, retried, from_start=False) | stays
    elif _has_output(run):
        yield await result(request, run) | {"conversation": "revised" if retried else "extended"}


async def race(request: PageRequest) -> Updates:
    """Runs each lane in turn, and then replays them on one clock."""
    saved_id = request.text("id")
    earlier = await to_thread.run_sync(library.fetch, saved_id) if saved_id else None
    if isinstance(earlier, Race):
        local = await request.model(use_of(earlier.diffusion.model))
        model: Responder = local
        prompt: Any = earlier.diffusion.messages
        settings, opponent = settings_on(local, earlier.diffusion), _opponent(request, earlier)
    else:
        prompt, settings = request.text("prompt"), _compared_settings(request)
        model, opponent = await _responder(request, settings), request.text("baseline").strip()
    rival = await request.on_own_thread(partial(request.host.rival, model, opponent))
    raced = await to_thread.run_sync(new_race, model, rival, prompt, settings)
    if not earlier:
        yield {"notice": {"info": leftover_notice(request.text("mode"), raced.diffusion)}}
    async for update in play(request, raced, partial(run_race, model, rival, raced)):
        yield update
    if raced.diffusion.frames:
        yield await replay(request, raced, from_start=raced.finished)


async def side_by_side(request: PageRequest) -> Updates:
    """Runs the prompt at several values of one setting, and then counts each run's clashes."""
    settings, varies = _settings(request), request.text("varies") or "steps"
    model = await _responder(request)
    blank = partial(_blank_run, request, model)
    changes = variations(model.use, settings, varies)
    runs = await to_thread.run_sync(lambda: [blank(replace(settings, **c)) for c in changes])
    varied = SideBySide(varies, runs)
    yield {"notice": {"info": leftover_notice(request.text("mode"), runs[0])}}
    async for update in play(request, varied, partial(run_side_by_side, model, varied)):
        yield update
    if runs[0].frames:
        yield await replay(request, varied, can_vary=True)
    if not isinstance(model, Model) or any(run.finish_reason == "cancelled" for run in runs):
        return

    def measure(cancel: Event) -> Work[None]:
        for run in runs:
            yield from measure_clashes(model, run, cancel)

    async for _ in request.batches(measure, takes_turns=True):
        request.progress = "Counting clashes", sum(r.insights.clashes is not None for r in runs) / 4
    request.progress = None
    yield await result(request, varied, can_vary=True)


async def open_saved(request: PageRequest) -> Updates:
    """Plays something from the Library, or an earlier turn. It needs no model."""
    played = await to_thread.run_sync(_fetch_played, request.text("id"))
    shows_request = bool(request.data.get("from_library"))
    yield await replay(request, played, shows_request=shows_request) | _known_by(request)


async def run_again(request: PageRequest) -> Updates:
    """Runs a saved run's request on the model that now serves its use."""
    old = await to_thread.run_sync(fetch_run, request.text("id"))
    model = await request.model(use_of(old.model))
    if old.model.name != model.identity.name:
        info = f"It was made with {old.model.name}, and runs now on {model.identity.name}."
        yield {"notice": {"info": info}}
    run = await to_thread.run_sync(rerun, model, old)
    async for update in play(request, run, partial(decode, model, run, from_start=True)):
        yield update
    if _has_output(run):
        yield await result(request, run, shows_request=True)


def _known_by(request: PageRequest) -> Update:
    """A file of an earlier release keeps the id that a conversation knows it by."""
    return {"shown": request.text("id")}


def _settings(request: PageRequest) -> Settings:
    """`recorded` has the settings of a tour's scene. They count once, and on its model only."""
    mode, recorded = request.text("mode"), request.data.get("recorded") or {}
    is_its_model = recorded.get("model") == request.host.serving(USE_OF_MODE[mode]).model_name
    return read_settings(request.host, mode, {**request.data, **(recorded if is_its_model else {})})


def _compared_settings(request: PageRequest) -> Settings:
    """The same, without whatever the mode adds only where nothing is compared."""
    mode, settings = request.text("mode"), _settings(request)
    if not (use := USE_OF_MODE[mode]).takes_requests:
        raise PlaygroundError(
            "A left-to-right model cannot see past a gap, so there is nothing to race here. "
            "Side by side shows what the steps change."
        )
    added = (n for n, value in PAGE_MODES[mode].first_tab.items() if getattr(settings, n) == value)
    return settings.changed(**{name: getattr(use.limits.defaults, name) for name in added})


async def _responder(request: PageRequest, settings: Settings | None = None) -> Responder:
    """The chosen server, if the mode is one that a server can answer, or else the mode's model."""
    use, server = USE_OF_MODE[request.text("mode")], request.text("server")
    if not (server and use.chats):
        return await request.model(use if use.takes_requests else gap_filler(request), settings)
    if server not in request.host.endpoints:
        raise PlaygroundError(f"{server} is no longer connected. Connect it, or choose a model.")
    return await to_thread.run_sync(request.host.remote, server)


def _has_output(run: Run) -> bool:
    """Whether there is anything to show. A fixed canvas may lack its very first token."""
    return bool(run.frames if run.has_fixed_canvas else run.answer_ids)


def _blank_run(request: PageRequest, model: Responder, settings: Settings) -> Run:
    if isinstance(model, Model) and not USE_OF_MODE[request.text("mode")].takes_requests:
        return run_with_gaps(request, model, settings)
    return new_run(model, request.text("prompt"), settings)


def _offer(request: PageRequest) -> dict[str, Any] | None:
    """A notice that offers the mode in which the prompt belongs, if that is another."""
    mode = request.text("mode")
    use, offer = USE_OF_MODE[mode], offer_for(mode, request.text("prompt"))
    is_known = use.chats or request.host.serving(use).model_name == use.models[0].name
    if not (offer and is_known) or request.data.get("insists"):
        return None
    label = PAGE_MODES[offer.mode].label
    choice = {
        "label": f"Run it in {label}",
        "do": "move",
        "mode": offer.mode,
        "prompt": offer.prompt,
    }
    info = f"This looks like {offer.looks_like}, which {label} is made for."
    return {"info": info, "choices": [choice]}


def _opponent(request: PageRequest, earlier: Race) -> str:
    """A saved race's baseline. It is never swapped for another, and never downloaded unasked."""
    baseline = earlier.baseline
    if baseline.with_lookups or earlier.same_weights:
        return LOOKUP if baseline.with_lookups else SAME
    if not baseline.has_passes and baseline.model.name in request.host.endpoints:
        return baseline.model.name
    if baseline.has_passes and is_downloaded(baseline.model.base_model):
        return baseline.model.base_model
    raise PlaygroundError(f"Its opponent, {baseline.model.name}, is not on this server.")


def _fetch_played(saved_id: str) -> Played:
    if isinstance(saved := library.fetch(saved_id), Sweep):
        raise PlaygroundError("That is a sweep. It opens under Explore.")
    return saved


def _fetch_turns(ids: list[str]) -> dict[str, Run]:
    """Each turn of a conversation is a saved run. Those that were deleted are left out."""
    turns = {}
    for turn in ids:
        with suppress(PlaygroundError):
            turns[turn] = fetch_run(turn)
    return turns


def _thread(turns: dict[str, Run], **state: Any) -> str:
    return render("thread", turns=turns, markdown=render_markdown, byline=byline, **state)


def _show_thread(request: PageRequest) -> Update:
    ids, data = request.data["turns"], request.data
    turns = _fetch_turns(ids)
    lost = len({*ids}) - len(turns)
    thread = _thread(turns, shown=data.get("id"), lost=lost, has_earlier=data.get("has_earlier"))
    return {"thread": thread, "system": [*turns.values()][-1].settings.system if turns else None}


def _describe_prompt(request: PageRequest) -> Update:
    """What a mode's own editor is told of the prompt."""
    editor = PAGE_MODES[request.text("mode")].editor
    return editor[1](request.text("prompt")) if editor else {}


def queries(first_mode: str | None) -> dict[str, Callable[[PageRequest], Update]]:
    """The tab's queries. `first_mode` is the one that the server was started for."""

    def describe_page(request: PageRequest) -> Update:
        return {
            "html": render("playground", modes=PAGE_MODES),
            "modes": {mode: describe_form(request.host, mode) for mode in PAGE_MODES},
            "first_mode": first_mode,
            "server": request.host.usual_endpoint,
        }

    return {
        "page": describe_page,
        "thread": _show_thread,
        "describe_prompt": _describe_prompt,
        "make_prompt": lambda request: {
            "prompt": PAGE_MODES[request.text("mode")].prompt_makers[request.text("label")]()
        },
    }


ACTIONS = {
    action.__name__: action
    for action in (enter, generate, follow_up, race, side_by_side, open_saved, run_again)
}
