"""Nothing is lost or changed behind the user's back, and nothing untrue is said."""

import threading
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch

import engine
from engine import PlaygroundError, Settings, Token
from engine.actions.editing import fill_blanks, parse_blanks
from engine.actions.languages import language_warning
from engine.actions.loading import open_model
from engine.actions.revision import continuation, rerun
from engine.core.errors import ContextError, NotFiniteError
from engine.core.figures import count_checks, unverified_tokens
from engine.decoding.sampling import penalised
from engine.decoding.scheduler import run_inline
from engine.measure.race.result import Race
from engine.measure.race.runner import new_race, open_baseline, run_race
from engine.runtime.device import Placement
from engine.uses.chat.public.diffusion_gemma import ThoughtChannel
from engine.uses.chat.verified.lookup import looping_ids
from mercury_ui.views.race import is_won, race_explanations, race_headline, race_table
from tests.tiny import dictate


def finish(model, run):
    list(engine.denoise(model, run))
    return run


@pytest.mark.parametrize("changes", [{"creativity": 1.0}, {"sampler": "confidence", "steps": 4}])
def test_continue_gives_the_answer_that_was_cut_off(tiny, changes):
    settings = Settings(max_tokens=16, block_length=8, seed=3, **changes)
    first = engine.generate(tiny, "Hi", settings)
    longer = finish(tiny, continuation(tiny, first, settings))
    assert longer.text == engine.generate(tiny, "Hi", replace(settings, max_tokens=32)).text
    assert longer.frames[: first.forward_passes] == first.frames
    assert finish(tiny, rerun(tiny, longer)).text == longer.text


def test_kept_tokens_still_count_as_unverified(tiny):
    rough = engine.generate(tiny, "Hi", Settings(max_tokens=16, steps=1))
    careful = finish(tiny, continuation(tiny, rough, Settings(max_tokens=4)))
    assert count_checks(careful)["exact"] == 4
    assert unverified_tokens(careful) == unverified_tokens(rough) > 0


def test_a_blank_is_not_spent_on_a_lone_space(tiny_encoder):
    model = engine.load_model(str(tiny_encoder), precision="float32")
    (space,) = model.tokenizer.encode(" ")
    model.weights.output_layer.bias[space] = 99
    run = finish(
        model, fill_blanks(model, parse_blanks("in [mask]."), "", model.use.limits.defaults)
    )
    assert run.text in ("in a.", "in t.", "in w.")


def test_penalties_by_hand():
    settings = Settings(presence_penalty=1, frequency_penalty=0.25)
    assert penalised(torch.zeros(4, 3), settings, [0, 0], drafts=[1, 0]).tolist() == [
        [-1.5, 0, 0],
        [-1.5, -1.25, 0],
        [-1.75, -1.25, 0],
        [-1.5, 0, 0],  # a window's row
    ]


@pytest.mark.parametrize("penalties", [(2, 0), (0.5, 2), (-2, -1)])
def test_with_penalties_verified_text_is_still_the_baselines(tiny, penalties):
    plain = Settings(max_tokens=48, creativity=0.3)
    settings = replace(plain, presence_penalty=penalties[0], frequency_penalty=penalties[1])
    rival = open_baseline(tiny, "lookup", tiny.placement)
    race = new_race(tiny, rival, "Hi", settings)
    list(run_inline(run_race(tiny, rival, race, threading.Event())))
    theirs = engine.generate(tiny, "Hi", settings, baseline=True).output_ids
    assert race.diffusion.output_ids == race.baseline.output_ids == theirs
    assert theirs != engine.generate(tiny, "Hi", plain).output_ids


def test_the_lookup_baseline_settles_several_tokens_a_pass_with_no_drafts(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "one two three four " * 3)
    rival = open_baseline(tiny, "lookup", tiny.placement)
    race = new_race(tiny, rival, "Hi", Settings())
    list(run_inline(run_race(tiny, rival, race, threading.Event())))
    assert race.identical
    assert race.baseline.tokens_per_pass > 1.5
    assert not any(frame.drafted or frame.guesses for frame in race.baseline.frames)
    assert "the same lookups" in race_explanations(race)[-1]


