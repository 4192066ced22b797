"""Units, languages, noise and marks, none of which needs a model."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.uses.proofread.choices.prose import ProseChooser
from engine.uses.proofread.marking import gleu, gleu_counts
from engine.uses.proofread.noise import add_mistakes, noise_for
from engine.uses.proofread.text.draft import EditedText, interleaved
from engine.uses.proofread.text.language import first_fault, grammar_of, language_of
from engine.uses.proofread.text.lexicon import shipped_lexicon
from engine.uses.proofread.text.names import names_used_early, scope_of
from engine.uses.proofread.text.units import Change, apply_changes, split_units, windows_of

PIECES = [
    "cat",
    " ",
    "\n",
    "\r\n",
    "\t",
    ".",
    "'",
    '"',
    "`",
    "f",
    "{",
    "}",
    "#",
    "/",
    "é",
    "🙂",
    "1",
]
TEXTS = st.lists(st.sampled_from([*PIECES, "\u00a0", "\x0c", "\\", "_"]), max_size=40).map("".join)
PROSE = (
    "The keepers climbed the stairs every evening, and they didn't mind it. Their work was hard."
)
CODE = (
    'def greet(names):\n    for name in names:\n        print("Hello", name)\n    return len(names)'
)


@given(TEXTS, st.sampled_from(["prose", "python", "javascript"]))
def test_units_add_up_to_the_text(text, language):
    units = split_units(text, language)
    assert "".join(unit.text for unit in units) == text
    assert all(text[unit.start : unit.end] == unit.text for unit in units)
    assert [n for window in windows_of(units, language) for n in window] == [*range(len(units) - 1)]


def test_a_name_in_an_f_string_is_a_unit_and_one_in_a_plain_string_is_not():
    units = split_units('print(f"{count} left", "{count}")  # count', "python")
    assert [unit.word for unit in units if unit.kind == "word"] == ["print", "count"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Hi Sam,\n\nfor now (if you can) return the form;\n\nThanks,\nJo", "prose"),
        ("Agenda:\n  - budget (draft)\n  - hiring\n  - any other business", "prose"),
        ("if you want, call me", "prose"),
        ("See https://example.org/a_b?id=4\n\t- and `f(x)` too", "prose"),
        ("Select the file from the menu; then save.", "prose"),
        ("Run this:\n```\nx = 1\ny = 2\n```", "prose"),
        ("dfe area(r)\n  retrun 3.14*r*r", "python"),
        ('pirnt("hi"', "python"),
        ("def f(x):\n    y = x;\n    z = y;\n    return z;", "python"),
        ("for i in range(3)\n    print(i)", "python"),
        ("const total = items.map(x => x.price;", "javascript"),
        ("if (a > b) {\n  swap(a, b);\n}", "javascript"),
    ],
)
def test_prose_is_told_from_code(text, language):
    assert language_of(text) == language


def test_sound_code_of_another_language_has_no_fault():
    code = '#include <stdio.h>\nint main() {\n  puts("hi");\n  return 0;\n}'
    assert first_fault(code, "javascript")
    assert not first_fault(code, grammar_of(code, language_of(code)))


def test_names_that_are_used_before_they_are_defined():
    units = split_units("def f(xs):\n    n = n + k\n    k = [x for x in xs]", "python")
    assert names_used_early(units) & {"f", "xs", "n", "k", "x"} == {"n", "k"}


def test_a_variable_belongs_to_its_function():
    code = "def one(a):\n    return r\n\ndef two(r):\n    return r"
    units = split_units(code, "python")
    assert "".join(units[n].text for n in scope_of(units, "a")) == "def one(a):\n    return r"
    assert len(scope_of(units, "one")) == len(units)


def test_a_canvas_inserts_between_units_and_deletes_them_in_place():
    edited = EditedText(interleaved(["We", " go", " the", " the", " home"]))
    changes = [Change(2, 2, " will"), Change(9, 13, ""), Change(13, 18, " house")]
    assert edited.rewritten(changes) == {2: " will", 7: "", 9: " house"}
    assert edited.with_texts(edited.rewritten(changes)).text == "We will go the house"


def test_an_edit_that_spans_positions_lands_on_the_first():
    edited = EditedText(["", "some", "", "thing", "", ""])
    assert edited.rewritten([Change(0, 9, "Something")]) == {1: "Something", 3: ""}


@pytest.mark.parametrize(
    ("word", "allowed", "refused"),
    [
        ("their", "there", "our"),
        ("go", "went", "leave"),
        ("recieve", "receive", "get"),
        ("buyed", "bought", "purchased"),
        ("learnt", "learn", "learned"),
        ("colour", "colours", "color"),
        ("cgs", "cgs", "CSS"),
        ("silo'd", "silo'd", "sold"),
        ("venereal", "venereal", "general"),
    ],
)
def test_what_a_word_may_become(word, allowed, refused):
    units = split_units(f"They said {word} to us and to them.", "prose")
    texts = {
        word,
        *(c.text.strip() for c in ProseChooser(units, shipped_lexicon(), ())(2).candidates),
    }
    assert allowed in texts
    assert refused not in texts


@given(st.integers(0, 10**6), st.sampled_from([(PROSE, "prose"), (CODE, "python")]))
def test_noise_knows_how_to_undo_itself(seed, sample):
    noise = noise_for(*sample, shipped_lexicon(), random.Random(seed))
    noise.add(3)
    text, mendings = noise.result()
    assert apply_changes(text, mendings)[0] == sample[0]


def test_more_noise_makes_more_mistakes_and_spares_a_pin():
    def changed(share):
        clean = " ".join([PROSE] * 8)
        text = add_mistakes(clean, "prose", shipped_lexicon(), share, random.Random(1), ["stairs"])
        assert text.count("stairs") == 8
        return sum(word not in PROSE.split() for word in text.split())

    assert changed(0) == 0 < changed(0.05) < changed(0.4)


def test_gleu_counts_a_kept_mistake_against_a_text():
    source, right = "he go to the big shop", "he goes to the big shop"
    assert gleu(gleu_counts(source, right, [right])) == 1
    # Of its 6 words 5 match and "go" is a kept mistake; of its 5 pairs 3 match and 2 are.
    assert gleu_counts(source, source, [right])[:6] == [6, 6, 4, 6, 1, 5]
