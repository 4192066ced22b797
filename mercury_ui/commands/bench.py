"""`bench`: the speed table."""

import json
import shutil
import sys
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

from engine import Model, PlaygroundError, new_run
from engine.measure import bench, entrants, sweeps
from engine.models.catalogue import BUILTIN_BASE
from engine.prompts import read_prompts
from mercury_ui.commands import common


def run(arguments: Namespace) -> int:
    common.settings_from(arguments)
    sets = {path.stem: read_prompts(path) for path in arguments.prompts} or {
        name: [task.prompt for task in sweeps.prompt_set(name)] for name in ("code", "math", "chat")
    }
    model = common.model_from(arguments)
    if not model.writes_left_to_right:
        raise PlaygroundError("bench needs a model that is its own baseline. Use `compare`.")
    settings = common.settings_from(arguments, model.defaults)
    runs = {
        name: [new_run(model, text, settings) for text in sweeps.first(prompts, arguments.limit)]
        for name, prompts in sets.items()
    }
    bandwidth = bench.read_bandwidth(model.device)
    setup = {"hardware": bench.hardware(model), "precision": model.identity.precision}
    if not arguments.json:
        print(*setup.values(), f"reads {bandwidth / 1e9:.1f} GB a second", sep=", ")

    def report(name: str, rounds: list[dict[str, entrants.Timing]]) -> None:
        rows = bench.summarise(rounds, bench.bytes_a_pass(model) / bandwidth)
        lines = [json.dumps({"set": name, **row, **setup, "bandwidth": bandwidth}) for row in rows]
        print(*(lines if arguments.json else _table(name, rows)), sep="\n", flush=True)

    with ExitStack() as stack:
        field, every_round = _entrants(model, arguments.llama_server, stack), []
        list(bench.take_turns(field, [new_run(model, "Hello", model.settings(max_tokens=8))]))
        for name, own in runs.items():
            for number, timings in enumerate(bench.take_turns(field, own), 1):
                every_round.append(timings)
                print(f"{name}: {number}/{len(own)}", file=sys.stderr, flush=True)
            report(name, every_round[-len(own) :])
    if len(runs) > 1:
        report("all", every_round)
    return 0


def _entrants(model: Model, llama: str | None, stack: ExitStack) -> dict[str, entrants.Entrant]:
    field = {bench.OURS: entrants.ours(model, False), bench.BASELINE: entrants.ours(model, True)}
    if llama:
        if not (program := shutil.which(llama)):
            raise PlaygroundError(f"There is no program {llama}. Check --llama-server.")
        if model.identity.base_model != BUILTIN_BASE:
            raise PlaygroundError("llama.cpp is timed on the built-in model only. Leave it out.")
        field["llama.cpp"] = stack.enter_context(entrants.llama_cpp(model, program))
    return field | {"transformers": stack.enter_context(entrants.transformers_generate(model))}


def _table(name: str, rows: list[dict[str, Any]]) -> list[str]:
    def spread(row: dict[str, Any], key: str, form: str) -> str:
        low, high = row[f"{key}_quartiles"]
        return f"{row[key]:{form}} ({low:{form}}-{high:{form}})"

    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.0%}"

    table = [
        [
            *(f"{name}, {rows[0]['prompts']} prompts", "Tokens a second", "Diffusion's lead"),
            *("Tokens a pass", "Pass", "First frame", "Memory", "Bandwidth", "Identical"),
        ]
    ]
    table += [
        [
            row["entrant"],
            spread(row, "tokens_per_second", ".1f"),
            "-" if row["entrant"] == bench.OURS else spread(row, "speedup", ".2f"),
            f"{row['tokens_per_pass']:.2f}",
            f"{1000 * row['pass_seconds']:.1f} ms" if row["pass_seconds"] else "-",
            f"{1000 * row['first_frame_seconds']:.0f} ms",
            f"{row['peak_memory_bytes'] / 1e9:.2f} GB",
            share(row["bandwidth_share"]),
            share(row["identical"]),
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["", *("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)]
