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
from engine.runtime.device import choose_placement
from engine.uses.writing import WRITING
from mercury_ui.views.tour import TOUR, stock_scenes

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


def record_sweep(name: str) -> Sweep:
    """It keeps no frames, since the page makes any of its answers again from the seed."""
    model = _load(name)
    sweep = engine.sweep(model, seeds=1)
    return replace(sweep, trials=[replace(trial, run=None) for trial in sweep.trials])


def main() -> None:
    """Writes each recording beside its `scenes.json`, and prints it for reading."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of the scenes to record, or sweep (default: all)")
    parser.add_argument("--folder", type=Path, help="to write them all to, in place of assets/")
    names, folder = vars(parser.parse_args()).values()
    scenes = [scene for scene in stock_scenes() if not names or scene["name"] in names]
    recordings = {scene["path"]: record(scene) for scene in scenes}
    if not names or "sweep" in names:
        recordings[TOUR / "sweep.json"] = record_sweep(WRITING.model_name)
    for path, saved in recordings.items():
        write_atomically((folder or path.parent) / path.name, encode_saved(saved))
        print(f"{path.stem}: {saved.text if isinstance(saved, Run) else saved}")
    machine = {"hardware": hardware(choose_placement().device)}
    write_atomically((folder or TOUR) / "hardware.json", f"{json.dumps(machine)}\n".encode())


if __name__ == "__main__":
    main()
