"""The examples and the defaults of the page's modes, which `engine.uses` declares."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from engine import Settings
from engine.core.files import ASSETS
from engine.uses import PAGE_MODES
from engine.uses.use import Use


@dataclass(frozen=True)
class Example:
    """A prompt that one click runs."""

    prompt: str
    expect: str = ""  # a regular expression that the right answer matches; a test runs each
    settings: dict[str, Any] = field(default_factory=dict)


@cache
def examples_for(name: str) -> dict[str, Example]:
    """A mode's examples, by label."""
    files = (json.loads(path.read_bytes()) for path in ASSETS.glob("uses/*/examples.json"))
    listed = next(by_mode[name] for by_mode in files if name in by_mode)
    return {label: Example(**fields) for label, fields in listed.items()}


def mode_defaults(mode: str, use: Use) -> Settings:
    """The model's defaults, with the mode's own changes and those of its first example."""
    declared = PAGE_MODES[mode]
    example = next(iter(examples_for(mode).values()))
    return use.settings(**declared.settings | declared.first_tab | example.settings)


def mode_of(use: Use, settings: Settings) -> str:
    """The mode in which a run with these settings belongs."""
    return settings.mode if settings.mode in use.modes else use.name
