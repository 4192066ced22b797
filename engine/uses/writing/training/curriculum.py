"""What the teacher is asked to write: kinds of short text, on topics drawn from word lists."""

import random
import re
from functools import cache

from pydantic import BaseModel

from engine.core.files import ASSETS

_SLOT = re.compile(r"\{([a-z ]+)\}")
_ARTICLE_BEFORE_VOWEL = re.compile(r"\ba (?=[aeiou])(?!uni)")


class Sample(BaseModel):
    """A text that shows the teacher the length and tone that are wanted. It is never trained on."""

    topic: str
    text: str


class Kind(BaseModel):
    """One kind of writing. In `instruction` and `phrasings`, {} stands for the topic."""

    share: float  # of the teacher's batches
    topics: list[str]  # templates, in which {animal} stands for any of the words under "animal"
    instruction: str  # how the teacher is asked
    phrasings: list[str]  # how a user might ask, which is what the student sees
    samples: list[Sample]


class Curriculum(BaseModel):
    """The contents of `assets/uses/writing/curriculum.json`."""

    words: dict[str, list[str]]
    kinds: dict[str, Kind]
    sample_names: list[str]  # words that a text can only have taken from a sample

    def draw_kind(self, generator: random.Random) -> Kind:
        """A kind of writing, each as often as its share says."""
        kinds = list(self.kinds.values())
        return generator.choices(kinds, [kind.share for kind in kinds])[0]

    def draw_topic(self, kind: Kind, generator: random.Random) -> str:
        """One of the kind's templates with its slots filled. A word may hold further slots."""
        topic = generator.choice(kind.topics)
        while _SLOT.search(topic):
            topic = _SLOT.sub(lambda slot: generator.choice(self.words[slot[1]]), topic)
        return _ARTICLE_BEFORE_VOWEL.sub("an ", topic)


@cache
def curriculum() -> Curriculum:
    """The curriculum that ships with the project."""
    return Curriculum.model_validate_json(
        (ASSETS / "uses" / "writing" / "curriculum.json").read_bytes()
    )
