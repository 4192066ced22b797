"""Builds the proofreader's word lists, given the arguments OUTPUT and CODE.jsonl.

It needs Debian's wamerican-large and wbritish-large (SCOWL), and PyPI's wordfreq, lemminflect and
codespell. CODE.jsonl holds sound programs as prompts, from which it takes the common names.
"""

import sys
from collections import Counter
from importlib.resources import files
from pathlib import Path

from lemminflect import getAllInflections, getAllLemmas
from wordfreq import get_frequency_dict, top_n_list, zipf_frequency

from engine.core.files import ASSETS
from engine.core.prompts import read_tasks
from engine.uses.proofread.text.language import language_of
from engine.uses.proofread.text.lexicon import Lexicon
from engine.uses.proofread.text.units import PROSE, split_units

OTHER_LANGUAGES = ("fr", "es", "de", "it", "pt", "nl", "sv", "pl", "id", "tr", "ro", "da")
RAREST_LEMMA = 2.5  # on the Zipf scale
FEWEST_PROGRAMS = 4  # that must use a name before it counts as common
# As nouns and verbs these have forms, such as "cans", that the auxiliary never takes.
AUXILIARIES = {"can", "will", "may", "must", "might", "shall", "would", "could", "should"}


def dictionary_words() -> set[str]:
    """American and British words, without possessives."""
    paths = (Path(f"/usr/share/dict/{kind}-english-large") for kind in ("american", "british"))
    words = {word for path in paths for word in path.read_text("utf-8").split() if word.isascii()}
    # Obscure names and very short words are far more often slips than meant.
    words = {word for word in words if (word.islower() and len(word) > 3) or zipf(word) >= 3}
    contractions = [
        "it",
        "he",
        "she",
        "that",
        "there",
        "here",
        "what",
        "who",
        "where",
        "how",
        "let",
    ]
    return {word for word in words if not word.endswith("'s") or word[:-2] in contractions}


def families(words: set[str]) -> list[str]:
    """Each lemma's forms, written as "go/VB went/VBD"."""
    common = (word for word in words if word.islower() and zipf(word) >= RAREST_LEMMA)
    lemmas = {lemma for word in common for found in getAllLemmas(word).values() for lemma in found}
    lines = []
    for lemma in sorted(lemmas - AUXILIARIES):
        tagged = getAllInflections(lemma)
        if "JJ" in tagged:
            adverbs = (lemma + "ly", lemma[:-1] + "ily", lemma[:-1] + "y", lemma + "ally")
            tagged["RB"] = tuple(a for a in adverbs if a.endswith("ly") and zipf(a) >= RAREST_LEMMA)
        if len(tagged.get("NNS", ())) > 1:  # it lists most nouns as their own plural too
            tagged["NNS"] = tuple(form for form in tagged["NNS"] if form != lemma)
        forms = [f"{f}/{tag}" for tag, found in tagged.items() for f in found if f in words]
        if len({form.split("/")[0] for form in forms}) > 1:
            lines.append(" ".join(forms))
    return lines


def misspellings(known: set[str]) -> dict[str, str]:
    """codespell's list, for the corrections that are everyday words."""
    listed = (files("codespell_lib") / "data" / "dictionary.txt").read_text("utf-8")
    found = {}
    for wrong, rights in (line.split("->") for line in listed.splitlines()):
        options = [right.strip() for right in rights.lower().split(",")]
        options = [o for o in options if o and known >= set(o.split()) and zipf(o) >= RAREST_LEMMA]
        is_word = wrong in known and zipf(wrong) >= RAREST_LEMMA  # unlike the archaic "surprize"
        if options and wrong.isascii() and wrong.isalpha() and not is_word:
            found[wrong] = ",".join(options)
    return found


def common_names(programs: Path) -> dict[str, list[str]]:
    """For each programming language, the names that many programs use, commonest first."""
    counts: dict[str, Counter[str]] = {}
    for text in (task.prompt for task in read_tasks(programs)):
        if (language := language_of(text)) != PROSE:
            names = {unit.word for unit in split_units(text, language) if unit.kind == "word"}
            counts.setdefault(language, Counter()).update(names)
    return {
        language: [name for name, count in names.most_common() if count >= FEWEST_PROGRAMS]
        for language, names in counts.items()
    }


def zipf(word: str) -> float:
    """The base-10 logarithm of how often an English word occurs in a billion."""
    return float(zipf_frequency(word, "en"))


def main(output: Path, programs: Path) -> None:
    """Writes the lexicon."""
    words = dictionary_words()
    listed = misspellings({word.lower() for word in words})
    words -= listed.keys()
    known = {word.lower() for word in words}
    unlisted = {word for word in get_frequency_dict("en") if word.isascii() and word.isalpha()}
    foreign = {word for language in OTHER_LANGUAGES for word in top_n_list(language, 1200)}
    lines = (ASSETS / "uses/proofread/confusions.txt").read_text("utf-8").splitlines()
    Lexicon(
        words={word: round(zipf(word), 1) for word in sorted(known)},
        jargon={w: round(zipf(w), 1) for w in sorted(unlisted - known) if zipf(w) >= 2.2},
        capitals=sorted(word for word in words if not word.islower() and zipf(word) >= 3),
        only_capitals=sorted(word for word in known - words if zipf(word) >= 3),
        families=families(words),
        misspellings=listed,
        confusions=[line for line in lines if line and not line.startswith("#")],
        foreign=sorted(word for word in foreign if word.isalpha() and zipf(word) < 4.3),
        names=common_names(programs),
    ).save(output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
