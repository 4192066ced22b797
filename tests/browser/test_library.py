"""The tour, Explore and the Library."""

import json
import re
import threading
import time
from pathlib import Path

from playwright.sync_api import expect

from engine.measure.saved import open_saved, open_saved_or_tour
from engine.measure.tour import Scene, Tour
from mercury_ui.cli import main
from mercury_ui.page.app import create_app
from mercury_ui.server import host as hosting
from mercury_ui.server import library
from mercury_ui.server.tours import fetch_tour, keep_tour
from mercury_ui.views.tour import stock_tour
from tests.browser.driver import PROJECTOR, Tab, open_offline
from tests.serving import serve

SAMPLES = Path(__file__).parents[1] / "samples"
CAPTION = "<b>Our</b> puzzle </script> {{ 7 }}, which is typed as quickly as a person can type it"


def walk_the_tour(page):
    tour, scenes = page.locator(".tour"), stock_tour().scenes
    assert len(scenes) == 7
    for number, scene in enumerate(scenes):
        expect(tour.locator(".sentence")).to_have_text(scene.caption)
        if scene.lead:
            expect(tour.locator(".recorded")).to_contain_text("A recording of a real run")
            expect(tour.locator(".scrubber")).to_be_in_viewport()
            tour.locator(".scrubber").click()  # after which a clicker must still turn the scenes
        page.keyboard.press("PageDown" if number % 2 else "ArrowRight")
    expect(tour).to_contain_text("This is not Mercury")


def test_it_opens_on_the_tour_while_the_models_download(context, host, monkeypatch):
    gate = threading.Event()

    def slow_download(name, placement, report):
        report(f"Downloading {name}: 0.30 of 0.60 GB", 0.5)
        gate.wait(120)
        raise hosting.PlaygroundError("Could not download it.")

    monkeypatch.setattr(hosting, "open_model", slow_download)
    with serve(create_app(hosting.Host(None, host.worker))) as url, context.new_page() as page:
        try:
            page.goto(url)
            expect(page.locator(".tour .race .diffusion [data-kind=edits]")).to_be_visible()
            expect(page.locator(".tour")).to_contain_text("Downloading builtin-proofread: 0.30")
            assert page.locator(".tour").bounding_box() == {"x": 0, "y": 0, **page.viewport_size}
            assert context.request.get(f"{url}/health").status == 503
            walk_the_tour(page)
        finally:
            gate.set()
        page.keyboard.press("Escape")
        expect(page.locator("#notice")).to_contain_text("Could not download it.")


def test_the_exported_tour_plays_by_itself_with_the_network_off(browser, tmp_path):
    assert main(["export", "tour", "--output", str(tmp_path / "tour.html")]) == 0
    with open_offline(browser, tmp_path / "tour.html") as page:
        walk_the_tour(page)
        page.clock.install()
        page.reload()
        page.locator(".tour .playing").wait_for()
        page.clock.run_for(60_000)
        expect(page.locator(".tour h2")).not_to_contain_text("1 of")  # nobody had touched it
        expect(page.get_by_role("button", name="Try it live")).to_have_count(0)


def test_real_try_it_live_runs_the_recording_and_leaves_no_setting_behind(open_tab):
    tab = open_tab(None)
    for _ in range(3):
        tab.button("Next →").click()
    tab.finish(tab.button("Try it live").click)
    expect(tab.part(".tour")).to_have_count(0)
    expect(tab.player.locator("h3")).to_have_text(["2 steps", "4 steps", "8 steps", "16 steps"])
    expect(tab.answer).to_contain_text("seed 0")
    for name, value in {"seed": "", "best_of": "4"}.items():
        expect(tab.control(name)).to_have_value(value)


def test_a_long_tour_is_edited_in_two_tabs_and_nothing_typed_is_lost(open_tab, browser, tmp_path):
    puzzle = next(scene for scene in stock_tour().scenes if scene.lead.model.name == "sudoku")
    scenes = [Scene.of(puzzle.lead, f"Scene {number}") for number in range(19)]
    tour_id = keep_tour(Tour("Long", scenes))
    first, second = open_tab("sudoku"), open_tab("sudoku")
    first.ask()
    first.button("Export").click()
    first.button("Add to my tour").dblclick()
    expect(first.button("Added as scene 20")).to_be_visible()
    for tab in (first, second):
        tab.turn_to("Library", "My tours")
        expect(tab.page.get_by_label("Caption")).to_have_count(20)

    first.button("Move down").first.click()
    expect(first.page.get_by_label("Scene title").first).to_have_value("Scene 1")
    second.page.get_by_label("Caption").first.press_sequentially(CAPTION)  # which is still Scene 0
    second.page.reload()
    expect(second.page.get_by_label("Caption").nth(1)).to_have_value(CAPTION)
    expect(second.part(".saving")).to_have_text("All saved")
    first.button("Remove").nth(1).dblclick()
    expect(first.page.get_by_label("Caption")).to_have_count(19)
    first.button("Undo").click()
    first.page.get_by_label("Conclusion").press_sequentially("Let us try it.")
    saved = open_saved_or_tour(first.export("Recording", tmp_path))
    assert saved == fetch_tour(tour_id)
    assert [scene.caption for scene in saved.scenes] == ["", CAPTION, *[""] * 18]
    assert saved.conclusion == "Let us try it."

    with open_offline(browser, first.export("HTML", tmp_path)) as exported:
        exported.emulate_media(media="print")
        expect(exported.locator(".brief").get_by_text(CAPTION)).to_be_visible()
    first.button("Present").click()
    expect(first.part(".tour h2")).to_have_text("1 of 21 · Scene 1")
    first.button("Try it live").click()
    expect(first.answer).to_contain_text("✓ Solved")


