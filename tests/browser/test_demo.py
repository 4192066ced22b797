"""The first minutes: the tour, the modes on a projector, and a phone."""

import re
import threading
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from engine.uses import PAGE_MODES
from engine.uses.writing import BUILTIN_MASKED
from mercury_ui.cli import main
from mercury_ui.page.app import create_app
from mercury_ui.page.parts.modes import FIRST_TAB_MODES
from mercury_ui.server import host as hosting
from mercury_ui.views.run import view_of
from mercury_ui.views.tour import stock_tour
from tests.browser.driver import Tab, open_offline
from tests.serving import serve

PROJECTOR = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def walk_the_tour(page):
    tour = page.locator(".tour")
    for number, scene in enumerate(stock_tour().scenes):
        expect(tour.locator(".sentence")).to_have_text(scene.caption)
        if run := scene.lead:
            expect(tour.locator(".recorded")).to_contain_text("A recording of a real run")
            tour.locator(".player").press("End")
            shown = tour.locator(".canvas").nth(-1 if scene.side_by_side else 0).text_content()
            assert view_of(run).layout == "form" or shown.replace("\n", "") == run.text.replace(
                "\n", ""
            )
            expect(tour.locator("input.scrubber")).to_be_in_viewport()
            if view_of(run).layout == "form":
                expect(tour.locator(".canvas .field").last).to_be_in_viewport(ratio=0.9)
            lanes = len(scene.race.lanes) if scene.race else 4 * bool(scene.side_by_side)
            expect(tour.locator(".lane:visible")).to_have_count(lanes)
        page.keyboard.press("PageDown" if number % 2 else "ArrowRight")
    expect(tour).to_contain_text("This is not Mercury")


def test_it_opens_playing_while_the_models_download(browser, worker, monkeypatch):
    gate = threading.Event()

    def slow_download(name, placement, report):
        report(f"Downloading {name}: 0.30 of 0.60 GB", 0.5)
        gate.wait(120)
        raise hosting.PlaygroundError("Could not download it.")

    monkeypatch.setattr(hosting, "open_model", slow_download)
    with (
        serve(create_app(hosting.Host(None, worker))) as url,
        browser.new_context(**PROJECTOR) as context,
    ):
        try:
            (page := context.new_page()).goto(url)
            expect(page.locator(".tour .player")).to_have_class(re.compile("playing"))
            expect(page.locator("#notice")).to_contain_text(f"Downloading {BUILTIN_MASKED}: 0.30")
            assert page.get_by_role("tab").count() == 6
            assert context.request.get(f"{url}/health").status == 503
            expect(page.locator("#prompt")).to_be_hidden()
            walk_the_tour(page)
        finally:
            gate.set()
        expect(page.locator("#notice")).to_contain_text("Could not download it.")


def test_the_exported_tour_plays_with_the_network_off(browser, tmp_path):
    assert main(["export", "tour", "--output", str(tmp_path / "tour.html")]) == 0
    page = open_offline(browser, tmp_path / "tour.html")
    page.set_viewport_size(PROJECTOR["viewport"])
    walk_the_tour(page)
    page.clock.install()
    page.reload()
    page.locator(".tour .playing").wait_for()
    for _ in range(3):
        page.clock.run_for(10_000)
    expect(page.locator(".tour h2")).not_to_contain_text("1 of")  # nobody had touched it
    expect(page.get_by_role("button", name="Try it live")).to_have_count(0)
    page.context.close()


def test_real_try_it_live_keeps_the_pinned_ending_and_races_the_puzzle(open_tab):
    tab = open_tab("Writing", "/", **PROJECTOR)
    live, following = (tab.page.get_by_role("button", name=n) for n in ("Try it live", "Next"))
    following.click()
    assert tab.finish(live.click).endswith(" and the ships came home safely.")
    expect(tab.page.locator(".tour")).to_have_count(0)
    for frame in tab.every_frame():
        assert "".join(token["text"] for token in frame[-7:]) == " and the ships came home safely."

    tab.page.get_by_role("link", name="Tour").click()
    for _ in range(3):
        following.click()
    live.click()
    headline = tab.page.locator("#compare-headline")
    expect(headline).to_contain_text("Diffusion solved it")
    expect(headline).to_be_in_viewport()
    expect(tab.page.locator("#compare-player .baseline .clash").first).to_be_visible()


def test_real_a_story_settles_out_of_order_and_nothing_moves(open_tab):
    tab = open_tab("Writing", **PROJECTOR)
    expect(tab.prompt).to_be_focused()
    expect(tab.page.locator(".tour")).to_have_count(0)
    story = tab.ask("an otter who collects shiny pebbles")
    assert "otter" in story.lower()
    expect(tab.answer.locator(".plain-whole")).to_be_in_viewport(ratio=1)
    expect(tab.player.locator(".candidate")).to_have_count(4)
    assert tab.player.locator(".chosen .story").text_content() == story == tab.canvas.text_content()
    assert tab.figure("passes") == "68"
    other = tab.player.locator(".candidate:not(.chosen)").first
    other.click()
    assert tab.canvas.text_content() == other.locator(".story").text_content()

    tab.start("17 times 23")
    tab.finish(tab.notice.get_by_role("button", name="Run it in Maths").click)
    expect(tab.answer.locator(".by")).to_contain_text("SmolLM2-360M-Instruct), 362M parameters")
    expect(tab.prompt).to_have_value("17 times 23")
    tab.choose("Short writing", "writing")

    tab.set(best_of=1)
    expect(tab.part("seed", "input")).to_have_value("")
    tab.ask("an otter who collects shiny pebbles")
    frames = tab.every_frame()
    early = [token["state"] for token in frames[5]]
    assert len(frames) == 17
    assert "settled" in early[24:]
    assert "guess" in early[:24]
    for before, after in pairwise(frames):
        for one, other in zip(before, after, strict=True):
            assert one["place"][1] == other["place"][1]
            assert abs(one["place"][0] - other["place"][0]) <= 5  # a word's pieces close their gap


