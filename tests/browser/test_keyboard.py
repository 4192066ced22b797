"""Every job is done with the keyboard alone, and no key leaves the focus nowhere."""

from playwright.sync_api import expect


def turn_by_keys(tab, switch, value):
    tab.tab_to(tab.part(f"{switch} :checked"))
    while not tab.part(f"{switch} [value={value}]").is_checked():
        tab.page.keyboard.press("ArrowRight")
    tab.wait()


def item(tab, start):
    return tab.part(f".menu:popover-open :is(a, button):text-matches('^{start}')").first


def test_real_the_playground(open_tab):
    tab = open_tab("gaps")
    keys = tab.page.keyboard
    turn_by_keys(tab, "#mode", "proofread")
    tab.tab_to(tab.prompt)
    keys.press("Control+a")
    keys.type("We did not recieve it.")
    tab.finish(lambda: tab.press("Generate"))
    tab.press(tab.canvas.locator(".edit"))
    expect(tab.answer).to_have_attribute("data-source", "We did not recieve it.")
    tab.press("Export")
    with tab.page.expect_download():
        tab.press(item(tab, "Recording"))
    tab.press("Examples")
    tab.finish(lambda: tab.press(item(tab, "Broken function")))
    tab.press("Undo")
    expect(tab.prompt).to_have_value("We did not recieve it.")
    tab.finish(lambda: tab.press("Side by side"))
    tab.finish(lambda: tab.press(tab.part("[data-varies]"), "ArrowDown"))

    turn_by_keys(tab, "#mode", "chat")
    tab.press(tab.part(".settings summary").first)
    tab.tab_to(tab.control("max_tokens"))
    keys.press("Control+a")
    keys.type("4")
    tab.finish(lambda: tab.press("Race"))
    tab.finish(lambda: tab.press("Generate"))
    tab.finish(lambda: tab.press("Continue"))
    tab.tab_to(tab.part("#follow-up"))
    keys.type("Why?")
    tab.finish(lambda: tab.press(tab.part("#follow-up")))
    tab.finish(lambda: tab.press("Retry"))
    tab.finish(lambda: tab.press("Replay"))
    tab.press("Edit")
    tab.press(tab.part(".chip").first, "Space")
    tab.press(tab.part(".board [data-do=pin]").first)
    tab.finish(lambda: tab.press("Denoise again"))
    expect(tab.part(".board .pinned")).to_have_count(1)
    tab.press(tab.details.locator("summary").first)
    tab.press("Server")
    tab.press(tab.page.get_by_label("Its address"), "Escape")
    tab.press("Tour & help")
    tab.press(item(tab, "Play the tour"))
    expect(tab.part(".tour h2")).to_contain_text("1 of")
    keys.press("Escape")
    expect(tab.button("Tour & help")).to_be_focused()


def test_explore_and_the_library(open_tab):
    tab = open_tab("sudoku")
    keys = tab.page.keyboard
    tab.finish(lambda: tab.press("Generate"))
    tab.press("Export")
    tab.press("Add to my tour")
    expect(tab.part(".menu:popover-open")).to_contain_text("Added as scene")
    keys.press("Escape")

    tab.press(tab.page.get_by_role("tab", name="Explore"))
    tab.press("Sweep my prompt")
    expect(tab.part("#explore-results")).to_contain_text("Finished")
    tab.press(tab.part("#explore-results [data-do=play_point]").last)
    expect(tab.part("#explore-player .player")).to_be_focused()
    tab.finish(lambda: tab.press("Use in the Playground"))

    tab.press(tab.page.get_by_role("tab", name="Library"))
    tab.finish(lambda: tab.press("Open"))
    tab.press(tab.page.get_by_role("tab", name="Library"))
    entries = tab.part("#saved-list article")
    count = entries.count()
    tab.press("Delete")
    tab.press("For good?")
    expect(entries).to_have_count(count - 1)

    turn_by_keys(tab, "#library-view", "tours")
    titles = tab.page.get_by_label("Scene title")
    tab.press("Add a stock scene")
    tab.press(item(tab, "."))
    expect(titles).to_have_count(2)
    second = titles.last.input_value()
    tab.press("Move down")
    expect(titles.first).to_have_value(second)
    tab.press("Remove")
    expect(titles).to_have_count(1)
    tab.press("Undo")
    expect(titles).to_have_count(2)
    tab.press("Present")
    expect(tab.part(".tour h2")).to_contain_text("1 of 2")
    keys.press("ArrowRight")
    expect(tab.part(".tour h2")).to_contain_text("2 of 2")
    tab.finish(lambda: tab.press("Try it live"))
    expect(tab.answer).to_contain_text("✓ Solved")
