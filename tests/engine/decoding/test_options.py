"""SEDD, cooling, and top-p."""

import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import Settings, Token
from engine.core.declarations import SAMPLERS
from engine.core.schedules import floored, rounded
from engine.decoding.classic.samplers import MaskGuesses, ScheduleStep, pick
from engine.decoding.classic.score_entropy import (
    analytic_step,
    log_score,
    noise_level,
    noise_rate,
    score_entropy,
)
from engine.decoding.sampling import add_noise, keep_nucleus
from tests.tiny import FIXTURES

SEDD = json.loads((FIXTURES / "sedd" / "expected.json").read_bytes())
LOG_P = torch.tensor(SEDD["p"], dtype=torch.float64).log()
STATES, CLEAN = torch.tensor(SEDD["x_t"]), torch.tensor(SEDD["x_0"])


def assert_close(ours, theirs):
    torch.testing.assert_close(
        ours, torch.tensor(theirs, dtype=torch.float64), atol=1e-9, rtol=1e-9
    )


@pytest.mark.parametrize("case", SEDD["transitions"])
def test_sedds_transitions_match_its_authors(case):
    t = case["t"]
    assert noise_level(t) == pytest.approx(case["sigma"])
    assert_close(analytic_step(log_score(LOG_P, STATES, t), STATES, t, case["dt"]), case["probs"])


@pytest.mark.parametrize("case", SEDD["losses"])
def test_sedds_losses_match_its_authors(case):
    t = case["t"]
    assert_close(log_score(LOG_P, STATES, t), case["log_score"])
    for theirs in (case, case["unnormalised"]):
        losses = score_entropy(
            torch.tensor(theirs["log_score"], dtype=torch.float64), STATES, CLEAN, t
        )
        assert_close(losses, theirs["per_position"])
        assert_close(losses.sum() * noise_rate(t), theirs["weighted_total"])


def test_sedd_unmasks_a_share_of_dt_over_t():
    tokens = [Token(position, 0, 1.0, ()) for position in range(2000)]
    guesses = MaskGuesses(torch.full((2000, 4), 0.25), torch.zeros(2000, dtype=int), tokens)
    picked = pick(guesses, ScheduleStep(1, 0.5, 0.125), Settings(sampler="sedd"))
    assert len(picked) == pytest.approx(500, abs=60)


def test_the_authors_schedules_by_hand():
    assert rounded(8, 3) == [3, 2, 3]
    assert floored(4, 4) == [0, 1, 1, 2]


def test_top_p_by_hand():
    logits = torch.tensor([[0.15, 0.5, 0.05, 0.3]]).log()
    for top_p, kept in ((0, [1]), (0.5, [1]), (0.7, [1, 3]), (0.9, [0, 1, 3]), (1, [0, 1, 2, 3])):
        assert keep_nucleus(logits, 1.0, top_p)[0].isfinite().nonzero()[:, 0].tolist() == kept
    wide = keep_nucleus(-torch.arange(2000.0)[None] * 1e-4, 1.0, 0.5)
    assert 900 < wide.isfinite().sum() < 1000


def test_cooling_scales_the_noise_as_the_block_settles():
    logits, warm = torch.zeros(1, 50), Settings(creativity=1.0)
    cooled = replace(warm, cooling=0.8)
    torch.testing.assert_close(
        add_noise(logits, [3], cooled, 0.5), 0.6 * add_noise(logits, [3], warm)
    )
    torch.testing.assert_close(add_noise(logits, [56], cooled), 0.4 * add_noise(logits, [56], warm))


def test_verified_still_gives_the_baselines_text_under_top_p_and_cooling(tiny):
    plain = Settings(creativity=1.5, max_tokens=40, block_length=8)
    texts = {engine.generate(tiny, "Hi", plain).text}
    for settings in (
        replace(plain, top_p=0.4),
        replace(plain, cooling=1),
        replace(plain, seed=3),
    ):
        run = engine.generate(tiny, "Hi", settings)
        assert run.text == engine.generate(tiny, "Hi", settings, baseline=True).text
        texts.add(run.text)
    assert len(texts) == 4


@given(
    st.sampled_from(list(SAMPLERS)),
    st.integers(1, 9),
    st.integers(1, 9),
    st.integers(1, 20),
    st.booleans(),
)
def test_any_options_give_a_whole_run_whose_settled_text_never_changes(
    tiny, sampler, steps, block, length, end_last
):
    settings = Settings(
        sampler=sampler,
        steps=steps,
        block_length=block,
        max_tokens=length,
        end_last=end_last,
        creativity=1.0,
        seed=length,
        schedule="floored",
    )
    run = replace(engine.generate(tiny, "Hi", settings))  # a copy checks the frames
    assert run.finish_reason in ("stop", "length")
    assert run.forward_passes <= run.pass_budget + (
        settings.steps_per_block if run.finish_reason == "stop" else 0
    )
    for step in range(run.forward_passes):
        ids = run.canvas(step).settled_ids()
        assert run.output_ids[: len(ids)] == ids
