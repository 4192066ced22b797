"""`generate`: answers in the terminal."""

import json
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from threading import Event

import engine
from engine import PlaygroundError, Run, Settings
from engine.checks.answer import check_run
from engine.files import check_writable
from engine.modes import MODES
from engine.prompts import read_prompts
from mercury_ui.terminal import animate, figures_line, finding_line, printable


def run(arguments: Namespace) -> int:
    given = vars(arguments)
    given.setdefault("max_tokens", MODES[arguments.mode].max_tokens)
    settings = Settings(**{f.name: given[f.name] for f in fields(Settings) if f.name in given})
    prompts = read_prompts(arguments.prompts) if arguments.prompts else [arguments.prompt]
    if arguments.save:
        check_writable(arguments.save)
    model = engine.load_model(
        arguments.model, device=arguments.device, precision=arguments.precision
    )
    runs = []
    for number, prompt in enumerate(prompts, 1):
        try:
            runs.append(engine.new_run(model, prompt, settings, baseline=arguments.baseline))
        except PlaygroundError as error:
            place = f"{arguments.prompts}, prompt {number}: " if arguments.prompts else ""
            raise PlaygroundError(f"{place}{error}") from error

    with _cancel_on_interrupt() as cancel:
        for number in range(1, len(prompts) + 1):
            answer = runs.pop(0)  # so that a long file's frames do not pile up
            animate(answer, engine.denoise(model, answer, cancel))
            _report(answer, arguments.json)
            if arguments.save:
                engine.save_run(answer, _numbered(arguments.save, number, len(prompts)))
            if cancel.is_set():
                return 130
    return 0


def _report(answer: Run, as_json: bool) -> None:
    findings = check_run(answer)
    if as_json:
        print(json.dumps(answer.summary() | {"findings": list(map(asdict, findings))}), flush=True)
        return
    print(printable(answer.text) if sys.stdout.isatty() else answer.text, flush=True)
    print(*map(finding_line, findings), figures_line(answer), sep="\n", file=sys.stderr)


def _numbered(path: Path, number: int, total: int) -> Path:
    return path if total == 1 else path.with_stem(f"{path.stem}-{number:0{len(str(total))}}")


@contextmanager
def _cancel_on_interrupt() -> Iterator[Event]:
    """Ctrl-C ends the run after its current pass, so the partial answer is printed and saved."""
    cancel = Event()
    previous = signal.signal(signal.SIGINT, lambda *_: cancel.set())
    try:
        yield cancel
    finally:
        signal.signal(signal.SIGINT, previous)
