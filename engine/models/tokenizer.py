"""Text to token ids and back, through the model's own chat template."""

import hashlib
import re
import secrets
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import tokenizers
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine.core.errors import PlaygroundError, first_line
from engine.core.messages import Message
from engine.models.configs import as_transformers_reads
from engine.models.hub import read_object
from engine.runtime.compiled import digest_of

_FILES = ("config.json", "tokenizer*", "*_tokens*.json", "chat_template*", "vocab.*", "merges.txt")
_SMOLLM2_TEMPLATE = "872be49dbb638044ad01b60388f48d469ff2980e5f0dccdc22ec907db54d0788"  # SHA-256
_MARKER = "\ue000"  # a private-use character: no template holds it
_MOST_BYTES_A_LETTER = 4
_PART = 8192  # letters that are counted at a time
_TOKENS_A_CUT = 4  # at most, that cutting a word in two adds


def _byte_level_alphabet() -> dict[str, int]:
    """GPT-2's spelling of bytes: printable ones stand for themselves, the rest count from 256."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(b): b for b in printable} | {chr(256 + n): b for n, b in enumerate(others)}


_BYTE_OF = _byte_level_alphabet()


class Tokenizer:
    """A model's own tokenizer. What users type stays text, even a special token's name."""

    def __init__(
        self,
        folder: Path,
        kind: str = "AutoTokenizer",
        stop_tokens: Sequence[str] = (),
        mask_token: str | None = None,
        turns_thinking_off: bool = True,
    ) -> None:
        """`kind` names a stock class, for a model whose own is remote code."""
        try:
            files = {path for name in _FILES for path in folder.glob(name) if path.is_file()}
            stock = cache(lambda: _stock_tokenizer(folder, kind))
            described = as_transformers_reads([kind, digest_of(files)], lambda: _describe(stock()))
            self._inner = tokenizers.Tokenizer.from_str(described["tokenizer"])
            self._template = _chat_template(described["template"], stock)
        except Exception as error:  # tokenizers raises plain Exception
            raise PlaygroundError(
                f"Cannot read the tokenizer in {folder} ({first_line(error)}). Download it again."
            ) from error
        self._inner.no_truncation()
        self._inner.no_padding()
        self._template_options = {"enable_thinking": False} if turns_thinking_off else {}
        self.has_chat_template = bool(described["template"])
        added = self._inner.get_added_tokens_decoder()
        self._added = {id_: token.content for id_, token in added.items()}
        self.added_ids = by_name = {name: id_ for id_, name in self._added.items()}
        # Each kind of tokenizer has its own spelling of a word's start, so its decoder is asked.
        spell = getattr(self._inner.decoder, "decode", "".join)
        self._byte_level = spell(["a", "Ġb"]) == "a b"
        self._word_piece = spell(["a", "##b"]) == "ab"
        self.mask_id: int | None = by_name.get(mask_token or "", described["mask"])
        closers = described["sep"], described["eos"]
        self.closing_id: int | None = next((id_ for id_ in closers if id_ is not None), None)
        stops = [by_name[name] for name in stop_tokens if name in by_name]
        ends = (self.closing_id, described["eos"], *stops, *_listed_ends(folder))
        self.end_ids = frozenset(id_ for id_ in ends if id_ is not None)
        self.end_of_turn: int | None = stops[0] if stops else self.closing_id
        marked = {id_ for id_, token in added.items() if token.special or id_ == self.mask_id}
        self.special_ids = frozenset(marked | self.end_ids)

    def encode(self, text: str) -> list[int]:
        """Special tokens' names become those tokens."""
        return list(self._inner.encode(text, add_special_tokens=False).ids)

    def encode_plain(self, text: str) -> list[int]:
        """Special tokens' names stay ordinary text."""
        cut = secrets.token_hex(16)
        return self._encode_between(self._cut_special_names(text, cut), cut)

    def is_longer_than(self, text: str, tokens: int) -> bool:
        """Whether it clearly has more tokens. It stops counting there, however long the text is."""
        if len(text) * _MOST_BYTES_A_LETTER <= tokens:
            return False
        counts = (
            len(self.encode(text[start : start + _PART])) - _TOKENS_A_CUT
            for start in range(0, len(text), _PART)
        )
        return any(total > tokens for total in accumulate(counts))

    def encode_spelled(self, text: str) -> list[tuple[int, bytes]]:
        """Each token with its share of `text`, which a tokenizer might lower-case or respace."""
        ids = self.encode_plain(text)
        if b"".join(pieces := list(map(self.piece, ids))) == text.encode():
            return list(zip(ids, pieces, strict=True))
        cut = secrets.token_hex(16)
        spelled: list[tuple[int, bytes]] = []
        for part in self._cut_special_names(text, cut).split(cut):
            found = self._inner.encode(part, add_special_tokens=False)
            edges = pairwise([0, *(end for _, end in found.offsets[:-1]), len(part)])
            spellings = (part[start:end].encode() for start, end in edges)
            spelled += zip(found.ids, spellings, strict=False)
        return spelled

    def encode_document(self, text: str) -> list[int]:
        """`text` as the start of a document. Never empty, since a pass needs a row."""
        ids = self.encode_plain(text)
        framed = self._inner.encode("a", add_special_tokens=True).ids
        if framed[0] in self.special_ids:
            return [framed[0], *ids]
        return ids or [min(self.special_ids)]

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """The ids of these messages, in the model's chat template.

        A special token's name inside a message stays plain text.
        """
        if not self.has_chat_template:  # such a model simply continues the text
            return self.encode_document("\n\n".join(message.content for message in messages))
        cut = secrets.token_hex(16)
        marked = [Message(m.role, self._cut_special_names(m.content, cut)) for m in messages]
        return self._encode_between(self._render(marked), cut)

    def _cut_special_names(self, text: str, cut: str) -> str:
        """Cuts each in two, so that neither half is read as the token."""
        names = [re.escape(self._added[id_]) for id_ in self.special_ids & self._added.keys()]
        return re.sub("|".join(names) or "(?!)", lambda name: name[0][:1] + cut + name[0][1:], text)

    def _encode_between(self, text: str, cut: str) -> list[int]:
        return [id_ for part in text.split(cut) for id_ in self.encode(part)]

    def encode_open_question(self, opening: str) -> list[int]:
        """A user turn that is left unfinished, for the model to complete."""
        before, _, _ = self._render([Message("user", _MARKER)]).partition(_MARKER)
        return self.encode(before + opening)

    def piece(self, token_id: int) -> bytes:
        """What a token adds to the text: maybe part of a character, nothing if it is special."""
        if token_id in self.special_ids:
            return b""
        if token_id in self._added:
            return str(self._added[token_id]).encode()
        spelling = self._inner.id_to_token(token_id) or ""  # embeddings have spare rows
        if self._byte_level:
            return bytes(_BYTE_OF[character] for character in spelling)
        if self._word_piece:
            joins = spelling.startswith("##") or spelling in tuple(".,;:!?)'%")
            return (spelling.removeprefix("##") if joins else f" {spelling}").encode()
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", spelling):
            return bytes.fromhex(byte[1])
        return spelling.replace("▁", " ").encode()

    def decode(self, ids: Sequence[int]) -> str:
        """The text, without special tokens or half characters."""
        return b"".join(map(self.piece, ids)).decode(errors="ignore")

    def _render(self, messages: Sequence[Message]) -> str:
        turns = [{"role": message.role, "content": message.content} for message in messages]
        try:
            return self._template(turns, add_generation_prompt=True, **self._template_options)
        except TemplateError as error:
            raise PlaygroundError(
                f"The model's chat template refuses these messages ({first_line(error)}). "
                "Try without a system prompt."
            ) from error


