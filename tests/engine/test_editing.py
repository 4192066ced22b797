import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import PlaygroundError, Settings
from engine.actions.editing import branch, fill_blanks, fills_between, parse_blanks, renoise
from engine.actions.revision import rerun
from tests.tiny import FIXTURES, dictate, write_gemma


def finish(model, run):
    list(engine.denoise(model, run))
    return replace(run)  # a copy checks the frames


def filled(model, text, **changes):
    return finish(model, fill_blanks(model, parse_blanks(text), "", model.settings(**changes)))


@pytest.fixture(scope="module")
def models(tiny):
    names = ("llada", "dream", "qwen3-bd3lm")
    return [tiny, *(engine.load_model(str(FIXTURES / name), precision="float32") for name in names)]


@pytest.fixture(scope="module")
def roberta():
    return engine.load_model("roberta")


def test_blanks_by_hand():
    assert parse_blanks("a [mask] b[MASK 12][mask x]") == ["a ", 1, " b", 12, "[mask x]"]


def test_real_roberta_fills_a_gap_from_its_right_side(roberta):
    assert (
        filled(roberta, "The capital of [mask] is Paris.").text == "The capital of France is Paris."
    )
    assert (
        filled(roberta, "The capital of [mask] is Tokyo.").text == "The capital of Japan is Tokyo."
    )
    run = filled(roberta, "[mask 2] like <mask> 你好🙂 and [mask 3].", steps=2)
    assert (run.forward_passes, run.token_count, run.finish_reason) == (2, 5, "stop")
    assert " like <mask> 你好🙂 and " in run.text


def test_real_uncased_bert_keeps_the_users_spelling(tmp_path):
    bert = engine.load_model("distilbert/distilbert-base-uncased")
    run = filled(bert, "Zoë's CAT 🙂 drinks  milk.\nThe capital of France is [mask].")
    assert run.text.startswith("Zoë's CAT 🙂 drinks  milk.\nThe capital of France is ")
    engine.save_run(run, tmp_path / "run.json")
    assert finish(bert, rerun(bert, engine.load_run(tmp_path / "run.json"))).text == run.text


@given(
    st.integers(0, 3),
    st.lists(st.text("ab é🙂\n", max_size=6), min_size=2, max_size=4),
    st.integers(1, 12),
    st.sampled_from(["confidence", "sedd", "threshold"]),
)
def test_pinned_text_never_changes(models, which, texts, gap, sampler):
    model, parts = models[which], [part for text in texts for part in (text, gap)][:-1]
    settings = model.settings(sampler=sampler, creativity=2, block_length=8, steps=3)
    run = finish(model, fill_blanks(model, parts, "Write.", settings))
    assert (run.finish_reason, run.token_count) == ("stop", gap * (len(texts) - 1))
    assert (
        not {token.position for frame in run.frames for token in frame.tokens} & run.pinned.keys()
    )
    written, at = b"".join(run.pieces[id_] for id_ in run.answer_ids), 0
    assert written.startswith(texts[0].encode())
    assert written.endswith(texts[-1].encode())
    for text in texts:
        at = written.index(text.encode(), at) + len(text.encode())


def test_only_selected_tokens_are_renoised(models):
    for model in models:
        old = engine.generate(
            model, "Why tea.", model.settings(max_tokens=12, creativity=0, end_last=True)
        )
        new = finish(
            model, renoise(model, old, [2, 3, 8], {}, model.settings(creativity=2, seed=2))
        )
        kept = [0, 1, 4, 5, 6, 7, 9, 10, 11]
        assert [new.answer_ids[n] for n in kept] == [old.answer_ids[n] for n in kept]
        assert new.token_count == 3
        assert new.answer_ids[2:4] != old.answer_ids[2:4]


def test_a_lone_pin_rewrites_what_follows_with_the_checked_sampler(tiny, monkeypatch):
    dictate(monkeypatch, tiny, "one two")
    old = engine.generate(tiny, "Hi")
    dictate(monkeypatch, tiny, " and more")
    new = finish(tiny, renoise(tiny, old, [], {4: "ten"}, Settings()))
    assert (new.text, new.settings.sampler) == ("one ten and more", "verified")


def test_a_branch_keeps_what_had_settled_by_that_step(models):
    model = models[1]
    old = engine.generate(model, "Why tea.", model.settings(max_tokens=16))
    new = finish(model, branch(model, old, 6, model.settings(max_tokens=16, creativity=2, seed=3)))
    then = old.canvas(6).settled
    assert max(then) > 6  # so they settled out of order
    assert {at: new.answer_ids[at] for at in then} == {at: token.id for at, token in then.items()}
    assert new.text != old.text
    with pytest.raises(PlaygroundError, match="Scrub back"):
        branch(model, old, old.forward_passes, old.settings)


def test_real_roberta_rewrites_another_models_answer(tiny, roberta, monkeypatch):
    dictate(monkeypatch, tiny, "The capital of X is Rome.")
    old = engine.generate(tiny, "Hi")
    run = finish(roberta, renoise(roberta, old, [15], {}, roberta.settings()))
    assert run.text == "The capital of Italy is Rome."


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("No gaps", "0 blanks"), ("[mask 5000]", "5,000 blanks"), ("a" * 2000 + "[mask]", "context")],
)
def test_bad_text_names_the_cause(tiny, text, complaint):
    with pytest.raises(PlaygroundError, match=complaint):
        filled(tiny, text)


def test_gemma_says_that_it_cannot_fill_a_gap(tmp_path):
    with pytest.raises(PlaygroundError, match="Edit with another model"):
        filled(engine.load_model(str(write_gemma(tmp_path))), "a [mask] b")


def test_real_two_pins_in_a_chat_answer_are_joined_from_both_sides(tiny, modernbert, monkeypatch):
    dictate(monkeypatch, tiny, "Tom fed the cat and then went to the shop to buy some milk.")
    run = engine.generate(tiny, "Hi", Settings(max_tokens=80))
    pins = dict.fromkeys([*range(12, 15), *range(54, 58)], "") | {12: "dog", 54: "bread"}
    assert fills_between(run, [], pins)
    text = finish(modernbert, renoise(modernbert, run, [], pins, modernbert.settings())).text
    assert re.match(r"Tom fed the dog\W.*went to the shop.*bread\b", text)
