"""Side by side, clashes, dependence, and noise and restore."""

import re

from playwright.sync_api import expect

from engine.measure.saved import open_saved
from tests.browser.driver import Tab, download, open_offline

PROJECTOR = {"viewport": {"width": 1366, "height": 768}}


def test_real_one_click_shows_four_step_counts_and_their_clashes(open_tab, browser, tmp_path):
    tab = open_tab("Writing", **PROJECTOR)
    tab.part("compare-steps").click()
    view = tab.part("side-by-side")
    expect(view.locator("h4")).to_have_text(["2 steps", "4 steps", "8 steps", "16 steps"])
    expect(view.locator("input.scrubber")).to_be_in_viewport(ratio=1)
    expect(tab.charts("clashes").locator(".point")).to_have_count(4)
    runs = open_saved(download(tab, view, "JSON", tmp_path)).runs
    assert len({run.settings.seed for run in runs}) == 1
    assert len(runs[0].insights.clashes) > len(runs[-1].insights.clashes)
    view.locator("input.scrubber").fill("4")
    expect(view.locator("[data-figure=passes]")).to_have_text(["2", "4", "4", "4"])
    page = open_offline(browser, download(tab, view, "HTML", tmp_path))
    page.locator(".player").press("End")
    expect(page.locator(".canvas")).to_have_text([run.text for run in runs])
    expect(page.locator(".canvas").first.locator("[data-misfit]")).to_have_count(
        len(runs[0].insights.clashes)
    )
    page.context.close()

    tab.choose("Sudoku", "sudoku")
    expect(view).to_be_hidden()
    tab.part("compare-steps").click()
    expect(view.locator(".judged").last).to_have_text("✓ Solved")
    expect(view.locator(".judged").first).to_contain_text("Not solved")
    view.get_by_label("What varies").select_option("sampler")
    expect(view.locator("h4").first).to_have_text("sampler threshold")
    tab.ask()
    expect(view).to_be_hidden()


def test_real_a_token_says_what_it_depended_on_and_that_exports(open_tab, tmp_path):
    tab = open_tab("Writing", reduced_motion="no-preference")
    tab.set(best_of=1, seed=0, steps=4)
    tab.start()
    tab.answer.wait_for(state="attached")
    expect(tab.answer).to_be_visible()
    expect(tab.player).not_to_have_class(re.compile("first-play"))
    tab.player.get_by_role("button", name="Clashes").click()
    expect(tab.canvas.locator("[data-misfit]").first).to_be_visible()
    tab.canvas.locator("[data-step='4']").nth(1).click()
    expect(tab.canvas.locator("[data-influence]").first).to_be_visible()
    expect(tab.player.get_by_role("tooltip")).to_contain_text("Step 4 settled all that was left")
    (dependence,) = open_saved(download(tab, tab.answer, "JSON", tmp_path)).insights.dependences
    expect(tab.canvas.locator("[data-influence]")).to_have_count(len(dependence.influences))
    for ending, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with tab.page.expect_download() as started:
            tab.charts().get_by_role("button", name=ending).first.click()
        assert started.value.path().read_bytes().startswith(start)


def test_real_code_is_noised_and_restored(open_tab, dictate):
    dictate("```python\ndef add(first, second):\n    total = first + second\n    return total\n```")
    first = open_tab("Code")
    first.ask()
    first.answer.get_by_role("button", name="Noise and restore").click()
    tab = Tab(first.page, "Edit")
    expect(tab.answer).to_contain_text("This restores and does not invent")
    expect(tab.answer.locator("figure.code .verdict")).to_be_visible()
    marks = tab.player.locator(".parse-marks i:is(.ok, .error)")
    expect(marks).to_have_count(int(tab.figure("passes")))
    expect(tab.canvas.locator(".syntax-keyword").last).to_have_text("return")
    tab.part("share", "input[type=range]").fill("1")
    expect(tab.canvas.locator(".masked")).to_have_count(18)


def test_real_explore_opens_on_recordings_with_ones_own_prompt_a_click_away(open_tab):
    first = open_tab("Sudoku")
    tab = Tab(first.page, "Explore")
    for part in ("side-by-side", "results"):
        expect(tab.part(part)).to_contain_text("Recorded with builtin-masked")
    expect(tab.part("results", ".advice")).to_be_visible()
    tab.page.get_by_role("button", name="Run my prompt").click()
    expect(tab.part("side-by-side", ".judged").last).to_have_text("✓ Solved")
    tab.page.get_by_role("button", name="Sweep my prompt").click()
    expect(tab.part("results")).to_contain_text("Finished: 7 of 7")
