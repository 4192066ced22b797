"""The stage, on chat's model: playing, checks, follow-ups, editing, and other models."""

import re
import shutil
import threading
import time
from itertools import pairwise

import torch
from playwright.sync_api import expect

import engine
from engine import Settings
from engine.uses.chat import CHAT
from mercury_ui.page.app import create_app
from mercury_ui.server import library
from mercury_ui.server.access import Access
from mercury_ui.server.choice import recall
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.browser.driver import Tab, open_offline
from tests.serving import serve
from tests.tiny import FIXTURES, write_gemma

LONG_TEXT = "The quick brown fox jumps over the lazy dog. " * 60
BROKEN = "```python\ndef double(x):\n    y = x * * 2\n    return y\n```"
KEY = "sk-never-in-the-browser"


def test_real_chat_denoises_in_the_wide_view_and_steps_change_it(open_tab, builtin, url):
    tab = open_tab()
    tab.set(lookahead=32, max_tokens=32)
    text = tab.ask(prompt := "Give me five tips for better sleep, one sentence each.")
    run = engine.generate(builtin, prompt, Settings(lookahead=32, max_tokens=32))
    assert text == run.text == tab.canvas.text_content()
    assert (tab.figure("passes"), tab.figure("per-pass")) == (
        str(run.forward_passes),
        f"{run.tokens_per_pass:.2f}",
    )
    expect(tab.player).to_contain_text("Same text as left to right")
    expect(tab.answer.locator(".markdown")).to_be_visible()
    expect(tab.canvas).to_be_hidden()  # the answer stands once, where it formed
    frames = tab.every_frame()
    assert sum(token["state"] in ("guess", "draft") for token in frames[1]) >= 16
    assert any(token["was"] for frame in frames for token in frame)
    for before, after in pairwise(frames[:-1]):  # all but the word in progress stays put
        settled = [token["place"] for token in before if token["state"] == "settled"][:-3]
        assert settled == [token["place"] for token in after[: len(settled)]]
    expect(tab.charts().locator(".hm, .barlayer .trace")).to_have_count(2)
    expect(tab.details.locator(".snippet").first).to_contain_text(f"curl {url}/v1/chat")
    expect(tab.details.locator(".snippet").last).to_contain_text("'lookahead': 32")

    tab.set(steps=4)
    assert tab.ask() != text
    assert int(tab.figure("passes")) <= 4
    expect(tab.player).to_contain_text("May differ from left to right")


def test_the_keyboard_runs_plays_and_presents_without_the_model(open_tab, dictate):
    passes = []
    dictate(LONG_TEXT[:135], guess=lambda at, right: right + (at == 6), on_pass=passes.append)
    tab = open_tab()
    keys = tab.page.keyboard
    expect(tab.prompt).to_be_focused()
    tab.prompt.fill("Say <b>something</b>")
    tab.finish(lambda: keys.press("Shift+Enter"))
    expect(tab.prompt).to_be_focused()
    total = len(passes)
    tab.player.focus()
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        keys.press(key)
    expect(tab.scrubber).to_have_value("3")
    rejected, card = tab.canvas.locator(".token").nth(6), tab.player.get_by_role("tooltip")
    rejected.hover()
    expect(card.locator(".alternatives li")).to_have_count(5)
    expect(card).to_contain_text("Step 3: taken back")
    tab.page.mouse.move(0, 0)
    for key in ("Tab", "ArrowRight"):
        keys.press(key)
    expect(card).to_contain_text("Position 2")
    looks = set()
    for _ in range(3):
        keys.press("c")
        looks.add(rejected.evaluate("node => getComputedStyle(node, '::after').content"))
    assert len(looks) == 3

    size = "node => parseFloat(getComputedStyle(node).fontSize)"
    usual = tab.canvas.evaluate(size)
    keys.press("f")
    tab.page.wait_for_function("document.fullscreenElement")
    assert tab.canvas.evaluate(size) > 1.25 * usual
    expect(tab.player.locator(".banner")).to_have_text("Say <b>something</b>")
    keys.press("PageDown")
    expect(tab.scrubber).to_have_value("4")
    keys.press("Escape")
    expect(tab.player.locator(".banner")).to_be_hidden()
    keys.press("Space")
    expect(tab.scrubber).to_have_value(str(total))
    assert len(passes) == total


