"""Runs every script that the docs name, on tiny models and a few prompts."""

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
NEARLY_FULL = "..3654798749328516865791243574836921916247835382915467297183654438562179651479382"
# The arguments, and something that the output must hold.
WITHOUT_A_BROWSER = [
    ("public_prompts {data} gsm8k --count 1", '"answer": "2"'),
    ("measure_builtin {data} passes --count 1 --model {chat}", "lookup, all: "),
    ("measure_builtin {data} exactness --count 1 --model {chat}", "of 3: 3 equal transformers"),
    ("measure_builtin {data} precisions --count 1 --model {chat}", "int4, bitsandbytes: top"),
    ("measure_lookahead {data} --count 1 --model {chat}", "17 to 32 ahead"),
    ("measure_repair {data} --count 1 --max-tokens 8 --model {chat}", "of 1 were broken"),
    ("measure_growth --tokens 4 --model {chat} --save {out}/long.json", "+ 40 tokens"),
    ("measure_replay {out}/tape --record {data} --count 1 --model {chat}; {out}/tape", "all, 3"),
    ("measure_checks --count 2", "Mistakes, slipped sign: of 2, 0 ok"),
    ("measure_sudoku --count 2 --givens 50 --steps 12", "50 givens: 12 steps 100.0%"),
    (
        "measure_writing --model {masked} --judge {chat} --limit 2 --remask 0,1 --race 1",
        "3.00 tokens a pass",
    ),
    ("measure_writing --model {masked} --judge {chat} --limit 2 --seeds 2", " of 4, out of order"),
    ("measure_clashes sudoku --count 2 --steps 81", "sudoku, 81 steps: 0.0 of 51.0 clash"),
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


def test_accuracy_counts_what_is_right(run_script, tiny, monkeypatch):
    for answer, count in (("It is 2.", 1), ("It is 3.", 0)):
        ids = [*tiny.tokenizer.encode(answer), min(tiny.tokenizer.end_ids)]
        monkeypatch.setattr("engine.convert.training.teacher.complete", lambda *_, ids=ids: [ids])
        found = run_script("measure_accuracy {data} gsm8k --count 1 --model {chat}")
        assert f"{count} of 1 right" in found


@pytest.mark.slow
@needs_chromium
@pytest.mark.parametrize(("line", "wanted"), WITH_A_BROWSER)
def test_a_script_that_drives_a_browser_runs(run_script, curt_server, monkeypatch, line, wanted):
    adapter, server = curt_server
    monkeypatch.setattr("scripts.serving.own_server", lambda _: nullcontext(server))
    assert wanted in run_script(f"{line} --model {adapter}")


@pytest.mark.slow
@needs_chromium
def test_the_readmes_picture_is_recorded(run_script, tiny_masked_adapter, tmp_path):
    with own_server(str(tiny_masked_adapter)) as (url, _):
        run_script(f"draw_docs --url {url} --output {{out}}/page.gif")
    assert Image.open(tmp_path / "page.gif").n_frames > 3


def test_no_documented_script_is_left_out():
    docs = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    tested = {line.split()[0] for line, _ in WITHOUT_A_BROWSER + WITH_A_BROWSER}
    elsewhere = {"average_adapters", "draw_docs", "measure_accuracy"}  # with tests of their own
    assert set(re.findall(r"-m scripts\.(\w+)", docs)) == tested | elsewhere
