import json
import threading
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

import engine
from engine import PlaygroundError, Settings
from engine.decoding.scheduler import run_inline
from engine.measure.race.result import Race, word_diff
from engine.measure.race.runner import Rival, new_race, open_baseline, run_race
from engine.uses.use import Baseline
from mercury_ui.views.race import is_won, race_explanations, race_headline
from tests.tiny import FIXTURES, dictate, make_room_for_one, write_base


def load_baseline(model, name):
    return open_baseline(model, name, model.placement).model


def raced(model, rival, **options):
    rival = Rival(rival)
    race = new_race(model, rival, "Hi there", Settings(max_tokens=12, **options))
    return race, list(run_inline(run_race(model, rival, race, threading.Event())))


def test_lanes_are_warmed_up_then_run_in_turn(tiny, monkeypatch):
    passes = []
    dictate(monkeypatch, tiny, "abcdefghijklmnop", on_pass=passes.append)
    race, items = raced(tiny, tiny)
    assert items == [item for lane in race.lanes for item in (lane, *lane.frames)]
    assert [lane.with_lookups for lane in race.lanes] == [False, False, True]
    assert len(passes) == 3 * 4 + race.diffusion.forward_passes + 12 + 12
    assert race.identical
    assert "the same weights, left to right, with a KV cache" in race_explanations(race)[-1]


def test_with_three_lanes_the_headline_gives_both_leads_and_is_green_only_over_both(tiny):
    race, _ = raced(tiny, tiny)
    race.diffusion.seconds, race.baseline.seconds, race.third.seconds = 100, 200, 80
    assert "2.00× as fast as plain left to right, and 0.80× as fast as" in race_headline(race)
    assert not is_won(race)
    race.third.seconds = 110
    assert is_won(race)


@pytest.mark.parametrize(
    ("seconds", "verdict"),
    [
        (100, "faster: 100.0 s against 200.0 s, at 2.00×"),
        (400, "slower: 400.0 s against 200.0 s, at 0.50×"),
        (200, "as fast as"),
    ],
)
def test_the_verdict_is_as_plain_either_way(tiny, seconds, verdict):
    race, _ = raced(tiny, tiny)
    timed = Race(replace(race.diffusion, seconds=seconds), replace(race.baseline, seconds=200))
    assert verdict in race_headline(timed)


def test_a_worse_answer_and_a_stopped_race_are_called_so(tiny):
    race, _ = raced(tiny, tiny, steps=1)
    assert not race.identical
    assert "likely worse" in race_headline(race)
    stopped = Race(race.diffusion, replace(race.baseline, finish_reason="cancelled"))
    assert (stopped.speedup, "no winner" in race_headline(stopped)) == (None, True)


def test_tokens_that_were_copied_are_not_credited_to_diffusion(tiny, monkeypatch):
    def said(text):
        dictate(monkeypatch, tiny, text)
        return " ".join(race_explanations(raced(tiny, tiny)[0]))

    assert "Lookups" not in said("0123456789ABC")
    # The second pass checks its 4 drafts and 4 copies. The third has room for one draft only.
    assert "Lookups, not diffusion, supplied 4 of its 12 tokens" in said("0101010101010")


def test_word_diff_by_hand():
    assert word_diff("the cat sat 在这", "the dog sat 在那") == [
        ("same", "the "),
        ("removed", "cat "),
        ("added", "dog "),
        ("same", "sat 在"),
        ("removed", "这"),
        ("added", "那"),
    ]


def test_another_llama_runs_on_our_runtime(tiny, tmp_path):
    race, _ = raced(tiny, load_baseline(tiny, str(write_base(tmp_path, seed=4))))
    assert "another model, with a KV cache, on our runtime" in race_explanations(race)[-1]


