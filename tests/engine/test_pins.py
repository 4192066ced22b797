"""One rule: a pinned word stays that whole word, whatever is written around it."""

import re
from dataclasses import replace
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import Frame, PlaygroundError, Token
from engine.actions.editing import branch, renoise
from engine.actions.pins import held_pins, whole_word_pins, words_in
from engine.actions.revision import rerun
from engine.decoding import sampling
from tests.tiny import FIXTURES, dictate, write_gemma

WORDS = ["Sam", "bread", "didn't", "well-known", "3.14", "42", "Zoë", "Marrakesh", "it’s"]
GAPS = [" ", "\n", ", ", ". ", " '", " (", "/", ".\n"]
TYPED = ["QQ", "Qu'ran", "77", "Ñu", " QQ"]


def finish(model, run):
    list(engine.denoise(model, run))
    return run


def written(model, text):
    """A finished run in which the model wrote this text, a token a pass."""
    tokens = model.tokenizer.encode_spelled(text)
    run = engine.new_run(model, "a", model.settings(max_tokens=len(tokens)))
    run.pieces |= dict(tokens)
    for at, (id_, _) in enumerate(tokens):
        run.frames.append(Frame(run.block_of(at), settled=(Token(at, id_, 1.0, (), "exact"),)))
    return replace(run, finish_reason="stop" if run.has_fixed_canvas else "length")


def holds_whole(text, word):
    """Written out apart from the engine's rule, so that it tests that rule."""
    left = r"(?<!\w)(?<!\w['’-])" + (r"(?<!\d[.,])" if word[0].isdigit() else "")
    return bool(re.search(rf"{left}{re.escape(word)}(?!['’-]?\w|[.,;:!?][.,;:!?\d])", text))


@pytest.fixture(scope="module")
def models(tiny, tiny_masked, tiny_encoder):
    folders = tiny_encoder, FIXTURES / "llada", FIXTURES / "qwen3-bd3lm"
    return [tiny, tiny_masked, *(engine.load_model(str(f), precision="float32") for f in folders)]


def tempt(patch, model):
    """Has the sampling noise favour the tokens that would spoil a word."""
    tempting, noise = model.tokenizer.encode("'-.,5s"), sampling._gumbel

    def biased(seed, position, vocabulary, device):
        favoured = torch.tensor([at for at in tempting if at < vocabulary])
        return noise(seed, position, vocabulary, device).index_add(
            0, favoured, torch.full(favoured.shape, 8.0)
        )

    patch.setattr(sampling, "_gumbel", biased)


@pytest.mark.parametrize("batch", range(4))
def test_a_pin_stays_a_whole_word_through_any_edits(models, monkeypatch, batch):
    tempt(monkeypatch, models[0])
    for seed in range(30 * batch, 30 * batch + 30):
        edit_at_random(models, Random(seed))


def edit_at_random(models, random):
    pick = random.choice
    model, chosen = pick(models), random.sample(WORDS, 3)
    run = written(model, "".join(word + pick(GAPS) for word in chosen) + "The end")
    word = pick([word for word in words_in(run) if word.text.strip(" '(/") in chosen])
    at, typed = pick(word.positions), pick([None, None, *TYPED])
    pins = {at: typed or run.decode([run.answer_ids[at]])}
    wanted = (typed or word.text).strip(" '(/")
    for _ in range(2):
        model, everything = pick([model, *models]), range(len(run.answer_ids))
        settings = model.settings(
            creativity=2, seed=random.randrange(99), max_tokens=8, steps=pick([1, 2, 8])
        )
        noised = pick([None, [], everything, random.sample(everything, len(everything) // 2)])
        try:
            if noised is None:
                new = branch(model, run, random.randrange(len(run.frames)), settings, pins)
            else:
                new = renoise(model, run, noised, pins, settings)
        except PlaygroundError as error:  # all that was chosen belongs to the pin
            assert "Nothing is left" in str(error)  # noqa: PT017
            continue
        run = finish(model, new)
        pins = held_pins(run)
        assert holds_whole(run.text, wanted), run.text
        assert wanted in "".join(pins.values())
    if run.pinned:
        again = rerun(model, replace(run, settings=run.settings.changed(seed=100)))
        assert holds_whole(finish(model, again).text, wanted), again.text


@given(st.integers(0, 99), st.sampled_from([1, 3, 12]), st.sampled_from(["Sam", "42", "Zoë"]))
def test_a_goals_word_stays_whole(tiny_masked, seed, steps, word):
    goal = tiny_masked.settings(pin=word, seed=seed, steps=steps, max_tokens=12, creativity=2)
    assert holds_whole(engine.generate(tiny_masked, "a", goal).text, word)


@pytest.mark.parametrize(
    ("text", "pins", "wanted"),
    [
        ("I didn't go", {3: "would"}, "I would go"),
        ("I didn't go", {7: "would"}, "I would go"),
        ("I had coffee. Then", {12: "today"}, "I had coffee today Then"),
        ("a,b", {1: "or"}, "a or b"),
        ("It is Max.", {6: "Al."}, "It is Al."),
        ("It cost 3.14 (net)", {8: "7", 14: "gross"}, "It cost 7 (gross)"),
        ("To Marrakesh", {3: "M"}, "To Marrakesh"),
        ("To Marrakesh", {3: "M", **dict.fromkeys(range(4, 12), "")}, "To M"),
        ("我爱猫", {6: "狗"}, "我爱狗"),
    ],
)
def test_typed_text_takes_a_whole_words_place(tiny, text, pins, wanted):
    run = written(tiny, text)
    whole = whole_word_pins(run, pins)
    assert "".join(whole.get(word.positions[0], word.text) for word in words_in(run)) == wanted


@pytest.mark.parametrize("ending", ["antha, hi", "'s dog", ".. hi", "-I-am"])
def test_the_verified_sampler_adds_no_ending(tiny, monkeypatch, ending):
    run = written(tiny, "Bob, hi")
    dictate(monkeypatch, tiny, ending)
    again = finish(tiny, renoise(tiny, run, [], {0: "Sam"}, tiny.settings(max_tokens=9)))
    assert holds_whole(again.text, "Sam")


def test_diffusion_gemma_adds_no_ending(tiny, tmp_path):
    gemma, run = engine.load_model(str(write_gemma(tmp_path))), written(tiny, "Bob, hi")
    for seed in range(12):
        settings = gemma.settings(max_tokens=8, steps=2, creativity=2, seed=seed)
        assert holds_whole(finish(gemma, renoise(gemma, run, [], {0: "Sam"}, settings)).text, "Sam")


def test_real_pins_keep_a_word_of_several_tokens_and_the_start_of_a_line(modernbert):
    run = written(modernbert, "We flew to Marrakesh and bought:\nbread and milk.")
    city, bread = (w for w in words_in(run) if w.text.strip() in ("Marrakesh", "bread"))
    assert len(city.positions) > 1
    pins = {at: run.decode([run.answer_ids[at]]) for at in (city.positions[0], bread.positions[0])}
    everything = range(len(run.answer_ids))
    text = finish(
        modernbert, renoise(modernbert, run, everything, pins, modernbert.settings())
    ).text
    assert holds_whole(text, "Marrakesh")
    assert "\nbread" in text
