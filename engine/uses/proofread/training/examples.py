"""Makes a training example from clean text: mistakes go in, each labelled with its mending."""

import random
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.uses.proofread.choices.kinds import FUNCTION_WORDS, INSERTIONS, OPEN_GAP
from engine.uses.proofread.mending.scorer import TextWindow, WindowMaker, chooser_for
from engine.uses.proofread.noise import noise_for
from engine.uses.proofread.noise.prose import ProseNoise
from engine.uses.proofread.noise.slips import Noise
from engine.uses.proofread.text.language import language_of
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import (
    GAP,
    PROSE,
    Change,
    apply_changes,
    split_units,
    windows_of,
)

UNKNOWN = -100  # the label of a unit whose mistake no single edit mends; it gets no loss
_CLEAN_SHARE = 0.1
_PINNED_SHARE = {True: 0.12, False: 0.17}  # of prose, and of code
_NOISE = {True: (0.02, 0.3), False: (0.015, 0.13)}  # the share of units that get a mistake


@dataclass(frozen=True)
class Passage:
    """A window's worth of clean text."""

    text: str
    language: str


@dataclass(frozen=True)
class NoisedExample:
    """A window with mistakes, and the right choice at each of its units."""

    window: TextWindow
    candidates: list[int]
    insertions: list[int]


def passages_of(text: str) -> list[Passage]:
    """A text cut where the model would cut it."""
    language = language_of(text)
    units = split_units(text, language)
    cuts = (text[units[w.start].start : units[w.stop].start] for w in windows_of(units, language))
    return [Passage(cut, language) for cut in cuts if cut.strip()]


def make_example(
    passage: Passage, lexicon: Lexicon, maker: WindowMaker, generator: random.Random
) -> NoisedExample:
    """The passage with fresh mistakes. It is split anew, since a mistake can join or cut words."""
    noise = _noised(passage, lexicon, generator)
    text, mendings = noise.result()
    units = split_units(text, passage.language)
    chooser = chooser_for(units, passage.language, lexicon, noise.pins)
    window = maker.window(units, chooser, range(len(units) - 1), noise.pins)
    example = NoisedExample(window, [0] * len(units), [0] * len(units))
    for mending in mendings:
        if text[mending.start : mending.end] != mending.text:
            _label(example, text, mending)
    return example


def _noised(passage: Passage, lexicon: Lexicon, generator: random.Random) -> Noise:
    text, is_prose = passage.text, passage.language == PROSE
    if is_prose and "\n" not in text and generator.random() < 0.06:  # as an email is wrapped
        text = textwrap.fill(text, 72, break_long_words=False, break_on_hyphens=False)
    text = text.lstrip() if is_prose and generator.random() < 0.5 else text
    noise = noise_for(text, passage.language, lexicon, generator)
    if generator.random() < _CLEAN_SHARE:
        return noise
    least, most = _NOISE[is_prose]
    share = least + (most - least) * generator.random() ** 1.5
    if generator.random() < _PINNED_SHARE[is_prose]:
        noise.change_one_thing()
        share *= generator.random() < 0.3
    noise.add(round(share * noise.size + generator.random() - 0.2))
    if isinstance(noise, ProseNoise):
        if generator.random() < 0.04:
            noise.type_in_haste()
        if generator.random() < 0.06:
            noise.space_signs()
        if generator.random() < 0.4:
            _open_gaps(noise)
    return noise


def _open_gaps(noise: Noise) -> None:
    """Shows the text a pass later: gaps stand for dropped words, and now and then for none."""
    for place, slip in noise.slips.items():
        if not slip.text and noise.units[place].word in FUNCTION_WORDS:
            noise.slips[place] = slip._replace(text=f" {GAP}")

    def may_lack_a_word(place: int) -> bool:
        unit, before = noise.units[place], noise.units[place - 1]
        is_clear = place - 1 not in noise.slips and before.kind == "word"
        return is_clear and unit.kind == "word" and unit.word not in FUNCTION_WORDS

    if noise.random.random() < 0.3:
        for place in noise.one_place(may_lack_a_word):
            noise.rewrite(place, f" {GAP}{noise.units[place].text}")


def _label(example: NoisedExample, text: str, mending: Change) -> None:
    """Finds the edit that does what `mending` does. Of equal ones, it takes the last."""
    window, right = example.window, apply_changes(text, [mending])[0]
    touched = [
        n for n, u in enumerate(window.units) if u.start <= mending.end and u.end >= mending.start
    ]
    for place in reversed(range(touched[0], min(touched[-1] + 3, len(window.units)))):
        unit, choices = window.units[place], window.choices[place]
        if not (right.startswith(text[: unit.start]) and right.endswith(text[unit.end :])):
            continue
        wanted = right[unit.start : len(right) - len(text[unit.end :])]
        if len(right) < unit.start + len(text[unit.end :]):
            continue
        if kind := _insertion(wanted, unit.text, choices.insertions):
            example.insertions[place] = INSERTIONS.index(kind)
            return None
        texts = [candidate.text.replace("’", "'") for candidate in choices.candidates]
        if wanted.replace("’", "'") in texts:
            example.candidates[place] = texts.index(wanted.replace("’", "'"))
            return None
    if mending.start == mending.end and mending.text != mending.text.lstrip(" "):
        return _label(example, text, mending._replace(text=mending.text.lstrip(" ")))  # " :" is ":"
    return _label_first_step(example, touched, mending)


def _insertion(wanted: str, present: str, insertions: Mapping[str, str]) -> str | None:
    """The kind of insertion that turns `present` into `wanted`, if one does."""
    if not wanted.endswith(present):
        return None
    added = wanted[: len(wanted) - len(present)]
    if added[:1] == " " and added[1:] in FUNCTION_WORDS and OPEN_GAP in insertions:
        return OPEN_GAP
    return next((kind for kind, text in insertions.items() if text == added), None)


def _label_first_step(example: NoisedExample, touched: Sequence[int], mending: Change) -> None:
    """Where no edit gives the very text, it takes one that differs only in case or in spaces."""
    wanted = mending.text.strip().lower().replace("’", "'")
    for place in touched:
        unit = example.window.units[place]
        if unit.start < mending.end and unit.end > mending.start:
            texts = [c.text.strip().lower() for c in example.window.choices[place].candidates]
            found = texts.index(wanted, 1) if wanted in texts[1:] else UNKNOWN
            example.candidates[place] = found
        if mending.start <= unit.start <= mending.end and mending.start == mending.end:
            example.insertions[place] = UNKNOWN
