"""`edit`: fills the blanks in a text."""

from argparse import Namespace

from engine import Run, Settings
from engine.actions.editing import fill_blanks, parse_blanks
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.generate import answer_each


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    tasks = common.tasks_from(arguments)
    model = common.model_from(arguments)

    def prepare(text: str, settings: Settings) -> Run:
        return fill_blanks(model, parse_blanks(text), arguments.instruction, settings)

    return answer_each(arguments, model, tasks, prepare)
