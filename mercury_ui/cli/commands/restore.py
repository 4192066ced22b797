"""`restore`: masks a share of a text, and denoises it."""

from argparse import Namespace

from engine.actions.restoring import noise
from engine.uses.gaps import MODERNBERT
from mercury_ui.cli.commands import common
from mercury_ui.cli.commands.generate import answer_each


def run(arguments: Namespace) -> int:
    """Runs the command, and returns its exit code."""
    tasks, arguments.model = common.tasks_from(arguments), arguments.model or MODERNBERT
    model = common.model_from(arguments)
    return answer_each(
        arguments,
        model,
        tasks,
        lambda text, settings: noise(model, text, arguments.share, settings),
    )
