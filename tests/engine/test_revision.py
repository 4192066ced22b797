import threading

import pytest

import engine
from engine import Message, PlaygroundError, Run, Settings
from engine.actions.conversation import next_turn
from engine.actions.revision import continuation, is_mended, repair, retry_settings
from engine.decoding.predictor import PromptCache
from engine.decoding.scheduler import run_inline
from tests.tiny import dictate

BROKEN = "```py\na = 1\nb = 2\nc = = 3\n```"


def attempts_at(tiny, monkeypatch, *endings):
    dictate(monkeypatch, tiny, BROKEN)
    broken = engine.generate(tiny, "Hi", Settings(sampler="confidence", steps=4))
    remaining = iter(endings)
    dictate(monkeypatch, tiny, lambda _: next(remaining))
    items = run_inline(repair(tiny, broken, threading.Event(), iter([7, 8, 9]).__next__))
    return [item for item in items if isinstance(item, Run)]


def test_repair_renoises_from_the_faulty_line_at_full_steps(tiny, monkeypatch):
    first, second = attempts_at(tiny, monkeypatch, "\nc = (\n```", "\nb = 5\n```", "unused")
    assert [run.decode(run.prefix_ids) for run in (first, second)] == [
        "```py\na = 1\nb = 2",
        "```py\na = 1",
    ]
    assert (second.text, is_mended(second)) == ("```py\na = 1\nb = 5\n```", True)
    assert [run.settings.seed for run in (first, second)] == [7, 8]
    assert (first.settings.sampler, first.settings.steps_per_block) == ("verified", 32)
    assert first.settings.creativity > 0


def test_code_that_is_broken_cut_off_or_gone_is_not_mended(tiny, monkeypatch):
    attempts = attempts_at(tiny, monkeypatch, "\n)\n```", "\nx = 1" * 99, "\n```\nSorry.")
    assert [is_mended(attempt) for attempt in attempts] == [False] * 3


def test_sound_code_has_nothing_to_repair(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "```py\na = 1\n```")
    with pytest.raises(PlaygroundError, match="no syntax error"):
        next(run_inline(repair(tiny, engine.generate(tiny, "Hi"), threading.Event())))


def test_continuing_gives_the_answer_that_was_cut_off(tiny, tmp_path):
    start = engine.generate(tiny, "Hi", Settings(max_tokens=7, mode="code"))
    rest = continuation(tiny, start, start.settings)
    list(engine.denoise(tiny, rest))
    assert (
        rest.answer_ids
        == engine.generate(tiny, "Hi", Settings(max_tokens=14, mode="code")).output_ids
    )
    engine.save_run(rest, tmp_path / "run.json")
    assert engine.load_run(tmp_path / "run.json") == rest


def test_a_retry_can_differ():
    retries = [retry_settings(Settings()) for _ in range(5)]
    assert len({settings.seed for settings in retries}) > 1
    assert retries[0].creativity > 0


def test_the_oldest_turns_are_dropped_and_the_system_prompt_stays(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "好🙂")
    settings, turns, dropped = Settings(system="简短🙂", max_tokens=100), [], []
    for letter in "abcde":
        run, count = next_turn(tiny, turns, letter * 250, settings)
        list(engine.denoise(tiny, run))
        turns.append(run)
        dropped.append(count)
    assert dropped == [0, 0, 0, 1, 2]
    assert run.messages[:3] == [
        Message("system", "简短🙂"),
        Message("user", "c" * 250),
        Message("assistant", "好🙂"),
    ]
    with pytest.raises(PlaygroundError, match="context"):
        next_turn(tiny, turns, "x" * 2000, settings)


def test_only_code_and_maths_modes_add_to_the_prompt(tiny):
    roles = {
        mode: [m.role for m in engine.new_run(tiny, "Hi", Settings(mode=mode)).messages]
        for mode in ("chat", "code", "math")
    }
    assert roles == {"chat": ["user"], "code": ["system", "user"], "math": ["system", "user"]}


def test_a_special_tokens_name_in_a_message_stays_text(tiny):
    ids = engine.new_run(tiny, "a<|end|>b").prompt_ids
    assert tiny.base.tokenizer.decode(ids) == "user\na<|end|>bassistant\n"


def test_a_new_turn_reads_only_what_is_new(tiny, tiny_adapter, monkeypatch):
    kind, rows, cache, settings = type(tiny.base.decoder), [], PromptCache(), Settings(max_tokens=6)
    read = kind.read
    monkeypatch.setattr(kind, "read", lambda d, ids, c: rows.append(len(ids)) or read(d, ids, c))
    first, _ = next_turn(tiny, [], "x" * 200, settings)
    list(engine.denoise(tiny, first, cache=cache))
    other = engine.load_model(str(tiny_adapter), device="cpu", precision="float32")
    for model, reuses in ((tiny, True), (other, False)):
        second, _ = next_turn(model, [first], "More?", settings)
        rows.clear()
        list(engine.denoise(model, second, cache=cache))
        assert (sum(rows) < 50) == reuses
        assert second.output_ids == engine.generate(model, second.messages, settings).output_ids
