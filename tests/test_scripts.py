"""Runs the scripts that the docs name, on tiny models and a few prompts."""

import json
import os
import re
import runpy
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from PIL import Image

from scripts.serving import find_chromium, own_server
from tests.tiny import write_adapter, write_base

ROOT = Path(__file__).parents[1]
needs_chromium = pytest.mark.skipif(
    not (find_chromium() or os.environ.get("CI")), reason="no Chromium"
)
# The arguments, and something that the output must hold.
WITHOUT_A_BROWSER = [
    ("public_prompts {data} gsm8k --count 1", '"answer": "2"'),
    ("record_tour sudoku --folder {out}", "sudoku: <Race: <Run of sudoku: 53 tokens"),
]
WITH_A_BROWSER = [
    ("measure_page --rounds 1", "after the first: median"),
    ("measure_load --requests 8 --clients 3 --words 60", "still queued: 0"),
]


@pytest.fixture(scope="module")
def terse(tmp_path_factory):
    base = write_base(tmp_path_factory.mktemp("base"), num_hidden_layers=1)
    return write_adapter(tmp_path_factory.mktemp("adapter"), base)


@pytest.fixture(scope="module")
def curt_server(tmp_path_factory):
    """A server whose model ends its answers early, since every tenth token is an end token."""
    base = write_base(tmp_path_factory.mktemp("base"), eos_token_id=list(range(0, 250, 10)))
    adapter = write_adapter(tmp_path_factory.mktemp("adapter"), base)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MERCURY_DATA", str(tmp_path_factory.mktemp("data")))
        with own_server(str(adapter)) as server:
            yield adapter, server


@pytest.fixture
def run_script(terse, tiny_masked_adapter, tmp_path, monkeypatch, capsys):
    files = {
        "data/mbpp/sanitized-mbpp.json": [{"task_id": 11, "prompt": "Add."}],
        "data/gsm8k/test.jsonl": {"question": "1 + 1?", "answer": "#### 2"},
        "data/mt_bench/question.jsonl": {"turns": ["Hello."]},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    places = {"data": tmp_path / "data", "out": tmp_path}

    def run(line):
        name, _, calls = line.format(chat=terse, masked=tiny_masked_adapter, **places).partition(
            " "
        )
        for arguments in calls.split(";"):
            monkeypatch.setattr(sys, "argv", [name, *arguments.split()])
            runpy.run_path(str(ROOT / "scripts" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("line", "wanted"), WITHOUT_A_BROWSER)
def test_a_script_runs(run_script, line, wanted):
    assert wanted in run_script(line)


@pytest.mark.slow
@needs_chromium
@pytest.mark.parametrize(("line", "wanted"), WITH_A_BROWSER)
def test_a_script_that_drives_a_browser_runs(run_script, curt_server, monkeypatch, line, wanted):
    adapter, server = curt_server
    monkeypatch.setattr("scripts.serving.own_server", lambda _: nullcontext(server))
    assert wanted in run_script(f"{line} --model {adapter}")


@pytest.mark.slow
@needs_chromium
def test_real_the_readmes_picture_is_recorded(run_script, tmp_path):
    run_script("draw_docs --output {out}/page.gif")
    assert Image.open(tmp_path / "page.gif").n_frames > 3


def test_no_documented_script_is_left_out():
    docs = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    documented = set(re.findall(r"-m scripts\.(\w+)", docs))
    tested = {line.split()[0] for line, _ in WITHOUT_A_BROWSER + WITH_A_BROWSER}
    elsewhere = {"draw_docs"}  # it has a test of its own
    need_public_corpora = {"build_lexicon", "extraction_data", "make_proofreading_sets"}
    assert documented - need_public_corpora == tested | elsewhere
