"""From messages to the ids that come before an answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.core.errors import ContextError
from engine.core.messages import Message
from engine.models.tokenizer import Tokenizer


@dataclass(frozen=True)
class PromptEncoder:
    """A tokenizer, and the context that a prompt and its answer must fit."""

    tokenizer: Tokenizer
    context: int

    def encode(self, messages: Sequence[Message], raw: bool = False) -> list[int]:
        """Returns the ids of these messages. With `raw`, no chat template is applied."""
        self.refuse_if_huge(*(message.content for message in messages))
        if raw:
            return self.tokenizer.encode_document("\n\n".join(m.content for m in messages))
        return self.tokenizer.encode_chat(messages)

    def refuse_if_huge(self, *texts: str) -> None:
        """Refuses texts that are far beyond the context, before memory is spent tokenising them."""
        text = Message("user", "\n".join(texts)).content  # which must be valid Unicode
        if self.tokenizer.is_longer_than(text, 2 * self.context):
            raise ContextError(
                f"The text's {len(text):,} characters do not fit the model's context of "
                f"{self.context:,} tokens. Shorten the prompt."
            )

    def require_room(self, given: int, answer: int) -> None:
        """Refuses an answer of this many tokens, if it does not fit after those given."""
        if (room := self.context - given) < answer:
            lower = f", or lower the answer length (max tokens) to {room:,}" if room > 0 else ""
            raise ContextError(
                f"The prompt's {given:,} tokens and an answer of {answer:,} do "
                f"not fit the model's context of {self.context:,}. Shorten the prompt{lower}."
            )
