"""Builds a next turn's messages from earlier runs."""

from bisect import bisect_left
from collections.abc import Sequence

from engine.actions.generation import new_run
from engine.core.errors import ContextError
from engine.core.messages import Message
from engine.core.runs import Run
from engine.core.settings import Settings
from engine.models.model import Responder


def next_turn(
    model: Responder, turns: Sequence[Run], prompt: str, settings: Settings
) -> tuple[Run, int]:
    """A new run that follows `turns`, and how many of the oldest did not fit the context."""
    history = [m for turn in turns for m in (turn.messages[-1], Message("assistant", turn.text))]
    history.append(Message("user", prompt))

    def fits(dropped: int) -> bool:
        try:
            new_run(model, history[2 * dropped :], settings)
        except ContextError:
            return False
        return True

    dropped = bisect_left(range(len(turns)), True, key=fits)
    return new_run(model, history[2 * dropped :], settings), dropped
