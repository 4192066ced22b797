import json
import re
import threading
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from engine.measure.saved import open_saved
from mercury_ui.server import library
from mercury_ui.views.race import race_headline
from tests.browser.driver import Tab, download, open_offline

SAMPLES = Path(__file__).parents[1] / "samples"


def upload(tab, path):
    with tab.page.expect_file_chooser() as chooser:
        tab.page.get_by_role("button", name="Open a file").click()
    chooser.value.set_files(path)


def test_real_race(open_tab, browser, tmp_path):
    tab = open_tab("Compare")
    tab.set(max_tokens=32)
    tab.start()
    card = tab.part("result", ".result")
    race = open_saved(download(tab, card, "JSON", tmp_path))
    ours, theirs, with_lookups = race.lanes
    assert (theirs.with_lookups, with_lookups.with_lookups) == (False, True)
    assert ours.forward_passes < theirs.forward_passes == 32
    expect(tab.part("headline")).to_have_text(race_headline(race))
    expect(card).to_contain_text("the same weights, left to right")
    expect(card).to_contain_text("identical" if race.identical else "The answers differ")
    expect(tab.charts().locator(".scatterlayer .trace")).to_have_count(3)

    # On the shared clock, each lane shows the passes that it had made by then.
    times = sorted(frame.seconds for run in race.lanes for frame in run.frames)
    tab.scrubber.fill("15")
    made = [str(sum(frame.seconds <= times[14] for frame in run.frames)) for run in race.lanes]
    expect(tab.player.locator("[data-figure=passes]")).to_have_text(made)

    tab.part("cost").get_by_label("Hardware").fill("3.6")
    cost = tab.part("cost", "td").first.inner_text()
    assert float(cost.replace(",", "")) == pytest.approx(1000 / ours.tokens_per_second, rel=0.01)

    exported = open_offline(browser, download(tab, card, "HTML", tmp_path))
    expect(exported.locator(".canvas")).to_have_text([run.text for run in race.lanes])
    exported.context.close()


def test_real_sweep_and_choosing_a_point(open_tab, browser, tmp_path):
    tab = open_tab("Explore")
    (tmp_path / "mine.csv").write_text("Question;Answer\nWhat is 4 times 7?;28\n", "utf-16")
    tab.part("source", "input").click()
    tab.page.get_by_role("option", name="My file").click()
    tab.part("file", "input[type=file]").set_input_files(tmp_path / "mine.csv")
    tab.part("steps", "input").fill("4, 12, 32")
    tab.part("creativity", "input").fill("0")
    tab.part("max-tokens", "input").fill("128")
    expect(tab.part("estimate")).to_contain_text("4 answers: up to about")
    tab.start()
    results = tab.part("results")
    expect(results).to_contain_text("Finished: 4 of 4")
    expect(results).to_contain_text("Accuracy")
    expect(results.locator(".filmstrip h4")).to_have_text(["4 steps", "12 steps", "32 steps ★"])
    expect(results.locator(".advice")).to_contain_text("too few prompts")
    sweep = open_saved(download(tab, results, "JSON", tmp_path))
    assert "What is 4 times 7?" in download(tab, results, "CSV", tmp_path).read_text("utf-8-sig")

    point = tab.charts("trade-off").locator(".scatterlayer .trace").nth(1).locator(".point").first
    point.hover(force=True)
    expect(tab.part("trade-off", ".hovertext")).to_be_visible()
    point.click(force=True)
    expect(tab.canvas).to_have_text(sweep.trials[1].text)

    results.get_by_label("Agreement").check()
    expect(tab.charts("trade-off").locator(".ytitle")).to_contain_text("Agreement")
    expect(results.get_by_label("Agreement")).to_be_focused()

    results.get_by_label("Chart against steps").check()
    expect(tab.charts("trade-off").locator(".xtitle")).to_have_text("Steps")

    report = open_offline(browser, download(tab, results, "HTML", tmp_path), ".scatterlayer .point")
    expect(report.locator(".gtitle")).to_have_text("Agreement against steps")
    expect(report.locator(".advice")).to_have_text(re.compile("Use 32 steps"))
    expect(report.locator(".filmstrip")).to_contain_text(sweep.trials[-1].text[:20])
    report.context.close()

    first = Tab(tab.page, None)
    apply = results.get_by_role("button", name="Use in the Playground")
    assert first.finish(apply.click) == sweep.trials[-1].text
    assert first.figure("passes") == str(sweep.trials[-1].passes)


def test_a_stopped_sweep_keeps_its_trials_and_opens_again(open_tab, dictate):
    dictate("Some words here.", on_pass=lambda _: time.sleep(0.1))
    tab = open_tab("Explore")
    tab.start()
    expect(tab.part("results", "h3").first).to_contain_text("Sweeping")
    expect(tab.part("results", "tr").nth(2)).to_be_visible()
    tab.part("stop").click()
    expect(tab.part("results", "h3").first).to_contain_text("Stopped")
    count = tab.part("results", "h3").first.inner_text().partition(":")[2]

    later = open_tab("Saved")
    later.part("list").get_by_role("button", name="Open").click()
    expect(later.page.locator("#explore-results h3").first).to_contain_text(count)