def test_a_conversation_and_a_tour_outlast_a_restart_of_the_server(browser, host, dictate):
    dictate("Noted.")
    with browser.new_page(**PROJECTOR) as page:
        with serve(create_app(host)) as url:
            page.goto(f"{url}/?mode=chat")
            tab = Tab(page)
            tab.ask("I keep bees.")
            tab.follow_up("And goats.")
            tab.pick("Export", "Add to my tour")
            expect(tab.button("Added as scene 1")).to_be_visible()
            tab.turn_to("Library", "My tours")
            page.get_by_label("Caption").fill("Before")
            expect(tab.part(".saving")).to_have_text("All saved")
        page.get_by_label("Caption").fill("While it was down")
        expect(tab.part(".saving")).to_have_text("Not saved")
        with serve(create_app(host), int(url.rsplit(":", 1)[1])):
            page.reload()
            expect(tab.part(".saving")).to_have_text("All saved")
            expect(page.get_by_label("Caption")).to_have_value("While it was down")
            tab.turn_to("Playground")
            dictate("More than fits. " * 20)
            tab.set(max_tokens=8)
            tab.part(".studio:visible .settings summary").click()
            tab.follow_up("What do I keep?")
            asked = ["I keep bees.", "And goats.", "What do I keep?"]
            expect(tab.part(".bubble.user")).to_have_text(asked)
            expect(tab.button("Continue")).to_be_visible()
            assert tab.controls_in_view() <= 35  # in the most crowded of a conversation's states


def test_a_sweep_of_a_file_is_charted_played_reported_and_adopted(
    open_tab, dictate, browser, tmp_path
):
    dictate("It is 28.")
    rows = "".join(f"What is {n} times 7?;{7 * n}\n" for n in range(4, 14))
    (tmp_path / "mine.csv").write_text(f"Question;Answer\n{rows}", "utf-16")
    tab = open_tab()
    tab.turn_to("Explore")
    results, charts = tab.part("#explore-results"), tab.part("#explore-charts")
    expect(results).to_contain_text("Recorded with builtin-masked")
    tab.set(source="file", steps="4, 32")
    tab.part("#explore-file [type=file]").set_input_files(tmp_path / "mine.csv")
    expect(tab.part("#explore-estimate")).to_contain_text("30 answers")
    tab.part("#explore-generate").click()
    expect(results).to_contain_text("Finished: 30 of 30")
    results.get_by_label("Agreement").check()
    results.get_by_label("Chart against steps").check()
    results.locator("[href$='by_steps=True']").first.wait_for(state="attached")
    expect(results.get_by_label("Chart against steps")).to_be_focused()
    assert "13 times 7" in tab.export("CSV", tmp_path, results).read_text("utf-8-sig")
    report = tab.export("HTML", tmp_path, results)
    with open_offline(browser, report, ".scatterlayer .point") as page:
        expect(page.locator(".gtitle")).to_have_text("Agreement against steps")
        expect(page.locator(".filmstrips")).to_have_count(10)
    charts.scroll_into_view_if_needed()
    charts.locator(".scatterlayer .point").first.click(force=True, delay=100)
    expect(tab.part("#explore-player .canvas")).to_have_text("It is 28.")
    assert tab.finish(tab.button("Use in the Playground").click) == "It is 28."
    expect(tab.prompt).to_have_value("What is 4 times 7?")

    dictate("Some words here.", on_pass=lambda _: time.sleep(0.1))
    tab.turn_to("Explore")
    tab.part("#explore-generate").click()
    expect(results.locator("tr").nth(2)).to_be_visible()
    tab.part("#explore-stop").click()
    expect(results.locator("h3").first).to_contain_text("Stopped")
    assert [entry.kind for entry in library.recent()[0]] == ["Sweep", "Run", "Sweep"]


def test_saved_results_are_listed_opened_run_again_and_deleted(
    open_tab, dictate, tmp_path, monkeypatch
):
    monkeypatch.setattr(library, "LISTED", 2)
    for name in ("sweep", "race"):
        library.keep(open_saved(SAMPLES / f"{name}-v1.json"))
    dictate("<b>First</b>")
    tab = open_tab()
    tab.ask("<i>Hi</i>")
    tab.turn_to("Library")
    entries = tab.part("#saved-list article")
    tab.button("Show older (1)").click()
    expect(entries).to_have_count(3)
    entries.first.get_by_label("Title").fill("My <b>title")
    with tab.page.expect_response(re.compile("component_server")):
        entries.first.get_by_label("Title").press("Enter")
    tab.part("#saved-search").fill("TITLE")
    expect(entries.locator(".preview")).to_have_text(["<b>First</b>"])
    dictate("Again.")
    assert tab.finish(tab.button("Run again").click) == "Again."
    expect(tab.answer.locator(".request b")).to_have_text("<i>Hi</i>")

    tab.turn_to("Library")
    tab.button("Delete").dblclick()
    tab.button("For good?").click()
    expect(entries).to_have_count(0)
    sample = (SAMPLES / "run-v1.json").read_bytes()
    for name, data, complaint in [
        ("cut.json", sample[:300], "cut.json is cut short"),
        ("newer.json", json.dumps(json.loads(sample) | {"version": 9}).encode(), "Upgrade"),
    ]:
        (tmp_path / name).write_bytes(data)
        tab.part("#saved-upload").set_input_files(tmp_path / name)
        expect(tab.part("#library-notice")).to_contain_text(complaint)
    for name, part in {
        "race": "#answer .headline",
        "sweep": "#explore-results .tool.opens",
    }.items():
        tab.turn_to("Library")
        tab.part("#saved-upload").set_input_files(SAMPLES / f"{name}-v1.json")
        expect(tab.part(part)).to_be_visible()
