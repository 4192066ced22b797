"""The real models and the page, through run.cmd under Wine. `make test-windows` sets it up."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from engine.measure.saved import open_saved
from mercury_ui.cli.timing.serving import launch_chromium
from tests.browser.driver import PATIENCE_MS, Tab

CHECKOUT = Path(os.environ.get("MERCURY_WINE_CHECKOUT", ""))
pytestmark = pytest.mark.skipif(not CHECKOUT.name, reason="run it by `make test-windows`")


@pytest.fixture(autouse=True)
def windows_private_folders(private_folders, monkeypatch):
    for name in ("MERCURY_CACHE", "MERCURY_DATA", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name)


def start(*arguments):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["wine", "cmd", "/c", "run.cmd", *arguments]
    return subprocess.Popen(command, cwd=CHECKOUT, encoding="utf-8", errors="replace", **pipes)


def run(*arguments):
    process = start(*arguments)
    output = process.communicate(timeout=900)[0]
    assert process.returncode == 0, output
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def test_a_form_with_accents_is_filled_saved_and_exported_twice():
    (CHECKOUT / "reçu.txt").write_text("Zoë Müller owes €40 for two lamps.\r\n", "utf-8-sig")
    flags = ["--model", "builtin-extract", "--fields", "name, email", "--save", "é.json", "--json"]
    for _ in range(2):  # the second time replaces the files
        (filled,) = run("generate", "--prompts", "reçu.txt", *flags)
        assert json.loads(filled["text"]) == {"name": "Zoë Müller", "email": None}
        run("export", "é.json", "--output", "é.html")
    assert "Mercury Playground" in (CHECKOUT / "é.html").read_text("utf-8")


def test_a_race_gives_the_baselines_text():
    run("compare", "What is the capital of France?", "--max-tokens", "24", "--save", "race.json")
    race = open_saved(CHECKOUT / "race.json")
    assert (race.identical, "Paris" in race.diffusion.text) == (True, True)


def test_doctor_passes_on_the_kernels():
    checks = {line["check"]: line["detail"] for line in run("doctor", "--json")}
    assert (checks["versions"][:7], checks["path"][:12]) == ("Windows", "int8 kernels")
    assert "model builtin" in checks


def test_the_page_answers_saves_and_deletes_and_ctrl_c_stops_it(tmp_path):
    expect.set_options(timeout=PATIENCE_MS)
    server = start("--port", "0", "--no-browser")
    url = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page(
            reduced_motion="reduce", permissions=["clipboard-read", "clipboard-write"]
        )
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{url}/?mode=chat")
        tab = Tab(page)
        assert "Paris" in tab.ask("What is the capital of France?")
        assert tab.ask("Good morning 🙂")
        assert tab.export("GIF", tmp_path).read_bytes().startswith(b"GIF")
        tab.turn_to("Library")
        entries = tab.part("#saved-list article")
        expect(entries.first.get_by_label("Title")).to_have_value("Good morning 🙂")
        count = entries.count()
        entries.first.get_by_role("button", name="Delete").dblclick()
        entries.first.get_by_role("button", name="For good?").click()
        expect(entries).to_have_count(count - 1)
    # Wine hands the signal on as Ctrl-C. The larger of the two Pythons is not the launcher.
    pythons = (process for process in psutil.process_iter() if process.name() == "python.exe")
    ours = (process for process in pythons if process.cwd() == str(CHECKOUT))
    max(ours, key=lambda process: process.memory_info().rss).send_signal(signal.SIGINT)
    assert server.wait(60) == 130