def test_settings_presets_and_bad_input(open_tab, dictate):
    dictate(LONG_TEXT)
    tab = open_tab()
    tab.set(max_tokens=96)
    tab.button("Quality 1").click()
    expect(tab.control("steps")).to_have_value("14")
    tab.set(block_length=96, sampler="entropy")
    expect(tab.control("steps")).to_have_value("42")
    expect(tab.control("schedule")).to_be_enabled()
    tab.ask("a snail")
    assert tab.figure("passes") == "42"

    tab.choose("code")
    expect(tab.control("steps")).to_have_value("32")
    tab.pick("Tour & help", "Switch")
    tab.page.reload()
    expect(tab.part(".playground")).to_have_attribute("data-mode", "code")
    expect(tab.part("body")).to_have_class(re.compile("dark"))
    tab.choose("chat")
    expect(tab.prompt).to_have_value("a snail")
    expect(tab.control("steps")).to_have_value("42")
    tab.part(".settings summary").click()
    tab.button("Reset the settings").click()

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
        expect(tab.player).not_to_contain_text("quick brown")  # no old result beside the error
        assert tab.prompt.input_value() == prompt
    dictate("Fine, thank you.")
    assert tab.ask() == "Fine, thank you."
    expect(tab.notice).to_be_hidden()


def test_text_stays_text_and_maths_is_checked_on_the_page_and_in_a_file(
    open_tab, dictate, browser, tmp_path
):
    text = (
        "你好，龘 🧑‍🚀🙂 </script><script>alert(1)</script> List<int> **bold** {{ 7 }}\n\n"
        "![x](http://127.0.0.1:9/a.png) <img src=http://127.0.0.1:9/b.png>\n\n"
        "$a^2$ $$b$$ \\(c\\) costs $5 and $10\nBad: $\\frac{1$, yet $12 \\times 3 = 38$."
    )
    dictate(text, guess=lambda at, right: right if at % 3 else 200, sureness=lambda at: at % 20)
    tab = open_tab()
    assert tab.ask("<i>Hi</i></script> ${1+1}") == text == tab.canvas.text_content()
    expect(tab.answer).to_contain_text("<script>alert(1)</script> List<int> bold {{ 7 }}")
    expect(tab.answer.locator(".katex")).to_have_count(4)
    expect(tab.answer.locator(".math.broken")).to_have_text("$\\frac{1$")
    expect(tab.details.locator(".findings .error .reason")).to_have_text("the left side is 36")
    assert not any("\ufffd" in token["text"] for frame in tab.every_frame() for token in frame)
    tab.pick("Export", "Copy")
    assert tab.clipboard() == text == tab.export("Text", tmp_path).read_text("utf-8")

    with open_offline(browser, tab.export("HTML", tmp_path)) as exported:
        expect(exported.locator("h1")).to_have_text("<i>Hi</i></script> ${1+1}")
        expect(exported.locator(".katex").first).to_be_visible()
        exported.keyboard.press("Home")
        expect(exported.locator(".canvas")).to_have_text("")


def test_code_is_continued_checked_repaired_and_restored(open_tab, dictate, tmp_path):
    dictate(BROKEN)
    tab = open_tab("code")
    tab.set(max_tokens=14)
    start = tab.ask()
    expect(tab.answer).to_contain_text("Cut off at the answer length")
    assert tab.finish(lambda: tab.button("Continue").press("Enter")) == BROKEN != start
    expect(tab.player).to_be_focused()
    expect(tab.answer.locator("figure .verdict")).to_have_text("✗ error at line 2, column 13")
    dictate("\n) (\n```")
    assert tab.finish(tab.button("Repair").click) == BROKEN == tab.canvas.text_content()
    expect(tab.answer).to_contain_text("The repair failed")
    dictate("\n    return x + x\n```")
    assert "* *" not in tab.finish(tab.button("Repair").click)
    expect(tab.details.locator(".diff del").first).to_contain_text("y = x * * 2")
    expect(tab.player.locator(".parse-marks .ok").first).to_be_visible()
    tab.button("Copy code").click()
    assert tab.export("Code", tmp_path).read_text() == f"{tab.clipboard()}\n"

    tab.button("Edit").click()
    tab.finish(tab.button("Noise and restore").click)
    expect(tab.part(".playground")).to_have_attribute("data-mode", "gaps")
    expect(tab.answer).to_contain_text("may say what the text never did")
    tab.part("#share [type=range]").fill("1")
    expect(tab.player).to_contain_text("tokens are masked")
    expect(tab.canvas.locator(".settled:not(.end)")).to_have_count(0)

    tab.choose("code")
    dictate(given := "```python\ndef double(x):\n    total = x + x + 1\n    return total\n```")
    tab.set(max_tokens=64)
    tab.ask(f"Fix this code:\n{given}")
    expect(tab.answer.locator(".summary")).to_have_text(re.compile(r"^\? It only repeats the code"))
    expect(tab.button("Run it in Proofread")).to_be_visible()


