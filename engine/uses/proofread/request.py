"""What is asked of a proofreader, and of a chat model that races it."""

import random
import re
from collections.abc import Sequence

from engine.core.errors import ContextError
from engine.core.messages import Message
from engine.core.settings import Settings
from engine.uses.proofread.noise import add_mistakes
from engine.uses.proofread.text.language import language_of
from engine.uses.proofread.text.lexicon import shipped_lexicon
from engine.uses.proofread.text.units import PROSE

MOST_WORDS = 20_000
MOST_CHARACTERS = 15 * MOST_WORDS  # for text that has few spaces

_INSTRUCTIONS = {
    True: "Correct the spelling, grammar and punctuation of the user's text.",
    False: "Correct the syntax errors and misspelt names in the user's code.",
}
_EXAMPLES = {
    True: (
        ("The bus leave at noon, and its allways late.",
         "The bus leaves at noon, and it's always late."),
        ("Ana moved to Lisbon in May.", "Ana moved to Lisbon in May."),
    ),
    False: (("def double(x)\n    retrun (x * 2", "def double(x):\n    return (x * 2)"),),
}  # fmt: skip


def refuse_if_long(text: str) -> None:
    """It counts no further than it must, so a huge text is refused at once."""
    if len(text) > MOST_CHARACTERS or len(text.split()) > MOST_WORDS:
        raise ContextError(
            f"The text is longer than {MOST_WORDS:,} words or {MOST_CHARACTERS:,} characters. "
            "Split it in parts."
        )


def pins_of(settings: Settings) -> list[str]:
    """The pinned words. A phrase pins each of its words."""
    return re.findall(r"[\w$]+(?:['’]\w+)*", settings.pin or "")


def with_mistakes(text: str, settings: Settings) -> str:
    """The text after the forward process. The same seed makes the same mistakes."""
    if not settings.noise:
        return text
    generator, pins = random.Random(settings.seed), pins_of(settings)
    return add_mistakes(text, language_of(text), shipped_lexicon(), settings.noise, generator, pins)


def ask_to_retype(
    messages: Sequence[Message], settings: Settings
) -> tuple[list[Message], Settings]:
    """A chat model gets the same text, after worked examples, and room to write all of it."""
    text = with_mistakes(messages[-1].content, settings)
    is_prose = language_of(messages[-1].content) == PROSE
    rules = [_INSTRUCTIONS[is_prose], "Change nothing else. Reply with the corrected version only."]
    rules += [f"Keep “{pin}”, and make the rest agree with it." for pin in pins_of(settings)]
    turns = [Message("system", " ".join(rules))]
    for wrong, right in _EXAMPLES[is_prose]:
        turns += [Message("user", wrong), Message("assistant", right)]
    length = 24 + len(text) // (3 if is_prose else 2)
    asked = Settings(max_tokens=length, creativity=settings.creativity, seed=settings.seed)
    return [*turns, Message("user", text)], asked
