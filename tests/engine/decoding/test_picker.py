import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import PlaygroundError, Settings
from engine.decoding.readings import read_out
from engine.models.trained.adapter_files import read_description, save_adapter
from engine.runtime.decoder import Window
from engine.uses.chat.adapter import picker_extras, picker_tensors
from engine.uses.chat.training.examples import ChatExample
from engine.uses.chat.training.objective import distillation_loss
from engine.uses.chat.training.picking import fit_picker
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.verified.drafts import Guess, draft_after
from engine.uses.chat.verified.ngrams import NGrams
from engine.uses.chat.verified.picker import Picker
from engine.uses.chat.verified.picker_kernels import LONGEST

RECIPE = DrafterRecipe(least_picker_guesses=100)
answers = st.lists(st.integers(0, 2), max_size=12)


def test_phrases_by_hand():
    phrases = NGrams(np.array([-1, 7, 8, 9, -1, 8, 9, 8, 7]))
    counts = phrases.counts([7, 8], np.array([9, 7]))
    assert counts[:3].tolist() == [[2, 2, 7], [2, 1, 3], [1, 0, 1]]


@given(st.lists(answers, min_size=1, max_size=5), answers)
def test_phrases_count_what_a_search_finds_and_never_span_two_answers(texts, end):
    def last(ids, length):
        return ([-1] * LONGEST + ids)[len(ids) + LONGEST - length :]

    phrases = NGrams(np.array([id_ for text in texts for id_ in (-1, *text)]))
    for length, counts in enumerate(phrases.counts(end, np.arange(3)).tolist()):
        found = [
            id_
            for text in texts
            for at, id_ in enumerate(text)
            if last(text[:at], length) == last(end, length)
        ]
        assert counts == [*map(found.count, range(3)), len(found)]


def fitted(write, earlier=None):
    """On windows that always guess the ids 0 to 31, and cannot tell them apart."""
    chance = random.Random(0)
    examples = [ChatExample("", [40], write(chance)) for _ in range(120)]
    rows = [(n, at + row, row - 1, 1) for n in range(120) for at in range(1, 11) for row in (0, 1)]
    table = torch.tensor(rows)
    notes = {
        "examples": table[:, 0],
        "places": table[:, 1:],
        "ids": torch.arange(32).expand(len(rows), 32),
        "log_probabilities": torch.full((len(rows), 32), 1 / 32).log(),
    }
    return fit_picker(examples, notes, RECIPE, earlier or {})


@pytest.fixture(scope="module")
def counting():
    """A picker for answers that count up from anywhere."""
    return fitted(lambda chance: [*range(first := chance.randrange(20), first + 12)])


def picked(tensors, answer, likeliest=range(32)):
    logits = torch.zeros(2, 64)
    logits[:, list(likeliest)] = 30
    before, reading = read_out(logits, [0, 1], Settings())
    picker = Picker({name: tensor.numpy() for name, tensor in tensors.items()})
    token, chance = draft_after(np.array([40, *answer]), 1, Guess(reading, before, 0), picker)
    return token.id, token.confidence, chance


def test_the_picker_learns_what_follows_and_the_confidence_stays_the_windows(counting):
    id_, confidence, chance = picked(counting, [13, 14])
    assert (id_, confidence) == (15, pytest.approx(1 / 32, abs=1e-4))
    assert chance > 0.8


def test_it_picks_only_among_the_windows_guesses(counting):
    assert picked(counting, [13, 14], range(20, 52))[0] in range(20, 52)


def test_it_does_not_learn_an_answer_from_that_answers_own_phrases():
    tensors = fitted(lambda chance: chance.choices(range(32), k=12))
    seen = tensors["phrases"][1:7].tolist()
    assert picked(tensors, seen)[2] < 0.2


def test_training_further_keeps_the_earlier_answers_once():
    earlier = {"phrases": torch.tensor([-1, 5, 5, -1, *range(12)])}
    phrases = fitted(lambda chance: [*range(12)], earlier)["phrases"].tolist()
    assert phrases == [-1, 5, 5, *[-1, *range(12)] * 120]


