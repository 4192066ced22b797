"""Each mode on a projector and a phone, with its races and its runs side by side."""

import re

import pytest
from playwright.sync_api import expect

from engine.measure.saved import open_saved
from engine.uses import PAGE_MODES
from mercury_ui.views.race import race_headline
from tests.browser.driver import PHONE, PROJECTOR, open_offline


def test_every_mode_fits_a_projector_and_a_phone(open_tab, dictate):
    dictate("So $2 + 2 = 4$.\n```python\nprint(4)\n```")
    tab = open_tab("proofread")
    assert tab.page.get_by_role("tab").count() == 3
    for mode in PAGE_MODES:
        tab.choose(mode)
        tab.ask()
        assert tab.controls_in_view() <= 35, mode
        for part in ("#steps", "#creativity", "#generate", "#race", "#answer footer", ".scrubber"):
            expect(tab.part(part)).to_be_in_viewport(ratio=1)
    tab.page.set_viewport_size(PHONE["viewport"])
    for mode in PAGE_MODES:
        tab.choose(mode)  # which brings its answer back
        expect(tab.answer).to_be_visible()
        assert tab.smallest_type() >= 12, mode
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360, mode


def test_on_a_phone_a_tap_opens_a_card_and_slow_motion_is_the_default(open_tab):
    tab = open_tab("sudoku", **PHONE, color_scheme="dark")
    tab.start()
    expect(tab.player).to_have_attribute("data-speed", "slow")
    expect(tab.canvas).to_be_in_viewport()
    expect(tab.answer.get_by_text("✓ Solved")).to_be_visible()
    card = tab.player.get_by_role("tooltip")
    tab.canvas.locator(".settled:not(.given)").first.tap()
    expect(card).to_be_visible()
    tab.player.locator(".figures").first.tap()
    expect(card).to_be_hidden()
    background = tab.player.evaluate("node => getComputedStyle(node).backgroundColor")
    assert int(re.search(r"\d+", background)[0]) < 128


def test_real_a_rejected_edit_is_left_out_and_an_example_can_be_undone(open_tab, tmp_path):
    tab = open_tab("proofread")
    assert tab.ask("  We did not recieve it.\n") == "  We did not receive it.\n"
    expect(tab.answer.locator(".body")).to_be_hidden()
    tab.canvas.locator(".edit").click()
    assert tab.export("Text", tmp_path).read_text() == "  We did not recieve it.\n"
    tab.set(pin="recieve")
    tab.finish(lambda: tab.pick("Examples", "Broken function"))
    expect(tab.player.locator(".parse-marks i").first).to_have_class("error")
    expect(tab.notice).to_contain_text("replaced your text and pinned words")
    tab.button("Undo").click()
    expect(tab.control("pin")).to_have_value("recieve")


def test_real_a_story_keeps_its_lines_and_says_what_a_word_depended_on(open_tab, tmp_path):
    tab = open_tab("writing")
    story = tab.ask("an otter who collects shiny pebbles")
    assert (tab.canvas.text_content(), tab.figure("passes")) == (story, "20")
    expect(tab.player).to_contain_text("on 4 canvases at once")
    frames = tab.every_frame()
    assert len({tuple(token["place"][1] for token in frame) for frame in frames}) == 1
    other = tab.player.locator(".candidate:not(.chosen)").first
    text = other.locator(".excerpt").text_content()
    other.click()
    assert tab.canvas.text_content() == text

    tab.set(best_of=1, seed=0, steps=4)
    tab.ask("a fox who finds a friend")
    tab.pick("View", "Mark the clashes")
    expect(tab.canvas.locator("[data-misfit]").first).to_be_visible()
    tab.page.keyboard.press("Escape")
    tab.canvas.locator("[data-step='4']").nth(1).click()
    expect(tab.canvas.locator("[data-influence]").first).to_be_visible()
    (dependence,) = open_saved(tab.export("Recording", tmp_path)).insights.dependences
    expect(tab.canvas.locator("[data-influence]")).to_have_count(len(dependence.influences))

    tab.start("17 times 23")
    tab.button("Run it in Maths").click()
    expect(tab.part(".playground")).to_have_attribute("data-mode", "math")
    expect(tab.prompt).to_have_value("17 times 23")


def test_real_a_live_story_keeps_its_lines_at_the_speed_that_was_chosen(open_tab):
    tab = open_tab("writing", **PROJECTOR)  # with motion, for which slow motion is the default
    tab.set(best_of=1, seed=0)
    tab.pick("View", "Real time")
    tab.page.evaluate(
        """() => {
            window.lines = [];
            new MutationObserver(() => {
                const tokens = [...document.querySelectorAll("[data-status=running] .token")];
                const tops = tokens.map((token) => Math.round(token.offsetTop / 20));
                if (tops.length) lines.push(tops);
            }).observe(document.querySelector("#player"), { childList: true, subtree: true });
        }"""
    )
    tab.ask("a fox who finds a friend")
    expect(tab.player).to_have_attribute("data-speed", "real")
    lines = tab.page.evaluate("lines")
    # At a line's end, the last piece of a word may join its start.
    moved = [at for at, tops in enumerate(zip(*lines, strict=True)) if len(set(tops)) > 1]
    assert len(lines) > 1
    assert all(at % lines[0].count(lines[0][0]) < 3 for at in moved), moved


