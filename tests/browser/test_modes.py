import re
import threading

from playwright.sync_api import expect

from mercury_ui.page.app import create_app
from mercury_ui.page.parts.modes import examples_for
from tests.browser.driver import Tab
from tests.serving import serve

BROKEN = "```python\ndef double(x):\n    y = x * * 2\n    return y\n```"


def press(tab, label):
    return tab.finish(tab.answer.get_by_role("button", name=label).click)


def test_real_code_is_highlighted_checked_and_continued(open_tab):
    tab = open_tab("Code")
    tab.set(max_tokens=24)
    start = tab.ask("Write a JavaScript function that reverses a string.")
    expect(tab.answer).to_contain_text("Cut off at the answer length")
    expect(tab.canvas.locator(".syntax-keyword").first).to_be_visible()

    def press_continue():
        tab.answer.get_by_role("button", name="Continue").press("Enter")
        expect(tab.player).to_be_focused()

    whole = tab.finish(press_continue)
    assert whole.startswith(start)
    assert whole == tab.canvas.text_content() != start
    block = tab.answer.locator("figure.code").first
    expect(block.locator(".verdict")).to_have_text("✓ ok: parses")
    expect(block.locator(".syntax-keyword").first).to_have_text("function")
    expect(tab.player.locator(".parse-marks .ok").first).to_be_visible()

    block.get_by_role("button", name="Copy code").click()
    with tab.page.expect_download() as download:
        block.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "answer.js"
    assert download.value.path().read_text() == f"{tab.clipboard()}\n"
    assert tab.clipboard() in whole


def test_real_repair_mends_a_marked_error(open_tab, dictate, monkeypatch):
    tab = open_tab("Code")
    tab.set(max_tokens=48)
    dictate(BROKEN)
    tab.ask("Write a Python function that doubles a number.")
    expect(tab.answer.locator("figure .verdict")).to_have_text("✗ error at line 2, column 13")
    expect(tab.answer.locator(".faulty .syntax-fault")).to_have_text("*")
    expect(tab.answer.locator(".complaint")).to_have_text("invalid syntax")
    monkeypatch.undo()  # the repair is the real model's
    monkeypatch.setattr("engine.actions.revision.secrets.randbelow", lambda _: 1)
    assert press(tab, "Repair").startswith("```python\ndef double(x):\n")
    expect(tab.answer.locator(".repair")).to_contain_text("Repaired on try")
    expect(tab.answer.locator(".diff del").first).to_contain_text("y = x * * 2")
    assert any(token["was"] for token in tab.every_frame()[0])


def test_a_failed_repair_says_so_and_keeps_the_answer(open_tab, dictate):
    tab = open_tab("Code")
    dictate(BROKEN)
    tab.ask()
    dictate("\n) (\n```")
    assert press(tab, "Repair") == BROKEN == tab.canvas.text_content()
    expect(tab.answer).to_contain_text("The repair failed: none of 3 tries")


def test_real_maths_is_typeset_and_checked(open_tab):
    tab = open_tab("Maths")
    tab.ask(examples_for("math")["Solve for x"].prompt)
    expect(tab.answer.locator(".katex").first).to_be_visible()
    expect(tab.answer.locator(".findings")).to_contain_text("it solves 2x - 7 = 11")


def test_every_delimiter_renders_and_broken_latex_is_marked(open_tab, dictate):
    dictate(
        "$a^2$ $$b$$ \\(c\\) \\[d\\] costs $5 and $10\n\\begin{align}e &= f\\end{align}\n"
        "\\begin{equation}g\\end{equation}\nBad: $\\frac{1$, yet $12 \\times 3 = 38$."
    )
    tab = open_tab()
    tab.ask()
    expect(tab.answer.locator(".katex")).to_have_count(7)
    expect(tab.answer.locator(".math.broken")).to_have_text("$\\frac{1$")
    expect(tab.answer).to_contain_text("costs $5 and $10")
    expect(tab.answer.locator(".findings .error .reason")).to_have_text("the left side is 36")
    assert tab.copy(tab.answer.locator(".math").first) == "$a^2$"


