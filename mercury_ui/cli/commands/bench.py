"""`bench`: the speed table."""

import json
import shutil
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict, astuple
from typing import Any

from engine import Model, PlaygroundError, new_run
from engine.core.prompts import read_prompts
from engine.measure.bench import encoder_passes, entrants, random_weights
from engine.measure.bench import table as bench
from engine.measure.sweep.prompt_sets import first_prompts, prompt_set
from engine.models.families.modernbert import OnModernBert
from engine.runtime.device import Placement, choose_placement
from engine.uses.chat import BUILTIN_BASE, LARGE_BASE
from engine.uses.use import LOOKUP
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import table_lines
from mercury_ui.cli.timing import features


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    common.settings_from(arguments)
    if arguments.features:
        return _time_features(arguments)
    if arguments.random_weights:
        return _time_passes(arguments)
    stems = [path.stem for path in arguments.prompts]
    names = {
        p: p.stem if stems.count(p.stem) == 1 and p.stem != "all" else str(p)
        for p in arguments.prompts
    }
    sets = {name: read_prompts(path, arguments.column) for path, name in names.items()} or {
        name: [task.prompt for task in prompt_set(name)] for name in ("code", "math", "chat")
    }
    model = common.model_from(arguments)
    if isinstance(model, OnModernBert):
        return _time_encoder(model, arguments)
    if not (model.use.chats and model.writes_left_to_right):
        raise PlaygroundError("bench needs a model that is its own baseline. Use `compare`.")
    settings = common.settings_from(arguments, model)
    runs = {
        name: [new_run(model, text, settings) for text in first_prompts(prompts, arguments.limit)]
        for name, prompts in sets.items()
    }
    setup = _announce_setup(model.placement, arguments)
    fastest_pass = bench.bytes_a_pass(model.residence.size, model.placement) / setup["bandwidth"]

    def report(name: str, rounds: list[dict[str, entrants.Timing]]) -> None:
        rows = bench.summarise(rounds, fastest_pass)
        lines = [json.dumps({"set": name, **row, **setup}) for row in rows]
        print(*(lines if arguments.json else speed_table(name, rows)), sep="\n", flush=True)

    with ExitStack() as stack:
        field, every_round = _entrants(model, arguments, stack), []
        list(bench.take_turns(field, [new_run(model, "Hello", model.settings(max_tokens=8))]))
        for name, set_runs in runs.items():
            for number, timings in enumerate(bench.take_turns(field, set_runs), 1):
                every_round.append(timings)
                print(f"{name}: {number}/{len(set_runs)}", file=sys.stderr, flush=True)
            report(name, every_round[-len(set_runs) :])
    if len(runs) > 1:
        report("all", every_round)
    return 0


def _time_features(arguments: Namespace) -> int:
    if arguments.model or arguments.prompts or arguments.llama_server or arguments.random_weights:
        raise PlaygroundError("--features has its own models and inputs. Give it alone.")
    table = [["Feature", "Size", "Model, s", "Page", "API", "Command line"]]
    with features.feature_timer() as (timer, server_bytes):
        for row in features.time_features(timer):
            feature, size, *times = astuple(row)
            table.append([feature, size, *(_shown(time, ".2f") for time in times)])
            if arguments.json:
                print(json.dumps(asdict(row) | {"server_bytes": server_bytes}), flush=True)
            else:
                print(f"{feature}: {size}", file=sys.stderr, flush=True)
    if not arguments.json:
        print(*table_lines(table), f"The server took {server_bytes / 1e9:.2f} GB.", sep="\n")
    return 0


def _time_passes(arguments: Namespace) -> int:
    if arguments.model or arguments.prompts or arguments.llama_server:
        raise PlaygroundError(
            "--random-weights times passes of the built-in model's shape, and answers nothing. "
            "Leave out --model, --prompts and --llama-server."
        )
    placement = choose_placement(arguments.device, arguments.precision)
    setup = _announce_setup(placement, arguments)
    rows = random_weights.time_passes(placement, setup["bandwidth"])
    lines = [json.dumps(row | setup) for row in rows]
    print(*(lines if arguments.json else _pass_table(rows)), sep="\n")
    return 0


