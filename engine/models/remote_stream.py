"""Reads another server's stream: chunks of text that append, or canvases that replace."""

import difflib
import re
from collections.abc import Callable
from typing import Any

from engine.core.frames import Frame, Token
from engine.uses.chat import RemoteRun

_WORD = re.compile(r"\s*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+)|\s+")  # with the space before it


class StreamReader:
    """Turns each event into a frame of `run`. `scrub` takes a key out of the server's text."""

    def __init__(self, run: RemoteRun, scrub: Callable[[str], str]) -> None:
        self.reason: str | None = None
        self.reasoned = False
        self._run, self._scrub = run, scrub
        self._committed = ""  # the text of ordinary chunks
        self._words: list[str] = []  # on the canvas
        self._ids: dict[str, int] = {}

    @property
    def has_overrun(self) -> bool:
        """Whether the server has sent more than the answer length can hold."""
        run = self._run
        return len(self._words) > (run.most_words if run.has_canvases else run.settings.max_tokens)

    def read(self, event: Any) -> Frame | None:
        """What the event changes, if anything."""
        choice = next(iter(getattr(event, "choices", None) or []), None)
        self.reason = getattr(choice, "finish_reason", None) or self.reason
        text, thinks = read_delta(getattr(choice, "delta", None))
        usage = getattr(event, "usage", None)
        self.reasoned |= thinks or bool(_reasoning_tokens(usage))
        if usage:
            self._run.reported_tokens = _answer_tokens(usage, self.reasoned)
        if getattr(event, "type", None) == "diffusion_frame":  # Unsloth Studio's, of one block
            return self._canvas(self._committed + str(getattr(event, "text", "")))
        if getattr(event, "diffusion_meta", None):  # Inception's and ours, of the whole answer
            return self._canvas(text) if text or not self.reason else None
        if not text:
            return None
        self._committed += text
        if self._run.has_canvases:
            return self._canvas(self._committed)
        self._words.append(text)
        return Frame(0, settled=(self._token(len(self._words) - 1, False),))

    def _canvas(self, text: str) -> Frame:
        before, self._run.has_canvases = self._words, True
        self._words = words = _WORD.findall(self._scrub(text))[: self._run.most_words + 1]
        blocks = difflib.SequenceMatcher(None, before, words, False).get_matching_blocks()
        old = {at + n for _, at, size in blocks for n in range(size)}
        changed = [
            at
            for at in range(max(len(before), len(words)))
            if before[at : at + 1] != words[at : at + 1]
        ]
        return Frame(
            0,
            taken_back=tuple(at for at in changed if at < len(before)),
            settled=tuple(self._token(at, at not in old) for at in changed if at < len(words)),
        )

    def _token(self, position: int, is_new: bool) -> Token:
        id_ = self._ids.setdefault(word := self._words[position], len(self._ids))
        self._run.pieces[id_] = self._scrub(word).encode(errors="replace")
        return Token(position, id_, 0.0, (), "unchecked" if is_new else None)


def read_delta(delta: Any) -> tuple[str, bool]:
    """A chunk's share of the answer, and whether it holds reasoning. Content may be typed parts."""
    content = getattr(delta, "content", None) or ""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    text = "".join(part.get("text", "") for part in parts if part.get("type") == "text")
    thinks = any(getattr(delta, name, None) for name in ("reasoning", "reasoning_content"))
    return text, thinks or any(part.get("type") in ("thinking", "reasoning") for part in parts)


def _reasoning_tokens(usage: Any) -> int:
    return getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", 0) or 0


def _answer_tokens(usage: Any, reasoned: bool) -> int | None:
    """Hidden tokens are no speed. None if the server's count includes an unknown number of them."""
    count, hidden = getattr(usage, "completion_tokens", None), _reasoning_tokens(usage)
    if not isinstance(count, int) or (reasoned and not hidden):
        return None
    return count - hidden if hidden <= count else count  # some servers count them apart
