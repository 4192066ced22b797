"""The prompts that a sweep can use without a file. No model was trained on any of them."""

import json
import random
from functools import cache
from typing import TypeVar

from engine.core.errors import PlaygroundError
from engine.core.files import ASSETS
from engine.core.grid import format_grid
from engine.core.prompts import PromptFile, Task
from engine.models.traits import Use
from engine.sudoku.solver import DIFFICULTIES, new_puzzle

Item = TypeVar("Item")

# Each set's label, by the use of the models that it suits. A use's first set is its default.
SETS_BY_USE: dict[Use, dict[str, str]] = {
    "chat": {
        "mixed": "Mixed set: two of each kind",
        "quick": "Quick set: code, maths, chat",
        "code": "Code set",
        "math": "Maths set",
        "chat": "Chat set",
    },
    "writing": {"stories": "Eight story topics"},
    "sudoku": {
        f"sudoku-{name}": f"{name.capitalize()} puzzles: {DIFFICULTIES[name]} givens"
        for name in ("medium", "easy", "hard")
    },
}
PROMPT_SETS = tuple(name for sets in SETS_BY_USE.values() for name in sets)
_STORIES, _PUZZLES = 8, 40


def usual_set(use: Use) -> str:
    """The set that a sweep of such a model starts from."""
    return next(iter(SETS_BY_USE.get(use, SETS_BY_USE["chat"])))


def prompt_set(name: str) -> list[Task]:
    """The prompts of a built-in set.

    `quick` is the first of each kind of chat prompt, and `mixed` the first two.
    """
    if name not in PROMPT_SETS:
        raise PlaygroundError(f"There is no set {name!r}. Choose {', '.join(PROMPT_SETS)}.")
    if name == "stories":
        return story_topics("test")[:_STORIES]
    if name in SETS_BY_USE["sudoku"]:
        return puzzles(DIFFICULTIES[name.removeprefix("sudoku-")], _PUZZLES)
    kinds = json.loads((ASSETS / "sweep-prompts.json").read_bytes())
    count = {"quick": 1, "mixed": 2}.get(name)
    chosen = {name: kinds[name]} if count is None else {k: v[:count] for k, v in kinds.items()}
    return [Task(**fields, mode=mode) for mode, tasks in chosen.items() for fields in tasks]


def story_topics(part: str) -> list[Task]:
    """The "tuning" or the "test" topics. Each one's answer is the word that a story must name."""
    topics = json.loads((ASSETS / "writing" / "topics.json").read_bytes())[part]
    return [Task(topic, subject) for subject, topic in topics.items()]


@cache
def puzzles(givens: int, count: int) -> list[Task]:
    """Always the same puzzles, each with one solution."""
    generator = random.Random(f"measuring {givens}")
    return [Task(format_grid(new_puzzle(givens, generator)[0])) for _ in range(count)]


def first_prompts(tasks: list[Item], limit: int | None) -> list[Item]:
    """The first `limit` prompts, or all of them if there is no limit."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise PlaygroundError(f"The prompt limit is {limit!r}. Choose a whole number from 1 up.")
    return tasks[:limit]


def describe_selection(source: PromptFile, used: int) -> str:
    """What a sweep leaves out of its prompts: nothing, if this is empty."""
    notes = [f"Using {used:,} of {len(source.tasks):,} prompts."] * (used < len(source.tasks))
    if source.unused_columns:
        names = ", ".join(f"“{name[:40]}”" for name in source.unused_columns[:8])
        notes.append(f"Not used: {names}. Expected answers belong under “answer”.")
    return " ".join(notes)
