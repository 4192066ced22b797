"""The page's modes. Each has a model, a kind of prompt, and examples of its own."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from engine import Settings
from engine.core.files import ASSETS
from engine.core.modes import MODES
from engine.models.traits import Traits, Use


@dataclass(frozen=True)
class PageMode:
    """One choice in a tab's mode switch."""

    label: str
    use: Use
    prompt_label: str = "Prompt"
    placeholder: str = "Ask for anything. Shift+Enter starts."
    about: str = ""  # what its shipped model can be asked


PAGE_MODES = {
    "writing": PageMode(
        "Short writing",
        "writing",
        "Topic or request",
        "A topic, such as: a fox who finds a friend",
        "Give a topic for a story, or ask for a thank-you note, an invitation, a product blurb, a "
        "short poem or a described scene. It knows no facts: for questions and code, choose Chat.",
    ),
    "chat": PageMode("Chat", "chat"),
    "code": PageMode("Code", "chat"),
    "math": PageMode("Maths", "chat"),
    "sudoku": PageMode(
        "Sudoku",
        "sudoku",
        "Or paste one",
        "81 characters or nine lines, with 0 or a dot for a blank",
        "Only the network fills cells. It cannot search, so hard puzzles often beat it.",
    ),
    "gaps": PageMode("Fill gaps", "gaps"),
}
FIRST_TAB_MODES = tuple(name for name, mode in PAGE_MODES.items() if mode.use != "gaps")


@dataclass(frozen=True)
class Example:
    """A prompt that one click runs."""

    prompt: str
    expect: str = ""  # a regular expression that the right answer matches; a test runs each
    settings: dict[str, Any] = field(default_factory=dict)


@cache
def examples_for(name: str) -> dict[str, Example]:
    """A mode's examples, or the conversation's, by label."""
    listed = json.loads((ASSETS / "examples.json").read_bytes())[name]
    return {label: Example(**fields) for label, fields in listed.items()}


def first_prompt(name: str) -> str:
    """What the prompt box starts with."""
    return next(iter(examples_for(name).values())).prompt


def mode_defaults(mode: str, traits: Traits) -> Settings:
    """The model's defaults, with the instruction and the answer length of code or maths."""
    own = (
        {"mode": mode, "max_tokens": MODES[mode].max_tokens}
        if mode in MODES.keys() - {"chat"}
        else {}
    )
    return traits.settings(**own)


def mode_of(use: Use, settings: Settings) -> str:
    """The mode in which a run with these settings belongs."""
    return settings.mode if use == "chat" else use
