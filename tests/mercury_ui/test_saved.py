"""Saved files, exports, and the commands that make them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from engine import PlaygroundError
from engine.core.files import cache_folder
from engine.measure.saved import encode_saved, open_saved
from mercury_ui.cli import main
from mercury_ui.export.formats import export
from mercury_ui.server import library
from mercury_ui.views.answer import describe_request
from tests.tiny import dictate

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"


@pytest.fixture
def command(tiny_adapter):
    return lambda name, *flags: main([name, "--model", str(tiny_adapter), *map(str, flags)])


def holds(whole, part):
    """Whether every value of `part` is in `whole`, which may have further keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def as_before_version_3(saved):
    """An object of a file, with what has moved since put back in its place."""
    if "edits" in saved:
        saved |= {"reported_tokens": None} | saved.pop("edits") | saved
        saved["settings"] |= saved["retired_settings"]
    return {"refine": 0} | saved if "sampler" in saved and "lookahead" in saved else saved


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*-v*.json")), ids=lambda path: path.stem)
def test_each_versions_sample_opens_whole_and_exports(path):
    stored, opened = json.loads(path.read_bytes()), open_saved(path)
    version = stored.pop("version")
    assert path.stem.endswith(f"-v{version}")
    hook = as_before_version_3 if version < 3 and "varies" not in stored else None
    for trial in stored.get("trials", []) if version < 4 else []:
        scores = {name: trial.pop(name, None) for name in ("solved", "fields_right")}
        trial["scores"] = {name: score for name, score in scores.items() if score is not None}
    assert holds(json.loads(encode_saved(opened), object_hook=hook), stored)
    assert export(opened, ".html").startswith(b"<!doctype html>")


def test_a_run_that_was_refined_keeps_its_budget_and_says_so():
    run = open_saved(SAMPLES / "refined-run-v2.json")
    assert (run.forward_passes, run.pass_budget) == (4, 4)
    assert describe_request(run)["settings"].endswith("refine 2")