def test_a_request_replaces_the_last_and_a_closed_tab_frees_the_model(open_tab, dictate, builtin):
    first, second, reached = open_tab(), open_tab(), []
    dictate(
        lambda ids: LONG_TEXT * 9 if "one" in builtin.tokenizer.decode(ids) else "Two.",
        on_pass=lambda at: (reached.append(at), time.sleep(0.1)),
    )
    first.set(max_tokens=5000)
    for ending in (lambda: first.start("two"), first.part("#stop").click):
        first.start("one")
        first.wait_for_step(2)
        text = first.finish(ending)
        assert first.canvas.text_content().startswith(text)
    expect(first.player.locator(".status")).to_have_text("Stopped")
    first.start("one")
    first.wait_for_step(2)
    second.start("two")
    expect(second.notice).to_contain_text("Waiting for the model")
    assert second.finish(first.page.close) == "Two." == second.canvas.text_content()
    assert max(reached) < 4000


def test_a_conversation_keeps_its_turns_its_settings_and_all_that_is_typed(
    open_tab, dictate, builtin
):
    read, gate = [], threading.Event()
    dictate(lambda ids: read.append(builtin.tokenizer.decode(ids)) or f"<think>好{len(read)}")
    tab = open_tab()
    box, asked = tab.part("#follow-up"), tab.part(".bubble.user")
    tab.ask("I keep <b>bees</b>.")
    box.fill("Two")
    tab.finish(lambda: (box.press("Enter"), box.press_sequentially("half a thought")))
    expect(box).to_have_value("half a thought")
    assert "I keep <b>bees</b>." in read[-1]
    assert tab.finish(tab.button("Retry").click) == "<think>好3"
    assert read[-1] == read[-2]
    tab.set(system="简短 🙂")

    other = open_tab()  # a new visit, in the same browser
    expect(other.part(".bubble.user")).to_have_text(["I keep <b>bees</b>.", "Two"])
    for name, value in {"system": "简短 🙂", "creativity": "0", "seed": "0"}.items():
        expect(other.control(name)).to_have_value(value)
    other.follow_up("cat " * 4000)
    expect(asked).to_have_count(3)
    other.follow_up("dog " * 4000)
    expect(other.notice).to_contain_text("3 oldest turns were dropped")
    other.page.close()
    assert tab.finish(tab.button("Replay").first.click) == "<think>好1"
    tab.ask("Anew")
    assert "dog" not in read[-1]
    tab.button("Back to the earlier one").click()
    expect(asked).to_have_count(4)

    tab.ask("One")
    dictate("A long answer. " * 20, on_pass=lambda at: at and gate.wait(120))
    for interrupt in (tab.page.reload, tab.part("#stop").click):
        gate.clear()
        box.fill("Three")
        box.press("Enter")
        expect(tab.canvas).to_contain_text("A")
        with tab.page.expect_response(re.compile("component_server")):
            interrupt()
        gate.set()
        expect(box).to_have_value("Three" if interrupt == tab.page.reload else "")
    expect(tab.answer).to_contain_text("Stopped")
    tab.page.reload()
    expect(tab.button("Continue")).to_be_visible()
    expect(asked).to_have_text(["One", "Three"])


def test_a_conversation_that_an_earlier_release_kept_opens(open_tab, tmp_path):
    shutil.copytree(FIXTURES.parent / "samples" / "data-v1", tmp_path / "data")
    encrypted = (  # as Gradio's BrowserState wrote the id of that folder's one run
        "AAAAAAAAAAAAAAAAAAAAAA==:"
        "U2FsdGVkX1+j2FkTw+LB5iPomF56AMyIYHt+8dIYJkJiYE4mbZCOEJJOxFvdpU30LPFj4hWf6S+W7uF27ICCGQ=="
    )
    open_tab().page.evaluate("text => localStorage['mercury-conversation'] = text", encrypted)
    tab = open_tab()
    expect(tab.part("#follow-up")).to_be_visible()
    assert tab.canvas.text_content() == library.fetch(library.recent()[0][0].id).text


