"""Text to token ids and back, through the model's own chat template."""

import json
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

from engine.errors import PlaygroundError, first_line
from engine.messages import Message

_MARKER = "\ue000"  # a private-use character: no template holds it


def _byte_level_alphabet() -> dict[str, int]:
    """GPT-2's spelling of bytes: printable ones stand for themselves, the rest count from 256."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(b): b for b in printable} | {chr(256 + n): b for n, b in enumerate(others)}


_BYTE_OF = _byte_level_alphabet()


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        try:
            self._inner: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise PlaygroundError(
                f"Cannot read the tokenizer in {folder} ({first_line(error)}). Download it again."
            ) from error
        self.has_chat_template = bool(self._inner.chat_template)
        added = self._inner.added_tokens_decoder
        self._added = {id_: token.content for id_, token in added.items()}
        self._special = frozenset(id_ for id_, token in added.items() if token.special)
        self._byte_level = "ByteLevel" in repr(self._inner.backend_tokenizer.decoder)
        self.end_ids = frozenset(self._end_ids(folder))

    def encode(self, text: str) -> list[int]:
        return list(self._inner.encode(text, add_special_tokens=False, verbose=False))

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """A special token's name inside a message stays plain text."""
        names = "|".join(re.escape(self._added[id_]) for id_ in self._special)
        if not names or not any(re.search(names, message.content) for message in messages):
            return self.encode(self._render(messages))
        # Cut such a name in two, so that neither half is read as the token.
        cut = secrets.token_hex(16)
        marked = [
            Message(m.role, re.sub(names, lambda name: name[0][:1] + cut + name[0][1:], m.content))
            for m in messages
        ]
        return [id_ for part in self._render(marked).split(cut) for id_ in self.encode(part)]

    def encode_open_question(self, opening: str) -> list[int]:
        """A user turn that is left unfinished, for the model to complete."""
        before, _, _ = self._render([Message("user", _MARKER)]).partition(_MARKER)
        return self.encode(before + opening)

    def piece(self, token_id: int) -> bytes:
        """What a token adds to the text: maybe part of a character, nothing if it is special."""
        if token_id in self._special or token_id in self.end_ids:
            return b""
        if token_id in self._added:
            return str(self._added[token_id]).encode()
        spelling = self._inner.convert_ids_to_tokens(token_id) or ""  # embeddings have spare rows
        if self._byte_level:
            return bytes(_BYTE_OF[character] for character in spelling)
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", spelling):
            return bytes.fromhex(byte[1])
        return spelling.replace("▁", " ").encode()

    def decode(self, ids: Sequence[int]) -> str:
        return b"".join(map(self.piece, ids)).decode(errors="ignore")

    def _render(self, messages: Sequence[Message]) -> str:
        if not self.has_chat_template:  # such a model simply continues the text
            opening = self._inner.bos_token if getattr(self._inner, "add_bos_token", False) else ""
            return opening + "\n\n".join(message.content for message in messages)
        turns = [{"role": message.role, "content": message.content} for message in messages]
        try:
            return str(
                self._inner.apply_chat_template(
                    turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
                )
            )
        except TemplateError as error:
            raise PlaygroundError(
                f"The model's chat template refuses these messages ({first_line(error)}). "
                "Try without a system prompt."
            ) from error

    def _end_ids(self, folder: Path) -> set[int]:
        ends = {self._inner.eos_token_id}
        if (path := folder / "generation_config.json").exists():
            listed = json.loads(path.read_bytes()).get("eos_token_id")
            ends.update(listed if isinstance(listed, list) else [listed])
        return ends - {None}