def test_a_single_step_is_worded_in_the_singular(command, tmp_path, capsys):
    saved = tmp_path / "run.json"
    assert command("generate", "Hi", "--steps", 1, "--max-tokens", 1, "--save", saved) == 0
    assert "1 of 1 pass · " in capsys.readouterr().err
    assert " · 1 step · " in describe_request(open_saved(saved))["settings"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"position":0', '"position":999999999'),
        ('"taken_back":[]', '"taken_back":[77]'),
        ('"seed":0', '"seed":-1'),
    ],
)
def test_frames_that_make_no_canvas_are_refused(tmp_path, old, new):
    text = (SAMPLES / "race-v1.json").read_text(encoding="utf-8")
    (tmp_path / "race.json").write_text(text.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(PlaygroundError, match="is damaged"):
        open_saved(tmp_path / "race.json")


def test_whatever_its_size_a_file_opens(tmp_path):
    (tmp_path / "run.json").write_bytes((SAMPLES / "run-v1.json").read_bytes() + b" " * 51_000_000)
    assert open_saved(tmp_path / "run.json") == open_saved(SAMPLES / "run-v1.json")


def test_the_library_is_just_files(tmp_path):
    run = open_saved(SAMPLES / "run-v1.json")
    saved_id = library.keep(run)
    assert library.keep(run) == saved_id
    (tmp_path / "data" / "saved" / f"{'0' * 20}.json").write_text("damaged")
    assert [(entry.id, entry.kind) for entry in library.recent()[0]] == [(saved_id, "Run")]
    assert library.fetch(saved_id) == run
    with pytest.raises(PlaygroundError, match="no such saved run"):
        library.delete("../other")
    library.delete(saved_id)
    assert library.recent() == ([], 0)
    assert not list(cache_folder().glob("saved-index/*"))


def test_a_search_after_a_restart_opens_no_run_unless_its_file_has_changed(tmp_path, monkeypatch):
    saved_id, opened = library.keep(open_saved(SAMPLES / "run-v1.json")), []
    monkeypatch.setattr(library, "open_saved", lambda path: opened.append(path) or open_saved(path))
    library._entry.cache_clear()
    assert ([entry.id for entry in library.recent(search="run")[0]], opened) == ([saved_id], [])
    os.utime(path := tmp_path / "data" / "saved" / f"{saved_id}.json", (1, 1))
    assert (library.recent()[0][0].time, opened) == (1, [path])


@pytest.mark.parametrize("name", ["run-v1.json", "race-v1.json"])
def test_a_gif_plays_in_real_time(tmp_path, name):
    assert main(["export", str(SAMPLES / name), "--output", str(tmp_path / "a.GIF")]) == 0
    saved, durations = open_saved(SAMPLES / name), []
    with Image.open(tmp_path / "a.GIF") as gif:
        for index in range(gif.n_frames):
            gif.seek(index)
            durations.append(gif.info["duration"])
    runs = [saved] if name.startswith("run") else [saved.diffusion, saved.baseline]
    assert len(durations) > 3
    assert sum(durations[:-1]) == pytest.approx(1000 * max(run.seconds for run in runs), abs=40)


def test_export_needs_neither_a_model_nor_torch(tmp_path, capsys):
    arguments = ["export", str(SAMPLES / "race-v1.json"), "--output", str(tmp_path / "a.html")]
    script = f"import sys; sys.modules['torch'] = None; import app; sys.exit(app.main({arguments}))"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
    assert (tmp_path / "a.html").read_text(encoding="utf-8").startswith("<!doctype html>")
    assert main([*arguments[:3], str(tmp_path / "a.pdf")]) == 2
    assert "Use .html, .gif, .svg or .png" in capsys.readouterr().err


def test_compare(command, tiny, monkeypatch, tmp_path, capsys):
    dictate(monkeypatch, tiny, "one two three", guess=lambda at, right: right + (at == 5))
    command("compare", "Hi", "--json", "--save", tmp_path / "race.json")
    result = json.loads(capsys.readouterr().out)
    assert (result["identical"], result["baseline"]["forward_passes"]) == (True, 14)
    assert open_saved(tmp_path / "race.json").diffusion.text == result["diffusion"]["text"]
    command("compare", "Hi", "--steps", 1)
    assert "one [-two -]{+txo +}three" in capsys.readouterr().out


def test_a_stopped_sweep_resumes_and_prints_a_line_a_step_count(
    command, monkeypatch, tmp_path, capsys
):
    def interrupt_third(judge, run):
        scored.append(run)
        if len(scored) == 3:
            signal.raise_signal(signal.SIGINT)
        return 1.0

    scored = []
    monkeypatch.setattr("engine.models.judge.Judge.log_perplexity", interrupt_third)
    flags = [
        "--steps",
        "3,16",
        "--limit",
        2,
        "--max-tokens",
        8,
        "--json",
        "--csv",
        tmp_path / "a.csv",
    ]
    assert command("sweep", *flags) == 130
    assert "6 answers: up to about" in capsys.readouterr().err
    assert command("sweep", *flags, "--save", tmp_path / "a.json") == 0
    printed = capsys.readouterr()
    assert "Resuming: 3 of 6" in printed.err
    assert len(scored) == len(open_saved(tmp_path / "a.json").trials) == 6
    rows = [json.loads(line) for line in printed.out.splitlines()]
    assert [row["steps"] for row in rows] == [3, 16]
    for key in ("tokens_per_second", "tokens_per_pass", "perplexity", "repetition", "agreement"):
        assert isinstance(rows[0][key], float)
    assert not list((tmp_path / "cache").rglob("*.jsonl"))


def test_code_runs_only_with_the_flag_and_after_a_warning(
    command, tiny, monkeypatch, tmp_path, capsys
):
    marker = tmp_path / "ran"
    dictate(monkeypatch, tiny, f"```py\ndef f():\n    open({str(marker)!r}, 'w')\n```")
    (tmp_path / "a.jsonl").write_text('{"prompt": "Go", "test_list": ["f()"]}')
    flags = ["--prompts", tmp_path / "a.jsonl", "--steps", 32, "--max-tokens", 400]
    command("sweep", *flags)
    assert not marker.exists()
    assert "Tests pass" not in capsys.readouterr().out
    command("sweep", *flags, "--run-tests")
    printed = capsys.readouterr()
    assert marker.exists()
    assert "no sandbox" in printed.err.splitlines()[0]
    assert "Tests pass" in printed.out
