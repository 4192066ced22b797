"""A use is its folders: without them the app starts, and the other uses work."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# It runs in the copy. Its arguments are the deleted use, then models with their prompts.
PROGRAM = """
import sys
from pathlib import Path

from fastapi.testclient import TestClient

import engine
import engine.measure.experiments
from engine.convert.conversion import methods
from engine.uses import USES
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from mercury_ui.views.tour import describe_tour, stock_tour

deleted, chat, *others = sys.argv[1:]
assert Path(engine.__file__).is_relative_to(Path.cwd()) and deleted not in USES
assert methods() and describe_tour(stock_tour())["scenes"]
assert main(["generate", "Hi", "--model", chat, "--max-tokens", "2"]) == 0
for name in others:
    model = engine.load_model(name, precision="float32")
    sample = model.traits.use.sample
    run = engine.generate(model, sample.prompt, model.settings(steps=1, **sample.settings))
    assert run.finish_reason == "stop" and export(run, ".html")
with Worker() as worker:
    host = Host(engine.load_model(chat, precision="float32"), worker)
    client = TestClient(create_app(host), base_url="http://127.0.0.1")
    assert client.get("/").status_code == 200
    assert deleted not in client.get("/mercury-assets/uses/layouts.js").raise_for_status().text
    request = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
    client.post("/v1/chat/completions", json=request).raise_for_status()
"""


@pytest.mark.slow
@pytest.mark.parametrize("deleted", ["sudoku", "extract"])
def test_the_app_works_without_a_uses_folders(
    deleted, tmp_path, tiny, tiny_masked_adapter, tiny_extraction_adapter, monkeypatch
):
    for top in ("engine", "mercury_ui", "assets"):
        shutil.copytree(ROOT / top, tmp_path / top)
        shutil.rmtree(tmp_path / top / "uses" / deleted)
    others = {
        "sudoku": "sudoku",
        "extract": tiny_extraction_adapter,
        "writing": tiny_masked_adapter,
    }
    del others[deleted]
    monkeypatch.setenv("MERCURY_TUNED", "0")  # the copy would compile its kernels again
    command = [sys.executable, "-c", PROGRAM, deleted, tiny.identity.name, *others.values()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
