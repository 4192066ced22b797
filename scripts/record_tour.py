"""Makes the recordings of the tour and of the Explore tab, on the shipped models."""

import argparse
import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any

import engine
from engine import Run
from engine.core.files import write_atomically
from engine.decoding.scheduler import alone
from engine.measure.bench.table import hardware
from engine.measure.experiments import new_side_by_side, run_side_by_side
from engine.measure.insights import measure_clashes
from engine.measure.race.result import Race
from engine.measure.race.runner import new_race, open_baseline, run_race, warm_up
from engine.measure.saved import Saved, encode_saved
from engine.measure.sweep.prompt_sets import prompt_set, usual_set
from mercury_ui.views.tour import TOUR

_load = cache(engine.load_model)


def record(request: dict[str, Any]) -> Run | Race:
    """One of the "recordings" that `scenes.json` asks for."""
    model = _load(request["model"])
    settings = model.settings(**request.get("settings", {}))
    if "baseline" not in request:
        run = engine.new_run(model, request["prompt"], settings)
        warm_up(model, run)
        list(engine.denoise(model, run))
        return run
    rival = open_baseline(model, request["baseline"], model.placement)
    race = new_race(model, rival, request["prompt"], settings)
    list(alone(run_race(model, rival, race, Event())))
    return race


def record_explore(request: dict[str, Any], topics: int) -> dict[str, Saved]:
    """What the Explore tab opens on: this request side by side, and a sweep of its model."""
    model = _load(request["model"])
    side_by_side = new_side_by_side(model, request["prompt"], model.settings(), "steps")
    list(alone(run_side_by_side(model, side_by_side, Event())))
    for run in side_by_side.runs:
        list(measure_clashes(model, run))
    tasks = prompt_set(usual_set(model.traits.use))[:topics]
    sweep = engine.sweep(model, tasks, seeds=1)
    # The page makes any of its answers again from the seed.
    trials = [replace(trial, run=None) for trial in sweep.trials]
    return {"side-by-side": side_by_side, "sweep": replace(sweep, trials=trials)}


def main() -> None:
    """Writes the recordings beside `scenes.json`, and prints each for reading."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=TOUR)
    parser.add_argument("--topics", type=int, default=8, help="of the Explore tab's sweep")
    folder = (arguments := parser.parse_args()).folder
    scenes = json.loads((folder / "scenes.json").read_bytes())
    requests = [request for scene in scenes for request in scene["recordings"]]
    for request in requests:
        saved = record(request)
        write_atomically(folder / f"{request['name']}.json", encode_saved(saved))
        print(f"{request['name']}: {saved.verdict() if isinstance(saved, Race) else saved.text}")
    for name, recording in record_explore(requests[0], arguments.topics).items():
        write_atomically(folder / f"{name}.json", encode_saved(recording))
    machine = {"hardware": hardware(_load(requests[0]["model"]).device)}
    write_atomically(folder / "hardware.json", f"{json.dumps(machine)}\n".encode())


if __name__ == "__main__":
    main()