def test_too_few_guesses_give_no_picker():
    assert fit_picker([], {}, RECIPE, {}) == {}
    assert fit_picker([], {"places": torch.zeros(99, 3)}, RECIPE, {}) == {}


def test_training_notes_the_guesses_that_decoding_would_see(tiny):
    run = engine.generate(tiny, "Hi", Settings(max_tokens=12), baseline=True)
    example, first = ChatExample("Hi", run.prompt_ids, run.output_ids), len(run.prompt_ids)
    windows = [Window(first + 1, [None, None, run.output_ids[3], None]), Window(first + 4, [None])]
    _, guesses = distillation_loss(tiny.base.decoder, tiny.lora, example, windows, DrafterRecipe())
    places = (guesses.places - torch.tensor([first, 0, 0])).tolist()
    assert places == [[1, -1, 4], [2, 0, 4], [4, -1, 1], [5, 0, 1]]
    logits = tiny.new_predictor(run.prompt_ids, None).predict(
        run.output_ids[:4], windows=[Window(4, [None])]
    )
    assert guesses.ids[2:, :5].tolist() == logits.topk(5).indices.tolist()


def test_a_picker_is_saved_with_its_adapter_and_changes_no_checked_answer(
    tiny, tiny_adapter, counting, tmp_path
):
    save_adapter(tmp_path, tiny.lora, read_description(tiny_adapter), picker_extras(counting))
    model = engine.load_model(str(tmp_path), device="cpu", precision="float32")
    for settings in (Settings(max_tokens=40), Settings(max_tokens=40, creativity=2, top_p=0.9)):
        ours, without = (engine.generate(each, "Hi", settings) for each in (model, tiny))
        assert ours.output_ids == without.output_ids
        assert [f.drafted for f in ours.frames] != [f.drafted for f in without.frames]


@pytest.mark.parametrize("damage", [{"0.bias": torch.zeros(3)}, {"phrases": torch.tensor([264])}])
def test_a_damaged_picker_is_refused(tiny, tiny_adapter, counting, tmp_path, damage):
    save_adapter(
        tmp_path, tiny.lora, read_description(tiny_adapter), picker_extras(counting | damage)
    )
    with pytest.raises(PlaygroundError, match="damaged"):
        engine.load_model(str(tmp_path), device="cpu", precision="float32")


def test_a_known_answer_is_copied_but_a_wrong_copy_never_settles(
    tiny, tiny_adapter, counting, tmp_path
):
    def answer(known, steps):
        phrases = {"phrases": torch.tensor([-1, *known] * 30)}
        save_adapter(
            tmp_path, tiny.lora, read_description(tiny_adapter), picker_extras(counting | phrases)
        )
        model = engine.load_model(str(tmp_path), device="cpu", precision="float32")
        return engine.generate(model, "Hi", Settings(max_tokens=32, steps=steps))

    truth = engine.generate(tiny, "Hi", Settings(max_tokens=32), baseline=True).output_ids
    assert (run := answer(truth, 32)).output_ids == truth
    assert len(run.frames[0].settled) == 25  # 24 copies, before any window has guessed
    assert len(answer(truth, 8).frames[0].settled) == 25
    assert answer([*truth[:2], *[263] * 30], 32).output_ids == truth


@pytest.mark.parametrize("largest", [65_534, 65_535, 151_000])
def test_its_ids_are_stored_exactly_whether_or_not_they_fit_16_bits(
    tiny, tiny_adapter, tmp_path, largest
):
    extras = picker_extras({"phrases": torch.tensor([-1, 0, largest], dtype=torch.int32)})
    save_adapter(tmp_path, tiny.lora, read_description(tiny_adapter), extras)
    assert picker_tensors(tmp_path)["phrases"].tolist() == [-1, 0, largest]
