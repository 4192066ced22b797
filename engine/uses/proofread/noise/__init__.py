"""The forward process: it makes people's mistakes in clean text."""

import random
from collections.abc import Sequence

from engine.uses.proofread.noise.code import CodeNoise
from engine.uses.proofread.noise.prose import ProseNoise
from engine.uses.proofread.noise.slips import Noise
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import PROSE, split_units, windows_of


def noise_for(
    text: str, language: str, lexicon: Lexicon, generator: random.Random, pins: Sequence[str] = ()
) -> Noise:
    """What makes mistakes in this text. It leaves the pinned words alone."""
    kind = ProseNoise if language == PROSE else CodeNoise
    return kind(text, language, lexicon, generator, pins)


def add_mistakes(
    text: str,
    language: str,
    lexicon: Lexicon,
    share: float,
    generator: random.Random,
    pins: Sequence[str] = (),
) -> str:
    """The text with a mistake in this share of its words and signs, made window by window."""
    units, parts, owed = split_units(text, language), [], 0.5
    for window in windows_of(units, language):
        passage = text[units[window.start].start : units[window.stop].start]
        noise = noise_for(passage, language, lexicon, generator, pins)
        count, owed = divmod(owed + share * noise.size, 1)
        noise.add(int(count))
        parts.append(noise.result()[0])
    return "".join(parts) + units[-1].text
