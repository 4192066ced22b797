"""`edit`: fills the blanks in a text."""

from argparse import Namespace

from engine import Run
from engine.actions.editing import fill_blanks, parse_blanks
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.generate import answer_each


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    texts = common.prompts_from(arguments)
    model = common.model_from(arguments)
    settings = common.settings_from(arguments, model)

    def prepare(text: str) -> Run:
        return fill_blanks(model, parse_blanks(text), arguments.instruction, settings)

    return answer_each(arguments, model, texts, prepare)
