"""The prompts that a sweep can use without a file. No model was trained on any of them."""

from typing import TypeVar

from engine.core.errors import PlaygroundError
from engine.core.prompts import PromptFile, Task
from engine.uses import USES
from engine.uses.chat import CHAT
from engine.uses.use import Use

Item = TypeVar("Item")

PROMPT_SETS = {
    name: prompts for use in USES.values() for name, prompts in use.sweeps.prompt_sets.items()
}


def usual_set(use: Use) -> str:
    """The set that a sweep of such a model starts from."""
    return next(iter(use.sweeps.prompt_sets or CHAT.sweeps.prompt_sets))


def prompt_set(name: str) -> list[Task]:
    """The prompts of a built-in set."""
    if name not in PROMPT_SETS:
        raise PlaygroundError(f"There is no set {name!r}. Choose {', '.join(PROMPT_SETS)}.")
    return PROMPT_SETS[name].tasks()


def first_prompts(tasks: list[Item], limit: int | None) -> list[Item]:
    """The first `limit` prompts, or all of them if there is no limit."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise PlaygroundError(f"The prompt limit is {limit!r}. Choose a whole number from 1 up.")
    return tasks[:limit]


def describe_selection(source: PromptFile, used: int) -> str:
    """Says which prompts and columns a sweep leaves out. It is empty if there are none."""
    notes = (
        [f"Using {used:,} of {len(source.tasks):,} prompts."] if used < len(source.tasks) else []
    )
    if source.unused_columns:
        names = ", ".join(f"“{name[:40]}”" for name in source.unused_columns[:8])
        notes.append(f"Not used: {names}. Expected answers belong under “answer”.")
        notes.append(f"The prompts are from the column “{source.column[:40]}”.")
    return " ".join(notes)