def test_unverified_tokens_start_no_loop(tiny, monkeypatch):
    assert looping_ids([1, 2, 3, 9, 1, 2]) == {2, 3}
    dictate(monkeypatch, tiny, "abcdefgh", guess=lambda at, right: 64, sureness=lambda at: 4.0)
    ids = engine.generate(tiny, "Hi", Settings(steps=1, max_tokens=8)).output_ids
    assert all(one != other for one, other in pairwise(ids))


def test_gibberish_never_wins_a_race_and_a_lane_that_never_ran_has_no_figures(tiny):
    rough, careful = (
        engine.generate(tiny, "Hi", Settings(max_tokens=32, steps=n)) for n in (1, 32)
    )
    theirs = engine.generate(tiny, "Hi", careful.settings, baseline=True)
    rough.seconds, careful.seconds, theirs.seconds = 1.0, 2.0, 4.0
    assert (is_won(Race(careful, theirs)), is_won(Race(rough, theirs))) == (True, False)
    assert race_headline(Race(careful, theirs)).startswith(
        "Diffusion was faster: 2.0 s against 4.0 s"
    )
    assert "likely worse" in race_headline(Race(rough, theirs))
    unrun = engine.new_run(tiny, "Hi", baseline=True)
    assert {row[2] for row in race_table(Race(careful, unrun))[1:]} == {"–"}


@pytest.mark.parametrize(
    ("prompt", "language"),
    [
        ("写一首关于春天的诗", "Chinese"),
        ("猫について教えて", "Japanese"),
        ("Что такое комета?", "the Cyrillic script"),
        ("Solve α + β = π for α, given that both are acute angles.", None),
        ("Qu'est-ce qu'une comète ?", None),
    ],
)
def test_a_script_that_the_model_cannot_write_is_named(tiny, prompt, language):
    run = engine.new_run(tiny, prompt)
    assert language_warning(run) is None
    warning = language_warning(replace(run, model=replace(run.model, base_model="a/SmolLM2")))
    assert f"cannot write {language}. qwen3" in warning if language else warning is None


def test_a_huge_prompt_is_refused_after_a_small_part_is_tokenised(tiny, monkeypatch):
    encode, read = tiny.tokenizer.encode, []
    monkeypatch.setattr(tiny.tokenizer, "encode", lambda text: read.append(text) or encode(text))
    with pytest.raises(ContextError):
        engine.new_run(tiny, "好🙂" * 30_000)
    assert sum(map(len, read)) < 10_000
    assert len(str(PlaygroundError("x" * 10**6 + " Remedy."))) < 1000


@pytest.mark.parametrize("failure", [NotFiniteError(), NotImplementedError("no such operator")])
def test_a_precision_that_fails_its_trial_pass_falls_back_with_a_notice(
    tiny_adapter, monkeypatch, caplog, failure
):
    model = open_model(str(tiny_adapter), Placement(torch.device("cpu"), "float16"))
    new_loop = model.new_loop

    def failing(*arguments):
        if model.placement.precision == "float16":
            raise failure
        return new_loop(*arguments)

    monkeypatch.setattr(model, "new_loop", failing)
    model.load()
    assert engine.generate(model, "Hi", Settings(max_tokens=2)).model.precision == "float32"
    assert "did not run on CPU in float16" in caplog.text


def test_gemmas_thought_channel_is_not_part_of_the_answer(tiny):
    run = engine.new_run(tiny, "Hi")
    run.pieces |= {1: b"", 2: b"thought\n", 3: b"", 4: b"Hello"}
    names = {"<|channel>": 1, "<channel|>": 3}
    channel = ThoughtChannel(SimpleNamespace(added_ids=names, end_ids={9}), run)
    ids = [channel.hide(Token(at, id_, 1, ())).id for at, id_ in enumerate([1, 2, 3, 4])]
    assert (run.decode(ids), run.model_ids(ids)) == ("Hello", [1, 2, 3, 4])
