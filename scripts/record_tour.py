"""Makes the tour's recordings, by running each of its scenes on the shipped models."""

import argparse
import json
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any

import engine
from engine import Run
from engine.core.files import write_atomically
from engine.decoding.scheduler import alone
from engine.measure.bench.table import hardware
from engine.measure.race.result import Race
from engine.measure.race.runner import new_race, open_baseline, run_race, warm_up
from engine.measure.saved import encode_saved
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


def main() -> None:
    """Writes the recordings beside `scenes.json`, and prints each for reading."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=TOUR)
    folder = parser.parse_args().folder
    scenes = json.loads((folder / "scenes.json").read_bytes())
    requests = [request for scene in scenes for request in scene["recordings"]]
    for request in requests:
        saved = record(request)
        write_atomically(folder / f"{request['name']}.json", encode_saved(saved))
        print(f"{request['name']}: {saved.verdict() if isinstance(saved, Race) else saved.text}")
    machine = {"hardware": hardware(_load(requests[0]["model"]).device)}
    write_atomically(folder / "hardware.json", f"{json.dumps(machine)}\n".encode())


if __name__ == "__main__":
    main()