def _stock_tokenizer(folder: Path, kind: str) -> Any:
    import transformers

    # A config of our own keeps it from asking about the model's remote code.
    options = {} if kind == "AutoTokenizer" else {"config": transformers.PreTrainedConfig()}
    return getattr(transformers, kind).from_pretrained(folder, trust_remote_code=False, **options)


def _describe(stock: Any) -> dict[str, Any]:
    """What we need of transformers' tokenizer, which may differ from tokenizer.json."""
    ids = {name: getattr(stock, f"{name}_token_id") for name in ("mask", "sep", "eos")}
    return ids | {"tokenizer": stock.backend_tokenizer.to_str(), "template": stock.chat_template}


def _chat_template(source: object, stock: Callable[[], Any]) -> Callable[..., str]:
    """A template is code, so an unknown one runs in transformers' stricter sandbox."""
    if source and hashlib.sha256(str(source).encode()).hexdigest() != _SMOLLM2_TEMPLATE:
        return partial(stock().apply_chat_template, tokenize=False)
    template = ImmutableSandboxedEnvironment().from_string(str(source or ""))
    return lambda turns, **options: template.render(messages=turns, **options)


def _listed_ends(folder: Path) -> list[Any]:
    path = folder / "generation_config.json"
    listed = read_object(path).get("eos_token_id") if path.exists() else None
    return listed if isinstance(listed, list) else [listed]
