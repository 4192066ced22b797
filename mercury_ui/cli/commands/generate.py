"""`generate`: answers in the terminal."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import engine
from engine import Model, Run
from engine.actions.languages import language_warning
from engine.checks.answer import check_run
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.terminal import animate, figures_line, finding_line, printable


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    prompts = common.prompts_from(arguments)
    model = common.model_from(arguments, arguments.baseline)
    settings = common.settings_from(arguments, model)
    prepare = partial(engine.new_run, model, settings=settings, baseline=arguments.baseline)
    return answer_each(arguments, model, prompts, prepare)


def answer_each(
    arguments: Namespace, model: Model, prompts: list[str], prepare: Callable[[str], Run]
) -> int:
    """Denoises, prints and saves the run that `prepare` makes of each prompt."""
    with common.cancel_on_interrupt() as cancel:
        for answer, path in common.each_prompt(arguments, prompts, prepare):
            animate(answer, engine.denoise(model, answer, cancel))
            _report(answer, arguments.json)
            if path:
                engine.save_run(answer, path)
            if cancel.is_set():
                return 130
    return 0


def _report(answer: Run, as_json: bool) -> None:
    findings = check_run(answer)
    remark = answer.remark() if answer.has_fixed_canvas or not answer.text.strip() else None
    for line in filter(None, [language_warning(answer), remark]):
        print(line, file=sys.stderr)
    if as_json:
        print(json.dumps(answer.summary() | {"findings": list(map(asdict, findings))}), flush=True)
        return
    print(printable(answer.text) if sys.stdout.isatty() else answer.text, flush=True)
    print(*map(finding_line, findings), figures_line(answer), sep="\n", file=sys.stderr)
