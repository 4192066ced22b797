import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

import engine
from engine import Message, PlaygroundError, Settings
from engine.core.declarations import SAMPLERS
from engine.core.figures import count_checks
from engine.core.frames import Canvas
from tests.tiny import dictate

any_settings = st.builds(
    Settings,
    sampler=st.sampled_from((*SAMPLERS, *["verified"] * 4)),
    schedule=st.sampled_from(["linear", "cosine"]),
    steps=st.integers(1, 24),
    block_length=st.integers(1, 20),
    lookahead=st.integers(1, 12),
    max_tokens=st.integers(1, 40),
    creativity=st.sampled_from([0, 0.7, 2]),
    seed=st.integers(0, 5),
)


def assert_well_formed(run, end_ids):
    settings, canvas = run.settings, Canvas()
    for frame in run.frames:
        assert frame.settled or settings.sampler == "sedd" or settings.schedule == "floored"
        assert frame.block == canvas.front // settings.block_length
        assert set(frame.taken_back) <= {*canvas.drafts, *canvas.settled}
        assert all(position >= canvas.front for position in frame.taken_back)
        assert not {token.position for token in frame.tokens} & set(canvas.settled)
        canvas.apply(frame)
        assert not set(canvas.guesses) & {*canvas.drafts, *canvas.settled}
    assert max(Counter(frame.block for frame in run.frames).values()) <= settings.steps_per_block
    assert run.forward_passes <= run.pass_budget
    assert (canvas.front, canvas.drafts, canvas.guesses) == (len(canvas.settled), {}, {})
    assert not end_ids & set(run.output_ids[:-1])
    assert (run.finish_reason == "stop") == (run.output_ids[-1] in end_ids)
    assert run.finish_reason == "stop" or len(run.output_ids) == settings.max_tokens


@given(any_settings)
def test_any_settings_combine(tiny, settings):
    assert_well_formed(engine.generate(tiny, "Hi", settings), tiny.base.tokenizer.end_ids)


@given(any_settings, st.sets(st.integers(0, 40)), st.sets(st.integers(0, 40)), st.integers(1, 20))
def test_any_settings_combine_whatever_is_guessed(tiny, settings, wrong, early_ends, cheap_rows):
    (end,) = end_ids = tiny.base.tokenizer.end_ids
    with pytest.MonkeyPatch.context() as monkeypatch:
        dictate(
            monkeypatch,
            tiny,
            "The quick brown fox jumps.",
            guess=lambda at, right: end if at in early_ends else 5 if at in wrong else right,
            sureness=lambda at: 2.0 + at * 7 % 11,
        )
        monkeypatch.setattr(tiny.new_predictor, "cheap_rows", cheap_rows)
        assert_well_formed(engine.generate(tiny, "Hi", settings), end_ids)


@given(any_settings)
def test_verified_at_full_steps_is_the_baseline(tiny, settings):
    settings = replace(settings, sampler="verified", steps=None)
    run = engine.generate(tiny, "Hi", settings)
    assert run.output_ids == engine.generate(tiny, "Hi", settings, baseline=True).output_ids
    assert set(count_checks(run)) == {"exact"}


def test_the_cache_keeps_drafts_that_stood_and_forgets_the_rest(tiny):
    prompt = list(range(300 - 264, 264)) * 2  # longer than one chunk
    context = tiny.new_predictor(prompt, None)
    while context.prefill(256):
        pass
    context.predict([], [7, 8, 9])
    logits = context.predict([7, 8, 20, 21])
    decoder = tiny.base.decoder
    afresh = decoder.logits(decoder.read([*prompt, 7, 8, 20, 21], decoder.new_cache()))
    torch.testing.assert_close(logits[0], afresh[-1], atol=1e-4, rtol=1e-4)


def test_good_drafts_settle_five_at_a_time_and_a_bad_one_is_taken_back(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "abcdefghijklm", guess=lambda at, right: 5 if at == 7 else right)
    run = engine.generate(tiny, "Hi")
    assert [len(frame.settled) for frame in run.frames[:3]] == [1, 5, 2]
    assert run.frames[2].taken_back == (7,)
    assert (run.text, run.finish_reason) == ("abcdefghijklm", "stop")


def test_text_that_repeats_the_prompt_settles_beyond_the_drafts(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "ABCDEFGHIJKLMNOPQRSTUVW")
    run = engine.generate(tiny, "ABCDEFGHIJKLMNOPQRSTUVW")
    assert max(len(frame.settled) for frame in run.frames) == 13
    assert (run.text, set(count_checks(run))) == ("ABCDEFGHIJKLMNOPQRSTUVW", {"exact"})


