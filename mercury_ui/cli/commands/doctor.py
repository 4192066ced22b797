"""`doctor`: a report on this machine, fit to paste into a bug report."""

import json
import logging
from argparse import Namespace
from dataclasses import asdict

from engine.core.errors import notices
from engine.measure.doctor import anonymous, examine
from engine.runtime.device import choose_placement
from mercury_ui import __version__
from mercury_ui.cli.commands.terminal import printable


def _anonymise(notice: logging.LogRecord) -> bool:
    notice.msg, notice.args = anonymous(notice.getMessage()), ()
    return True


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    placement, failures = choose_placement(arguments.device, arguments.precision), 0
    if not arguments.json:
        print(f"Mercury Playground {__version__}")
    notices.addFilter(_anonymise)  # they get pasted too
    try:
        for check in examine(placement, [arguments.model] if arguments.model else ()):
            line = f"{'ok' if check.ok else 'FAILED':6}  {check.check}: {check.detail}"
            print(json.dumps(asdict(check)) if arguments.json else printable(line), flush=True)
            failures += not check.ok
    finally:
        notices.removeFilter(_anonymise)
    return int(failures > 0)
