"""The Edit and Models tabs, and the API panel."""

import shutil

import pytest
from playwright.sync_api import expect

from engine.uses.chat import CHAT
from mercury_ui.server.choice import recall
from tests.tiny import FIXTURES, write_gemma


@pytest.fixture(autouse=True)
def switches_are_undone(host, monkeypatch):
    """Other tests share the built-in model, so it is not freed."""
    monkeypatch.setattr(host.models[CHAT].residence, "retire", lambda: None)
    for name in ("models", "pass_times"):
        monkeypatch.setattr(host, name, dict(getattr(host, name)))


def load(tab, folder):
    tab.part("name", "input").fill(str(folder))
    tab.start()


def test_real_modernbert_fills_from_both_sides_and_pins_hold(open_tab):
    tab = open_tab("Edit")
    assert tab.ask() == "The capital of France is Paris, and the capital of Japan is Tokyo."
    blank = tab.every_frame()[0]
    assert [cell["state"] for cell in blank[2:5]] == ["settled", "masked", "settled"]

    board = tab.part("board")
    board.get_by_role("button", name="Paris", exact=True).click()
    board.get_by_label("Pin another word").fill("Ouagadougou")
    board.get_by_label("Pin another word").press("Enter")
    board.get_by_role("button", name="France", exact=True).click()
    text = tab.finish(board.get_by_role("button", name="Denoise again").click)
    assert text.endswith(" is Ouagadougou, and the capital of Japan is Tokyo.")
    expect(board.locator("ins").last).to_contain_text("Ouagadougou")
    tab.scrubber.fill("0")
    assert " is Ouagadougou, " in tab.finish(board.get_by_role("button", name="Branch").click)
    assert "".join(board.locator(".pinned").all_text_contents()) == " Ouagadougou"

    tab.page.reload()
    expect(board.locator(".pinned").first).to_be_visible()

    tab.page.get_by_label("Prefix and suffix").check()
    tab.part("suffix", "textarea").fill(" <b>home</b>.")
    assert tab.ask().endswith(" <b>home</b>.")


def test_an_answer_is_taken_to_edit_pinned_and_branched(open_tab, dictate):
    dictate("One two three four five six seven eight.", guess=lambda at, right: right + (at == 1))
    first = open_tab()
    first.ask()
    first.answer.get_by_role("button", name="Edit").click()
    tab = type(first)(first.page, "Edit")
    board = tab.part("board")
    expect(board.locator(".chip")).to_have_count(9)

    dictate(" and so on.")
    tab.scrubber.fill("2")
    assert tab.finish(board.get_by_role("button", name="Branch").click) == "One two and so on."
    expect(board.locator("del")).to_contain_text("three four")
    board.get_by_role("button", name="One", exact=True).click()
    board.get_by_role("button", name="Pin One").click()
    assert tab.finish(board.get_by_role("button", name="Denoise again").click) == "One and so on."


def test_switching_reaches_every_tab_and_a_failed_switch_leaves_the_model(open_tab, host, tmp_path):
    tab = open_tab("Models")
    cards = tab.part("list", ".model")
    expect(cards.first).to_contain_text("In use")
    expect(cards.filter(has_text="LLaDA 8B")).to_contain_text("MIT")
    broken = shutil.copytree(FIXTURES / "llada", tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"half")
    load(tab, broken)
    expect(tab.notice).to_contain_text("damaged or incomplete")
    expect(tab.notice).to_contain_text("builtin is still in use")
    assert recall() is None

    load(tab, FIXTURES / "llada")
    expect(tab.notice).to_contain_text("now runs Chat")
    assert recall().model == str(FIXTURES / "llada")
    for page in (tab.page, open_tab().page):  # this visit, and a later one
        page.get_by_role("tab", name="Playground").click()
        first = type(tab)(page, None)
        expect(first.part("footnote")).to_contain_text("llada")
        first.set(max_tokens=8)
        first.unfolded("sampler").click()
        expect(page.get_by_role("option", name="sedd")).to_be_visible()
        expect(page.get_by_role("option", name="verified")).to_have_count(0)
        page.keyboard.press("Escape")
        assert first.ask("Why tea.")
        assert first.figure("passes") == "8"

    race = type(tab)(tab.page, "Compare")
    race.set(max_tokens=4)
    race.start()
    expect(race.part("result")).to_contain_text("SmolLM2-360M-Instruct, another model")


def test_gemmas_noise_is_shown_as_random_tokens(open_tab, tmp_path):
    models = open_tab("Models")
    load(models, write_gemma(tmp_path))
    expect(models.notice).to_contain_text("now runs Chat")
    tab = open_tab()
    expect(tab.part("footnote")).to_contain_text(tmp_path.name)
    tab.set(max_tokens=8)
    tab.ask()
    expect(tab.player.get_by_text("random token (noise)")).to_be_visible()
    assert {cell["state"] for cell in tab.every_frame()[1]} == {"draft", "guess"}


def test_the_first_tab_offers_a_stronger_model_and_shows_its_settings_as_code(open_tab, url):
    tab = open_tab()
    expect(tab.part("offer")).to_contain_text("5 times the size")
    tab.prompt.fill("It's <b>")
    tab.page.get_by_role("button", name="Use it from code").click()
    tab.set(steps=9)
    curl, python = tab.part("snippets", "pre").first, tab.part("snippets", "pre").last
    expect(curl).to_contain_text('"diffusion_steps": 9')
    expect(curl).to_contain_text(f"curl {url}/v1/chat/completions")
    expect(python).to_contain_text("""'content': "It's <b>\"""")
