"""`generate`: answers in the terminal."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import engine
from engine import Run, Settings
from engine.actions.languages import language_warning
from engine.checks.answer import check_run
from engine.core.figures import summary
from engine.core.prompts import Task
from engine.models.model import Responder
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import animate, figures_line, finding_line, printable
from mercury_ui.uses import front_end_plug_ins
from mercury_ui.views.run import view_of


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    for plug_in in front_end_plug_ins("generate").values():
        if plug_in.takes_over(arguments):
            return int(plug_in.run(arguments))
    tasks = common.tasks_from(arguments)
    model = common.responder_from(arguments, arguments.baseline)
    prepare = partial(engine.new_run, model, baseline=arguments.baseline)
    return answer_each(arguments, model, tasks, prepare)


def answer_each(
    arguments: Namespace,
    model: Responder,
    tasks: list[Task],
    prepare: Callable[[str, Settings], Run],
) -> int:
    """Denoises, prints and saves the run that `prepare` makes of each prompt."""
    with common.cancel_on_interrupt() as cancel:
        for answer, path in common.each_task(arguments, model, tasks, prepare):
            animate(answer, engine.denoise(model, answer, cancel))
            report(answer, arguments.json)
            if path:
                engine.save_run(answer, path)
            if cancel.is_set():
                return 130
    return 0


def report(answer: Run, as_json: bool) -> None:
    """Prints an answer, and on standard error what is said of it."""
    findings, view = check_run(answer), view_of(answer)
    ending = view.about_ending() if answer.has_fixed_canvas or not answer.text.strip() else None
    for line in filter(None, [language_warning(answer), ending, view.caveat()]):
        print(line, file=sys.stderr)
    if as_json:
        print(json.dumps(summary(answer) | {"findings": list(map(asdict, findings))}), flush=True)
        return
    print(printable(answer.text) if sys.stdout.isatty() else answer.text, flush=True)
    details = [*map(printable, view.terminal_lines()), *map(finding_line, findings)]
    print(*details, figures_line(answer), sep="\n", file=sys.stderr)
