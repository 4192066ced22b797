"""Schedules, samplers, noise and the budget, on hand-computed cases."""

from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine import Settings
from engine.core.schedules import SCHEDULES, cosine, linear
from engine.decoding.classic.samplers import MaskGuesses, ScheduleStep, pick
from engine.decoding.readings import read_out
from engine.uses.chat.verified.budget import Budget
from engine.uses.chat.verified.drafts import Guess, draft_after
from engine.uses.chat.verified.lookup import look_up, prompt_matches
from engine.uses.chat.verified.loop import accept_drafts
from engine.uses.chat.verified.ngrams import NGrams
from engine.uses.chat.verified.plan import window_widths, worth_verifying

# Highest top probability, widest margin and lowest entropy each single out another row.
PROBABILITIES = torch.tensor(
    [
        [0.60, 0.30, 0.05, 0.05],
        [0.55, 0.15, 0.15, 0.15],
        [0.51, 0.49, 0.00, 0.00],
    ]
)


def choose(logits, positions, settings):
    return [reading.token() for reading in read_out(logits, positions, settings)]


def first_pick(settings):
    tokens = choose(PROBABILITIES.log(), range(3), settings)
    guesses = MaskGuesses(PROBABILITIES, torch.tensor([token.id for token in tokens]), tokens)
    return [token.position for token in pick(guesses, ScheduleStep(1, 1, 0.25), settings)]


def test_schedules_by_hand():
    assert linear(8, 3) == [3, 3, 2]
    assert cosine(16, 4) == [1, 4, 5, 6]  # 16 cos(k pi / 8) rounds to 15, 11, 6, 0
    assert SCHEDULES["sine"](16, 4) == [6, 5, 4, 1]


@given(st.sampled_from(list(SCHEDULES.values())), st.integers(1, 200), st.integers(1, 200))
def test_schedules_fill_every_mask_and_waste_no_step(schedule, masks, steps):
    counts = schedule(masks, min(steps, masks))
    assert (sum(counts), len(counts)) == (masks, min(steps, masks))
    assert min(counts) >= (schedule is not SCHEDULES["floored"])


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        ({"sampler": "confidence"}, [0]),
        ({"sampler": "margin"}, [1]),
        ({"sampler": "entropy"}, [2]),
        ({"sampler": "threshold", "threshold": 0.53}, [0, 1]),
        ({"sampler": "threshold", "threshold": 0.99}, [0]),
    ],
)
def test_samplers_by_hand(options, positions):
    assert first_pick(Settings(**options)) == positions


def test_the_random_sampler_follows_its_seed():
    def picks():
        return [first_pick(Settings(sampler="random", seed=seed))[0] for seed in range(20)]

    assert picks() == picks()
    assert set(picks()) == {0, 1, 2}


@pytest.mark.parametrize(("creativity", "share"), [(1.0, 0.8), (0.5, 16 / 17), (2.0, 2 / 3)])
def test_creativity_is_the_sampling_temperature(creativity, share):
    logits = torch.tensor([[0.8, 0.2]]).log().expand(3000, 2)
    tokens = choose(logits, range(3000), Settings(creativity=creativity))
    assert sum(token.id == 0 for token in tokens) / 3000 == pytest.approx(share, abs=0.025)
    assert {token.confidence for token in tokens} == {0.8, 0.2}


def test_budget_by_hand():
    assert [Budget(32, passes).share for passes in (32, 16, 5, 1)] == [1, 2, 7, 32]
    assert [Budget(32, passes).tolerance for passes in (32, 16, 8)] == [0, 1.5, 7]
    assert Budget(32, 16).due(1) == 1  # there is time to catch up
    assert Budget(32, 5).due(2) == 7
    assert Budget(2, 1).due(4) == 4


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        (Budget(32, 32), [(0, "exact"), (1, "exact")]),
        (Budget(32, 12), [(0, "exact"), (2, "lenient"), (0, "exact")]),
        (Budget(32, 4), [(0, "exact"), (2, "lenient"), (1, "lenient"), (2, "exact")]),
    ],
)
def test_a_check_grows_lenient_as_the_budget_shrinks(budget, expected):
    logits = torch.tensor([[9.0, 0, 0], [0, 9, 7], [9, 3, 0], [0, 0, 9]])
    tokens = accept_drafts(read_out(logits, range(4), Settings(), [0, 2, 1]), budget, 3)
    assert [(token.id, token.check) for token in tokens] == expected


