"""What a tour shows, and the one that we ship. `scripts/record_tour.py` makes its recordings."""

import json
from functools import cache
from typing import Any

from engine.core.files import ASSETS
from engine.core.identity import ModelIdentity
from engine.measure.saved import open_saved
from engine.measure.side_by_side import SideBySide
from engine.measure.sweep.plan import Sweep
from engine.measure.tour import Scene, Tour
from engine.uses import use_of
from mercury_ui.views.answer import byline, describe_answer
from mercury_ui.views.charts.sweeps import sweep_charts
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import chart_message
from mercury_ui.views.race import describe_race
from mercury_ui.views.side_by_side import describe_side_by_side
from mercury_ui.views.sweep import describe_sweep

TOUR = ASSETS / "tour"
LIVE_EVENTS = ("live", "race", "compare")  # that "Try it live" sends


def stock_scenes() -> list[dict[str, Any]]:
    """What `scenes.json` asks for. The last makes points, and has no recording."""
    return list(json.loads((TOUR / "scenes.json").read_bytes()))


@cache
def stock_tour() -> Tour:
    """Its closing scene quotes the figures of its own recordings."""
    *played, closing = stock_scenes()
    recordings = {own["name"]: open_saved(TOUR / f"{own['name']}.json") for own in played}
    scenes = [
        Scene.of(recordings[own["name"]], own["title"], own["caption"], _hardware())
        for own in played
    ]
    points = [(heading, text.format(**recordings)) for heading, text in closing["points"]]
    scenes.append(Scene(title=closing["title"], caption=closing["caption"], points=points))
    return Tour("A tour of diffusion language models", scenes)


@cache
def explore_recordings() -> tuple[SideBySide, Sweep, str]:
    """What the Explore tab opens on, and the label that says they are recordings."""
    side_by_side = next(scene.side_by_side for scene in stock_tour().scenes if scene.side_by_side)
    sweep = open_saved(TOUR / "sweep.json")
    assert isinstance(sweep, Sweep)
    return side_by_side, sweep, f"Recorded with {sweep.model.name} on {_hardware()}"


def _hardware() -> str:
    return str(json.loads((TOUR / "hardware.json").read_bytes())["hardware"])


def describe_tour(tour: Tour) -> dict[str, Any]:
    """All that the tour's script needs."""
    ending = [Scene(title="Conclusion", points=[("", tour.conclusion)])] * bool(tour.conclusion)
    return {"title": tour.title, "scenes": list(map(_describe, [*tour.scenes, *ending]))}


def _describe(scene: Scene) -> dict[str, Any]:
    """`parts` are scripts of the page, each with its message. `brief` is what is printed."""
    words = {"title": scene.title, "caption": scene.caption, "points": scene.points}
    if scene.sweep:
        model, card = scene.sweep.model, describe_sweep(scene.sweep)
        charts = json.loads(chart_message(*sweep_charts(scene.sweep)))
        parts = {"sweep": card | {"status": "Recorded"}, "charts": charts}
        brief = [("", own) for own in (card["advice"] or {}).values()]
        return words | {"parts": parts, "brief": brief, "recorded": _label(scene, model)}
    if not (run := scene.lead):
        return words | {"parts": {}, "brief": scene.points}
    if scene.race:
        lanes, headline = scene.race.lanes, describe_race(scene.race)["headline"]
        parts, live = {"headline": headline, "race": json.loads(replay(lanes))}, "race"
        brief = [("Result", headline["text"]), *((own.method, own.text) for own in lanes[:2])]
    elif own := scene.side_by_side:
        parts, live = {"side-by-side": describe_side_by_side(own)}, "compare"
        brief = [(own.label(lane), lane.text) for lane in own.runs]
    else:
        parts, live = {"player": json.loads(replay([run])), "answer": describe_answer(run)}, "live"
        brief = [("Answer", run.text)]
    use, rival = use_of(run.model), scene.race and not scene.race.same_weights
    against = f" Against {byline(scene.race.baseline.model)}." if scene.race and rival else ""
    is_edit = (
        run.raw or run.prefix_ids or (run.pinned and use.edits_text and not run.settings.has_goal)
    )
    return words | {
        "parts": parts,
        "brief": [("Asked", run.messages[-1].content), *brief],
        "layout": run.layout,
        "recorded": _label(scene, run.model) + against,
        "asked": run.title,
        "live": live if use.takes_requests and not is_edit else None,
    }


def _label(scene: Scene, model: ModelIdentity) -> str:
    hardware = scene.hardware or f"{model.device}, {model.precision}"
    return f"A recording of a real run of {byline(model)}, on {hardware}."
