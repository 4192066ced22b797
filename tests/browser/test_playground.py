import re
import threading
import time
from itertools import pairwise

import pytest
import torch
from playwright.sync_api import expect

import engine
from engine import Settings
from mercury_ui.page.plumbing.kept import PerTab
from tests.browser.driver import Tab
from tests.serving import wait_until

LONG_TEXT = "The quick brown fox jumps over the lazy dog. " * 60


def is_out_of_order(frame):
    return any(a["state"] == "guess" and b["state"] == "draft" for a, b in pairwise(frame))


def test_real_chat_denoises_live_in_the_wide_view(open_tab, served_model):
    tab = open_tab()
    tab.unfolded("wide").check()
    tab.set(max_tokens=80)
    tab.prompt.fill(prompt := "Give me five tips for better sleep, one sentence each.")

    def watch():
        tab.start()
        tab.wait_for_step(2)
        assert tab.player.get_attribute("data-status") == "running"

    text = tab.finish(watch)
    run = engine.generate(served_model, prompt, Settings(lookahead=32, max_tokens=80))
    assert text == run.text == tab.canvas.text_content()
    assert (tab.figure("passes"), tab.figure("per-pass")) == (
        str(run.forward_passes),
        f"{run.tokens_per_pass:.2f}",
    )
    expect(tab.player).to_contain_text(f"Used {run.forward_passes} of {run.pass_budget} steps")
    expect(tab.player).to_contain_text("Same text as left to right")
    expect(tab.charts().locator(".hm, .barlayer .trace")).to_have_count(2)

    frames = tab.every_frame()
    for frame in frames[1:10]:
        assert sum(token["state"] in ("guess", "draft") for token in frame) >= 16
    assert any(map(is_out_of_order, frames))
    assert any(token["was"] for frame in frames for token in frame)
    for before, after in pairwise(frames):
        # All but the word in progress stays where it settled.
        settled = [token["place"] for token in before if token["state"] == "settled"][:-3]
        assert settled == [token["place"] for token in after[: len(settled)]]


def test_real_steps_and_creativity_change_the_result(open_tab):
    tab = open_tab()
    tab.set(max_tokens=32)
    careful = tab.ask()
    tab.set(steps=4)
    assert tab.ask() != careful
    assert int(tab.figure("passes")) <= 4
    expect(tab.player).to_contain_text("May differ from left to right")
    tab.set(steps=32, creativity=1.5)
    assert tab.ask() != careful


def test_presets_follow_the_block_length_and_samplers_run(open_tab, dictate):
    dictate(LONG_TEXT)
    tab = open_tab()
    steps = tab.part("steps", "input[type=number]")
    tab.part("quality").get_by_label("Quality 1").click()
    expect(steps).to_have_value("14")
    tab.set(block_length=96, max_tokens=96)
    expect(steps).to_have_value("42")
    tab.part("sampler", "input").click()
    tab.page.get_by_role("option", name="entropy").click()
    expect(tab.part("schedule", "input")).to_be_enabled()
    tab.ask()
    assert tab.figure("passes") == "42"


def test_playback_by_mouse_and_keys_never_runs_the_model(open_tab, dictate):
    passes = []
    dictate(LONG_TEXT[:135], guess=lambda at, right: right + (at == 6), on_pass=passes.append)
    tab = open_tab()
    tab.finish(tab.page.get_by_role("button", name="Paris").click)
    assert "Paris" in tab.prompt.input_value()
    total, keys = len(passes), tab.page.keyboard
    tab.player.get_by_label("Step back").click()
    assert tab.step() == total - 1
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        keys.press(key)
    assert tab.step() == 3

    rejected = tab.canvas.locator(".token").nth(6)
    assert rejected.get_attribute("data-was")
    rejected.hover()
    card = tab.player.get_by_role("tooltip")
    expect(card.locator(".alternatives li")).to_have_count(5)
    expect(card).to_contain_text("Step 3: taken back")
    tab.page.mouse.move(0, 0)
    tab.player.focus()
    for key in ("Tab", "Tab", "ArrowRight"):
        keys.press(key)
    expect(card).to_contain_text("Position 2")

    looks = set()
    for _ in range(3):
        keys.press("c")
        looks.add(rejected.evaluate("node => getComputedStyle(node, '::after').content"))
    assert len(looks) == 3

    keys.press("s")
    expect(tab.player.get_by_role("button", name="Slow motion")).to_have_attribute(
        "aria-pressed", "true"
    )
    keys.press("Space")
    tab.player.get_by_text("Real time").click()
    expect(tab.scrubber).to_have_value(str(total))
    assert len(passes) == total


def test_text_stays_text_and_glyphs_stay_whole(open_tab, dictate):
    text = (
        "你好，龘 🧑‍🚀🙂 <script>alert(1)</script> List<int> ${1+1} **bold**\n\n"
        "![x](http://127.0.0.1:9/a.png) <img src=http://127.0.0.1:9/b.png>\n\n"
        "```\nif a:\n    b\n```"
    )
    dictate(text, guess=lambda at, right: right if at % 3 else 200, sureness=lambda at: at % 20)
    tab = open_tab()
    assert tab.ask() == text == tab.canvas.text_content()
    expect(tab.answer).to_contain_text("🙂 <script>alert(1)</script> List<int> ${1+1} bold")
    expect(tab.answer.locator("strong")).to_have_text("bold")
    assert "\n    b" in tab.canvas.inner_text()
    assert not any("\ufffd" in token["text"] for frame in tab.every_frame() for token in frame)