def _time_encoder(model: Model, arguments: Namespace) -> int:
    if arguments.prompts or arguments.llama_server:
        raise PlaygroundError(
            "bench times an encoder's passes, and answers nothing. Leave out --prompts and "
            "--llama-server, or use `compare`."
        )
    setup = _announce_setup(model.placement, arguments)
    rows = list(encoder_passes.time_encoder(model))
    lines = [json.dumps(row | setup) for row in rows]
    print(*(lines if arguments.json else _encoder_table(rows)), sep="\n")
    return 0


def _announce_setup(placement: Placement, arguments: Namespace) -> dict[str, Any]:
    hardware, bandwidth = bench.hardware(placement.device), bench.read_bandwidth(placement.device)
    if not arguments.json:
        print(f"{hardware}, {placement.precision}, reads {bandwidth / 1e9:.1f} GB a second")
    return {"hardware": hardware, "precision": placement.precision, "bandwidth": bandwidth}


def _entrants(model: Model, arguments: Namespace, stack: ExitStack) -> dict[str, entrants.Entrant]:
    field = {bench.OURS: entrants.ours(model, False), bench.BASELINE: entrants.ours(model, True)}
    if model.has_lookups:
        field[LOOKUP] = entrants.ours(model, True, with_lookups=True)
    if llama := arguments.llama_server:
        if not (program := shutil.which(llama)):
            raise PlaygroundError(f"There is no program {llama}. Check --llama-server.")
        if model.identity.base_model not in (BUILTIN_BASE, LARGE_BASE):
            raise PlaygroundError("llama.cpp is timed on the built-in models only. Leave it out.")
        entrants.warn_of_a_slow_build(program)
        for name, with_ngrams in {"llama.cpp": False, "llama.cpp, n-grams": True}.items():
            field[name] = stack.enter_context(entrants.llama_cpp(model, program, with_ngrams))
    if arguments.no_transformers:
        return field
    return field | {"transformers": stack.enter_context(entrants.transformers_generate(model))}


def speed_table(name: str, rows: list[dict[str, Any]]) -> list[str]:
    """One set's results, as lines for a terminal."""

    def spread(row: dict[str, Any], key: str, form: str) -> str:
        low, high = row[f"{key}_quartiles"]
        return f"{row[key]:{form}} ({low:{form}}-{high:{form}})"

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
            _shown(row["bandwidth_share"], ".0%"),
            _shown(row["identical"], ".0%"),
        ]
        for row in rows
    ]
    return ["", *table_lines(table)]


def _pass_table(rows: list[dict[str, Any]]) -> list[str]:
    table = [[f"Rows, on {rows[0]['path']}", "Pass, ms", "Bandwidth"]]
    table += [[str(row["rows"]), _pass_time(row), f"{row['bandwidth_share']:.0%}"] for row in rows]
    return ["", *table_lines(table)]


def _encoder_table(rows: list[dict[str, Any]]) -> list[str]:
    table = [["Rows", "Pass, ms", "Rows a second", "Lead over ONNX Runtime", "Of the int8 rate"]]
    for row in rows:
        ratios = _shown(row["lead_over_onnx_runtime"], ".2f"), _shown(row["int8_share"], ".0%")
        table.append([str(row["rows"]), _pass_time(row), f"{row['rows_per_second']:,.0f}", *ratios])
    return ["", *table_lines(table)]


def _pass_time(row: dict[str, Any]) -> str:
    times = [1000 * time for time in (row["pass_seconds"], *row["pass_seconds_quartiles"])]
    return "{:.2f} ({:.2f}-{:.2f})".format(*times)


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
