"""`sweep`: speed and quality for each step count."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from engine import Model, PlaygroundError
from engine.core.files import check_writable, write_atomically
from engine.core.prompts import PromptFile, Task, read_prompt_file
from engine.core.settings import SWEEPABLE
from engine.core.words import counted
from engine.decoding.scheduler import run_inline
from engine.measure.saved import encode_saved
from engine.measure.sweep.estimate import describe_estimate, measure_pass_times
from engine.measure.sweep.journal import Journal
from engine.measure.sweep.plan import (
    MARKED_TOKENS,
    SweepPlan,
    parse_numbers,
    parse_steps,
    usual_steps,
    usual_tokens,
    with_options,
)
from engine.measure.sweep.points import MEASURES, SPEEDS, Point, summarise
from engine.measure.sweep.prompt_sets import (
    describe_selection,
    first_prompts,
    prompt_set,
    usual_set,
)
from engine.measure.sweep.recommendation import Recommendation, recommend
from engine.measure.sweep.runner import new_sweep, run_sweep
from engine.measure.sweep.spreadsheet import sweep_csv
from engine.uses import answer_columns
from engine.uses.chat import CHAT
from engine.uses.use import Use
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import printable, table_lines
from mercury_ui.views.sweep import describe_mark

_WARNING = (
    "warning: --run-tests runs code that the model wrote, with your files and your network. It "
    "has time and memory limits, but this is no sandbox."
)


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    _plan(
        arguments, _tasks(arguments, CHAT).tasks[:1], None
    )  # finds a bad flag before the model loads
    outputs = {arguments.save: encode_saved, arguments.csv: sweep_csv}
    for path in filter(None, outputs):
        check_writable(path)
    model = common.model_from(arguments)
    source = _tasks(arguments, model.use)
    plan = _plan(arguments, first_prompts(source.tasks, arguments.limit), model)
    if selection := describe_selection(source, len(plan.tasks)):
        _say(selection)
    rival = common.rival_from(arguments, model)
    sweep = new_sweep(model, rival, plan)
    journal, total = Journal(sweep), len(plan.orders())
    if plan.run_tests:
        _say(_WARNING)
    if sweep.trials:
        _say(f"Resuming: {len(sweep.trials)} of {total} answers are done.")
    _say(describe_estimate(plan, sweep.remaining(), measure_pass_times(model)))
    try:
        with common.cancel_on_interrupt() as cancel:
            for trial in run_inline(run_sweep(model, rival, sweep, cancel)):
                journal.add(trial)
                cell = trial.order.cell
                what = (
                    f"{cell.series}, {counted(cell.steps, 'step')}" if cell.steps else cell.sampler
                )
                speed = f"{trial.tokens or '?'} tokens in {trial.seconds:.1f} s"
                speed = "; ".join(filter(None, [speed, describe_mark(sweep, trial)]))
                place = f"{len(sweep.trials)}/{total} prompt {trial.order.task + 1}"
                _say(printable(f"{place}, {what}: {speed}"))
    finally:  # a baseline's server may fail midway
        if points := summarise(sweep.trials):
            print(*(_json_lines if arguments.json else _table)(points, recommend(sweep)), sep="\n")
            for path, encode in outputs.items():
                if path:
                    write_atomically(path, encode(sweep))
    if sweep.remaining():
        _say("Stopped. The same command resumes.")
        return 130
    journal.discard()
    return 0


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _tasks(arguments: Namespace, use: Use) -> PromptFile:
    if arguments.prompts:
        source = read_prompt_file(
            arguments.prompts, answer_columns(common.settings_from(arguments)), arguments.column
        )
        source = replace(source, tasks=use.prompt_files.regroup(source.tasks))
    elif arguments.prompt is None:
        source = PromptFile(prompt_set(arguments.set or usual_set(use)), [])
    else:
        source = PromptFile([Task(arguments.prompt)], [])
    tasks = first_prompts(source.tasks, arguments.limit)
    if arguments.run_tests and not any(task.tests for task in tasks):
        raise PlaygroundError("No prompt has tests. Give --prompts a file like MBPP or HumanEval.")
    return source


def _plan(arguments: Namespace, tasks: list[Task], model: Model | None) -> SweepPlan:
    use = model.use if model else CHAT
    given: dict[str, Any] = {"max_tokens": usual_tokens(use), **vars(arguments)}
    lists = {name: given.get(f"{name}_list", "") for name in SWEEPABLE}
    settings, options = with_options(common.settings_from(Namespace(**given), model), lists)
    return SweepPlan(
        tuple(tasks),
        settings,
        parse_steps(given.get("steps_list", usual_steps(use)), settings),
        parse_numbers(given.get("creativity_list", str(settings.creativity)), float, "Creativity"),
        tuple(given.get("sampler_list", settings.sampler).replace(",", " ").split()),
        arguments.seeds,
        arguments.run_tests,
        options,
        MARKED_TOKENS if use.chats and "max_tokens" not in vars(arguments) else 0,
    )


def _json_lines(points: list[Point], advice: Recommendation | None) -> list[str]:
    baselines = {point.cell.creativity: point.row() for point in points if point.is_baseline}
    return [
        json.dumps(
            point.row()
            | {"recommended": bool(advice and advice.cell == point.cell)}
            | {"baseline": baselines[point.cell.creativity]}
        )
        for point in points
        if not point.is_baseline
    ]


def _table(points: list[Point], advice: Recommendation | None) -> list[str]:
    measures = {n: m for n, m in MEASURES.items() if any(n in p.figures for p in points)}
    rows = [["Sampler", "Creativity", "Steps", *(m.label for m in measures.values()), ""]]
    for point in points:
        cell = point.cell
        row = [cell.series, f"{cell.creativity:g}", str(cell.steps or "")]
        for name in measures:
            form = ".2f" if name in SPEEDS or name == "perplexity" else ".0%"
            value = format(point.figures[name].value, form) if name in point.figures else "-"
            row.append(f"{value} {point.counts.get(name, '')}".strip())
        rows.append([*row, "<- recommended" if advice and advice.cell == cell else ""])
    meanings = [f"{m.label}: {m.meaning}" for m in measures.values() if m.meaning]
    ending = ["", advice.headline, advice.reasons] if advice else []
    return [*table_lines(rows), "", *meanings, *ending]