def test_bad_input_is_explained_and_the_next_request_works(open_tab, dictate):
    tab = open_tab()
    dictate("Fine, thank you.", on_pass=lambda at: at and torch.empty(2**50))
    for prompt, length, complaint in [
        ("  ", 64, "prompt is empty"),
        ("word " * 9000, 64, "do not fit the model's context of 8,192"),
        ("Hi", -5, "Answer length (max tokens) is -5"),
        ("Hi", 64, "Ran out of memory"),
    ]:
        tab.set(max_tokens=length)
        tab.start(prompt)
        expect(tab.notice).to_contain_text(complaint)
        assert tab.prompt.input_value() == prompt
    dictate("Fine, thank you.")
    assert tab.ask() == "Fine, thank you."
    expect(tab.notice).to_be_hidden()


def test_real_stop_keeps_the_partial_run(open_tab):
    tab = open_tab()
    tab.unfolded("wide").check()  # where every frame has open positions
    tab.set(max_tokens=2000)
    tab.start("Write a very long story about a lighthouse.")
    tab.wait_for_step(3)
    partial = tab.finish(tab.part("stop").click)
    expect(tab.player.locator(".status")).to_have_text("Stopped")
    assert partial
    assert tab.canvas.text_content().startswith(partial)
    expect(tab.canvas.locator(".draft, .guess").first).to_be_visible()


def test_a_closed_tab_frees_the_model_and_tabs_never_mix(open_tab, dictate, served_model):
    first, second = open_tab(), open_tab()
    reached = []

    def script(prompt_ids):
        return LONG_TEXT * 9 if "one" in served_model.base.tokenizer.decode(prompt_ids) else "Two."

    dictate(script, on_pass=lambda at: (reached.append(at), time.sleep(0.2)))
    first.set(max_tokens=5000)
    first.start("one")
    first.wait_for_step(2)
    second.start("two")
    expect(second.player.locator(".status")).to_have_text("Waiting for the model")
    assert "Two" not in first.canvas.text_content()
    assert second.finish(first.page.close) == "Two." == second.canvas.text_content()
    assert max(reached) < 4000


def test_a_new_request_replaces_the_running_one(open_tab, dictate):
    tab = open_tab()
    dictate(LONG_TEXT * 9, on_pass=lambda _: time.sleep(0.3))
    tab.set(max_tokens=5000)
    tab.start()
    tab.wait_for_step(2)
    dictate("Second.")
    assert tab.ask() == "Second." == tab.canvas.text_content()


@pytest.mark.parametrize(
    ("scheme", "motion", "cores", "animation"),
    [
        ("light", "reduce", 2, "none"),
        ("dark", "no-preference", 8, "mp-shimmer"),
        ("dark", "no-preference", 2, "none"),
    ],
)
def test_a_phone_in_either_scheme(open_tab, dictate, scheme, motion, cores, animation):
    gate = threading.Event()  # holds the run at its first frame
    dictate(LONG_TEXT[:90], sureness=lambda _: 3.0, on_pass=lambda at: at and gate.wait(120))
    viewport = {"width": 360, "height": 740}
    tab = open_tab(viewport=viewport, color_scheme=scheme, reduced_motion=motion)
    tab.unfolded("wide").check()
    tab.canvas.evaluate(
        "(_, value) => Object.defineProperty(navigator, 'hardwareConcurrency', { value })", cores
    )
    tab.start()
    expect(tab.canvas.locator(".guess").last).to_have_css("animation-name", animation)
    shades = tab.canvas.evaluate(
        "node => [...node.querySelectorAll('.guess')].map(g => getComputedStyle(g).opacity)"
    )
    assert (set(shades) == {"1"}) == (motion == "reduce")
    expect(tab.canvas).to_be_in_viewport()
    tab.finish(gate.set)
    for part in (tab.player, tab.prompt, tab.answer):
        box = part.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360
    background = tab.player.evaluate("node => getComputedStyle(node).backgroundColor")
    assert (int(re.search(r"\d+", background)[0]) < 128) == (scheme == "dark")


def test_seven_tabs_of_one_browser_all_work_and_a_closed_one_is_forgotten(
    open_tab, url, dictate, monkeypatch
):
    """A browser opens six connections to a host at most, so an idle tab must hold none."""
    first, forgotten = open_tab(), []
    monkeypatch.setattr(PerTab, "forget", lambda _, request: forgotten.append(request.session_hash))
    for _ in range(6):
        (page := first.page.context.new_page()).goto(f"{url}/?mode=chat")
        last = Tab(page, None)
    dictate("Seven.")
    assert last.ask() == "Seven."
    forgotten.clear()
    last.page.goto("about:blank")
    wait_until(lambda: forgotten)
    assert first.ask() == "Seven."
