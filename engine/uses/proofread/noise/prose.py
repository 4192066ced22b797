"""The mistakes that people make in prose: typists', poor spellers' and learners' alike."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

from typing_extensions import override

from engine.uses.proofread.choices.kinds import FUNCTION_WORDS
from engine.uses.proofread.noise.slips import Noise
from engine.uses.proofread.text.lexicon import Lexicon

_ARTICLES = ("the", "a", "an")
_PREPOSITIONS = ("to", "of", "in", "on", "at", "for", "with", "from", "about", "into", "by")
_MODALS = ("could", "should", "would", "must", "might", "can", "will", "to", "did", "do", "not")
_SUBJECTS = ("i", "we", "you", "they", "he", "she", "it", "who", "that", "which", "and")
_AGREEMENT = {"is": "are", "are": "is", "was": "were", "were": "was", "has": "have", "have": "has"}
_AGREEMENT |= {"does": "do", "do": "does", "doesn't": "don't", "don't": "doesn't", "am": "is"}
_AGREEMENT |= {"isn't": "aren't", "aren't": "isn't", "wasn't": "weren't", "weren't": "wasn't"}
_AGREEMENT |= {"these": "this", "those": "that", "this": "these", "an": "a", "many": "much"}
_NUMBERED_VERBS = ("is", "are", "was", "were", "has", "have")
_DETERMINERS = ("this", "these", "those")
# Confusions that are far commoner than the rest, by the word that is meant.
_USUAL = {"your": "you're you", "you're": "your", "its": "it's", "it's": "its", "than": "then"}
_USUAL |= {"there": "their", "their": "there they're", "they're": "their there", "too": "to"}
_USUAL |= {
    "were": "where",
    "know": "no now",
    "effect": "affect",
    "affect": "effect",
    "lose": "loose",
}
_USUAL |= {"whether": "weather", "whose": "who's", "we're": "were", "then": "than", "off": "of"}
# For each tag, the tags that people write in its place.
_WRONG_TAGS = {"VBZ": "VB VB VB VBG", "VBD": "VB VB VBZ VBN", "VBN": "VB VB VB VBD VBG"}
_WRONG_TAGS |= {"VBG": "VB VB VBN", "VB": "VBZ VBZ VBG VBD", "RB": "JJ", "JJ": "RB"}
# Letters, and those that people write for the same sound.
_BY_EAR = (
    "ie>ei", "ei>ie", "ea>ee", "ee>ea", "ea>e", "ou>o", "ou>u", "au>o", "ai>a", "ph>f", "c>s",
    "s>c", "c>k", "ck>k", "qu>q", "x>ks", "tion>sion", "sion>tion", "tion>shun", "ent>ant",
    "ant>ent", "ence>ance", "ance>ence", "able>ible", "ible>able", "er>ar", "or>er", "ar>er",
    "y>i", "y>ie", "ly>ley", "ous>us", "gh>", "wh>w", "th>t", "sc>s", "e>a", "a>e", "i>e", "e>i",
    "o>u", "u>o", "a>o", "o>a", "e>", "i>", "r>l", "l>ll", "s>ss", "m>mm", "r>rr", "t>tt", "p>pp",
    "f>ff", "c>cc", "n>nn", "ing>eing", "ies>ys", "ied>yed", "ful>full",
)  # fmt: skip


class ProseNoise(Noise):
    """Each method makes one mistake of its kind, where the text has a place for it."""

    @override
    def kinds(self) -> dict[Callable[[], None], float]:
        return {
            self._misspell: 17,
            self._confuse: 7,
            self._confuse_as_usual: 7,
            self._break_agreement: 7,
            self._forget_number: 3,
            self._change_number: 9,
            self._change_verb: 11,
            self._change_preposition: 3,
            self._mistake_idiom: 6,
            self._drop_article: 6,
            self._drop_word: 5,
            self._add_word: 6,
            self._double_word: 1.5,
            self._run_together: 1.5,
            self._split_word: 2,
            self._change_case: 5,
            self._change_apostrophe: 3,
            self._drop_comma: 6,
            self._add_comma: 1.5,
            self._drop_stop: 2,
            self._change_space: 1,
        }

    @override
    def change_one_thing(self) -> None:
        """Pins a verb's subject and changes the verb, or pins a past tense and changes the rest."""
        past = self.places(lambda n: self._is_verb(n) and "VBD" in self._tags(n))
        past = [n for n in past if self._lower(n - 1) not in (*_AGREEMENT, "had", "been", "be")]
        if len(past) > 1 and self.random.random() < 0.5:
            self.pins.append(self.units[past[0]].word)
            for place in self.places(past.__contains__):
                self._inflect(place, "VB" if self._lower(place - 1) in _SUBJECTS[:4] else "VBZ")
            return
        for place in self.one_place(self._is_subject):
            self.pins.append(self.units[place].word)
            self._disagree_with(place)

    def _is_subject(self, place: int) -> bool:
        """Whether it is a noun with a verb after it that shows its number."""
        is_plural = "NN" not in self._tags(place)
        tag = "VBP" if is_plural else "VBZ"
        has_verb = self._lower(place + 1) in _NUMBERED_VERBS or (
            tag in self._tags(place + 1) and (is_plural or "NNS" not in self._tags(place + 1))
        )
        return self._is_noun(place) and has_verb and place + 1 not in self.slips

    def _disagree_with(self, noun: int) -> None:
        """Gives the other number to a noun's determiner, its verb, and often its pronouns."""
        is_plural = "NN" not in self._tags(noun)
        for place in self.places(lambda n: noun - 2 <= n < noun and self._lower(n) in _DETERMINERS):
            self._replace(place, _AGREEMENT[self._lower(place)])
        if self._lower(noun + 1) in _NUMBERED_VERBS:
            self._replace(noun + 1, _AGREEMENT[self._lower(noun + 1)])
        else:
            self._inflect(noun + 1, "VBZ" if is_plural else "VBP")
        pronouns = {"they": "it", "their": "its"} if is_plural else {"it": "they", "its": "their"}
        for place in self.places(lambda n: noun < n < noun + 12 and self._lower(n) in pronouns):
            if self.random.random() < 0.7:
                self._replace(place, pronouns[self._lower(place)])
                if self._lower(place + 1) in _NUMBERED_VERBS:
                    self._replace(place + 1, _AGREEMENT[self._lower(place + 1)])

    def type_in_haste(self) -> None:
        """No capitals and no apostrophes, as in a text message."""
        for place in self.places(lambda n: self._has_needed_capital(n) or "'" in self._lower(n)):
            if self.units[place].kind == "word" and self.random.random() < 0.85:
                self.respell(place, self._lower(place).replace("'", ""))

    def space_signs(self) -> None:
        """A space before every stop and comma, as some people type them."""
        for place in self.places(lambda n: self.units[n].text in (",", ".", "?", "!", ";", ":")):
            self.rewrite(place, " " + self.units[place].word)

    def _misspell(self) -> None:
        for place in self._one_word(lambda n: self._is_plain(n) and len(self._lower(n)) > 2):
            word, chance = self._lower(place), self.random.random()
            listed = _misspellings_of(self.lexicon).get(word)
            if listed and chance < 0.3:
                wrong = self.random.choices(
                    listed, [1 + 9 * self.lexicon.frequency(w) for w in listed]
                )[0]
            elif chance < 0.65:
                wrong = self._spelt_by_ear(word)
            else:
                wrong = self.mistyped(word)
            if len(word) > 5 and self.random.random() < 0.2:
                wrong = self._spelt_by_ear(wrong)
            if wrong not in self.lexicon.words:
                is_careless = word in self.lexicon.needs_capital and self.random.random() < 0.5
                (self.respell if is_careless else self._replace)(place, wrong)

    def _spelt_by_ear(self, word: str) -> str:
        pairs = (pair.split(">") for pair in _BY_EAR)
        found = [(at, old, new) for old, new in pairs if (at := word.find(old, 1)) > 0]
        found += [(twice.start(), twice[0], twice[1]) for twice in re.finditer(r"(.)\1", word)] * 6
        if not found:
            return word
        at, old, new = self.random.choices(found, [len(old) ** 2 for _, old, _ in found])[0]
        return word[:at] + new + word[at + len(old) :]

    def _confuse(self) -> None:
        sets = self.lexicon.confused_with
        for place in self._one_word(lambda n: self._is_plain(n) and self._lower(n) in sets):
            self._replace(place, self.random.choice(sets[self._lower(place)]))

    def _confuse_as_usual(self) -> None:
        for place in self._one_word(lambda n: self._lower(n) in _USUAL):
            wrong = self.random.choice(_USUAL[self._lower(place)].split())
            if self.random.random() < 0.08 and (
                listed := _misspellings_of(self.lexicon).get(wrong)
            ):
                wrong = max(listed, key=self.lexicon.frequency)
            self._replace(place, wrong)

    def _break_agreement(self) -> None:
        for place in self.one_place(lambda n: self._lower(n) in _AGREEMENT):
            self._replace(place, _AGREEMENT[self._lower(place)])

    def _forget_number(self) -> None:
        """Writes "this results shows": only the noun is plural."""
        plurals = self.places(lambda n: "NN" not in self._tags(n) and self._is_subject(n))
        for place in [n for n in plurals if self._lower(n - 1) in _DETERMINERS][:1] or plurals[:1]:
            if self._lower(place - 1) in _DETERMINERS or self.random.random() < 0.3:
                self._disagree_with(place)

    def _change_number(self) -> None:
        tag, other = ("NNS", "NN") if self.random.random() < 0.72 else ("NN", "NNS")
        for place in self.one_place(lambda n: self._is_noun(n) and tag in self._tags(n)):
            self._inflect(place, other)

    def _change_verb(self) -> None:
        def fits(place: int) -> bool:
            return self._is_verb(place) or (
                self._lower(place).endswith("ly") and self._is_plain(place)
            )

        for place in self.one_place(fits):
            if tags := sorted(self._tags(place) & _WRONG_TAGS.keys()):
                word, tag = self._lower(place), self.random.choice(tags)
                if tag == "VBD" and not word.endswith("ed") and self.random.random() < 0.2:
                    self._inflect(place, "VB", ending="ed")
                else:
                    self._inflect(place, self.random.choice(_WRONG_TAGS[tag].split()))

    def _change_preposition(self) -> None:
        for place in self.one_place(lambda n: self._lower(n) in (*_PREPOSITIONS, "a")):
            others = self.lexicon.confused_with[self._lower(place)]
            if others := [other for other in others if other in (*_PREPOSITIONS, "an")]:
                self._replace(place, self.random.choice(others))

    def _mistake_idiom(self) -> None:
        for place in self.places(lambda n: self._lower(n) in ("have", "for", "to", "lot", "too")):
            word, before = self._lower(place), self._lower(place - 1)
            after = " ".join(unit.word for unit in self.units[place + 1 : place + 4])
            if word == "have" and before in _MODALS[:5] and "VBN" in self._tags(place + 1):
                return self._replace(place, "of")
            if word == "too":
                return self._replace(place, "to")
            if word == "lot" and before == "a" and place - 1 not in self.slips:
                return self.rewrite(place, word)
            if word == "for" and re.match(r"(\w+ ){1,2}(year|month|week|day|hour)s", after):
                return self._replace(place, "since")
            if word == "to" and before in ("like", "want", "need") and self.random.random() < 0.6:
                return self.rewrite(place, "")
        return None

    def _drop_article(self) -> None:
        for place in self.one_place(
            lambda n: self._is_inner(n) and self.units[n].word in _ARTICLES
        ):
            self.rewrite(place, "")

    def _drop_word(self) -> None:
        words = FUNCTION_WORDS[3:5] if self.random.random() < 0.35 else FUNCTION_WORDS[3:]
        for place in self.one_place(lambda n: self._is_inner(n) and self.units[n].word in words):
            if self._lower(place) not in ("and", "that") or self.random.random() < 0.2:
                self.rewrite(place, "")

    def _add_word(self) -> None:
        """An article before a bare noun, "to" or "be" before a verb, or a stray preposition."""
        chance = self.random.random()
        if chance < 0.5:
            word = self.random.choice(("the", "the", "the", "a"))
            places = self.one_place(
                lambda n: (
                    self._is_inner(n)
                    and (self._lower(n - 1) in _PREPOSITIONS or self._is_verb(n - 1))
                    and self._tags(n) & {"NN", "NNS", "JJ"}
                    and self._lower(n) not in FUNCTION_WORDS
                )
            )
        elif chance < 0.75:
            word = self.random.choice(("to", "to", "is", "are", "be", "it", "was", "am", "have"))
            places = self.one_place(lambda n: self._is_inner(n) and self._is_verb(n))
        else:
            word = self.random.choice((*_PREPOSITIONS[:-2], "that", "of"))
            places = self.one_place(lambda n: self._is_inner(n) and self._is_verb(n - 1))
        for place in places:
            self.rewrite(place, f" {word}{self.units[place].text}")

    def _double_word(self) -> None:
        for place in self.one_place(lambda n: self._is_inner(n) and len(self._lower(n)) < 6):
            self.rewrite(place, self.units[place].text * 2)

    def _run_together(self) -> None:
        def fits(place: int) -> bool:
            is_short = min(len(self._lower(place)), len(self._lower(place - 1))) < 4
            return self._is_inner(place) and self._is_plain(place - 1) and is_short

        for place in self.one_place(lambda n: fits(n) and n - 1 not in self.slips):
            if self._lower(place - 1) + self._lower(place) not in self.lexicon.words:
                self.rewrite(place, self.units[place].word)

    def _split_word(self) -> None:
        def cuts(place: int) -> list[int]:
            word, known = self._lower(place), self.lexicon.words
            if word.endswith("n't"):
                return [len(word) - 3]
            inner = range(2, len(word) - 2) if self._is_plain(place) else ()
            return [c for c in inner if min(known.get(word[:c], 0), known.get(word[c:], 0)) > 4.6]

        for place in self.one_place(cuts):
            word, cut = self.units[place].word, self.random.choice(cuts(place))
            self.respell(place, f"{word[:cut]} {word[cut:]}")

    def _change_case(self) -> None:
        if self.random.random() < 0.85:
            for place in self.one_place(self._has_needed_capital):
                self.respell(place, self.units[place].word.lower())
        else:
            for place in self.one_place(self._is_inner):
                self.respell(place, self.units[place].word.capitalize())

    def _change_apostrophe(self) -> None:
        if self.random.random() < 0.85:
            for place in self.one_place(lambda n: self._is_plain(n) and "'" in self._lower(n)):
                self.respell(place, re.sub("['’]", "", self.units[place].word))
        else:
            for place in self.one_place(lambda n: self._is_noun(n) and self._lower(n)[-1] == "s"):
                self.respell(place, self.units[place].word[:-1] + "'s")

    def _drop_comma(self) -> None:
        for place in self.one_place(
            lambda n: self.units[n].text == "," and self.units[n + 1].space
        ):
            self.rewrite(place, "")

    def _add_comma(self) -> None:
        for place in self.one_place(lambda n: self._is_inner(n) and self._is_plain(n - 1)):
            self.rewrite(place, "," + self.units[place].text)

    def _drop_stop(self) -> None:
        stops = self.places(
            lambda n: self.units[n].text in (".", "?") and len(self._lower(n - 1)) > 2
        )
        if stops:
            self.rewrite(stops[-1] if self.random.random() < 0.8 else stops[0], "")

    def _change_space(self) -> None:
        for place in self.one_place(lambda n: self.units[n].text in (",", ".", "?")):
            if self.random.random() < 0.4:
                self.rewrite(place, " " + self.units[place].word)
            elif self.units[place + 1].kind == "word" and place + 1 not in self.slips:
                self.rewrite(place + 1, self.units[place + 1].word)

    def _one_word(self, fits: Callable[[int], object]) -> list[int]:
        """Like `one_place`, but rarer words are likelier, or "the" would get most mistakes."""
        places = self.places(fits)
        weights = [2 ** -max(self.lexicon.frequency(self._lower(place)), 4.5) for place in places]
        return self.random.choices(places, weights) if places else []

    def _replace(self, place: int, word: str) -> None:
        """Respells a word, and keeps its capital."""
        has_capital = self.units[place].word[0].isupper() and self._lower(place) != "i"
        self.respell(place, word[0].upper() + word[1:] if has_capital else word)

    def _inflect(self, place: int, tag: str, ending: str = "") -> None:
        word = self._lower(place)
        if forms := [f for f, found in self.lexicon.forms_of(word) if found == tag and f != word]:
            self._replace(place, forms[0].removesuffix(ending[:1] or " ") + ending)

    def _lower(self, place: int) -> str:
        return self.units[place].word.lower().replace("’", "'")

    def _tags(self, place: int) -> frozenset[str]:
        return _tags_of(self._lower(place), self.lexicon)

    def _is_plain(self, place: int) -> bool:
        """Whether it is an everyday word, and no name but those of days, months and the like."""
        word, lower = self.units[place].word, self._lower(place)
        if self.lexicon.words.get(lower, 0) < 2.5 or word[1:] != word[1:].lower():
            return False
        is_day = lower in self.lexicon.needs_capital and self.lexicon.words[lower] > 4.4
        return word[0].islower() or is_day or self._starts_sentence(place)

    def _is_inner(self, place: int) -> bool:
        """Whether it is a word inside a sentence, with no mistake just before it."""
        unit = self.units[place]
        is_small = unit.word[:1].islower() or unit.word == "I"
        is_clear = place - 1 not in self.slips and not self._starts_sentence(place)
        return unit.kind == "word" and bool(unit.space) and is_small and is_clear

    def _is_noun(self, place: int) -> bool:
        """A guess from the word before, for words that can also be verbs."""
        if not self._tags(place) & {"NN", "NNS"} or self._lower(place) in FUNCTION_WORDS:
            return False
        return self._is_plain(place) and self._lower(place - 1) not in (*_MODALS, *_SUBJECTS[:-1])

    def _is_verb(self, place: int) -> bool:
        tags, before = self._tags(place), self._lower(place - 1)
        if not any(tag.startswith("VB") for tag in tags) or before in (*_ARTICLES, "of"):
            return False
        is_clear = before in (*_MODALS, *_SUBJECTS) or bool(tags & {"VBD", "VBN", "VBG"})
        follows_noun = bool(self._tags(place - 1) & {"NN", "NNS"}) and not self._tags(place - 1) & {
            "JJ"
        }
        return self._is_plain(place) and (is_clear or follows_noun or not tags & {"NN", "NNS"})

    def _has_needed_capital(self, place: int) -> bool:
        word, lower = self.units[place].word, self._lower(place)
        is_proper = lower in self.lexicon.needs_capital or lower == "i"
        is_title = word[:1].isupper() and word[1:] == word[1:].lower()
        is_word = self.units[place].kind == "word"
        return is_word and is_title and (is_proper or self._starts_sentence(place))

    def _starts_sentence(self, place: int) -> bool:
        before = self.units[place - 1]
        return not place or before.kind == "break" or before.word in (".", "?", "!")


@lru_cache(maxsize=50_000)
def _tags_of(word: str, lexicon: Lexicon) -> frozenset[str]:
    return frozenset(tag for form, tag in lexicon.forms_of(word) if form == word)


@lru_cache
def _misspellings_of(lexicon: Lexicon) -> dict[str, list[str]]:
    found = defaultdict(list)
    for wrong, rights in lexicon.misspellings.items():
        for right in rights.split(","):
            found[right].append(wrong)
    return dict(found)
