"""Reads another server's stream: chunks of text that append, or canvases that replace."""

import math
import re
from collections import Counter
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from engine.core.frames import Frame, Token
from engine.uses.chat import RemoteRun

_WORD = re.compile(r"\s*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+)|\s+")  # with the space before it
_THOUGHT_OPENERS = ("<think>", "<|channel>thought")
_THOUGHT = re.compile(
    r"\s*(?:<think>|<\|channel>thought)(?P<words>.*?)(?:(?P<closer></think>|<channel\|>)\s*|\Z)",
    re.DOTALL,
)
_UNSLOTH_BLOCK = 256  # tokens


class StreamReader:
    """Turns each event into a frame of `run`. `scrub` takes a key out of the server's text."""

    def __init__(self, run: RemoteRun, scrub: Callable[[str], str]) -> None:
        self.reason: str | None = None
        self.reasoned = False
        self._run, self._scrub = run, scrub
        self._committed = ""  # the text of ordinary chunks
        self._shown = 0  # how many characters of their answer are in frames
        self._all_tokens = 0  # by the server's count, thoughts included
        self._block: int | None = None  # that Unsloth is denoising
        self._last_canvas, self._is_thinking = "", False
        self._words: list[str] = []  # on the canvas
        self._ids: dict[str, int] = {}

    @property
    def has_overrun(self) -> bool:
        """Whether the server has sent more than the answer length can hold."""
        run = self._run
        return len(self._words) > (run.most_words if run.has_canvases else run.settings.max_tokens)

    @property
    def is_cut_off(self) -> bool:
        """Whether the answer reached its length. Unsloth says "stop" when it runs out of blocks."""
        blocks = math.ceil(self._run.settings.max_tokens / _UNSLOTH_BLOCK)
        is_full = self._block is not None and self._all_tokens >= blocks * _UNSLOTH_BLOCK
        return self.reason == "length" or is_full

    def read(self, event: Any) -> Frame | None:
        """What the event changes, if anything."""
        choice = next(iter(getattr(event, "choices", None) or []), None)
        self.reason = getattr(choice, "finish_reason", None) or self.reason
        text, thinks = read_delta(getattr(choice, "delta", None))
        usage = getattr(event, "usage", None)
        self.reasoned |= thinks or bool(_reasoning_tokens(usage))
        frame: Frame | None
        if getattr(event, "type", None) == "diffusion_frame":  # Unsloth Studio's, of one block
            frame = self._block_frame(getattr(event, "block", 0), str(getattr(event, "text", "")))
        elif getattr(event, "diffusion_meta", None):  # Inception's and ours, of the whole answer
            frame = self._canvas(self._answer_in(text)) if text or not self.reason else None
        else:
            frame = self._chunk_frame(text)
        if usage:
            self._all_tokens = getattr(usage, "completion_tokens", None) or 0
            self._run.reported_tokens = _answer_tokens(usage, self.reasoned)
        return frame

    def _answer_in(self, text: str) -> str:
        """The text after any thoughts that open it."""
        if thought := _THOUGHT.match(text):
            self.reasoned |= bool(thought["words"].strip())
            return text[thought.end() :]
        return text

    def _block_frame(self, block: int, text: str) -> Frame:
        """A block's canvas is raw, so it may go on with a thought that an earlier block began."""
        if block != self._block:
            thought = _THOUGHT.match(self._last_canvas)
            self._block, self._is_thinking = block, bool(thought and not thought["closer"])
        self._last_canvas = (_THOUGHT_OPENERS[0] if self._is_thinking else self._committed) + text
        return self._canvas(self._answer_in(self._last_canvas))

    def _chunk_frame(self, text: str) -> Frame | None:
        self._committed += text
        answer, start = self._answer_in(self._committed), self._committed.lstrip()
        if self._run.has_canvases:
            return self._canvas(answer) if text else None
        may_be_thought = any(opener.startswith(start) for opener in _THOUGHT_OPENERS)
        if len(answer) <= self._shown or (may_be_thought and not self.reason):
            return None
        self._words.append(answer[self._shown :])
        self._shown = len(answer)
        return Frame(0, settled=(self._token(len(self._words) - 1, False),))

    def _canvas(self, text: str) -> Frame:
        """A word is new unless it left another position, in which case it has only moved."""
        before, self._run.has_canvases = self._words, True
        self._words = words = _WORD.findall(self._scrub(text))[: self._run.most_words + 1]
        changed = [at for at, (old, new) in enumerate(zip_longest(before, words)) if old != new]
        taken_back = tuple(at for at in changed if at < len(before))
        moved, settled = Counter(before[at] for at in taken_back), []
        for at in (at for at in changed if at < len(words)):
            settled.append(self._token(at, is_new=moved[words[at]] <= 0))
            moved[words[at]] -= 1
        return Frame(0, taken_back=taken_back, settled=tuple(settled))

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
