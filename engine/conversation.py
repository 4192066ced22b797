"""Builds a next turn's messages from earlier runs."""

from bisect import bisect_left
from collections.abc import Sequence

from engine.generation import new_run, prompt_messages
from engine.messages import Message
from engine.models.model import Model
from engine.runs import Run
from engine.settings import Settings


def next_turn(
    model: Model, turns: Sequence[Run], prompt: str, settings: Settings
) -> tuple[Run, int]:
    """A new run that follows `turns`, and how many of the oldest did not fit the context."""
    history = [m for turn in turns for m in (turn.messages[-1], Message("assistant", turn.text))]
    history.append(Message("user", prompt))

    def fits(dropped: int) -> bool:
        ids = model.base.tokenizer.encode_chat(prompt_messages(history[2 * dropped :], settings))
        return len(ids) + settings.max_tokens <= model.context

    dropped = bisect_left(range(len(turns)), True, key=fits)
    return new_run(model, history[2 * dropped :], settings), dropped
