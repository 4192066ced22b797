"""Clashes, dependence, runs side by side, and noise and restore."""

import json
import xml.etree.ElementTree as ET
from dataclasses import replace
from threading import Event

import pytest
import torch

import engine
from engine import Frame, Message, PlaygroundError, Settings, Token
from engine.actions.restoring import noise
from engine.core.figures import restored_share
from engine.core.identity import ModelIdentity
from engine.core.insights import Clash, Influence
from engine.decoding.scheduler import run_inline
from engine.measure.experiments import new_side_by_side, run_side_by_side
from engine.measure.insights import (
    find_clashes,
    find_dependence,
    measure_clashes,
    measure_dependence,
)
from engine.measure.saved import encode_saved, open_saved
from engine.measure.side_by_side import SideBySide
from engine.uses.writing import WholeCanvasRun
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from mercury_ui.server import library

WORDS = ["New", " York", " Delhi", " is", " $big<"]


def written(*passes, steps=4):
    """Each pass lists its tokens as (position, id, confidence)."""
    frames = [Frame(0, settled=tuple(Token(*t, (), "unchecked") for t in each)) for each in passes]
    return WholeCanvasRun(
        messages=[Message("user", "a")],
        settings=Settings(max_tokens=4, block_length=4, sampler="confidence", steps=steps),
        model=ModelIdentity("m", "masked-adapter", "b", "f", "a", "CPU", "int8", canvas="whole"),
        baseline=False,
        prompt_ids=[],
        pieces={id_: word.encode() for id_, word in enumerate(WORDS)},
        frames=frames,
        finish_reason="stop",
    )


def test_a_clash_is_a_fall_to_under_a_quarter_once_pass_mates_are_visible():
    run = written([(0, 0, 0.8), (1, 2, 0.4), (2, 3, 0.6)], [(3, 4, 0.9)])
    seen = []

    def probe(canvas, token):
        seen.append(sorted(canvas.settled))
        return {0: 0.2, 1: 0.09, 2: 0.7}[token.position]

    assert list(find_clashes(run, probe)) == [None, Clash(1, 1, 0.4, 0.09), None]
    assert seen == [[1, 2], [0, 2], [0, 1]]  # a token that settled alone has no pass-mates


def test_dependence_ranks_by_log_odds_what_was_visible_on_both_sides():
    run = written([(0, 0, 1.0), (2, 3, 1.0), (3, 4, 1.0)], [(1, 1, 0.9)])

    def probe(canvas, token):
        hidden = {0, 2, 3} - canvas.settled.keys()
        return {0: 0.5, 2: 0.1, 3: 0.89}[min(hidden)] if hidden else 0.9

    found = find_dependence(run, probe, 2, 1, True, lambda: True)
    # From log-odds 2.2: to -2.2, to 0, and to 2.09, which is too little to name.
    assert found.influences == (Influence((2,), 0.1), Influence((0,), 0.5))
    assert (found.probability, found.tried, found.visible) == (0.9, 3, 3)
    hurried = find_dependence(run, probe, 2, 1, True, iter([True, False]).__next__)
    assert (hurried.influences, hurried.tried) == ((Influence((0,), 0.5),), 1)
    with pytest.raises(PlaygroundError, match="No token"):
        find_dependence(run, probe, 1, 1, True, lambda: True)


@pytest.mark.parametrize(
    ("name", "prompt", "changes"),
    [
        ("tiny", "Hi", {"max_tokens": 6}),
        ("tiny_masked", "a fox", {"max_tokens": 8, "steps": 4, "remask": 0.0, "best_of": 1}),
        ("tiny_extract", "a b c", {"fields": "x, y, z", "sampler": "confidence"}),
        ("sudoku", "12" + "." * 79, {"steps": 3}),
    ],
)
def test_the_probe_gives_the_confidence_with_which_a_token_settled(request, name, prompt, changes):
    model = request.getfixturevalue(name)
    run = engine.generate(model, prompt, model.settings(**changes))
    token = min(run.frames[-1].settled, key=lambda token: token.position)
    measure_dependence(model, run, run.forward_passes, token.position)
    assert run.insights.dependences[0].probability == pytest.approx(token.confidence, abs=2e-3)
    list(measure_clashes(model, run))
    assert all(clash.after < clash.before / 4 for clash in run.insights.clashes)