def test_real_a_story_races_a_larger_model_and_says_so(open_tab):
    tab = open_tab("Compare", **PROJECTOR)
    tab.choose("Short writing", "writing")
    tab.start()
    expect(tab.part("result")).to_contain_text("149 million parameters against the baseline's 362")
    expect(tab.part("headline", "[data-verdict=neutral]")).to_be_in_viewport()


def test_a_puzzle_is_typed_dealt_and_solved(open_tab):
    tab = open_tab("Sudoku", **PROJECTOR)
    first = tab.part("puzzle").get_by_label("Row 1, column 1")
    expect(tab.part("puzzle").get_by_label("Row 1, column 2")).to_have_value("5")
    first.press("5")
    expect(first).to_have_attribute("aria-invalid", "true")
    tab.start()
    expect(tab.notice).to_contain_text("5 twice in one row: at row 1, column 1")
    first.press("1")
    assert tab.ask().startswith("156389427\n")
    expect(tab.answer.get_by_text("✓ Solved")).to_be_in_viewport()
    expect(tab.charts().locator(".hm, .barlayer .trace")).to_have_count(2)
    assert {token["state"] for token in tab.every_frame()[1]} == {"settled", "guess"}

    tab.set(steps=1)
    tab.finish(tab.part("new-hard").click)
    expect(tab.canvas.locator(".given")).to_have_count(25)
    tab.prompt.fill("no puzzle")
    expect(tab.part("puzzle").get_by_label("Row 1, column 2")).to_have_value("")
    tab.ask("." * 81)
    expect(tab.answer).to_contain_text("several solutions")
    expect(tab.canvas.locator(".clash").first).to_be_visible()


@pytest.mark.parametrize(
    ("name", "payoff"),
    [(None, ".markdown p"), ("Code", ".summary.ok"), ("Maths", ".summary.ok, .katex")],
)
def test_real_the_payoff_is_in_view_on_a_projector(open_tab, name, payoff):
    tab = open_tab(name, **PROJECTOR)
    tab.ask()
    assert tab.page.evaluate("scrollY") == 0
    for part in (tab.answer.locator(payoff).first, tab.answer.locator(payoff).last, tab.scrubber):
        expect(part).to_be_in_viewport(ratio=1)


def test_steps_and_creativity_are_in_view_in_every_mode(open_tab):
    tab = open_tab("Writing", **PROJECTOR)
    for mode in FIRST_TAB_MODES:
        tab.choose(PAGE_MODES[mode].label, mode)
        for name in ("steps", "creativity"):
            expect(tab.part(name, "input[type=range]")).to_be_in_viewport(ratio=1)
    tab.page.get_by_role("button", name="How it works").click()
    expect(tab.page.locator(".how")).to_be_in_viewport()


def test_each_mode_keeps_its_own_settings_and_the_theme_is_remembered(open_tab):
    tab = open_tab("Writing")
    steps = tab.part("steps", "input[type=number]")
    tab.prompt.fill("a snail")
    tab.set(steps=40)
    tab.choose("Code", "code")
    expect(steps).to_have_value("32")
    expect(tab.page).to_have_url(re.compile(r"\?mode=code"))
    tab.set(steps=9)
    tab.choose("Short writing", "writing")
    expect(steps).to_have_value("40")
    expect(tab.prompt).to_have_value("a snail")
    tab.choose("Code", "code")
    expect(steps).to_have_value("9")

    tab.page.get_by_label("Switch between light and dark").click()
    tab.page.reload()
    Tab(tab.page, "Code")
    expect(steps).to_have_value("9")
    tab.choose("Short writing", "writing")
    expect(tab.prompt).to_have_value("a snail")
    expect(tab.page.locator("body")).to_have_class(re.compile("dark"))


def test_a_swipe_over_the_player_scrolls_and_a_tap_opens_a_card_that_closes(open_tab, dictate):
    dictate("Several words to touch with a finger.")
    tab = open_tab(**PHONE)
    tab.ask()
    card, token = tab.player.get_by_role("tooltip"), tab.canvas.locator(".token").first
    token.scroll_into_view_if_needed()
    before, box = tab.page.evaluate("scrollY"), token.bounding_box()
    touch = tab.page.context.new_cdp_session(tab.page)
    for kind, moved in [("touchStart", 0), *(("touchMove", 12 * n) for n in range(1, 7))]:
        point = {"x": box["x"] + 5, "y": box["y"] + 5 + moved}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    tab.page.wait_for_function(f"scrollY < {before}")
    expect(card).to_be_hidden()
    expect(tab.part("stop")).to_be_in_viewport()
    token.tap()
    expect(card).to_be_visible()
    tab.player.locator(".figures").first.tap()
    expect(card).to_be_hidden()
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360
