import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import engine
from mercury_ui.cli import main
from tests.tiny import FIXTURES, dictate

ROOT = Path(__file__).parents[2]


@pytest.fixture
def generate(tiny_adapter):
    return lambda *flags: main(["generate", "--model", str(tiny_adapter), *map(str, flags)])


def test_json_has_the_promised_keys(generate, tiny, monkeypatch, capsys):
    dictate(monkeypatch, tiny, "Hello 🙂")
    assert generate("Hi", "--json") == generate("Hi", "--json", "--baseline") == 0
    diffusion, baseline = map(json.loads, capsys.readouterr().out.splitlines())
    for result, passes in ((diffusion, 3), (baseline, 11)):
        assert (result["text"], result["finish_reason"]) == ("Hello 🙂", "stop")
        assert (len(result["output_ids"]), result["forward_passes"]) == (11, passes)
        assert 0 < result["first_frame_seconds"] < result["seconds"]


def test_the_answer_alone_goes_to_stdout(generate, tiny, monkeypatch, capsys):
    dictate(monkeypatch, tiny, "[bold]Hello")
    generate("Hi")
    printed = capsys.readouterr()
    assert printed.out == "[bold]Hello\n"
    assert "12 tokens in 4 of 32 passes" in printed.err


def test_a_terminal_shows_drafts_but_no_escape_codes_of_the_model(
    generate, tiny, monkeypatch, capsys
):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    dictate(monkeypatch, tiny, "abcd\x1b]0;title")
    generate("Hi")
    drawn = capsys.readouterr().err
    assert "[b]" in drawn
    assert "pass 2" in drawn
    assert "\x1b]" not in drawn


def test_each_prompt_of_a_file_is_answered_and_saved(generate, tmp_path, capsys):
    (tmp_path / "prompts.txt").write_text("one\ntwo\n")
    flags = ["--max-tokens", 5, "--json", "--seed", 7, "--save", tmp_path / "run.json"]
    generate("--prompts", tmp_path / "prompts.txt", *flags)
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    runs = [engine.load_run(tmp_path / f"run-{number}.json") for number in (1, 2)]
    assert [run.output_ids for run in runs] == [result["output_ids"] for result in results]
    assert [(run.messages[0].content, run.settings.seed) for run in runs] == [
        ("one", 7),
        ("two", 7),
    ]


def test_ctrl_c_keeps_the_partial_run(generate, tiny, monkeypatch, tmp_path):
    dictate(
        monkeypatch,
        tiny,
        "abcdefghijk",
        on_pass=lambda at: at and signal.raise_signal(signal.SIGINT),
    )
    assert generate("Hi", "--save", tmp_path / "run.json") == 130
    run = engine.load_run(tmp_path / "run.json")
    assert (run.text, run.finish_reason) == ("abcdef", "cancelled")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([""], "prompt is empty"),
        ([], "PROMPT"),
        (["x" * 2000], "context of 1,024"),
        (["Hi", "--steps", "0"], "Steps is 0"),
        (["Hi", "--steps", "many"], "--steps"),
        (["Hi", "--creativity", "3"], "from 0 to 2"),
        (["Hi", "--save", "."], "it is a folder"),
        (["Hi", "--model", "./no/such/folder"], "neither a folder nor a hub id"),
        (["--prompts", "missing.txt"], "Cannot read missing.txt"),
    ],
)
def test_a_mistake_exits_2_with_one_line(generate, capsys, flags, cause):
    assert generate(*flags) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert cause in line
    assert not printed.out


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert main(["--port", str(port), "--no-browser"]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_convert_shows_progress_and_accuracy(tiny_base, tmp_path, capsys):
    flags = ["--input", str(tiny_base), "--output", str(tmp_path / "out"), "--minutes"]
    assert main(["convert", *flags, "0"]) == 2
    assert main(["convert", *flags, "0.02"]) == 0
    printed = capsys.readouterr()
    assert "writing" in printed.err
    assert "held-out accuracy" in printed.err
    assert f"--model {tmp_path / 'out'}" in printed.out


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import mercury_ui.cli", {"torch", "gradio"}),
        (
            "from engine import *; import engine.convert.training.job",
            {"gradio", "fastapi", "plotly"},
        ),
    ],
)
def test_layers_import_only_what_they_need(statement, unwanted):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert not unwanted & set(loaded.split())


def test_check_exits_1_only_on_an_error(tmp_path, capsys):
    answer = tmp_path / "answer.md"
    answer.write_text("So x = 4.\n")
    assert main(["check", str(answer), "--math"]) == 0
    assert main(["check", str(answer), "--math", "--prompt", "Solve 2x = 6", "--json"]) == 1
    plain, as_json = capsys.readouterr().out.splitlines()
    assert plain.startswith("unchecked: line 1")
    assert json.loads(as_json).items() >= {"verdict": "error", "line": 1}.items()
    assert main(["check", str(tmp_path / "missing.py")]) == 2


def test_a_mode_brings_its_length_and_its_checks(generate, tiny, monkeypatch, capsys):
    dictate(monkeypatch, tiny, "2 + 2 = 5\n```py\nx = 1\n```")
    for mode in ("code", "math"):
        generate("Hi", "--mode", mode, "--json")
    code, math = map(json.loads, capsys.readouterr().out.splitlines())
    assert [finding["verdict"] for finding in code["findings"] + math["findings"]] == [
        "ok",
        "error",
    ]
    assert code["settings"]["max_tokens"] > 256


def test_a_public_family_runs_on_its_own_defaults(capsys):
    case = json.loads((FIXTURES / "dream" / "expected.json").read_bytes())["runs"][1]
    flags = ["--model", str(FIXTURES / "dream"), "--precision", "float32", "--json"]
    settings = ["--creativity", "0", "--steps", "8", "--max-tokens", "24"]
    assert main(["generate", case["messages"][0]["content"], *settings, *flags]) == 0
    assert json.loads(capsys.readouterr().out)["output_ids"] == case["output_ids"]
    assert main(["edit", "Why [mask 3] tea?", *flags]) == 0
    filled = json.loads(capsys.readouterr().out)
    assert (filled["text"][:4], filled["text"][-5:], filled["tokens"]) == ("Why ", " tea?", 3)
