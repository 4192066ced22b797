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
from engine.uses import USES, use_of
from mercury_ui.views.answer import byline, describe_answer
from mercury_ui.views.charts.sweeps import sweep_charts
from mercury_ui.views.feed import replay
from mercury_ui.views.messages import chart_message
from mercury_ui.views.race import describe_race
from mercury_ui.views.run import view_of
from mercury_ui.views.side_by_side import describe_side_by_side
from mercury_ui.views.sweep import describe_sweep

TOUR = ASSETS / "tour"
LIVE_EVENTS = ("live", "race", "compare")  # that "Try it live" sends


def declared_scenes() -> list[dict[str, Any]]:
    """What each use's `tour/scenes.json` asks for, with the `path` of each one's recording."""
    files = (ASSETS / "uses" / name / "tour" / "scenes.json" for name in USES)
    return [
        scene | {"path": file.with_name(f"{scene['name']}.json")}
        for file in files
        if file.is_file()
        for scene in json.loads(file.read_bytes())
    ]


def stock_scenes() -> list[dict[str, Any]]:
    """The same, in the order in which they play."""
    return sorted(declared_scenes(), key=lambda scene: scene["place"])


@cache
def stock_tour() -> Tour:
    """A scene may add a sentence to a point of the closing one, with its recording's figures."""
    recordings = {scene["name"]: open_saved(scene["path"]) for scene in stock_scenes()}
    scenes = [
        Scene.of(recordings[scene["name"]], scene["title"], scene["caption"], _hardware())
        for scene in stock_scenes()
    ]
    closing, points = json.loads((TOUR / "closing.json").read_bytes()), []
    for heading, text in closing["points"]:
        added = [scene.get("closing", {}).get(heading) for scene in declared_scenes()]
        points.append((heading, " ".join(filter(None, [*added, text])).format(**recordings)))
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
    ending = [Scene(title="Conclusion", points=[("", tour.conclusion)])] if tour.conclusion else []
    return {"title": tour.title, "scenes": list(map(_describe, [*tour.scenes, *ending]))}


def _describe(scene: Scene) -> dict[str, Any]:
    """`parts` are scripts of the page, each with its message. `brief` is what is printed."""
    words = {"title": scene.title, "caption": scene.caption, "points": scene.points}
    if scene.sweep:
        model, card = scene.sweep.model, describe_sweep(scene.sweep)
        charts = json.loads(chart_message(*sweep_charts(scene.sweep)))
        parts = {"sweep": card | {"status": "Recorded"}, "charts": charts}
        brief = [("", text) for text in (card["advice"] or {}).values()]
        return words | {"parts": parts, "brief": brief, "recorded": _label(scene, model)}
    if not (run := scene.lead):
        return words | {"parts": {}, "brief": scene.points}
    if scene.race:
        lanes, headline = scene.race.lanes, describe_race(scene.race)["headline"]
        parts, live = {"headline": headline, "race": json.loads(replay(lanes))}, "race"
        brief = [
            ("Result", headline["text"]),
            *((view_of(lane).method, lane.text) for lane in lanes[:2]),
        ]
    elif compared := scene.side_by_side:
        parts, live = {"side-by-side": describe_side_by_side(compared)}, "compare"
        brief = [(compared.label(lane), lane.text) for lane in compared.runs]
    else:
        parts, live = {"player": json.loads(replay([run])), "answer": describe_answer(run)}, "live"
        brief = [("Answer", run.text)]
    use, rival = use_of(run.model), scene.race and not scene.race.same_weights
    against = f" Against {byline(scene.race.baseline.model)}." if scene.race and rival else ""
    is_edit = (
        run.raw or run.prefix_ids or (run.pinned and use.is_editable and not run.settings.has_goal)
    )
    return words | {
        "parts": parts,
        "brief": [("Asked", run.messages[-1].content), *brief],
        "layout": view_of(run).layout,
        "recorded": _label(scene, run.model) + against,
        "asked": view_of(run).title,
        "live": live if use.takes_requests and not is_edit else None,
    }


def _label(scene: Scene, model: ModelIdentity) -> str:
    hardware = scene.hardware or f"{model.device}, {model.precision}"
    return f"A recording of a real run of {byline(model)}, on {hardware}."