def test_a_copy_is_checked_strictly_however_short_the_budget():
    checks = read_out(torch.tensor([[9.0, 8], [9, 8], [9, 8]]), range(3), Settings(), [1, 1])
    tokens = accept_drafts(checks, Budget(32, 4), drafted=1)
    assert [(token.id, token.check) for token in tokens] == [(1, "lenient"), (0, "exact")]


def test_drafts_lean_toward_echoes_and_away_from_doubling():
    assert prompt_matches([1, 2, 3, 9, 2, 4, 1, 2]) == {3: 2, 4: 1}
    before, reading = read_out(torch.tensor([[0.1, 0.6, 0.3]] * 2).log(), [6, 7], Settings())
    guess = Guess(reading, before, 0)
    token, chance = draft_after(np.array([0, 1]), 1, guess)
    assert (token.position, token.id, token.confidence) == (7, 2, 0.3)
    assert chance == pytest.approx(0.73, abs=0.001)  # 0.3 / (0.1 + 0.6 / e^4 + 0.3)
    assert draft_after(np.array([1, 0, 1]), 1, guess)[0].id == 0


def test_copies_follow_the_longest_echo_and_grow_surer():
    ids, chances = zip(*islice(look_up([1, 2, 3, 9, 2, 4], [1, 2]), 3), strict=True)
    assert ids == (3, 9, 2)
    assert chances == pytest.approx((0.45 / 1.55, 1.1 / 2.1, 2 / 3))  # first, 4 matches too
    assert list(look_up([1, 2], [3])) == []


def test_copies_follow_the_training_answers_unless_an_echo_is_surer():
    phrases = NGrams(np.array([-1, 7, 8, 9] * 6))
    # Seen 6 times of 6, each of the five phrases halves the doubt.
    assert list(look_up([1], [], phrases)) == [(7, 31 / 32), (8, 31 / 32), (9, 31 / 32)]
    assert next(look_up([1], [5, 8], phrases)) == (9, 0.5)
    assert next(look_up([8, 9, 1], [5, 8], phrases)) == (9, pytest.approx(0.6 / 1.1))
    assert next(look_up([4, 5, 8, 3], [4, 5, 8], phrases)) == (3, pytest.approx(1.1 / 2.1))


def test_rows_go_where_they_are_worth_most():
    drafts = [(7, 0.9), (8, 0.5), (9, 0.25)]
    assert worth_verifying(drafts, 0.2, 1) == ([7, 8], [0.9, 0.45])
    assert worth_verifying(drafts, 0.95, 1) == ([7], [0.9])
    # The check stops after 0, 1 and 2 drafts with chances 0.1, 0.45 and 0.45.
    assert window_widths([0.9, 0.45], 3, 0.2, spare_rows=0) == {1: 1, 2: 1}
    assert window_widths([0.9, 0.45], 3, 0.15, spare_rows=0) == {1: 2, 2: 2}
    assert window_widths([0.9, 0.45], 3, 0.2, spare_rows=7) == {0: 1, 1: 3, 2: 3}
    assert window_widths([0.9, 0.45], 1, 0.2, spare_rows=7, first=1) == {1: 1, 2: 1}


def test_a_long_copy_is_verified_further_and_gets_no_window():
    text = list(range(100, 160))
    drafts, survival = worth_verifying(islice(look_up(text, text[:16]), 24), 0.25, 0)
    assert drafts == text[16:37]  # (30 / 31) ** 21 is just over a half
    assert window_widths(survival, 4, 0.25, spare_rows=0) == {}
    assert len(worth_verifying(look_up(text, text[:6]), 0.01, 0)[0]) == 8