def test_real_a_second_turn_uses_the_first(open_tab):
    tab = open_tab("Conversation")
    tab.set(max_tokens=24)
    first = tab.ask("My name is Ada and I keep bees. Say hello.")
    assert "bee" in tab.ask("Which animals do I keep?").lower()
    replay = tab.part("transcript").get_by_role("button", name="Replay")
    assert tab.finish(replay.first.click) == first
    expect(tab.canvas).to_have_text(first)


def test_retry_clear_markup_and_a_long_history(open_tab, dictate, served_model):
    read = []
    dictate(
        lambda ids: (
            read.append(served_model.base.tokenizer.decode(ids)) or f"<think>好🙂{len(read)}"
        )
    )
    tab = open_tab("Conversation")
    bubbles = tab.part("transcript", ".bubble")
    tab.set(system="简短 🙂")
    tab.ask("List<int> <script>你好</script>")
    tab.finish(tab.part("retry").click)
    expect(bubbles).to_have_text(["List<int> <script>你好</script>", "<think>好🙂2"])
    assert read[0] == read[1]
    assert "简短 🙂" in read[0]

    tab.ask("cat " * 4000)
    assert "<think>好🙂2" in read[-1]
    tab.ask("dog " * 4000)
    expect(tab.notice).to_contain_text("2 oldest turns were dropped")
    tab.part("clear").click()
    expect(bubbles).to_have_count(0)
    tab.ask("Again")
    assert "dog" not in read[-1]


def test_a_conversation_survives_and_nothing_typed_is_lost(open_tab, dictate, served_model, host):
    read, gate = [], threading.Event()
    dictate(lambda ids: read.append(served_model.tokenizer.decode(ids)) or "Noted.")
    tab = open_tab("Conversation")
    bubbles = tab.part("transcript", ".bubble")
    tab.set(system="Be brief.")
    tab.ask("I keep bees.")
    tab.page.reload()
    expect(bubbles).to_have_text(["I keep bees.", "Noted."])

    tab.prompt.fill("half a thought")
    tab.finish(tab.page.get_by_role("button", name="Seasons").click)
    assert "I keep bees." in read[-1]
    assert "Be brief." in read[-1]
    expect(tab.prompt).to_have_value("half a thought")

    dictate("Another answer. " * 20, on_pass=lambda at: at and gate.wait(120))
    tab.part("retry").click()
    expect(tab.canvas).to_contain_text("Another")
    with tab.page.expect_response(re.compile("gradio_api/run")):
        tab.part("stop").click()
    gate.set()
    expect(bubbles.last).to_have_text("Noted.")
    expect(tab.canvas).to_have_text("Noted.")

    tab.part("clear").click()
    tab.page.get_by_role("button", name="Undo Clear").click()
    expect(bubbles).to_have_count(4)


def test_two_tabs_share_a_conversation_and_a_reload_keeps_a_message(open_tab, dictate, url):
    gate = threading.Event()
    dictate("Noted.")
    first = open_tab("Conversation")
    (page := first.page.context.new_page()).goto(f"{url}/?mode=chat")
    second = Tab(page, "Conversation")
    first.ask("One")
    expect(second.part("transcript", ".bubble")).to_have_count(2)
    second.ask("Two")
    expect(first.part("transcript", ".bubble.user")).to_have_text(["One", "Two"])

    dictate("A long answer. " * 20, on_pass=lambda at: at and gate.wait(120))
    second.start("Three")
    expect(second.canvas).to_contain_text("A")
    page.reload()
    gate.set()
    expect(second.prompt).to_have_value("Three")


def test_a_conversation_survives_a_restart_of_the_server(browser, host, dictate, served_model):
    read = []
    dictate(lambda ids: read.append(served_model.tokenizer.decode(ids)) or "Noted.")
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        with serve(create_app(host, mode="chat")) as url:
            page.goto(url)
            (tab := Tab(page, "Conversation")).ask("I keep bees.")
        with serve(create_app(host, mode="chat"), int(url.rpartition(":")[2])):
            tab.ask("What do I keep?")
    assert "I keep bees." in read[-1]
