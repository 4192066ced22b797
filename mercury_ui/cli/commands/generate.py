"""`generate`: answers in the terminal."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import engine
from engine import PlaygroundError, Run, Settings
from engine.actions.languages import language_warning
from engine.checks.answer import check_run
from engine.core.files import check_writable, write_atomically
from engine.core.prompts import Task
from engine.measure.race.result import word_diff
from engine.models.model import Responder
from engine.uses.extract import BUILTIN_EXTRACT
from engine.uses.extract.tables import TableRow, table_csv
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import animate, figures_line, finding_line, printable


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    tasks = common.tasks_from(arguments)
    if arguments.csv:
        check_writable(arguments.csv)
    model = common.responder_from(arguments, arguments.baseline)
    if arguments.csv and not model.traits.has_setting("fields"):
        raise PlaygroundError(
            f"--csv is a table of fields. Leave it out, or choose {BUILTIN_EXTRACT}."
        )
    prepare, rows = partial(engine.new_run, model, baseline=arguments.baseline), []
    try:
        return answer_each(
            arguments, model, tasks, prepare, lambda run: rows.append(TableRow.of(run))
        )
    finally:
        if arguments.csv and rows:
            write_atomically(arguments.csv, table_csv(rows))


def answer_each(
    arguments: Namespace,
    model: Responder,
    tasks: list[Task],
    prepare: Callable[[str, Settings], Run],
    on_answer: Callable[[Run], None] = lambda run: None,
) -> int:
    """Denoises, prints and saves the run that `prepare` makes of each prompt."""
    with common.cancel_on_interrupt() as cancel:
        for answer, path in common.each_task(arguments, model, tasks, prepare):
            animate(answer, engine.denoise(model, answer, cancel))
            _report(answer, arguments.json)
            if path:
                engine.save_run(answer, path)
            if cancel.is_set():
                return 130
            on_answer(answer)
    return 0


def _report(answer: Run, as_json: bool) -> None:
    findings = check_run(answer)
    remark = answer.remark() if answer.has_fixed_canvas or not answer.text.strip() else None
    for line in filter(None, [language_warning(answer), remark, answer.note()]):
        print(line, file=sys.stderr)
    if as_json:
        print(json.dumps(answer.summary() | {"findings": list(map(asdict, findings))}), flush=True)
        return
    print(printable(answer.text) if sys.stdout.isatty() else answer.text, flush=True)
    doubts = (
        printable(f"unsure: {own['name']} ({own['confidence']:.0%})")
        for own in answer.table(answer)
        if own["unsure"]
    )
    parts = word_diff(answer.original, answer.text) if answer.edits.noised else []
    changes = [printable(f"{mark}: {words.strip()}") for mark, words in parts if mark != "same"]
    print(
        *changes,
        *doubts,
        *map(finding_line, findings),
        figures_line(answer),
        sep="\n",
        file=sys.stderr,
    )