def test_a_puzzle_is_typed_solved_raced_and_varied(open_tab, browser, tmp_path):
    tab = open_tab("sudoku")
    cells, keys = tab.part(".puzzle span"), tab.page.keyboard
    expect(cells.nth(1)).to_have_text("5")
    puzzle = tab.prompt.input_value()
    tab.prompt.fill(puzzle[:-1])
    expect(tab.part(".editor")).to_contain_text("has 80 cells")
    tab.part(".puzzle input").press("5")
    expect(tab.prompt).to_have_value(puzzle[:-1])  # one that is a cell short is not wiped
    tab.prompt.fill(puzzle)
    expect(cells.nth(1)).to_have_text("5")
    tab.part(".puzzle input").focus()
    for key in ("ArrowLeft", "5"):
        keys.press(key)
    expect(cells.first).to_have_attribute("aria-invalid", "true")
    tab.start()
    expect(tab.notice).to_contain_text("5 twice in one row")
    assert tab.ask(puzzle).startswith("156389427\n")

    tab.ask(button="#race")
    expect(tab.answer).to_contain_text("Diffusion solved it")
    expect(tab.player.locator(".baseline .clash").first).to_be_visible()
    tab.ask(button="#compare-steps")
    expect(tab.player.locator("h3")).to_have_text(["1 step", "2 steps", "4 steps", "12 steps"])
    expect(tab.player.locator(".judged").last).to_have_text("✓ Solved")
    runs = open_saved(tab.export("Recording", tmp_path)).runs
    with open_offline(browser, tab.export("HTML", tmp_path)) as page:
        page.locator(".player").press("End")
        first = page.locator(".canvas").first
        expect(first.locator("[data-misfit]")).to_have_count(len(runs[0].insights.clashes))
        red = first.locator(".clash").first.evaluate("node => getComputedStyle(node).color")
        ring = page.locator(".mark.misfit").evaluate("node => getComputedStyle(node).boxShadow")
        assert "inset" in ring
        assert red not in ring
    tab.scrubber.fill("2")
    expect(tab.player.locator("[data-figure=passes]")).to_have_text(["1", "2", "2", "2"])
    tab.finish(lambda: tab.page.get_by_label("What varies").select_option("sampler"))
    expect(tab.player.locator("h3").first).to_have_text("sampler threshold")
    tab.finish(lambda: tab.pick("Examples", "New hard"))
    expect(tab.canvas.locator(".given")).to_have_count(25)


def test_real_a_race_plays_on_one_clock(open_tab, browser, tmp_path):
    tab = open_tab()
    tab.set(max_tokens=16)
    tab.ask(button="#race")
    race = open_saved(tab.export("Recording", tmp_path))
    assert race.diffusion.forward_passes < race.baseline.forward_passes == 16
    expect(tab.answer.locator(".headline")).to_have_text(race_headline(race))
    expect(tab.charts().locator(".scatterlayer .trace")).to_have_count(3)
    times = sorted(frame.seconds for run in race.lanes for frame in run.frames)
    tab.scrubber.fill("9")
    made = [str(sum(frame.seconds <= times[8] for frame in run.frames)) for run in race.lanes]
    expect(tab.player.locator("[data-figure=passes]")).to_have_text(made)
    tab.details.get_by_label("Hardware").fill("3.6")
    cost = float(tab.details.locator(".cost td").first.inner_text().replace(",", ""))
    assert cost == pytest.approx(1000 / race.diffusion.tokens_per_second, rel=0.01)
    with open_offline(browser, tab.export("HTML", tmp_path)) as exported:
        exported.locator(".player").press("End")
        expect(exported.locator(".canvas")).to_have_text([run.text for run in race.lanes])


def test_real_gaps_are_filled_from_both_sides_and_a_typed_word_holds(open_tab):
    tab = open_tab("gaps")
    assert tab.ask() == "The capital of France is Paris, and the capital of Japan is Tokyo."
    tab.button("Edit").click()
    tab.button("Paris").click()
    tab.page.get_by_label("Pin another word").fill("Ouagadougou")
    tab.button("France").click()
    text = tab.finish(tab.button("Denoise again").click)
    assert text.endswith(" is Ouagadougou, and the capital of Japan is Tokyo.")
    tab.start(button="#race")
    expect(tab.notice).to_contain_text("nothing to race")