def test_an_answer_is_edited_pinned_and_branched_where_it_stands(open_tab, dictate):
    dictate("We didn't see Marrakesh or coffee.", guess=lambda at, right: right + (at == 1))
    tab = open_tab()
    tab.ask()
    tab.button("Edit").press("Enter")
    board = tab.part(".board")
    words = ["We", "didn't", "see", "Marrakesh", "or", "coffee", "."]
    expect(board.locator(".chip")).to_have_text(words)
    expect(board.locator(".chip").first).to_be_focused()

    dictate(" and so on.")
    tab.button("Marrakesh").click()
    tab.button("Pin Marrakesh").click()
    assert tab.finish(tab.button("Denoise again").click) == "We didn't see Marrakesh and so on."
    expect(board.locator("del")).to_contain_text("or coffee")
    tab.page.reload()
    expect(board.locator(".pinned")).to_have_text("Marrakesh")
    tab.button("Clear").click()
    tab.button("didn't").click()
    board.get_by_label("Pin another word").fill("would")
    board.get_by_label("Pin another word").press("Enter")
    assert tab.finish(tab.button("Denoise again").click) == "We would and so on."
    tab.scrubber.fill("0")
    dictate(" go.")
    assert tab.finish(tab.button("Branch from the scrubbed step").click) == "We would go."


def test_a_switch_reaches_every_tab_and_a_failed_one_changes_nothing(
    open_tab, host, tmp_path, monkeypatch
):
    monkeypatch.setattr(host.models[CHAT].residence, "retire", lambda: None)  # others share it
    for name in ("models", "pass_times"):
        monkeypatch.setattr(host, name, dict(getattr(host, name)))
    tab = open_tab()
    toast = tab.part("#models-notice")
    expect(tab.part("#model [data-model=builtin-large]")).to_contain_text("Large")

    def load(folder):
        tab.turn_to("Library", "Models")
        tab.part("#models-model input").fill(str(folder))
        tab.button("Load").click()

    broken = shutil.copytree(FIXTURES / "llada", tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"half")
    load(broken)
    expect(toast).to_contain_text(re.compile("broken did not load.*damaged or incomplete"))
    expect(tab.part(".model").filter(has_text="LLaDA 8B")).to_contain_text("MIT")
    assert recall() is None

    load(folder := write_gemma(tmp_path))
    expect(toast).to_contain_text("now runs Chat")
    assert recall().model == str(folder)
    tab.turn_to("Playground")
    expect(tab.part("#model .pressed")).to_have_text(folder.name)
    expect(tab.control("sampler")).not_to_contain_text("verified")
    tab.set(max_tokens=8)
    tab.ask("Why tea.")
    expect(tab.player.get_by_text("random token (noise)")).to_be_visible()


def test_a_server_is_connected_by_the_machines_own_user_and_holds_for_every_button(
    browser, builtin, dictate
):
    dictate("So $2 + 2 = 4$, as we know.", guess=lambda at, right: right + (at == 3))
    login = {"http_credentials": {"username": "ada", "password": "secret"}}
    with (
        Worker() as worker,
        serve(create_app(host := Host(builtin, worker), Access(KEY, "ada:secret"), "chat")) as url,
        browser.new_page(**login, reduced_motion="reduce") as page,
    ):
        sent = {"name": "connect", "url": f"{url}/v1", "key": KEY}
        page.goto(url)
        tab = Tab(page)
        tab.button("Server").click()
        page.get_by_label("Its address").fill(sent["url"])
        page.get_by_label("Its key").fill(KEY)
        page.set_extra_http_headers({"X-Forwarded-For": "192.0.2.1"})  # as a visitor's proxy adds
        tab.button("Connect").click()
        expect(tab.part(".connect")).to_contain_text("Only someone at the machine")
        assert not host.endpoints
        page.set_extra_http_headers({})
        tab.button("Connect").click()
        expect(tab.part("#model .pressed")).to_contain_text(name := f"localhost-{url[17:]}")

        tab.ask()
        expect(tab.answer).to_contain_text(f"These are the canvases that {name} sent")
        expect(tab.answer.locator(".summary")).to_have_text("✓ SymPy confirms 1 equality")
        assert "tokens a pass" not in library.recent()[0][0].detail
        tab.ask(button="#compare-steps")
        expect(tab.answer).to_contain_text(name)
        tab.ask(button="#race")
        expect(tab.details).to_contain_text("Its time includes the network")
        kept = "JSON.stringify([localStorage, sessionStorage]) + document.body.innerHTML"
        assert KEY not in page.evaluate(kept) + str(library.fetch(library.recent()[0][0].id))
        tab.choose("sudoku")
        expect(tab.part("#model")).to_contain_text("serves only Chat, Code, Maths")
