"""A use is its folders: without them the app starts, and the other uses work."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tiny import FIXTURES

ROOT = Path(__file__).parents[1]
DELETED = ("sudoku", "extract", "proofread")
SOURCES = (".py", ".js", ".css")

# It runs in the copy. Its arguments are a chat model, a writing model and the deleted uses.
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

chat, writing, *deleted = sys.argv[1:]
assert Path(engine.__file__).is_relative_to(Path.cwd()) and not USES.keys() & deleted
assert methods() and describe_tour(stock_tour())["scenes"]
assert main(["generate", "Hi", "--model", chat, "--max-tokens", "2"]) == 0
model = engine.load_model(writing, precision="float32")
run = engine.generate(model, "a fox", model.settings(steps=1))
assert run.finish_reason == "stop" and export(run, ".html")
with Worker() as worker:
    host = Host(engine.load_model(chat, precision="float32"), worker)
    client = TestClient(create_app(host), base_url="http://127.0.0.1")
    assert client.get("/").status_code == 200
    layouts = client.get("/mercury-assets/uses/layouts.js").raise_for_status().text
    assert not any(name in layouts for name in deleted)
    request = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
    client.post("/v1/chat/completions", json=request).raise_for_status()
"""


@pytest.mark.slow
def test_the_app_works_without_the_uses_folders(tmp_path, tiny_masked_adapter, monkeypatch):
    """One copy lacks them all, since starting Python is nearly all of the cost."""
    for top in ("engine", "mercury_ui", "assets"):
        shutil.copytree(ROOT / top, tmp_path / top, ignore=shutil.ignore_patterns(*DELETED))
    monkeypatch.setenv("MERCURY_TUNED", "0")  # the copy would compile its kernels again
    chat = FIXTURES / "llada"  # and a drafting model would compile its lookups
    command = [sys.executable, "-c", PROGRAM, chat, tiny_masked_adapter, *DELETED]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("deleted", DELETED)
def test_no_other_use_needs_its_folders(deleted):
    """So each can also go alone."""
    folders = [folder for top in ROOT.glob("*/uses") for folder in top.iterdir()]
    files = [path for folder in folders for path in folder.rglob("*") if path.suffix in SOURCES]
    reference = re.compile(rf"""uses[./]{deleted}\b|["/]{deleted}["/]""")
    referring = {path for path in files if reference.search(path.read_text("utf-8"))}
    assert referring  # its own files, so the search finds what is there
    assert [path for path in referring if deleted not in path.relative_to(ROOT).parts] == []
