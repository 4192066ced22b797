"""Every example on the page is right, at its mode's defaults, on the real models."""

import re
from dataclasses import replace

import pytest

import engine
from engine.actions.conversation import next_turn
from engine.actions.editing import fill_blanks, parse_blanks
from engine.actions.restoring import USUAL_NOISE, noise
from engine.checks.answer import check_run
from engine.models.trained.adapter_files import adapter_fingerprint, adapter_folder
from engine.uses import PAGE_MODES, USE_OF_MODE, use_of
from mercury_ui.page.modes import examples_for, mode_defaults
from mercury_ui.views.tour import stock_scenes, stock_tour

FIXTURES = {
    "proofread": "builtin_proofread",
    "chat": "builtin",
    "writing": "builtin_masked",
    "extract": "builtin_extract",
    "gaps": "modernbert",
    "sudoku": "sudoku",
}


@pytest.mark.parametrize(
    ("mode", "label"), [(mode, label) for mode in PAGE_MODES for label in examples_for(mode)]
)
def test_real_examples_are_right(request, mode, label):
    model, example = (
        request.getfixturevalue(FIXTURES[USE_OF_MODE[mode].name]),
        examples_for(mode)[label],
    )
    settings = replace(mode_defaults(mode, model.use), **example.settings)
    if mode == "gaps" and "[mask" not in example.prompt:
        run = noise(model, example.prompt, USUAL_NOISE, settings)
    elif mode == "gaps":
        run = fill_blanks(model, parse_blanks(example.prompt), "", settings)
    else:
        run = engine.new_run(model, example.prompt, settings)
    list(engine.denoise(model, run))
    verdicts = {finding.verdict for finding in check_run(run)}
    assert example.expect
    assert re.search(example.expect, run.text, re.DOTALL), run.text
    assert run.finish_reason == "stop"
    assert "error" not in verdicts
    assert mode not in ("code", "math") or "ok" in verdicts


def test_real_a_second_turn_sees_the_first(builtin):
    turns = []
    for prompt, expected in (
        (examples_for("chat")["A capital"].prompt, "Paris"),
        ("Which river flows through that city?", "Seine"),
    ):
        run, _ = next_turn(builtin, turns, prompt, builtin.use.limits.defaults)
        list(engine.denoise(builtin, run))
        assert expected in run.text
        turns.append(run)


@pytest.mark.parametrize("number", range(len(stock_scenes())))
def test_each_recording_is_of_its_scene_at_todays_defaults(number):
    asked, scene = stock_scenes()[number], stock_tour().scenes[number]
    run = scene.lead
    assert (run.model.name, run.messages[-1].content) == (asked["model"], asked["prompt"])
    assert run.settings == use_of(run.model).settings(**asked.get("settings", {}))
    folder = adapter_folder(run.model.name)
    assert run.model.adapter_fingerprint == (folder and adapter_fingerprint(folder))
    assert run.finish_reason == "stop"


def test_the_tour_claims_only_what_its_recordings_show():
    pen, code, form, story, sudoku, chat, closing = stock_tour().scenes
    for scene, example in ((pen, "Email"), (code, "Broken function")):
        assert re.search(examples_for("proofread")[example].expect, scene.lead.text)
    assert pen.race.diffusion.seconds < min(lane.seconds for lane in pen.race.lanes[1:])
    clashes = [len(run.insights.clashes) for run in story.side_by_side.runs]
    assert clashes[0] > clashes[-1]
    assert (sudoku.race.diffusion.solved, sudoku.race.baseline.solved) == (True, False)
    assert form.race.diffusion.forward_passes == 1
    assert re.search(examples_for("extract")["Invoice"].expect, form.lead.text)
    assert len({lane.text for lane in chat.race.lanes}) == 1
    said = " ".join(text for _, text in closing.points)

    def speed(run):  # from the recorded frames, and not from the figures that the tour is made with
        return len(run.canvas().settled) / run.frames[-1].seconds

    (lookups,) = (lane for lane in chat.race.lanes if lane.with_lookups)
    assert f"in {len(pen.lead.frames)} passes against {len(pen.race.baseline.frames)}" in said
    assert f"{form.race.baseline.seconds / form.race.diffusion.seconds:.1f} times" in said
    assert f"{speed(chat.race.diffusion) / speed(lookups):.2f} times" in said