def test_saved_runs_are_listed_exported_run_again_and_deleted(open_tab, dictate, browser, tmp_path):
    text = "</script><b>$x^2$</b> @@libraries@@ 你好"
    dictate(text)
    first = open_tab()
    first.ask("<i>Hi</i></script>")
    exported = open_offline(browser, download(first, first.answer, "HTML", tmp_path))
    expect(exported.locator(".canvas")).to_have_text(text)
    expect(exported.locator("h1")).to_have_text("<i>Hi</i></script>")
    expect(exported.locator(".katex")).to_be_visible()
    exported.keyboard.press("Home")
    expect(exported.locator(".canvas")).to_have_text("")
    exported.keyboard.press("Space")
    expect(exported.locator(".canvas")).to_have_text(text)
    exported.context.close()

    tab = open_tab("Saved")
    entries = tab.part("list", "article")
    expect(entries.locator("b")).to_have_text(["<i>Hi</i></script>"])
    assert tab.finish(entries.get_by_role("button", name="Open").click) == text
    dictate("Again.")
    assert tab.finish(entries.get_by_role("button", name="Run again").click) == "Again."
    expect(entries).to_have_count(2)
    expect(tab.answer.locator(".request")).to_have_text("<i>Hi</i></script>")
    entries.last.get_by_role("button", name="Rename").click()
    entries.get_by_label("Title").fill("The <b>first")
    entries.get_by_label("Title").press("Enter")
    for words, found in (("FIRST", "The <b>first"), ("again", "<i>Hi</i></script>")):
        tab.part("search", "input").fill(words)
        expect(entries.locator("b")).to_have_text([found])
    tab.part("search", "input").fill("")
    expect(entries.locator(".preview")).to_have_text(["Again.", text])
    entries.first.get_by_role("button", name="Delete").dblclick()
    entries.first.get_by_role("button", name="Delete for good?").click()
    expect(entries).to_have_count(1)
    expect(tab.player).to_be_hidden()


def test_a_bad_file_is_refused_and_the_view_stays(open_tab, tmp_path):
    tab = open_tab("Saved")
    sample = (SAMPLES / "run-v1.json").read_bytes()
    text = tab.finish(lambda: upload(tab, SAMPLES / "run-v1.json"))
    for name, data, complaint in [
        ("cut.json", sample[:300], "cut.json is cut short"),
        ("foreign.json", b"{}", "is not a mercury-playground-run"),
        ("newer.json", json.dumps(json.loads(sample) | {"version": 9}).encode(), "Upgrade"),
    ]:
        (tmp_path / name).write_bytes(data)
        upload(tab, tmp_path / name)
        expect(tab.notice).to_contain_text(complaint)
        expect(tab.canvas).to_have_text(text)
    upload(tab, SAMPLES / "race-v1.json")
    expect(tab.part("race-headline", "[data-verdict]")).to_be_visible()
    expect(tab.player).to_be_hidden()


def test_the_presentation_view(open_tab, dictate):
    dictate("A few words to show to a room: $2 + 2 = 4$.")
    tab = open_tab()
    tab.ask("Say <b>something</b>")

    def type_size():
        return tab.canvas.evaluate("node => parseFloat(getComputedStyle(node).fontSize)")

    usual, last = type_size(), tab.step()
    tab.player.press("f")
    tab.page.wait_for_function("document.fullscreenElement")
    assert type_size() > 1.5 * usual
    expect(tab.player.locator(".asked")).to_have_text("Say <b>something</b>")
    expect(tab.player.locator(".found")).to_have_text("✓ SymPy confirms 1 equality")
    for part in (".banner", ".clock"):
        expect(tab.player.locator(part)).to_be_in_viewport()
    tab.page.keyboard.press("PageUp")
    tab.player.get_by_label("Step back").click()
    assert tab.figure("passes") == str(last - 2)
    expect(tab.player.locator(".status")).to_contain_text("Replay")
    tab.page.keyboard.press("Escape")
    expect(tab.player.locator(".banner")).to_be_hidden()


def test_running_work_survives_a_refused_race_and_a_saved_sweep(open_tab, dictate):
    gate = threading.Event()
    dictate("Some words here.", on_pass=lambda _: gate.wait(120))
    tab = open_tab("Compare")
    try:
        tab.start()
        expect(tab.player).to_contain_text("Warming up")
        tab.start("")
        expect(tab.notice).to_contain_text("prompt is empty")
        explore = Tab(tab.page, "Explore")
        explore.part("steps", "input").fill("32")
        explore.start()
        expect(explore.part("results", "h3").first).to_contain_text("Waiting")
        saved = Tab(tab.page, "Saved")
        upload(saved, SAMPLES / "sweep-v1.json")
        expect(saved.notice).to_contain_text("A sweep is running")
    finally:
        gate.set()
    expect(explore.part("results", "h3").first).to_contain_text("Finished: 12 of 12")
    expect(tab.part("result")).to_contain_text("The answers are identical")


def test_saved_reaches_older_items(open_tab, monkeypatch):
    monkeypatch.setattr(library, "LISTED", 2)
    for name in ("run", "race", "sweep"):
        library.keep(open_saved(SAMPLES / f"{name}-v1.json"))
    tab = open_tab("Saved")
    tab.part("list").get_by_role("button", name="Show older (1)").click()
    expect(tab.part("list", "article")).to_have_count(3)
