"""No command overwrites, leaks or leaves behind what it should not."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

import engine
from engine import PlaygroundError, Settings
from engine.convert.conversion import convert
from engine.core.files import write_atomically
from engine.uses.chat.training.examples import ChatExample
from engine.uses.chat.training.picking import fit_picker
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.verified.picker import TRAINING_ANSWERS
from mercury_ui.cli import main
from mercury_ui.cli.commands.terminal import figures_line
from tests.tiny import CASES, FIXTURES

SAMPLES = CASES.with_name("samples")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_convert_leaves_another_models_files_alone(tmp_path, name):
    (tmp_path / name).write_text('{"model_type": "llama"}')
    with pytest.raises(PlaygroundError, match="did not write it"):
        convert("sudoku", tmp_path, minutes=0.01)
    assert (tmp_path / name).read_text() == '{"model_type": "llama"}'


@pytest.mark.parametrize(
    ("source", "ending"),
    [("run-v2", "html"), ("run-v2", "gif"), ("run-v2", "json"), ("sweep-v2", "csv")],
)
def test_an_export_replaces_its_own_file_and_no_other(tmp_path, capsys, source, ending):
    command = ["export", str(SAMPLES / f"{source}.json"), "--output", str(tmp_path / f"a.{ending}")]
    assert (main(command), main(command)) == (0, 0)
    (tmp_path / f"a.{ending}").write_text("prompt\nmine")
    assert main(command) == 2
    assert "did not write it" in capsys.readouterr().err
    assert (tmp_path / f"a.{ending}").read_text() == "prompt\nmine"


def test_what_a_killed_process_half_wrote_is_removed(tmp_path):
    dead, alive = (tmp_path / f".{'a' * 32}-{pid}.partial" for pid in (999_999_999, os.getpid()))
    for path in (dead, alive):
        path.write_text("half")
    write_atomically(tmp_path / "next", b"")
    assert (dead.exists(), alive.exists()) == (False, True)


def test_a_full_cache_costs_a_sweep_only_its_resuming(tiny_adapter, monkeypatch, capsys):
    real = Path.open

    def full(path, mode="r", *rest, **options):
        if mode == "ab":
            raise OSError(28, "No space left on device")
        return real(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", full)
    assert (
        main(["sweep", "Hi", "--model", str(tiny_adapter), "--steps", "2", "--max-tokens", "4"])
        == 0
    )
    assert capsys.readouterr().err.count("No space left") == 1


def test_a_canvas_that_no_model_has_is_refused_at_once(tmp_path):
    saved = json.loads((SAMPLES / "run-v2.json").read_bytes())
    saved["settings"]["max_tokens"] = 10**12
    (tmp_path / "run.json").write_text(json.dumps(saved))
    with pytest.raises(PlaygroundError, match="larger than any model's"):
        engine.load_run(tmp_path / "run.json")


def test_a_folder_that_may_be_either_qwen_model_asks_for_its_family(tmp_path):
    folder = shutil.copytree(FIXTURES / "qwen3-bd3lm", tmp_path / "mdlm-trials" / "mine")
    with pytest.raises(PlaygroundError, match="Give --family"):
        engine.load_model(str(folder))
    assert engine.load_model(str(folder), family="qwen3-bd3lm").identity.family == "qwen3-bd3lm"


def test_the_same_text_is_promised_only_where_rounding_cannot_part_it(tiny, tiny_adapter):
    halved = engine.load_model(str(tiny_adapter), device="cpu", precision="float16")
    lines = [
        figures_line(engine.generate(model, "Hi", Settings(max_tokens=4)))
        for model in (tiny, halved)
    ]
    assert ["same text as left to right" in line for line in lines] == [True, False]


def test_a_picker_keeps_no_answer_to_a_private_question():
    examples = [ChatExample("public", [1], [5, 6, 7]), ChatExample("private", [2], [8, 9, 10])]
    notes = {
        "places": torch.tensor([[1, -1, 0], [2, 0, 0]] * 2),
        "examples": torch.tensor([0, 0, 1, 1]),
        "ids": torch.arange(32).repeat(4, 1),
        "log_probabilities": torch.zeros(4, 32),
    }
    picker = fit_picker(examples, notes, DrafterRecipe(least_picker_guesses=1), {}, {"private"})
    assert picker[TRAINING_ANSWERS].tolist() == [-1, 5, 6, 7]
