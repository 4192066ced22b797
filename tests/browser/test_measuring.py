import json
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from engine.measure.saved import open_saved

SAMPLES = Path(__file__).parents[1] / "samples"


def download(tab, scope, label, folder):
    with tab.page.expect_download() as started:
        scope.get_by_role("link", name=f"↓ {label}").click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def upload(tab, path):
    with tab.page.expect_file_chooser() as chooser:
        tab.page.get_by_role("button", name="Open a file").click()
    chooser.value.set_files(path)


def open_offline(browser, path):
    page = browser.new_context(offline=True).new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.locator("input.scrubber:enabled").wait_for()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    return page


def test_real_race(open_tab, browser, tmp_path):
    tab = open_tab("Compare")
    tab.set(max_tokens=32)
    tab.start()
    card = tab.part("result", ".result")
    race = open_saved(download(tab, card, "JSON", tmp_path))
    ours, theirs = race.diffusion, race.baseline
    assert ours.forward_passes < theirs.forward_passes == 32
    expect(card.locator(".headline")).to_have_text(race.verdict())
    expect(card).to_contain_text("the same weights, left to right")
    expect(card).to_contain_text("identical" if race.identical else "The answers differ")
    expect(tab.page.locator(".scatterlayer .trace")).to_have_count(2)

    # On the shared clock, each lane shows the passes that it had made by then.
    times = sorted(frame.seconds for run in (ours, theirs) for frame in run.frames)
    tab.scrubber.fill("15")
    made = [str(sum(frame.seconds <= times[14] for frame in run.frames)) for run in (ours, theirs)]
    expect(tab.player.locator("[data-figure=passes]")).to_have_text(made)

    tab.part("cost").get_by_label("Hardware").fill("3.6")
    cost = tab.part("cost", "[data-lane='0'] td").first.inner_text()
    assert float(cost.replace(",", "")) == pytest.approx(1000 / ours.tokens_per_second, rel=0.01)
    tab.part("cost").get_by_label("Another API: price").fill("2")
    expect(tab.part("cost", "tr").last).to_contain_text("20.00")

    exported = open_offline(browser, download(tab, card, "HTML", tmp_path))
    expect(exported.locator(".canvas")).to_have_text([ours.text, theirs.text])
    exported.context.close()


def test_real_sweep_and_choosing_a_point(open_tab, tmp_path):
    tab = open_tab("Explore")
    (tmp_path / "mine.csv").write_text("Question;Answer\nSolve 4x = 28.;7\n", "utf-16")
    tab.part("source", "input").click()
    tab.page.get_by_role("option", name="My file").click()
    tab.part("file", "input[type=file]").set_input_files(tmp_path / "mine.csv")
    tab.part("steps", "input").fill("4, 12, 32")
    tab.part("creativity", "input").fill("0")
    tab.part("max-tokens", "input").fill("32")
    expect(tab.part("estimate")).to_contain_text("4 answers: up to about")
    tab.start()
    results = tab.part("results")
    expect(results).to_contain_text("Finished: 4 of 4")
    expect(results).to_contain_text("Accuracy")
    expect(tab.part("filmstrip", "h4")).to_have_text(["4 steps", "12 steps", "32 steps"])
    expect(tab.part("heat-map", ".hm")).to_be_visible()
    sweep = open_saved(download(tab, results, "JSON", tmp_path))
    assert "Solve 4x = 28." in download(tab, results, "CSV", tmp_path).read_text("utf-8-sig")

    point = tab.part("trade-off", ".scatterlayer .trace").nth(1).locator(".point").first
    point.hover(force=True)
    expect(tab.part("trade-off", ".hovertext")).to_be_visible()
    point.click(force=True)
    expect(tab.canvas).to_have_text(sweep.trials[1].text)

    results.get_by_label("Agreement").check()
    expect(tab.part("trade-off", ".ytitle")).to_contain_text("Agreement")
    steps = results.locator(".knee-row td").nth(1).inner_text()
    results.get_by_role("button", name="Use in the Playground").click()
    expect(tab.page.locator("#prompt")).to_be_visible()
    expect(tab.page.locator("#steps input[type=range]")).to_have_value(steps)


def test_a_stopped_sweep_keeps_its_trials_and_opens_again(open_tab, dictate):
    dictate("Some words here.", on_pass=lambda _: time.sleep(0.1))
    tab = open_tab("Explore")
    tab.start()
    expect(tab.part("results", "tr").nth(2)).to_be_visible()
    tab.part("stop").click()
    expect(tab.part("results", "h3")).to_contain_text("Stopped")
    count = tab.part("results", "h3").inner_text().partition(":")[2]

    later = open_tab("Saved")
    later.part("list").get_by_role("button", name="Open").click()
    expect(later.page.locator("#explore-results h3")).to_contain_text(count)


def test_saved_runs_are_listed_exported_run_again_and_deleted(open_tab, dictate, browser, tmp_path):
    text = "</script><b>$x^2$</b> @@katex@@ 你好"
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
    for _ in range(2):
        entries.first.get_by_role("button", name="Delete").click()
    expect(entries).to_have_count(1)


def test_a_bad_file_is_refused_and_the_view_stays(open_tab, tmp_path):
    tab = open_tab("Saved")
    sample = (SAMPLES / "run-v1.json").read_bytes()
    text = tab.finish(lambda: upload(tab, SAMPLES / "run-v1.json"))
    for name, data, complaint in [
        ("cut.json", sample[:300], "cut.json is cut short"),
        ("foreign.json", b"{}", "is not a mercury-playground-run"),
        ("newer.json", json.dumps(json.loads(sample) | {"version": 9}).encode(), "Upgrade"),
        ("huge.json", b" " * 50_000_001, "over 50 MB"),
    ]:
        (tmp_path / name).write_bytes(data)
        upload(tab, tmp_path / name)
        expect(tab.notice).to_contain_text(complaint)
        expect(tab.canvas).to_have_text(text)
    upload(tab, SAMPLES / "race-v1.json")
    expect(tab.part("race-result", ".headline")).to_be_visible()
    expect(tab.player).to_be_hidden()


def test_the_presentation_view(open_tab, dictate):
    dictate("A few words to show to a room.")
    tab = open_tab()
    tab.ask()

    def type_size():
        return tab.canvas.evaluate("node => parseFloat(getComputedStyle(node).fontSize)")

    usual, last = type_size(), tab.step()
    tab.player.press("f")
    tab.page.wait_for_function("document.fullscreenElement")
    assert type_size() > 1.5 * usual
    expect(tab.scrubber).to_be_hidden()
    tab.page.keyboard.press("PageUp")
    assert tab.figure("passes") == str(last - 1)
    tab.page.keyboard.press("Escape")
    expect(tab.scrubber).to_be_visible()
