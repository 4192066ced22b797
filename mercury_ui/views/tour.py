"""The guided tour, which plays recordings of real runs. `scripts/record_tour.py` makes them."""

import json
from functools import cache
from typing import Any

from engine import PlaygroundError, Run
from engine.core.files import ASSETS
from engine.measure.race.result import Race
from engine.measure.saved import open_saved
from engine.measure.side_by_side import SideBySide
from engine.measure.sweep.plan import Sweep
from mercury_ui.views.answer import describe_answer
from mercury_ui.views.feed import replay
from mercury_ui.views.race import describe_race

TOUR = ASSETS / "tour"


@cache
def scenes() -> list[dict[str, Any]]:
    """The scenes. Each has a title, a sentence, and the recordings that it plays."""
    return list(json.loads((TOUR / "scenes.json").read_bytes()))


def recorded_run(name: str) -> Run:
    """A recording's run, or its race's diffusion lane."""
    saved = _recording(name)
    return saved.diffusion if isinstance(saved, Race) else saved


@cache
def describe_tour() -> str:
    """All that the tour's script needs, as JSON that can stand inside a script element."""
    described = [
        scene
        | {"recordings": [_describe(own["name"], own.get("label")) for own in scene["recordings"]]}
        for scene in scenes()
    ]
    return json.dumps({"scenes": described, "hardware": _hardware()}).replace("<", "\\u003c")


@cache
def explore_recordings() -> tuple[SideBySide, Sweep, str]:
    """What the Explore tab opens on, and the label that says they are recordings."""
    side_by_side, sweep = (open_saved(TOUR / f"{name}.json") for name in ("side-by-side", "sweep"))
    assert isinstance(side_by_side, SideBySide)
    assert isinstance(sweep, Sweep)
    return side_by_side, sweep, f"Recorded with {sweep.model.name} on {_hardware()}"


def _hardware() -> str:
    return str(json.loads((TOUR / "hardware.json").read_bytes())["hardware"])


def _recording(name: str) -> Run | Race:
    if not any(name == own["name"] for scene in scenes() for own in scene["recordings"]):
        raise PlaygroundError("The tour has no such scene. Reload the page.")
    saved = open_saved(TOUR / f"{name}.json")
    assert isinstance(saved, Run | Race)
    return saved


def _describe(name: str, label: str | None) -> dict[str, Any]:
    saved = _recording(name)
    if isinstance(saved, Race):
        runs, result = [saved.diffusion, saved.baseline], {"race": describe_race(saved)["headline"]}
    else:
        card = describe_answer(saved)
        runs, result = [saved], {"answer": card}
    run = runs[0]
    about = {
        "name": name,
        "label": label,
        "model": run.model.name,
        "layout": run.layout,
        "asked": run.title,
    }
    return about | {"player": json.loads(replay(runs))} | result
