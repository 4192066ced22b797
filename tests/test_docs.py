"""The docs' own examples run, on the real models."""

import json
import re
import shlex
from pathlib import Path

import pytest

from mercury_ui.cli import main
from mercury_ui.cli.parser import build_parser
from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.serving import serve

ROOT = Path(__file__).parents[1]
DOCS = "".join(path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
COMMANDS = sorted(
    re.findall(r"^[\w./]*python app\.py (.*)", DOCS.replace("\\\n", ""), re.MULTILINE)
)
SLOW = ("convert", "bench", "--")  # they train, time or serve


@pytest.fixture
def shared_models(request, monkeypatch):
    """Commands get the models that other tests have loaded."""
    adapters = ("builtin", "builtin_proofread", "builtin_masked", "builtin_extract")
    loaded = list(map(request.getfixturevalue, (*adapters, "modernbert", "sudoku")))
    by_name = {model.identity.name: model for model in loaded}
    monkeypatch.setattr(
        "mercury_ui.cli.commands.common.open_model", lambda name, *_, **__: by_name[name]
    )
    return loaded


@pytest.mark.parametrize("command", COMMANDS)
def test_real_a_command_runs(shared_models, command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "letter.txt").write_text("We did not recieve your letter.\n")
    arguments = shlex.split(command, comments=True)
    assert not re.search(r'"[^"]*\$[^"]*"$', command), "a shell would expand that"
    if command.startswith(SLOW) or "--prompts" in arguments:
        assert build_parser().parse_args(arguments)
    else:
        assert main(arguments) == 0
        assert capsys.readouterr().out.strip()


def test_real_the_python_examples_run(shared_models, builtin, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with Worker() as worker:
        host = Host(builtin, worker)
        host.models |= {model.use: model for model in shared_models}
        with serve(create_app(host)) as url:
            for example in re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL):
                exec(example.replace("http://127.0.0.1:7860", url), {})
    printed = capsys.readouterr().out
    assert "customer='Ada Byrne' phone=None" in printed
    assert printed.count("comet") >= 2


def test_real_each_cell_of_the_notebook_shows_a_player_or_a_report():
    cells, names = json.loads((ROOT / "docs" / "example.ipynb").read_bytes())["cells"], {}
    for *lines, last in (cell["source"] for cell in cells if cell["cell_type"] == "code"):
        exec("".join(lines), names)
        shown = eval(last, names)
        assert len(repr(shown)) < 200
        assert shown._repr_html_().startswith('<iframe srcdoc="&lt;!doctype html&gt;')
