"""The mistakes that beginners make in code: slips of the keys, and habits from other languages."""

import re
from collections import Counter
from collections.abc import Callable

from typing_extensions import override

from engine.uses.proofread.choices.code import MISTAKEN_FOR
from engine.uses.proofread.choices.kinds import CLOSERS, OPENERS
from engine.uses.proofread.noise.slips import Noise
from engine.uses.proofread.text.names import (
    BUILTINS,
    KEYWORDS,
    defined_names,
    is_variable,
    names_used_early,
    scope_of,
)
from engine.uses.proofread.text.units import PYTHON, QUOTES, Change, split_units


class CodeNoise(Noise):
    """Each method makes one mistake of its kind, where the code has a place for it."""

    @override
    def kinds(self) -> dict[Callable[[], None], float]:
        is_python = self.language == PYTHON
        return {
            self._misspell_name: 20,
            self._misspell_keyword: 10,
            self._change_case: 4,
            lambda: self._drop(CLOSERS): 14,
            lambda: self._drop(OPENERS): 6,
            lambda: self._drop((":",)): 13 if is_python else 1,
            lambda: self._drop((",",)): 6,
            lambda: self._drop((".", "=", "in")): 3,
            self._add_sign: 5,
            self._mistake_sign: 6,
            self._mistake_equals: 6,
            self._break_quote: 10,
            self._borrow_syntax: 4,
            self._misindent if is_python else self._drop_closing_line: 11 if is_python else 5,
        }

    @override
    def change_one_thing(self) -> None:
        """Gives a variable a new name, which the text to be mended has only at its definition."""
        variables = self.places(lambda n: is_variable(self.units, n))
        counts = Counter(self.units[place].word for place in variables)
        defined = defined_names(self.units) - names_used_early(self.units) - KEYWORDS[self.language]
        imports = re.findall(r"\w+", " ".join(re.findall(r".*\bimport\b.*", self.text)))
        olds = sorted(name for name in defined - {"self", *imports} if counts[name] > 1)
        common = self.lexicon.names[self.language][:1500]
        taken = {unit.word for unit in self.units}
        news = [name for name in common if name not in taken and not self._is_given(name)]
        news = [name for name in news if name[0].islower()]
        if not olds or not news:
            return
        old, new = self.random.choice(olds), self.random.choice(news)
        scope = scope_of(self.units, old)
        places = [place for place in variables if self.units[place].word == old and place in scope]
        if len(places) < 2:
            return
        for place in places:
            self.respell(place, new)
        self.text, self.slips = self.result()[0], {}
        self.units = split_units(self.text, self.language)
        # In `[x * x for x in xs]`, the definition is not the first use.
        line = self.text.count("\n", 0, self.units[places[0]].start)
        on_line = (n for n in places if self.text.count("\n", 0, self.units[n].start) == line)
        definition = next((n for n in on_line if self.units[n - 1].word == "for"), places[0])
        for place in places:
            if place != definition:
                self.respell(place, old)
        self.pins.append(new)

    def _is_given(self, name: str) -> bool:
        return name in KEYWORDS[self.language] or name in BUILTINS[self.language]

    def _misspell_name(self) -> None:
        """Only a name that could be recovered: it stands elsewhere too, or is a well-known one."""
        counts = Counter(unit.word for unit in self.units if unit.kind == "word")
        known = {*self.lexicon.names[self.language][:600], *BUILTINS[self.language]}

        def fits(place: int) -> bool:
            name = self.units[place].word
            is_known = name in known and (self._is_given(name) or self.units[place - 1].word == ".")
            is_free = name not in KEYWORDS[self.language]
            return len(name) > 2 and is_free and (counts[name] > 1 or is_known)

        for place in self.one_place(fits):
            self._mistype(place)

    def _misspell_keyword(self) -> None:
        keywords = KEYWORDS[self.language]
        for place in self.one_place(lambda n: self.units[n].word in keywords):
            if len(self.units[place].word) > 2 or self.random.random() < 0.3:
                self._mistype(place)

    def _mistype(self, place: int) -> None:
        wrong = self.mistyped(self.units[place].word)
        is_taken = self._is_given(wrong) or any(unit.word == wrong for unit in self.units)
        if wrong.isidentifier() and len(wrong) > 1 and not is_taken:
            self.respell(place, wrong)

    def _change_case(self) -> None:
        places = self.one_place(lambda n: self.units[n].word in ("True", "False", "None", "Math"))
        for place in places or self.one_place(lambda n: self._is_given(self.units[n].word)):
            word = self.units[place].word
            self.respell(place, word[0].swapcase() + word[1:])

    def _drop(self, words: tuple[str, ...]) -> None:
        for place in self.one_place(lambda n: self.units[n].word in words):
            unit = self.units[place]
            self.rewrite(place, "" if self.units[place + 1].text[:1].isspace() else unit.space)

    def _add_sign(self) -> None:
        for place in self.one_place(lambda n: self.units[n].word in (*CLOSERS, "(", "[", ",")):
            unit = self.units[place]
            is_last = self.units[place + 1].kind in ("break", "end")
            sign = ":" if is_last and self.random.random() < 0.25 else unit.word
            self.rewrite(place, unit.text + sign)

    def _mistake_sign(self) -> None:
        signs = (*OPENERS, *CLOSERS, ":", ",", ";")
        for place in self.one_place(lambda n: self.units[n].word in signs):
            self._write_mistaken(place)

    def _mistake_equals(self) -> None:
        signs = ("==", "===", "<=", ">=") if self.random.random() < 0.85 else ("=",)
        for place in self.one_place(lambda n: self.units[n].word in signs):
            word = self.units[place].word
            self.respell(place, {"=": "==", "<=": "=<", ">=": "=>"}.get(word, "="))

    def _write_mistaken(self, place: int) -> None:
        table, word = MISTAKEN_FOR[self.language], self.units[place].word
        if wrong := [written for written, meant in table.items() if word in meant.split()]:
            self.respell(place, self.random.choice(wrong))

    def _break_quote(self) -> None:
        def fits(place: int) -> bool:
            word = self.units[place].word
            return len(word) > 1 and word[0] == word[-1] and word[0] in QUOTES and "\n" not in word

        for place in self.one_place(fits):
            word = self.units[place].word
            other = QUOTES[word[0] == QUOTES[0]]
            wrongs = (word[:-1], word[1:], word[:-1] + other)
            self.respell(place, self.random.choices(wrongs, (5, 2, 2))[0])

    def _borrow_syntax(self) -> None:
        """Writes what another language would take, or leaves out what this one needs."""
        words = (
            "and",
            "or",
            "not",
            "None",
            "elif",
            "def",
            "except",
            "print",
            "&&",
            "||",
            "+=",
            "=>",
        )
        for place in self.one_place(lambda n: self.units[n].word in words):
            unit, after = self.units[place], self.units[place + 1]
            if place + 1 in self.slips:
                return
            if unit.word == "print" and after.text == "(":
                self.rewrite(place + 1, " ")
            elif unit.word == "+=" and after.word == "1" and self.units[place + 2].kind == "break":
                self.slips[place] = self._spanning(place, "++")
            elif unit.word == "def" and self.random.random() < 0.5:
                self.slips[place] = self._spanning(place, unit.space + after.word)
            else:
                self._write_mistaken(place)

    def _misindent(self) -> None:
        for place in self.one_place(lambda n: self.units[n].kind == "break"):
            text = self.units[place].text
            start = text.rstrip(" \t")
            indent = text[len(start) :]
            step = "\t" if "\t" in self.text else " " * self.random.choice((1, 1, 2, 4, 4))
            is_first = self.units[place - 1].word == ":"
            above = self.text[: self.units[place].start].rpartition("\n")[2]
            flush = above[: len(above) - len(above.lstrip())]
            wrongs = (flush, indent[: -len(step)]) if is_first else (indent + step, indent[:-1])
            self.rewrite(place, start + self.random.choice((wrongs[0], *wrongs)))

    def _drop_closing_line(self) -> None:
        def fits(place: int) -> bool:
            line = [
                unit.word if unit.kind == "sign" else unit.kind for unit in self.units[place:][:3]
            ]
            return line in (["break", "}", "break"], ["break", "}", "end"])

        for place in self.one_place(lambda n: fits(n) and n + 1 not in self.slips):
            self.slips[place] = self._spanning(place, "")

    def _spanning(self, place: int, text: str) -> Change:
        """A change to a unit and the one after it, which then takes no mistake of its own."""
        end = self.units[place + 1].end
        self.slips[place + 1] = Change(end, end, "")
        return Change(self.units[place].start, end, text)
