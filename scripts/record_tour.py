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
from engine.decoding.scheduler import run_inline
from engine.measure.bench.table import hardware
from engine.measure.experiments import new_side_by_side, run_side_by_side
from engine.measure.insights import measure_clashes
from engine.measure.race.runner import warm_up
from engine.measure.saved import Saved, encode_saved
from engine.measure.sweep.plan import Sweep
from engine.measure.sweep.prompt_sets import prompt_set, usual_set
from mercury_ui.views.tour import TOUR

_load = cache(engine.load_model)


def record(scene: dict[str, Any]) -> Saved:
    """What one scene of `scenes.json` asks for."""
    model, prompt = _load(scene["model"]), scene["prompt"]
    settings = model.settings(**scene.get("settings", {}))
    if "baseline" in scene:
        # One race can meet a busy moment, so the tour gets the median of three.
        rival = scene["baseline"]
        races = [engine.race(model, prompt, settings, baseline_model=rival) for _ in range(3)]
        return sorted(races, key=lambda race: race.speedup or 0)[1]
    if "varies" in scene:
        side_by_side = new_side_by_side(model, prompt, settings, scene["varies"])
        list(run_inline(run_side_by_side(model, side_by_side, Event())))
        for run in side_by_side.runs:
            list(measure_clashes(model, run))
        return side_by_side
    warm_up(model, engine.new_run(model, prompt, settings))
    return engine.generate(model, prompt, settings)


def record_sweep(name: str, topics: int) -> Sweep:
    """It keeps no frames, since the page makes any of its answers again from the seed."""
    model = _load(name)
    sweep = engine.sweep(model, prompt_set(usual_set(model.traits.use))[:topics], seeds=1)
    return replace(sweep, trials=[replace(trial, run=None) for trial in sweep.trials])


def main() -> None:
    """Writes the recordings beside `scenes.json`, and prints each for reading."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=TOUR)
    parser.add_argument("--topics", type=int, default=8, help="of the sweep; 0 keeps the old one")
    folder, topics = vars(parser.parse_args()).values()
    scenes = [own for own in json.loads((folder / "scenes.json").read_bytes()) if "model" in own]
    recordings = {scene["name"]: record(scene) for scene in scenes}
    recordings |= {"sweep": record_sweep(scenes[0]["model"], topics)} if topics else {}
    for name, saved in recordings.items():
        write_atomically(folder / f"{name}.json", encode_saved(saved))
        print(f"{name}: {saved.text if isinstance(saved, Run) else saved}")
    machine = {"hardware": hardware(_load(scenes[0]["model"]).device)}
    write_atomically(folder / "hardware.json", f"{json.dumps(machine)}\n".encode())


if __name__ == "__main__":
    main()
