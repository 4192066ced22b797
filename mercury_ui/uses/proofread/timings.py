"""What `bench --features` times in Proofread."""

from collections.abc import Iterator
from itertools import cycle

from engine.uses.proofread.text.language import language_of
from engine.uses.proofread.text.units import PROSE
from engine.uses.use import Use
from mercury_ui.cli.timing.timer import FeatureTime, FeatureTimer


def time_features(timer: FeatureTimer, use: Use) -> Iterator[FeatureTime]:
    """An email, a page and a book's chapter, made of the sweep's texts. Then the last's exports."""
    texts = (task.prompt for task in use.sweeps.prompt_sets["slips"].tasks())
    paragraphs, text = cycle(text for text in texts if language_of(text) == PROSE), ""
    for words in (50, 500, 5000):
        while len(text.split()) < words:
            text += f"{next(paragraphs)}\n\n"
        yield timer.answer(size := f"{len(text.split()):,} words", use, text)
    yield from timer.exports(size)
