"""What a tour shows, and the one that we ship. `scripts/record_tour.py` makes its recordings."""

import json
from dataclasses import asdict
from functools import cache
from typing import Any

from engine.core.files import ASSETS
from engine.core.identity import ModelIdentity
from engine.measure.saved import open_saved
from engine.measure.sweep.plan import Sweep
from engine.measure.tour import Scene, Tour
from engine.uses import USES, use_of
from mercury_ui.views.answer import byline
from mercury_ui.views.messages import render
from mercury_ui.views.race import race_headline
from mercury_ui.views.run import view_of
from mercury_ui.views.stage import replayed, result_of, sweep_charts_html, sweep_html
from mercury_ui.views.sweep import describe_sweep

TOUR = ASSETS / "tour"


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
def recorded_sweep() -> tuple[Sweep, str]:
    """What the Explore tab opens on, and the label that says it is a recording."""
    sweep = open_saved(TOUR / "sweep.json")
    assert isinstance(sweep, Sweep)
    return sweep, f"Recorded with {sweep.model.name} on {_hardware()}"


def _hardware() -> str:
    return str(json.loads((TOUR / "hardware.json").read_bytes())["hardware"])


def describe_tour(tour: Tour) -> dict[str, Any]:
    """All that the tour's script needs: each scene's frame, and the update that fills it."""
    ending = [Scene(title="Conclusion", points=[("", tour.conclusion)])] if tour.conclusion else []
    scenes = [vars(scene) | _describe(scene) for scene in (*tour.scenes, *ending)]
    described = [
        {
            "html": render("scene", **scene, number=number, count=len(scenes)),
            "update": scene.get("update", {}),
            "live": scene.get("live"),
        }
        for number, scene in enumerate(scenes, 1)
    ]
    return {"scenes": described, "brief": render("brief", title=tour.title, scenes=scenes)}


def _describe(scene: Scene) -> dict[str, Any]:
    """`brief` is what is printed, and `live` is the request that Try it live makes."""
    if sweep := scene.sweep:
        charted = scene.measure, scene.by_steps
        card = sweep_html(sweep, "Recorded", *charted, is_report=True)
        return {
            "update": {"sweep": card, "charts": sweep_charts_html(sweep, *charted)},
            "brief": [("", text) for text in (describe_sweep(sweep)["advice"] or {}).values()],
            "recorded": _label(scene, sweep.model),
        }
    if not ((run := scene.lead) and (played := scene.run or scene.race or scene.side_by_side)):
        return {"brief": scene.points}
    action, brief, against = "generate", [("Answer", run.text)], ""
    if race := scene.race:
        action, brief = "race", [("Result", race_headline(race))]
        brief += [(view_of(lane).method, lane.text) for lane in race.lanes[:2]]
        against = "" if race.same_weights else f" Against {byline(race.baseline.model)}."
    elif varied := scene.side_by_side:
        action, brief = "side_by_side", [(varied.label(lane), lane.text) for lane in varied.runs]
    use, settings = use_of(run.model), run.settings
    is_edit = (
        run.raw or run.prefix_ids or (run.pinned and use.is_editable and not settings.has_goal)
    )
    live = {
        "action": action,
        "mode": settings.mode if settings.mode in use.modes else use.name,
        "prompt": run.messages[-1].content,
        "varies": scene.side_by_side and scene.side_by_side.varies,
        "recorded": asdict(settings)
        | {"model": run.model.name, "steps": settings.steps_per_block, "seed": str(settings.seed)},
    }
    return {
        "update": replayed(played) | result_of(played),
        "brief": [("Asked", run.messages[-1].content), *brief],
        "recorded": _label(scene, run.model) + against,
        "asked": "" if use.has_one_block and not use.writes_text else view_of(run).title,
        "live": live if use.takes_requests and not is_edit else None,
    }


def _label(scene: Scene, model: ModelIdentity) -> str:
    hardware = scene.hardware or f"{model.device}, {model.precision}"
    return f"A recording of a real run of {byline(model)}, on {hardware}."
