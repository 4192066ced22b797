"""The Explore tab: sweeps steps, and shows what they buy."""

import time
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

from anyio import to_thread

from engine import PlaygroundError, Settings
from engine.actions.generation import decode
from engine.core.prompts import Task, read_prompt_file
from engine.core.settings import BESIDE_PROMPT, GOALS, SETTINGS, SWEEPABLE
from engine.core.words import counted
from engine.measure.race.runner import Rival
from engine.measure.sweep import plan as plans
from engine.measure.sweep.estimate import describe_estimate
from engine.measure.sweep.plan import BASELINE, MARKED_TOKENS, Sweep, SweepPlan, TrialKey
from engine.measure.sweep.prompt_sets import describe_selection, first_prompts, prompt_set
from engine.measure.sweep.recommendation import recommend
from engine.measure.sweep.runner import new_sweep, run_sweep, trial_run
from engine.uses import PAGE_MODES, USES, answer_columns, use_of
from engine.uses.chat import BUILTIN, CHAT
from engine.uses.use import LOOKUP, SAME, Use
from mercury_ui.page.channel import PageRequest, Updates, explained, read_upload
from mercury_ui.page.form import form_values
from mercury_ui.page.modes import mode_of
from mercury_ui.server import library
from mercury_ui.views.messages import Update, render
from mercury_ui.views.stage import replayed, result_of, sweep_charts_html, sweep_html
from mercury_ui.views.tour import recorded_sweep

_CHART_SECONDS = 8  # between redraws, which compete with the model for cores


@dataclass
class _Running:
    """A sweep that is under way, and how its browser tab wants to see it."""

    sweep: Sweep
    view: dict[str, Any]


_running: dict[str, _Running] = {}  # by browser tab


async def sweep(request: PageRequest) -> Updates:
    """Runs the plan, and shows the results as they come."""
    plan, note = await to_thread.run_sync(_plan, request)
    model, tab = await request.model(USES[request.text("mode")]), request.text("tab")
    opponent = request.text("baseline").strip()
    rival = await request.on_own_thread(partial(request.host.rival, model, opponent))
    swept = await to_thread.run_sync(new_sweep, model, rival, plan)
    _running[tab] = running = _Running(swept, {})
    drawn_at = time.monotonic()
    try:
        yield {"notice": {"info": note}, "sweep": sweep_html(swept, "Sweeping"), "charts": ""}
        async for _ in request.batches(partial(run_sweep, model, rival, swept), takes_turns=True):
            html = await to_thread.run_sync(partial(sweep_html, swept, "Sweeping", **running.view))
            yield {"sweep": html}
            if time.monotonic() - drawn_at > _CHART_SECONDS:
                drawn_at = time.monotonic()
                yield await to_thread.run_sync(_results, swept, "Sweeping", running.view)
    except PlaygroundError as error:
        yield explained(error)
    finally:  # a closed tab keeps its trials too
        _running.pop(tab, None)
        links = library.downloads(swept) if swept.trials else {}
    status = "Stopped" if swept.remaining() else "Finished"
    shown = await to_thread.run_sync(_results, swept, status, running.view | links)
    yield shown | {"shown": links.get("id")}


def _results(swept: Sweep, status: str, view: dict[str, Any]) -> Update:
    charted = view.get("measure"), view.get("by_steps"), status != "Sweeping"
    return {
        "sweep": sweep_html(swept, status, **view),
        "charts": sweep_charts_html(swept, *charted),
    }


def _on_screen(request: PageRequest) -> Sweep:
    """The tab's running sweep, or a saved one, or else the recording that the tab opens on."""
    if running := _running.get(request.text("tab")):
        return running.sweep
    found = library.fetch(request.text("id")) if request.text("id") else recorded_sweep()[0]
    if not isinstance(found, Sweep):
        raise PlaygroundError("That is no sweep. It opens in the Playground.")
    return found


def _show(request: PageRequest) -> Update:
    swept, view = _on_screen(request), dict(request.data["view"])
    if running := _running.get(request.text("tab")):
        running.view = view
        return _results(swept, "Sweeping", view)
    if not request.text("id"):
        return _results(swept, recorded_sweep()[1], view | {"is_recording": True})
    status = "Stopped" if swept.remaining() else "Finished"
    return _results(swept, status, view | library.downloads(swept))


async def _play_point(request: PageRequest) -> Update:
    """Plays the answer at one point. If its frames were not kept, it runs again from its seed."""
    swept, notice = await to_thread.run_sync(_on_screen, request), None
    wanted = request.data["view"].get("task", 0), tuple(request.data["cell"])
    trial = next((t for t in swept.trials if (t.order.task, astuple(t.order.cell)) == wanted), None)
    if trial is None:
        raise PlaygroundError("This prompt has no answer at that point yet. Choose another.")
    if not (run := trial.run):
        model, is_baseline = await request.model(use_of(swept.model)), wanted[1][0] == BASELINE
        opponent = swept.baseline.name if swept.baseline else SAME
        is_here = not is_baseline or opponent in (SAME, LOOKUP, BUILTIN)
        if model.identity.name != swept.model.name or not is_here:
            raise PlaygroundError(
                "The frames of that answer were not kept, and the model that wrote it is not in "
                "use here. Choose the sweep's first prompt."
            )
        rival = Rival(model)
        if is_baseline:
            rival = await request.on_own_thread(partial(request.host.rival, model, opponent))
        run = trial_run(model, rival, swept.plan, trial.order)
        _ = [batch async for batch in request.batches(partial(decode, rival.model, run))]
        same = "the same answer" if run.text == trial.text else "another answer than in the sweep"
        notice = f"Its frames were not kept, so it ran again from its seed, and gave {same}."
    shown = await to_thread.run_sync(lambda: replayed(run) | result_of(run, shows_request=True))
    return shown | {"notice": {"info": notice}}


