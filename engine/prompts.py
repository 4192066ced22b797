"""Prompt files: plain text with one prompt a line, JSON Lines, or a JSON list."""

import json
from pathlib import Path

from engine.errors import PlaygroundError
from engine.files import read_text

_PROMPT_KEYS = ("prompt", "question", "instruction", "turns")


def read_prompts(path: Path) -> list[str]:
    text = read_text(path)
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    whole = _parsed(text)
    if isinstance(whole, list | dict):
        items = whole if isinstance(whole, list) else [whole]
        prompts = [_prompt_in(item, f"{path}, item {n}") for n, item in enumerate(items, 1)]
    elif path.suffix.lower() in (".json", ".jsonl", ".ndjson") or (
        lines and isinstance(_parsed(lines[0][1]), dict)
    ):
        prompts = [_prompt_in(_parsed(line), f"{path}, line {n}") for n, line in lines]
    else:
        prompts = [line for _, line in lines]
    if not prompts:
        raise PlaygroundError(f"{path} holds no prompts. Put one on each line.")
    return prompts


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _prompt_in(item: object, place: str) -> str:
    if isinstance(item, dict):
        fields = {key.strip().lower(): value for key, value in item.items()}
        item = next((fields[key] for key in _PROMPT_KEYS if key in fields), None)
        if isinstance(item, list) and item:  # a conversation's first turn
            item = item[0]
    if not isinstance(item, str) or not item.strip():
        raise PlaygroundError(f'{place} holds no prompt. Write it as {{"prompt": "your text"}}.')
    return item