def test_any_other_causal_model_writes_what_transformers_would(tiny, tmp_path):
    write_base(tmp_path)
    (tmp_path / "chat_template.jinja").unlink()
    torch.manual_seed(0)
    shape = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 32, "initializer_range": 1.0}
    GPT2LMHeadModel(
        GPT2Config(vocab_size=264, eos_token_id=257, bos_token_id=257, **shape)
    ).save_pretrained(tmp_path)
    rival = load_baseline(tiny, str(tmp_path))
    rows = []
    rival.weights.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[1]))
    race, _ = raced(tiny, rival)
    assert rows[-12:] == [1] * 12  # so it has a KV cache
    inputs = AutoTokenizer.from_pretrained(tmp_path)("Hi there", return_tensors="pt")
    expected = AutoModelForCausalLM.from_pretrained(tmp_path).generate(**inputs, max_new_tokens=12)
    assert race.baseline.prompt_ids + race.baseline.output_ids == expected[0].tolist()
    assert "on transformers" in race_explanations(race)[-1]
    with pytest.raises(PlaygroundError, match=r"For the baseline .* context of 32"):
        new_race(tiny, Rival(rival), "Hi", Settings(max_tokens=100))


@pytest.mark.parametrize("fields", [{}, {"attn_implementation": "nobody/kernel"}])
def test_transformers_fetches_no_kernels_from_the_hub(tiny, tmp_path, monkeypatch, fields):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    path = write_base(tmp_path, "gemma", head_dim=8) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    network = load_baseline(tiny, str(tmp_path)).weights
    assert (network.use_kernels, network.config._attn_implementation) == (False, "sdpa")


def test_a_baseline_that_is_stored_quantised_is_refused(tiny, tmp_path):
    path = write_base(tmp_path, "gemma", head_dim=8) / "config.json"
    fields = {"quantization_config": {"quant_method": "mxfp4"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    with pytest.raises(PlaygroundError, match="stored quantised"):
        load_baseline(tiny, str(tmp_path))


def test_a_masked_model_is_no_baseline(tiny, tmp_path):
    (write_base(tmp_path) / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(PlaygroundError, match="not a causal model"):
        load_baseline(tiny, str(tmp_path))


def test_models_that_do_not_fit_together_are_loaded_in_turn(tmp_path, monkeypatch):
    model = engine.load_model(str(FIXTURES / "llada"), precision="float32")
    rival = load_baseline(model, str(write_base(tmp_path)))
    make_room_for_one(monkeypatch, model, rival)
    race = new_race(model, Rival(rival), "Hi", model.settings(max_tokens=4))
    loaded = [
        (model.is_loaded, rival.is_loaded)
        for _ in run_inline(run_race(model, Rival(rival), race, threading.Event()))
    ]
    assert loaded == [(True, False)] * 5 + [(False, True)] * 5
    assert race.finished


def test_a_catalogue_models_baseline_is_not_downloaded_unasked(monkeypatch):
    model = engine.load_model(str(FIXTURES / "dream"), precision="float32")
    model.identity = replace(model.identity, name="dream")
    monkeypatch.setattr("engine.measure.race.runner.is_downloaded", lambda name: False)
    with pytest.raises(PlaygroundError, match=r"Qwen2\.5-7B-Instruct, which is not downloaded"):
        load_baseline(model, "")


def test_checked_answers_that_part_are_explained_at_their_token(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "abcd")
    one, _ = raced(tiny, tiny)
    dictate(monkeypatch, tiny, "abxd")
    other, _ = raced(tiny, tiny)
    lines = race_explanations(Race(one.diffusion, other.baseline))
    assert (
        "They part at token 3: “c” (100% likely) against the baseline's “x” (100% likely)." in lines
    )


def test_a_use_may_race_another_model_both_with_lookups_and_without(tiny, tiny_masked, monkeypatch):
    use = replace(tiny_masked.use, baseline=Baseline(runs_both_ways=True))
    monkeypatch.setattr(tiny_masked, "use", use)
    rival = Rival(tiny, with_lookups=True)
    race = new_race(tiny_masked, rival, "a fox", tiny_masked.settings(max_tokens=4))
    list(run_inline(run_race(tiny_masked, rival, race, threading.Event())))
    assert [(run.model, run.with_lookups) for run in race.lanes[1:]] == [
        (tiny.identity, True),
        (tiny.identity, False),
    ]
    assert race.third.output_ids == race.baseline.output_ids != []