def _recommended_request(request: PageRequest) -> Update:
    """The mode, the prompt and all the settings that give the recommended answer."""
    swept, task = _on_screen(request), request.data["view"].get("task", 0)
    plan, advice, use = swept.plan, recommend(swept), use_of(swept.model)
    if advice is None:
        raise PlaygroundError("This sweep has no recommendation yet. Let it run further.")
    order = TrialKey(task, plan.settings.seed, advice.cell)
    settings = use.prompt_files.settings_for_task(plan.tasks[task], plan.settings_for(order))
    values = form_values(request.host.serving(use), settings) | {"prompt": plan.prompt_for(order)}
    return {"adopted": {"mode": mode_of(use, settings), "values": values}}


def _given_settings(use: Use) -> list[str]:
    """The settings that are part of what each prompt asks."""
    texts = (name for name in BESIDE_PROMPT if SETTINGS[name].kind is str and name not in GOALS)
    return list(filter(use.has_setting, texts))


def _whole_number(request: PageRequest, name: str) -> Any:
    """Anything else is passed on as it was typed, for the plan to refuse by name."""
    typed = request.text(name).strip()
    return int(typed) if typed.isdecimal() and len(typed) < 10 else typed or None


def _tasks(request: PageRequest, given: dict[str, Any]) -> tuple[list[Task], str]:
    """The prompts to sweep, and a note of what was left out of their file."""
    if (source := request.text("source")) == "prompt":
        if not request.text("prompt").strip():
            raise PlaygroundError("The prompt is empty. Type one, or choose a set.")
        return [Task(request.text("prompt"))], ""
    if source != "file":
        return prompt_set(source), ""
    if not request.text("path"):
        raise PlaygroundError("No file is chosen. Upload one, or choose a set.")
    columns, column = answer_columns(Settings(**given)), request.text("column") or None
    read = partial(read_prompt_file, answer_columns=columns, column=column)
    file = read_upload(read, request.text("path"))
    file = replace(file, tasks=USES[request.text("mode")].prompt_files.regroup(file.tasks))
    tasks = first_prompts(file.tasks, _whole_number(request, "limit"))
    return tasks, describe_selection(file, len(tasks))


def _plan(request: PageRequest) -> tuple[SweepPlan, str]:
    use, length = (
        request.host.serving(USES[request.text("mode")]),
        _whole_number(request, "length"),
    )
    given = {n: text for n in _given_settings(use) if (text := request.text(n).strip())}
    tasks, note = _tasks(request, given)
    start = use.settings(max_tokens=plans.usual_tokens(use) if length is None else length, **given)
    lists = {name: request.text(name) for name in SWEEPABLE if use.has_setting(name)}
    settings, options = plans.with_options(start, lists)
    plan = SweepPlan(
        tuple(tasks),
        settings,
        plans.parse_steps(request.text("steps"), settings),
        plans.parse_numbers(request.text("creativity"), float, "Creativity"),
        tuple(name for name in use.limits.samplers if request.data.get(f"sampler-{name}")),
        _whole_number(request, "seeds"),
        options=options,
        marked_tokens=MARKED_TOKENS if length is None and use.chats else 0,
    )
    return plan, note


def _estimate(request: PageRequest) -> Update:
    try:
        plan, note = _plan(request)
    except PlaygroundError as error:
        return {"estimate": str(error)}
    orders, times = plan.orders(), request.host.pass_times.get(USES[request.text("mode")])
    estimate = (
        describe_estimate(plan, orders, times) if times else f"{counted(len(orders), 'answer')}."
    )
    return {"estimate": f"{estimate} {note}"}


def _describe_page(request: PageRequest) -> Update:
    swept = {
        name: request.host.serving(use) for name, use in USES.items() if use.sweeps.prompt_sets
    }
    modes = {
        name: {
            "form": render(
                "plan",
                use=use,
                plans=plans,
                given={name: use.declaration(name) for name in _given_settings(use)},
                options={name: s for name, s in SWEEPABLE.items() if use.has_setting(name)},
            ),
            "playground_modes": list(use.modes),
        }
        for name, use in swept.items()
    }
    html = render("explore", modes={name: PAGE_MODES[name] for name in swept})
    return {"html": html, "modes": modes, "first_mode": CHAT.name}


ACTIONS = {"sweep": sweep}
QUERIES = {
    "page": _describe_page,
    "estimate": _estimate,
    "show": _show,
    "play_point": _play_point,
    "recommended": _recommended_request,
}
