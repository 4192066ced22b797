"""Every example on the page is right, at its mode's defaults, on the real models."""

import re
from dataclasses import replace

import pytest

import engine
from engine.actions.conversation import next_turn
from engine.actions.editing import fill_blanks, parse_blanks
from engine.checks.answer import check_run
from engine.measure.saved import open_saved
from engine.uses import PAGE_MODES, USE_OF_MODE, use_of
from mercury_ui.page.parts.modes import examples_for, mode_defaults
from mercury_ui.views.tour import TOUR, recorded_run, scenes

FIXTURES = {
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
    settings = replace(mode_defaults(mode, model.traits), **example.settings)
    if mode == "gaps":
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


def test_real_the_conversations_examples_are_right_in_turn(builtin):
    turns = []
    for example in examples_for("conversation").values():
        run, _ = next_turn(builtin, turns, example.prompt, builtin.traits.defaults)
        list(engine.denoise(builtin, run))
        assert re.search(example.expect, run.text, re.DOTALL), run.text
        turns.append(run)


@pytest.mark.parametrize(
    "asked", [own for scene in scenes() for own in scene["recordings"]], ids=lambda own: own["name"]
)
def test_each_recording_is_of_its_scene_at_todays_defaults(asked):
    run = recorded_run(asked["name"])
    assert (run.model.name, run.messages[-1].content) == (asked["model"], asked["prompt"])
    assert run.settings == use_of(run.model).shipped.settings(**asked.get("settings", {}))
    assert run.finish_reason == "stop"
    assert "baseline" not in asked or open_saved(TOUR / f"{asked['name']}.json").won