def test_a_wide_view_drafts_sure_guesses_out_of_order_and_shows_them_to_the_model(
    tiny, monkeypatch
):
    dictate(monkeypatch, tiny, "xy" * 30, sureness=lambda at: 30.0 if at == 20 else 1.0)
    dictated, seen = tiny.new_predictor, []
    predict = dictated.predict
    monkeypatch.setattr(dictated, "predict", lambda *a: seen.append(a[-1][0]) or predict(*a))
    first = engine.generate(tiny, "Hi", Settings(lookahead=32)).frames[0]
    assert [token.position for token in first.drafted] == [1, 2, 3, 4, 20]
    assert len(first.drafted) + len(first.guesses) == 32
    assert [at for at, id_ in enumerate(seen[1].tokens, seen[1].start) if id_ is not None] == [20]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_one_step_a_block(tiny, monkeypatch, sampler):
    dictate(monkeypatch, tiny, "abcdefghijklmnopqrstuvwxyz")
    run = engine.generate(tiny, "Hi", Settings(sampler=sampler, steps=1, block_length=10))
    assert (run.text, run.forward_passes, run.pass_budget) == ("abcdefghijklmnopqrstuvwxyz", 3, 3)
    assert count_checks(run)["unchecked"] > 10


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_greeting_stops_at_its_end_token(tiny, monkeypatch, sampler):
    dictate(monkeypatch, tiny, "Hi")
    run = engine.generate(tiny, "Hi", Settings(sampler=sampler, steps=8, max_tokens=500))
    assert (run.text, run.finish_reason) == ("Hi", "stop")
    assert run.forward_passes <= 8


def test_characters_that_span_tokens_are_whole_or_absent(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "你好🙂")
    assert engine.generate(tiny, "Hi").text == "你好🙂"
    assert engine.generate(tiny, "Hi", Settings(max_tokens=8)).text == "你好"


def test_seeds_matter_only_with_creativity(tiny):
    def answer(**options):
        return engine.generate(tiny, "Hi", Settings(max_tokens=12, **options)).output_ids

    assert answer(seed=1) == answer(seed=2)
    assert answer(seed=1, creativity=1) == answer(seed=1, creativity=1)
    assert answer(seed=1, creativity=1) != answer(seed=2, creativity=1)


@pytest.mark.parametrize("how", ["event", "close"])
def test_cancelling_keeps_the_partial_run(tiny, monkeypatch, how):
    dictate(monkeypatch, tiny, "abcdefghijklmnop")
    run, cancel = engine.new_run(tiny, "Hi"), threading.Event()
    frames = engine.denoise(tiny, run, cancel)
    next(frames), next(frames)
    cancel.set() if how == "event" else frames.close()
    assert list(frames) == []
    assert (run.text, run.finish_reason, run.forward_passes) == ("abcdef", "cancelled", 2)


def test_interleaved_runs_on_changing_threads_do_not_mix(tiny):
    settings = Settings(max_tokens=8)
    runs = [engine.new_run(tiny, prompt, settings) for prompt in ("one", "two")]
    streams = [engine.denoise(tiny, run) for run in runs]
    for stream in streams * 8:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(next, stream, None).result()
    alone = [engine.generate(tiny, prompt, settings).output_ids for prompt in ("one", "two")]
    assert [run.output_ids for run in runs] == alone


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_no_float64(tiny, sampler):
    types = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, _, arguments=(), keywords=None):
            result = operation(*arguments, **keywords or {})
            types.update(getattr(value, "dtype", None) for value in (*arguments, result))
            return result

    with Watch():
        engine.generate(tiny, "Hi", Settings(sampler=sampler, creativity=1, steps=2, max_tokens=6))
    assert torch.float32 in types
    assert torch.float64 not in types


def test_the_system_prompt_reaches_the_model(tiny):
    run = engine.new_run(tiny, "Hi", Settings(system="Be brief"))
    assert run.messages == [Message("system", "Be brief"), Message("user", "Hi")]
    assert tiny.base.tokenizer.decode(run.prompt_ids) == "system\nBe briefuser\nHiassistant\n"


@pytest.mark.parametrize(
    ("prompt", "complaint"),
    [
        (" \n", "prompt is empty"),
        ("x" * 2000, r"2,018 tokens .* context of 1,024\. Shorten the prompt\."),
        ("x" * 1000, r"lower the answer length \(max tokens\) to 6"),
        ("\ud83d", "not valid Unicode"),
    ],
    ids=["empty", "too long", "no room", "surrogate"],
)
def test_bad_prompts_are_explained(tiny, prompt, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        engine.new_run(tiny, prompt)


def test_running_out_of_memory_is_explained_and_keeps_the_run(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "abcdefghij", on_pass=lambda at: at > 2 and torch.empty(2**50))
    run = engine.new_run(tiny, "Hi")
    with pytest.raises(PlaygroundError, match=r"Ran out of memory .* Shorten the prompt"):
        list(engine.denoise(tiny, run))
    assert (run.text, run.finish_reason) == ("abcdef", "cancelled")


def test_the_chunk_size_changes_how_the_prompt_is_read_and_not_the_answer(tiny, monkeypatch):
    kind, sizes = type(tiny.base.decoder), []
    wanted, read = engine.generate(tiny, "x" * 30, Settings(max_tokens=8)), kind.read
    monkeypatch.setattr(kind, "read", lambda d, ids, c: sizes.append(len(ids)) or read(d, ids, c))
    run = engine.generate(tiny, "x" * 30, Settings(max_tokens=8, chunk_size=20))
    assert (sizes, run.output_ids) == ([20, 20, 7], wanted.output_ids)
