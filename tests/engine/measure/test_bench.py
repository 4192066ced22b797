import json
import sys
from contextlib import nullcontext

import pytest

from engine.measure.bench import entrants, random_weights
from engine.measure.bench.entrants import Timing
from engine.measure.bench.table import summarise, take_turns
from engine.models.hub import model_config
from engine.uses.chat import BUILTIN_BASE
from mercury_ui.cli import main


def test_entrants_rotate():
    order = []
    list(take_turns({name: lambda run, name=name: order.append(name) for name in "abc"}, [1, 2]))
    assert "".join(order) == "abcbca"


def test_a_summary_by_hand():
    rounds = [
        {"diffusion": Timing(12, 5, seconds, 1, 7, "a"), "baseline": Timing(12, 12, 12, 1, 9, text)}
        for seconds, text in ((3, "a"), (4, "a"), (6, "b"))
    ]
    ours, theirs = summarise(rounds, 0.5)
    assert (ours["tokens_per_second"], ours["tokens_per_second_quartiles"]) == (3, [2.5, 3.5])
    assert (ours["tokens_per_pass"], ours["pass_seconds"]) == pytest.approx((2.4, 0.75))
    assert (theirs["speedup"], theirs["bandwidth_share"], theirs["identical"]) == (3, 0.5, 2 / 3)


def test_the_command_times_transformers_too(tiny_adapter, tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("One\nTwo\nThree")
    flags = ["--model", str(tiny_adapter), "--precision", "float32", "--max-tokens", "6", "--json"]
    assert main(["bench", "--prompts", str(tmp_path / "mine.txt"), "--limit", "2", *flags]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(row["set"], row["entrant"], row["prompts"], row["identical"]) for row in rows] == [
        ("mine", "diffusion", 2, None),
        ("mine", "baseline", 2, 1),
        ("mine", "lookup", 2, 1),
        ("mine", "transformers", 2, None),
    ]


def test_real_weights_have_the_shape_of_the_random_ones():
    real = model_config(BUILTIN_BASE)
    assert {key: real[key] for key in random_weights.BUILTIN_SHAPE} == random_weights.BUILTIN_SHAPE


def test_the_command_times_passes_on_random_weights(monkeypatch, capsys):
    small = {"vocab_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    monkeypatch.setattr(random_weights, "BUILTIN_SHAPE", random_weights.BUILTIN_SHAPE | small)
    flags = ["bench", "--random-weights", "--device", "cpu", "--precision", "float32"]
    assert main([*flags, "--json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["rows"] for row in rows] == [1, 4, 8, 16, 32, 64]
    assert {(row["path"], row["precision"]) for row in rows} == {("plain PyTorch", "float32")}
    assert main([*flags, "--model", "roberta"]) != 0
    assert "Leave out --model" in capsys.readouterr().err


def test_the_command_times_an_encoders_passes(tiny_encoder, monkeypatch, capsys):
    monkeypatch.setattr("engine.measure.bench.table.read_bandwidth", lambda device: 1e9)
    flags = ["bench", "--model", str(tiny_encoder), "--device", "cpu", "--precision", "float32"]
    assert main([*flags, "--json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["rows"] for row in rows] == [32, 128, 512]  # 1,500 is beyond its context
    assert {(row["lead_over_onnx_runtime"], row["int8_share"]) for row in rows} == {(None, None)}
    assert main([*flags, "--llama-server", "llama-server"]) != 0
    assert "Leave out --prompts" in capsys.readouterr().err


def test_two_prompt_files_may_share_a_name(tiny_adapter, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        entrants, "transformers_generate", lambda m: nullcontext(entrants.ours(m, True))
    )
    monkeypatch.setattr("engine.measure.bench.table.read_bandwidth", lambda device: 1e9)
    paths = [tmp_path / folder / "test.txt" for folder in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.write_text("One")
    flags = [f"--prompts={path}" for path in paths]
    assert main(["bench", "--model", str(tiny_adapter), "--max-tokens", "4", "--json", *flags]) == 0
    sets = {json.loads(line)["set"] for line in capsys.readouterr().out.splitlines()}
    assert sets == {*map(str, paths), "all"}


@pytest.mark.parametrize(
    ("listed", "lacking"),
    [("SSE3", "AVX2 or AVX512,"), ("SSE3 AVX2", "AVX512,"), ("SSE3 AVX2 AVX512", None)],
)
@pytest.mark.skipif(sys.platform == "win32", reason="runs sh")
def test_a_llama_cpp_without_the_processors_instructions_is_named(
    tmp_path, monkeypatch, caplog, listed, lacking
):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(entrants, "AVX512", True)
    monkeypatch.setattr(entrants, "VNNI", False)
    line = "".join(f"{name} = 1 | " for name in listed.split())
    program = tmp_path / "llama-server"
    program.write_text(f"#!/bin/sh\necho 'system_info: CPU : {line}' >&2; exit 1")
    program.chmod(0o755)
    entrants.warn_of_a_slow_build(str(program))
    assert f"does not report {lacking}" in caplog.text if lacking else not caplog.text
