"""The edits that are allowed in prose.

A real word may only become another form of itself, or a word that it is commonly confused with.
Names, numbers, links and other languages get no candidates at all.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from rapidfuzz.distance import OSA

from engine.uses.proofread.choices.kinds import (
    DELETE,
    FUNCTION_WORDS,
    OPEN_GAP,
    TAGS,
    Candidate,
    Choices,
    Likeness,
)
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import GAP, Unit

_COMMON, _RARE, _SLANG = 4.3, 3.0, 2.7  # on the Zipf scale. "Vlog" is no slip for "blog".
_NEAREST, _LONGEST_WORD = 10, 30
_RAREST_PART = {1: 6.5, 2: 5.7, 3: 4.7}  # by its length, of two words that have run together
_CALENDAR = (
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "january",
    "february", "september", "october", "november", "december",
)  # fmt: skip
_STOPS, _PAUSES = (".", "?", "!"), (",", ";", ":")
_GAP_CANDIDATES = (Candidate("", DELETE), *(Candidate(f" {w}", w) for w in FUNCTION_WORDS))
_SOUNDS = (("ph", "f"), ("[st]i(?=[oa])", "sh"), ("c(?=[eiy])|z", "s"), ("c?[ckq]", "k"))
_REGULAR_ENDING = re.compile(r"(.{2,}?)(?:e?d|e?s|ing|er|est)")


class ProseChooser:
    """The choices at each unit of a text."""

    def __init__(self, units: Sequence[Unit], lexicon: Lexicon, pins: Collection[str]) -> None:
        self._units, self._lexicon, self._pins = units, lexicon, pins
        self._counts = Counter(unit.word.lower() for unit in units)
        self._apostrophe = "’" if any("’" in unit.word for unit in units) else "'"
        pinned = (place for place, unit in enumerate(units) if unit.word in pins)
        self._near_pins = {place + step for place in pinned for step in range(-11, 13)}
        self._foreign = {
            place
            for sentence in _sentences(units)
            if _is_foreign([units[n].word for n in sentence if units[n].kind == "word"], lexicon)
            for place in sentence
        }

    def __call__(self, place: int) -> Choices:
        """The choices at one unit."""
        unit, clues = self._units[place], ["prose"]
        clues += ["has space"] if unit.space else []
        clues += [unit.kind] if unit.kind in ("gap", "end", "break") else []
        if place in self._near_pins:
            clues.append("pin nearby")
        if place in self._foreign:
            return Choices((), {}, tuple(clues))
        candidates: Sequence[Candidate] = ()
        if unit.kind == "gap":
            candidates = _GAP_CANDIDATES
        elif unit.kind == "word" and unit.word not in self._pins:
            candidates = self._for_word(place, clues)
        elif unit.kind == "sign":
            candidates = list(self._for_sign(place))
        return Choices(tuple(candidates), self._insertions(place), tuple(clues))

    def _insertions(self, place: int) -> dict[str, str]:
        unit, before = self._units[place], self._units[place - 1]
        if not place or "gap" in (unit.kind, before.kind) or before.kind == "break":
            return {}
        found = {OPEN_GAP: f" {GAP}"} if unit.space and unit.kind != "end" else {}
        if before.kind != "sign" or before.word in ')"”':
            if unit.kind in ("break", "end") or (unit.space and unit.word[0].isupper()):
                found |= {".": ".", "?": "?"}
            if unit.space and unit.kind != "end":
                found[","] = ","
        return found

    def _for_sign(self, place: int) -> Iterator[Candidate]:
        unit, before = self._units[place], self._units[place - 1]
        if unit.word in (*_STOPS, *_PAUSES, ")") and place and before.kind != "break":
            following = self._units[place + 1]
            ends_something = following.space or following.kind in ("break", "end")
            if unit.space and ends_something:  # as ".NET" and ":)" do not
                yield Candidate(unit.word, "join")
            if ends_something and (
                unit.word == "," or (unit.word == "." and before.word in _STOPS)
            ):
                yield Candidate("", DELETE)

    def _for_word(self, place: int, clues: list[str]) -> list[Candidate]:
        units, lexicon = self._units, self._lexicon
        unit, before = units[place], units[place - 1]
        word = unit.word.replace("’", "'")
        lower, starts = word.lower(), self._starts_sentence(place)
        clues += _word_clues(lower, lexicon)
        clues += ["starts sentence"] if starts else []
        clues += ["has capital"] if word != lower else []
        clues += ["repeated"] if self._counts[unit.word.lower()] > 1 else []
        if not word.isascii() or word[1:] != lower[1:] or len(word) > _LONGEST_WORD:
            return []  # "café", "NASA", "iPhone"
        if lower in lexicon.foreign_words and len(lower) > 4 and lower not in lexicon.misspellings:
            return []

        is_name = word != lower and not starts and lower not in ("i", "im", "ive", "ill", "id")
        found = [*_candidates(unit.space, word, is_name, self._apostrophe, lexicon)]
        for n, (text, kind, likeness) in enumerate(found):
            if kind.endswith("spelling") and text.strip().lower() in self._counts:
                found[n] = Candidate(text, kind, likeness._replace(in_text=1.0))
        if word == lower and (starts or (lower in lexicon.capitalised and len(lower) != 2)):
            proper = lexicon.capitalised[lower] if lower in lexicon.needs_capital else ""
            capital = proper if "'" not in proper and proper else unit.word.capitalize()
            found.append(Candidate(unit.space + capital, "capital"))
        stands_alone = not (before.word[:1].isupper() or units[place + 1].word[:1].isupper())
        if is_name and stands_alone and "common" in clues and "needs capital" not in clues:
            found.append(Candidate(unit.space + unit.word.lower(), "lower case"))

        if place and unit.space and before.kind != "break":
            if before.word.lower() == unit.word.lower():
                is_tripled = unit.word in (units[place - 2].word.lower(), units[place + 1].word)
                clues += [] if is_tripled else ["doubled"]  # "la la la" is meant
            if "doubled" in clues or (lower in FUNCTION_WORDS and word == lower):
                found.append(Candidate("", DELETE))
            if before.kind == "word" and self._joins(place):
                clues.append("fits previous")
                frequency = lexicon.frequency(before.word.lower() + lower)
                found.append(Candidate(unit.word, "join", Likeness(frequency=frequency / 2 - 2)))
        elif place and before.word in (*_STOPS, *_PAUSES) and "in dictionary" in clues:
            found.append(Candidate(f" {unit.word}", "space"))
        if units[place + 1].kind == "word" and self._joins(place + 1):
            clues.append("fits next")
        return found

    def _joins(self, place: int) -> bool:
        """Whether this word and the one before it may be the halves of one."""
        first, second = (unit.word for unit in self._units[place - 1 : place + 1])
        if first in self._pins or second in self._pins or not second.islower():
            return False
        whole = (first + second).lower().replace("’", "'")
        return self._lexicon.words.get(whole, 0) >= _RARE or second[0] in "'’"

    def _starts_sentence(self, place: int) -> bool:
        while place and self._units[place - 1].word in ('"', "“", "(", "-", "*", "•", "#"):
            place -= 1
        before = self._units[place - 1]
        is_title = self._units[place - 2].word in ("Dr", "Mr", "Mrs", "Ms", "Prof", "St")
        return not place or before.kind == "break" or (before.word in _STOPS and not is_title)


def _sentences(units: Sequence[Unit]) -> Iterator[range]:
    start = 0
    for place, unit in enumerate(units):
        if unit.kind in ("break", "end") or unit.word in _STOPS:
            yield range(start, place + 1)
            start = place + 1


def _is_foreign(words: Sequence[str], lexicon: Lexicon) -> bool:
    """Whether a sentence is in another language. Names say nothing either way."""
    telling = [word.lower() for n, word in enumerate(words) if not n or not word[0].isupper()]
    telling = [word.replace("’", "'") for word in telling]
    foreign = sum(word in lexicon.foreign_words or not word.isascii() for word in telling)
    english = sum(lexicon.words.get(word, 0) >= _COMMON for word in telling)
    known = sum(word in lexicon.words or word in lexicon.misspellings for word in telling)
    return 2 * foreign > max(english, 1) or known < 0.4 * len(telling) - 0.5


def _is_known(lower: str, lexicon: Lexicon) -> bool:
    return lower in lexicon.words or re.sub("'(?:s|d|ll)$", "", lower) in lexicon.words


@lru_cache(maxsize=50_000)
def _word_clues(lower: str, lexicon: Lexicon) -> tuple[str, ...]:
    frequency = lexicon.frequency(lower) or lexicon.frequency(lower.removesuffix("'s"))
    holds = {
        "in dictionary": _is_known(lower, lexicon),
        "jargon": bool(frequency) and not _is_known(lower, lexicon),
        "unknown": not frequency and not _is_known(lower, lexicon),
        "listed misspelling": lower in lexicon.misspellings,
        "common": frequency >= _COMMON,
        "rare": frequency < _RARE,
        "needs capital": lower in lexicon.needs_capital or lower == "i",
    }
    return tuple(clue for clue, is_true in holds.items() if is_true)


@lru_cache(maxsize=50_000)
def _candidates(
    space: str, word: str, is_name: bool, apostrophe: str, lexicon: Lexicon
) -> list[Candidate]:
    """The other words, each with this one's capital and in the text's style of apostrophe."""
    found, has_capital = [], word[0].isupper() and word != "I"
    for other, kind, likeness in _other_words(word.lower(), is_name, lexicon):
        spelling = other[0].upper() + other[1:] if has_capital else other
        found.append(Candidate(space + spelling.replace("'", apostrophe), kind, likeness))
    return found


@lru_cache(maxsize=50_000)
def _other_words(lower: str, is_name: bool, lexicon: Lexicon) -> list[tuple[str, str, Likeness]]:
    """The words that might have been meant, each with its kind of edit."""
    listed = lexicon.misspellings[lower].split(",") if lower in lexicon.misspellings else []
    found = dict.fromkeys(listed, "listed spelling")
    if is_name:  # "Wendesday" is mended, but "Thom" is somebody
        found = {word: kind for word, kind in found.items() if word in lexicon.needs_capital}
        if len(lower) > 5 and not lexicon.frequency(lower):
            found |= {word: "spelling" for word in _CALENDAR if OSA.distance(lower, word) == 1}
    elif _is_known(lower, lexicon):
        is_small_name = lower in lexicon.needs_capital and lexicon.words[lower] < 3.7  # "yong"
        found = _respellings(lower, lexicon) if is_small_name else {}
        found |= _real_word_changes(lower, lexicon)
    else:
        found = _respellings(lower, lexicon) | found
    found.pop(lower, None)
    return [
        (_cased(word, lexicon), kind, _likeness(lower, word.lower(), lexicon))
        for word, kind in found.items()
    ]


def _real_word_changes(lower: str, lexicon: Lexicon) -> dict[str, str]:
    forms = lexicon.forms_of(lower)
    tags = {tag for form, tag in forms if form == lower}
    # A form with the word's own tag is only another spelling, as "learnt" is of "learned".
    spelt_alike = tags & {"VBD", "VBN", "VBG", "NNS"}
    variants = {form for form, tag in forms if tag in spelt_alike}
    found = {form: tag for form, tag in reversed(forms) if tag in TAGS and form not in variants}
    found = {form: tag for form, tag in found.items() if lexicon.frequency(form) >= 2}
    if lower.endswith("'s") and lower[:-2] + "s" in lexicon.words:
        found[lower[:-2] + "s"] = "apostrophe"
    elif "NNS" in tags and lower.endswith("s"):
        found |= {f"{form}'s": "apostrophe" for form, tag in forms if tag == "NN" and form != lower}
    for other in lexicon.confused_with.get(lower, ()):
        found[other] = other if other in FUNCTION_WORDS else "confused"
    return found


def _respellings(lower: str, lexicon: Lexicon) -> dict[str, str]:
    nearest = lexicon.nearest(lower, _NEAREST)
    found = {word: "spelling" for word in nearest if not _cased(word, lexicon)[1:].isupper()}
    if regular := _REGULAR_ENDING.fullmatch(lower):  # "buyed" for "bought"
        for stem in (regular[1], regular[1] + "e"):
            found = {form: tag for form, tag in lexicon.forms_of(stem) if tag in TAGS} | found
    for cut in range(1, len(lower)):
        parts = lower[:cut], lower[cut:]
        if all(lexicon.words.get(part, 0) >= _RAREST_PART.get(len(part), _RARE) for part in parts):
            found[" ".join(parts)] = "split"
    if lower.endswith("s") and lower[:-1] in lexicon.words:
        found[lower[:-1] + "'s"] = "apostrophe"
    if frequency := lexicon.frequency(lower):  # people do write it, so only a slight slip is one
        return {
            word: kind
            for word, kind in found.items()
            if (kind in TAGS or OSA.distance(lower, word) == 1)
            and (frequency < _SLANG or kind != "spelling" or "'" in word)
            and (kind == "split" or lexicon.frequency(word) > frequency + 0.7)
        }
    return found


def _cased(word: str, lexicon: Lexicon) -> str:
    if word == "i" or word.startswith("i "):
        return word.capitalize()
    return lexicon.capitalised[word] if word in lexicon.needs_capital else word


def _likeness(wrong: str, right: str, lexicon: Lexicon) -> Likeness:
    frequency = min(lexicon.frequency(part.removesuffix("'s")) for part in right.split())
    return Likeness(
        edits=min(OSA.distance(wrong, right), 4),
        sound_edits=min(OSA.distance(_sound(wrong), _sound(right)), 3),
        frequency=frequency / 2 - 2,
        same_start=wrong[0] == right[0],
    )


def _sound(word: str) -> str:
    """Its consonants as they are heard: "fotograff" and "photograph" both give "ftgrf"."""
    for letters, sound in _SOUNDS:
        word = re.sub(letters, sound, word)
    return re.sub(r"(.)\1+", r"\1", re.sub(r"(?<!^)[aeiouy']", "", word))