def test_insights_join_the_saved_file_and_only_its_own_model_is_asked(tiny_masked, tiny):
    run = engine.generate(tiny_masked, "a fox", tiny_masked.settings(max_tokens=8, steps=1))
    with pytest.raises(PlaygroundError, match="Only"):
        list(measure_clashes(tiny, run))
    saved_id, bare = library.keep(run), replace(run, insights=type(run.insights)())
    measure_dependence(tiny_masked, run, 1, 0)
    assert library.keep(run) == library.keep(bare) == saved_id
    assert library.fetch(saved_id) == run


@pytest.mark.parametrize(
    ("varies", "values"),
    [
        ("steps", [2, 4, 8, 12]),
        ("creativity", [0, 0.5, 1, 1.5]),
        ("sampler", ["confidence", "margin", "entropy", "random"]),
        ("seed", [3, 4, 5, 6]),
    ],
)
def test_side_by_side_varies_one_setting(tiny_masked, tmp_path, varies, values):
    settings = tiny_masked.settings(max_tokens=12, seed=3, best_of=4)
    found = new_side_by_side(tiny_masked, "a fox", settings, varies)
    list(run_inline(run_side_by_side(tiny_masked, found, Event())))
    wanted = [replace(settings, best_of=1, **{varies: value}) for value in values]
    assert [run.text for run in found.runs] == [
        engine.generate(tiny_masked, "a fox", each).text for each in wanted
    ]
    (tmp_path / "saved.json").write_bytes(encode_saved(found))
    assert open_saved(tmp_path / "saved.json") == found


def test_differences_allow_for_a_text_that_has_shifted():
    careful = written([(at, id_, 1.0) for at, id_ in enumerate([0, 1, 3, 4])])
    rough = written([(at, id_, 1.0) for at, id_ in enumerate([0, 0, 1, 3])], steps=1)
    assert SideBySide("steps", [rough, careful]).differences(rough) == [0]


def test_a_runs_figure_has_a_row_a_step_and_text_stays_text():
    run = written([(0, 0, 1.0), (3, 4, 1.0)], [(1, 1, 1.0), (2, 3, 1.0)])
    texts = [node.text for node in ET.fromstring(export(run, ".svg")).findall(".//{*}text")]
    assert texts[:8] == ["1", "New", "$big<", "2", "New", "York", "is", "$big<"]
    assert export(run, ".png").startswith(b"\x89PNG")
    assert len(repr(run)) < 100


def test_more_noise_only_adds_masks_and_restored_counts_those_that_came_back(tiny_encoder):
    model, text = engine.load_model(str(tiny_encoder), precision="float32"), "0123456789"
    light, heavy = (noise(model, text, share, model.settings()) for share in (0.2, 0.5))
    masks = [{len(run.prefix_ids) + at for at in run.edits.noised} for run in (light, heavy)]
    assert [len(each) for each in masks] == [2, 5]
    assert masks[0] < masks[1]
    with torch.inference_mode():
        list(engine.denoise(model, heavy))
    assert heavy.original == text
    right, wrong = (model.tokenizer.encode_plain(each)[0] for each in (text[min(masks[0])], "x"))
    first, second = sorted(light.edits.noised)
    light.pieces |= {id_: model.tokenizer.piece(id_) for id_ in (right, wrong)}
    light.frames.append(Frame(0, settled=(Token(first, right, 1, ()), Token(second, wrong, 1, ()))))
    assert restored_share(light) == 0.5
    for share in (0, 1.5, float("nan")):
        with pytest.raises(PlaygroundError, match="Choose a share"):
            noise(model, text, share, model.settings())


def test_real_the_command_restores_most_of_half_masked_code(capsys):
    code = "def mean(values):\n    total = sum(values)\n    return total / len(values)"
    assert main(["restore", code, "--noise", "0.3", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["restored"] >= 0.7
    assert [each["subject"] for each in found["findings"]] == ["python"]
