"""Runs the scripts that the docs name, on tiny models and a few prompts."""

import json
import os
import random
import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image

from engine.models.trained.adapter_files import (
    Training,
    read_adapter_tensors,
    read_description,
    save_adapter,
)
from engine.runtime.lora import Lora
from mercury_ui.cli.timing.serving import find_chromium

ROOT = Path(__file__).parents[1]
needs_chromium = pytest.mark.skipif(
    not (find_chromium() or os.environ.get("CI")), reason="no Chromium"
)
SETS = "sgd snips qamr squad2 xquad crossner redocred geneva nlupp banking77".split()  # noqa: SIM905
# The arguments, and something that the output must hold.
WITHOUT_A_BROWSER = [
    ("public_prompts {data} gsm8k --count 1", '"answer": "2"'),
    ("record_tour sudoku --folder {out}", "sudoku: <Race: <Run of sudoku: 53 tokens"),
]


@pytest.fixture
def run_script(tmp_path, monkeypatch, capsys):
    files = {
        "data/mbpp/sanitized-mbpp.json": [{"task_id": 11, "prompt": "Add."}],
        "data/gsm8k/test.jsonl": {"question": "1 + 1?", "answer": "#### 2"},
        "data/mt_bench/question.jsonl": {"turns": ["Hello."]},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    for name in SETS:
        rows = [
            {"prompt": f"{name} {n}", "answer": {"kind": name, "n": f"{n}"}} for n in range(150)
        ]
        if name == "banking77":
            rows = [row | {"answer": {"topic: a|b|c": "a"}} for row in rows]
        (tmp_path / f"data/{name}-train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    places = {"data": tmp_path / "data", "out": tmp_path}

    def run(line):
        name, *arguments = line.format(**places).split()
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_module(f"scripts.{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("line", "wanted"), WITHOUT_A_BROWSER)
def test_a_script_runs(run_script, line, wanted):
    assert wanted in run_script(line)


@pytest.mark.slow
@needs_chromium
def test_real_the_readmes_picture_is_recorded(run_script, tmp_path):
    run_script("draw_docs --output {out}/page.gif")
    assert Image.open(tmp_path / "page.gif").n_frames > 3


def test_the_extractors_training_file_shares_no_document_with_those_set_aside(run_script, tmp_path):
    run_script("extract.select_data {data} {out}")
    prompts = {
        path.stem: {json.loads(line)["prompt"] for line in path.read_text().splitlines()}
        for path in tmp_path.glob("*.jsonl")
    }
    # A document of rows joins several texts, each on a line.
    training = {line for prompt in prompts.pop("public") for line in prompt.splitlines() if line}
    assert len(training) == 8 * (150 - 40 - 20) + 2 * (150 - 120 - 20)
    assert len(prompts) == len(SETS) + 2  # with the layouts, and the set to calibrate on
    assert not training & set().union(*prompts.values())


@pytest.mark.parametrize(
    ("answer", "listed"),
    [
        ("levees, locks, and small dams", ["levees", "locks", "small dams"]),
        ("between 1621 and 1629", "between 1621 and 1629"),
        ("Paris, France", "Paris, France"),
        (None, None),
    ],
)
def test_an_answer_that_is_a_series_becomes_a_list(answer, listed):
    maybe_listed = runpy.run_module("scripts.extract.select_data")["_maybe_listed"]
    assert maybe_listed(answer, random.Random(1)) == listed


def test_the_extractors_training_file_has_rows_and_choices_that_lack_their_label(
    run_script, tmp_path
):
    run_script("extract.select_data {data} {out}")
    rows = list(map(json.loads, (tmp_path / "public.jsonl").read_text().splitlines()))
    choices = {(*row["answer"].items(),) for row in rows if row["prompt"].startswith("banking77")}
    assert choices == {(("topic: a|b|c", "a"),), (("topic: b|c", None),)}
    joined = next(row for row in rows if "\n" in row["prompt"])
    (table,) = joined["answer"].values()
    assert [cell for row in table for cell in (row["kind"], row["n"])] == joined["prompt"].split()


def test_two_extractors_are_averaged_only_if_one_grew_out_of_the_other(
    run_script, tmp_path, tiny_extraction_adapter
):
    untrained = replace(read_description(tiny_extraction_adapter), trainings=[])
    trained = replace(untrained, trainings=[Training("convert", {}, "CPU", 1, 1, 1, 1, 0, [])])
    for name, values, description in [("a", [1.0, 4.0], untrained), ("b", [2.0, -4.0], trained)]:
        (tmp_path / name).mkdir()
        save_adapter(tmp_path / name, Lora({"pointer": torch.tensor(values)}), description)
    run_script("extract.average {out}/a {out}/b {out}/mean")
    assert read_adapter_tensors(tmp_path / "mean")["pointer"].tolist() == [1.5, 0]
    assert read_description(tmp_path / "mean") == trained
    with pytest.raises(SystemExit):
        run_script("extract.average {out}/b {out}/a {out}/other")


def test_no_documented_script_is_left_out():
    docs = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    documented = set(re.findall(r"-m scripts\.([\w.]+)", docs))
    tested = {line.split()[0] for line, _ in WITHOUT_A_BROWSER}
    tested |= {"draw_docs", "extract.select_data", "extract.average"}
    need_public_corpora = {"proofread.build_lexicon", "proofread.make_sets"}
    assert documented - need_public_corpora == tested
