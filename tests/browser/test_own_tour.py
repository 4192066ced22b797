from playwright.sync_api import expect

from mercury_ui.page.app import create_app
from mercury_ui.server import library
from tests.browser.driver import Tab, download, open_offline
from tests.serving import serve

CAPTION = "<b>Our</b> puzzle </script> @@libraries@@"


def open_editor(page):
    page.get_by_role("tab", name="Saved").click()
    page.locator("#library-view").get_by_label("My tours").check()
    return page.locator(".tour-editor")


def test_a_tour_is_built_reordered_restarted_presented_and_exported(browser, host, tmp_path):
    with browser.new_context(reduced_motion="reduce") as context:
        page = context.new_page()
        with serve(create_app(host, mode="sudoku")) as url:
            page.goto(url)
            (tab := Tab(page, "Sudoku")).start()
            tab.answer.get_by_role("button", name="Add to my tour").click()
            expect(tab.answer.get_by_role("button", name="Added as scene 1")).to_be_visible()
            editor = open_editor(page)
            editor.get_by_label("Caption").fill(CAPTION)
            editor.get_by_label("Conclusion").fill("Let us try it.")
            editor.get_by_label("Add a stock scene").select_option(label="Toward an ending")
            editor.get_by_role("button", name="Move up").nth(1).click()
            expect(editor.get_by_label("Scene title").first).to_have_value("Toward an ending")
        for entry in library.recent()[0]:
            library.delete(entry.id)

        with serve(create_app(host, mode="sudoku")) as url:
            page.goto(url)
            tab, editor = Tab(page, "Sudoku"), open_editor(page)
            file = download(tab, editor, "HTML", tmp_path)
            editor.get_by_role("button", name="Present").click()
            page.wait_for_function("document.fullscreenElement?.matches('.tour')")
            page.keyboard.press("PageDown")
            expect(page.locator(".tour .sentence")).to_have_text(CAPTION)
            assert page.evaluate("Boolean(document.fullscreenElement)")
            page.get_by_role("button", name="Try it live").click()
            expect(tab.answer).to_contain_text("✓ Solved")

    exported = open_offline(browser, file)
    for title in ("2 of 3 · A Sudoku", "3 of 3 · Conclusion"):
        exported.keyboard.press("PageDown")
        expect(exported.locator(".tour h2")).to_have_text(title)
    exported.emulate_media(media="print")
    for words in (CAPTION, "the ships came home safely", "Let us try it."):
        expect(exported.locator(".brief").get_by_text(words)).to_be_visible()
    exported.context.close()
