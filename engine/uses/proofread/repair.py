"""Before a chat model rewrites broken code from its error on, the proofreader tries to mend it."""

from engine.actions.generation import new_run
from engine.actions.revision import first_fault
from engine.checks.base.blocks import find_code
from engine.core.runs import Run
from engine.models.model import Model


def first_attempt(model: Model, broken: Run) -> Run | None:
    """A run over the faulty block, if it is whole and in a language that the model knows."""
    fault = first_fault(broken)
    blocks = [block for block in find_code(broken.text) if fault and block.first_line <= fault.line]
    if not (fault and blocks and blocks[-1].closed and blocks[-1].code.strip()):
        return None
    attempt = new_run(model, blocks[-1].code)
    return attempt if attempt.edits.language == fault.subject in ("python", "javascript") else None
