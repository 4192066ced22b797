"""The edits that are allowed in Python and JavaScript. Strings, numbers and comments stay."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from rapidfuzz import process
from rapidfuzz.distance import OSA

from engine.uses.proofread.choices.kinds import (
    CLOSERS,
    DELETE,
    OPENERS,
    SIGNS,
    Candidate,
    Choices,
    Likeness,
)
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.names import (
    BUILTINS,
    KEYWORDS,
    defined_names,
    is_variable,
    names_used_early,
    scope_of,
)
from engine.uses.proofread.text.units import JAVASCRIPT, PYTHON, QUOTES, Unit, indent_of, lines_of

# What people write, often from another language, and what they may have meant.
_EITHER = {"=": "==", "==": "=", "=<": "<=", "“": '"', "”": '"', "‘": "'", "’": "'", ".": ","}
_EITHER |= {'"': "'", "'": '"', "(": "[ {", "[": "( {", "{": "( [", ")": "] }", "]": ") }"}
MISTAKEN_FOR = {
    PYTHON: _EITHER
    | {"}": ") ]", ";": ": ,", "=>": ">=", "===": "==", "!==": "!=", "&&": "and", "||": "or"}
    | {"!": "not", "++": "+=1", "--": "-=1", "null": "None", "elseif": "elif", "elsif": "elif"}
    | {"else if": "elif", "else": "elif", "elif": "else", "function": "def"}
    | {"catch": "except", "throw": "raise"},
    JAVASCRIPT: _EITHER
    | {"}": ") ]", "=": "== === :", ";": ",", ",": ";", ":": ";", "=>": ">=", "->": "=>"}
    | {"and": "&&", "or": "||", "None": "null", "def": "function"},
}
_HEADERS = (
    "def",
    "class",
    "if",
    "elif",
    "else",
    "for",
    "while",
    "try",
    "except",
    "finally",
    "with",
)
_INSERTIONS = {sign: sign for sign in (*SIGNS[:-1], "()")}
_OPENER_OF = dict(zip(CLOSERS, OPENERS, strict=True))
_USUAL_STEPS = ("    ", "  ", "\t")  # of indentation
_MOST_NAMES = 5  # of each kind, as candidates for one name


class CodeChooser:
    """The choices at each unit of a program."""

    def __init__(
        self, units: Sequence[Unit], lexicon: Lexicon, pins: Collection[str], language: str
    ) -> None:
        self._units, self._lexicon, self._language = units, lexicon, language
        self._counts = Counter(unit.word for unit in units if unit.kind == "word")
        self._pins = {pin: scope_of(units, pin) for pin in pins if pin in self._counts}
        self._defined, self._used_early = defined_names(units), names_used_early(units)
        self._given = KEYWORDS[language] | BUILTINS[language]
        self._names = [name for name in self._counts if name not in self._given]
        self._layout = _Layout(units, language)

    def _is_undefined(self, name: str) -> bool:
        return name not in self._defined and name not in self._given

    def __call__(self, place: int) -> Choices:
        """The choices at one unit."""
        unit, before = self._units[place], self._units[place - 1]
        clues = [self._language, *self._layout.clues[place]]
        clues += ["has space"] if unit.space else []
        clues += [unit.kind] if unit.kind in ("end", "break") else []
        clues += ["doubled"] if unit.word == before.word else []
        clues += ["pin nearby"] if self._pins else []
        found = self._layout.indents.get(place, [])
        if unit.kind == "word":
            clues += self._name_clues(place)
        if unit.kind in ("word", "sign", "fixed") and unit.word not in self._pins:
            found = [*self._for_name(place), *self._for_any(place)]
        return Choices(tuple(found), self._insertions(place), tuple(clues))

    def _insertions(self, place: int) -> dict[str, str]:
        unit = self._units[place]
        if not place:
            return {}
        found = _INSERTIONS | ({"=": " =", "in": " in"} if unit.space else {})
        if unit.kind == "break":
            found["{"] = " {"
        if place in self._layout.block_ends:
            found["close block"] = self._layout.block_ends[place]
        return found

    def _for_any(self, place: int) -> Iterator[Candidate]:
        unit, before = self._units[place], self._units[place - 1]
        for meant in MISTAKEN_FOR[self._language].get(unit.word, "").split():
            text = unit.space + meant
            if meant.isalpha() and unit.kind == "sign":  # "a&&b" needs spaces around its "and"
                lead = "" if before.kind == "break" or before.word in OPENERS else " "
                text = f"{unit.space or lead}{meant}{'' if self._units[place + 1].space else ' '}"
            text = " " + " ".join([meant[:2], "1"]) if meant.endswith("=1") else text
            yield Candidate(text, f"to {meant}" if meant in SIGNS else "operator")
        after = self._units[place + 1]
        parts_names = before.kind == after.kind == "word" and not (unit.space or after.space)
        if unit.word in SIGNS and not parts_names:
            yield Candidate("", DELETE)
        if unit.space and place:
            for sign in (*OPENERS, *QUOTES):
                yield Candidate(unit.space + sign + unit.word, f"after {sign}")
            if before.kind == "word":
                yield Candidate("(" + unit.word, "call")
        starts_line = not place or before.kind == "break"
        if starts_line and self._language == PYTHON and self._units[place + 1].word == "(":
            yield Candidate(f"{unit.space}def {unit.word}", "def")

    def _name_clues(self, place: int) -> list[str]:
        name, language = self._units[place].word, self._language
        is_attribute = self._units[place - 1].word in (".", "?.")
        holds = {
            "keyword": name in KEYWORDS[language],
            "builtin": name in BUILTINS[language],
            "common name": name in _ranks(self._lexicon, language),
            "defined": name in self._defined,
            "undefined": name in self._used_early and name not in self._given and not is_attribute,
            "used once": self._counts[name] == 1,
            "attribute": is_attribute,
            "in dictionary": all(part in self._lexicon.words for part in _parts(name)),
        }
        return [clue for clue, is_true in holds.items() if is_true]

    def _for_name(self, place: int) -> Iterator[Candidate]:
        unit = self._units[place]
        name = unit.word
        if unit.kind != "word" or name in KEYWORDS[self._language] or " " in name:
            return
        kinds: dict[str, str] = {}
        if name not in self._given and (self._is_undefined(name) or self._counts[name] == 1):
            kinds |= _known_spellings(name, self._lexicon, self._language)
            kinds |= dict.fromkeys(_nearest(name, self._names), "name in text")
            yield from self._splits(unit)
        if self._pins and is_variable(self._units, place):
            kinds |= {pin: "pinned name" for pin, scope in self._pins.items() if place in scope}
        for other, kind in kinds.items():
            likeness = Likeness(
                edits=0 if kind == "pinned name" else min(OSA.distance(name, other), 4),
                sound_edits=min(OSA.distance(sorted(name.lower()), sorted(other.lower())), 3),
                frequency=self._frequency(other),
                same_start=name[0].lower() == other[0].lower(),
                in_text=min(self._counts[other], 2) / 2,
                first_part_known=not self._is_undefined(other),
            )
            yield Candidate(unit.space + other, kind, likeness)

    def _splits(self, unit: Unit) -> Iterator[Candidate]:
        """A dropped sign runs two names together: `len(xs` becomes `lenxs`."""
        name, ranks = unit.word, _ranks(self._lexicon, self._language)
        for cut in range(1, min(len(name), 60)):
            first, second = name[:cut], name[cut:]
            knows_first, knows_second = (
                part in self._counts or part in self._given for part in (first, second)
            )
            is_likely = any(len(part) > 2 and part in ranks for part in (first, second))
            if (knows_first or knows_second or is_likely) and _could_meet(first, second):
                frequency = min(self._frequency(first), self._frequency(second))
                likeness = Likeness(0, 0, frequency, 0, knows_second, knows_first)
                for sign in "([., ":
                    yield Candidate(
                        unit.space + first + sign + second, f"split at {sign}", likeness
                    )

    def _frequency(self, name: str) -> float:
        rank = _ranks(self._lexicon, self._language).get(name)
        return -1.0 if rank is None else 1.0 if rank < 150 else 0.3


@lru_cache
def _ranks(lexicon: Lexicon, language: str) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(lexicon.names[language])}


@lru_cache(maxsize=10_000)
def _known_spellings(name: str, lexicon: Lexicon, language: str) -> dict[str, str]:
    given = sorted(KEYWORDS[language] | BUILTINS[language])
    found = dict.fromkeys(_nearest(name, lexicon.names[language]), "common name")
    return found | dict.fromkeys(_nearest(name, given), "keyword")


def _nearest(name: str, names: Sequence[str]) -> list[str]:
    most_edits = 0 if len(name) < 2 else 1 if len(name) < 5 else 2
    found = process.extract(
        name,
        names,
        scorer=OSA.distance,
        processor=str.lower,
        score_cutoff=most_edits,
        limit=_MOST_NAMES,
    )
    return [near for near, _, _ in found if near != name]


def _could_meet(first: str, second: str) -> bool:
    """Whether both could be whole: no name ends in an underscore, or starts with a digit."""
    is_cut = first.endswith("_") != first.startswith("_") or re.match(r"_[^_]|\d+\D", second)
    return not is_cut


def _parts(name: str) -> list[str]:
    """The words in `snake_case` or `camelCase`."""
    return [part.lower() for part in re.findall(r"[A-Z]?[a-z]+", name)]


class _Layout:
    """What counting brackets, quotes and indentation shows about each unit."""

    def __init__(self, units: Sequence[Unit], language: str) -> None:
        self.clues: list[list[str]] = []
        self.indents: dict[
            int, list[Candidate]
        ] = {}  # the other indentations that a break may have
        self.block_ends: dict[int, str] = {}  # the line that would close the innermost brace
        lines = list(lines_of(units))
        indents = [indent_of(line[0]) for line in lines]
        in_text = [f"text has spare {sign}" for sign in _spare_brackets(units)]
        newline = next((re.match(r"\r\n?|\n", u.word) for u in units if u.kind == "break"), None)
        growths = Counter(
            after[len(before) :]
            for before, after in pairwise(indents)
            if after.startswith(before) and after != before
        )
        step = max(growths, key=growths.__getitem__, default="    ")
        levels: list[str] = []  # the indentation of each block that is open
        braces: list[str] = []  # that of each line whose brace is open
        previous: list[str] = []  # the clues of the line before, which a break ends
        for number, line in enumerate(lines):
            indent, first = indents[number], len(self.clues)
            shared = [*in_text, *_line_clues(line, language)]
            inside, unmatched = _nesting(line)
            for place, unit in enumerate(line):
                is_break = unit.kind == "break"
                self.clues.append([*(previous if is_break else shared), *inside[place]])
                self.clues[-1] += ["unmatched"] if place in unmatched else []
                if unit.kind in ("break", "end") and braces and language == JAVASCRIPT:
                    self.block_ends[first + place] = (
                        f"{newline[0] if newline else ' '}{braces[-1]}}}"
                    )
                braces = [*braces, indent] if unit.word == "{" else braces
                braces = braces[:-1] if unit.word == "}" else braces
            if number:
                following = indents[min(number + 1, len(lines) - 1)]
                self.clues[first] += _indent_clues(lines[number - 1], levels, indent, following)
                if language == PYTHON and line[1:] and line[1].kind != "end":
                    self.indents[first] = _other_indents(line[0], levels, step, following)
            levels = [*(level for level in levels if len(level) < len(indent)), indent]
            previous = [*shared, *inside[-1]]


def _spare_brackets(units: Sequence[Unit]) -> list[str]:
    counts = Counter(unit.word for unit in units)
    pairs = zip(OPENERS, CLOSERS, strict=True)
    return [
        max(pair, key=counts.__getitem__) for pair in pairs if counts[pair[0]] != counts[pair[1]]
    ]


def _line_clues(line: Sequence[Unit], language: str) -> list[str]:
    words = [unit.word for unit in line if unit.kind in ("word", "sign")]
    spare = [*_spare_brackets(line), *(quote for quote in QUOTES if words.count(quote) % 2)]
    found = [f"line has spare {sign}" for sign in spare]
    if language == PYTHON and words and words[0] in _HEADERS and words[-1] != ":":
        found.append("header lacks colon")
    return found or ["sound line"]


def _nesting(line: Sequence[Unit]) -> tuple[list[list[str]], set[int]]:
    """What is open before each unit and after the last, and which signs have no partner."""
    inside, opened, unmatched = [], list[int](), set()
    for place, unit in enumerate(line):
        top = line[opened[-1]].word if opened else ""
        inside.append([f"inside {top}"] if top else [])
        if (unit.word in QUOTES and unit.word == top) or _OPENER_OF.get(unit.word) == top:
            opened.pop()
        elif unit.word in OPENERS or unit.word in QUOTES:
            opened.append(place)
        elif unit.word in CLOSERS:
            unmatched.add(place)
    inside.append([f"inside {line[opened[-1]].word}"] if opened else [])
    return inside, unmatched | set(opened)


def _indent_clues(
    above: Sequence[Unit], levels: Sequence[str], indent: str, following: str
) -> list[str]:
    last = next((unit.word for unit in reversed(above) if not unit.word.startswith("#")), "")
    holds = {
        "after colon": last == ":",
        "in brackets": last in (*OPENERS, ","),
        "indented more": len(indent) > len(levels[-1]),
        "indented less": len(indent) < len(levels[-1]),
        "odd indent": len(indent) <= len(levels[-1]) and indent not in levels,
        "next indented more": len(following) > len(indent),
        "next indented less": len(following) < len(indent),
    }
    return [clue for clue, is_true in holds.items() if is_true]


def _other_indents(unit: Unit, levels: Sequence[str], step: str, following: str) -> list[Candidate]:
    indent = indent_of(unit)
    start = unit.text[: len(unit.text) - len(indent)]
    kinds = {levels[-1] + step: "deeper"}
    kinds |= {following: "deeper"} if len(following) > len(levels[-1]) else {}
    kinds |= dict(zip(reversed(levels), ("level", "out 1", "out 2", "out 3"), strict=False))
    return [
        Candidate(
            start + other,
            kind,
            Likeness(
                edits=min(abs(len(other) - len(indent)) / len(step), 3),
                sound_edits=kind == "deeper" and other[len(levels[-1]) :] not in _USUAL_STEPS,
                frequency=kind == "deeper" and other[len(levels[-1]) :] == _USUAL_STEPS[0],
                same_start=other == levels[-1] + step,
                in_text=other == following,
                first_part_known=indent[len(levels[-1]) :] in _USUAL_STEPS,
            ),
        )
        for other, kind in kinds.items()
        if other != indent
    ]
