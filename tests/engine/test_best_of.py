"""Several canvases, of which a left-to-right model picks one."""

import json
from dataclasses import replace
from itertools import islice

import pytest

import engine
from engine import PlaygroundError
from engine.actions.best_of import score
from engine.actions.revision import continuation
from engine.decoding.classic.repeats import word_repetition
from mercury_ui.export.formats import export
from mercury_ui.views.run import view_of


@pytest.fixture
def writer(tiny_masked, tiny, monkeypatch):
    monkeypatch.setattr(tiny_masked, "chooser", tiny)
    return tiny_masked


@pytest.fixture
def settings(writer):
    return writer.settings(best_of=3, creativity=1.0, max_tokens=12, steps=4, seed=5)


def test_the_answer_is_the_plain_run_that_scores_lowest(writer, tiny, settings):
    run = engine.generate(writer, "a fox", settings)
    plain = [engine.generate(writer, "a fox", run.candidate(n).settings) for n in range(3)]
    scores = [tiny.judge.log_perplexity(each) + 2 * word_repetition(each.text, 2) for each in plain]
    assert len({each.text for each in plain}) == 3
    assert plain[0].settings == replace(settings, best_of=1)
    assert list(run.scores.values()) == pytest.approx(scores, abs=1e-3)
    assert run.text == plain[scores.index(min(scores))].text
    assert f"number {scores.index(min(scores)) + 1} of 3" in view_of(run).caveat()


def test_its_figures_count_every_canvas_and_the_choosing(writer, settings):
    run = engine.generate(writer, "a fox", settings)
    assert [frame.candidate for frame in run.frames] == [0, 1, 2] * 5
    assert (run.forward_passes, run.pass_budget, run.token_count) == (7, 7, 12)
    assert run.seconds == run.frames[-1].seconds


def test_the_canvases_are_read_in_the_same_passes(writer, settings, monkeypatch):
    kind, sizes = type(writer.weights.encoder), []
    read = kind.read_together

    def counting(encoder, readers, texts):
        sizes.append(len(texts))
        return read(encoder, readers, texts)

    monkeypatch.setattr(kind, "read_together", counting)
    run = engine.generate(writer, "a fox", settings)
    assert sizes == [3] * 4
    run.frames = [replace(frame, shares_pass=False) for frame in run.frames]  # as older files are
    assert (run.forward_passes, run.pass_budget) == (15, 15)


def test_repeats_cost_two_nats_for_their_share(writer, tiny, settings, monkeypatch):
    run = engine.generate(writer, "a fox", replace(settings, best_of=1))
    monkeypatch.setattr(type(run), "text", "a cat and a cat")  # one of its four pairs came before
    assert score(tiny.judge, run) == pytest.approx(tiny.judge.log_perplexity(run) + 0.5, abs=1e-3)


@pytest.mark.parametrize("passes", [2, 7, 13])
def test_a_stopped_run_goes_on_to_the_same_answer(writer, settings, passes):
    settings = replace(settings, schedule="linear", remask=0.0, order_noise=0.0)
    run = engine.new_run(writer, "a fox", settings)
    frames = engine.denoise(writer, run)
    list(islice(frames, passes))
    frames.close()
    assert run.finish_reason == "cancelled"
    list(engine.denoise(writer, run := continuation(writer, run, settings)))
    whole = engine.generate(writer, "a fox", settings)
    assert (run.text, len(run.frames), run.finish_reason) == (whole.text, 15, "stop")
    assert run.forward_passes == (8 if passes < 12 else 7)  # a stop within a pass costs one more


def test_every_canvas_keeps_the_goal(writer, settings):
    run = engine.generate(writer, "a fox", replace(settings, end_with="a", max_tokens=20))
    assert all(run.candidate(n).text.endswith("a") for n in range(3))


def test_it_is_saved_whole_and_exports(writer, settings, tmp_path):
    run, path = engine.generate(writer, "a fox", settings), tmp_path / "run.json"
    engine.save_run(run, path)
    assert engine.load_run(path) == run
    assert export(run, ".gif").startswith(b"GIF")
    saved = json.loads(path.read_bytes())
    saved["frames"][0]["candidate"] = 3
    path.write_text(json.dumps(saved))
    with pytest.raises(PlaygroundError, match="does not follow"):
        engine.load_run(path)


def test_a_baseline_has_one_canvas_and_a_chat_model_refuses(writer, tiny, settings):
    assert engine.generate(writer, "a fox", settings, baseline=True).forward_passes == 12
    with pytest.raises(PlaygroundError, match="builtin-masked"):
        engine.generate(tiny, "Hi", tiny.settings(best_of=2))
